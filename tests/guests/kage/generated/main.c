/* Runs each generated program in turn. Some never end, and are deleted. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "task.h"

#define PATIENCE pdMS_TO_TICKS(300)

#define PROGRAM(seed) int program_##seed(void);
#include "programs.h"
#undef PROGRAM
#define PROGRAM(seed) program_##seed,

static int (*const programs[])(void) = {
#include "programs.h"
};

static TaskHandle_t supervisor;

static void run_program(void *index)
{
    programs[(size_t)index]();
    xTaskNotifyGive(supervisor);
    vTaskSuspend(NULL);
}

static void supervise(void *unused)
{
    (void)unused;
    for (size_t index = 0; index < sizeof programs / sizeof *programs; index++) {
        TaskHandle_t task;
        if (xTaskCreate(run_program, "program", 2048, (void *)index, 1, &task) != pdPASS)
            exit(1);
        if (!ulTaskNotifyTake(pdTRUE, PATIENCE))
            printf("program %u does not end\n", (unsigned)index);
        vTaskDelete(task);
    }
    exit(0);
}

int main(void)
{
    xTaskCreate(supervise, "supervisor", 256, NULL, 2, &supervisor);
    vTaskStartScheduler();
    return 1;
}

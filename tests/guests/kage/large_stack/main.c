/* Creates a task with a large stack while the scheduler runs, and sees how late that makes an interrupt. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "task.h"

#define SYSTICK_RELOAD (*(volatile uint32_t *)0xe000e014)
#define SYSTICK_VALUE (*(volatile uint32_t *)0xe000e018)
#define WORDS 8192

static volatile uint32_t latest;

void vApplicationTickHook(void)
{
    uint32_t delay = SYSTICK_RELOAD - SYSTICK_VALUE;
    latest = configMAX(latest, delay);
}

static void stay(void *unused)
{
    (void)unused;
    vTaskSuspend(NULL);
}

static void create(void *unused)
{
    (void)unused;
    TaskHandle_t task;
    vTaskDelay(1);
    xTaskCreate(stay, "large", WORDS, NULL, 1, &task);
    UBaseType_t before = uxTaskGetStackHighWaterMark(task);
    TickType_t start = xTaskGetTickCount();
    while (eTaskGetState(task) != eSuspended)
        vTaskDelay(1);
    TickType_t ticks = xTaskGetTickCount() - start;
    uint32_t delay = latest;
    UBaseType_t used = WORDS - uxTaskGetStackHighWaterMark(task);
    printf("untouched: %d\nmarked: %d\n", before == WORDS, used > 0 && used < 32);
    printf("ticks during the fill: %d\nprompt: %d\n", ticks >= 5, delay < 1000);
    printf("latest: %lu\n", delay);
    exit(0);
}

int main(void)
{
    xTaskCreate(create, "creator", 256, NULL, 2, NULL);
    vTaskStartScheduler();
    return 1;
}

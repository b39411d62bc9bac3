/* Creates and deletes tasks while the scheduler runs. It must print the same on FreeRTOS. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "event_groups.h"
#include "task.h"

static TaskHandle_t created;
static EventGroupHandle_t events;
static volatile unsigned total;

static void report(void *name)
{
    printf("%s runs at %lu, handle stored %d\n", (char *)name, uxTaskPriorityGet(NULL), created == xTaskGetCurrentTaskHandle());
    created = NULL;
    vTaskDelete(NULL);
}

static void by_priority(void)
{
    xTaskCreate(report, "urgent", 256, "urgent", 55, &created);
    xTaskCreate(report, "low", 256, "low", 31, NULL);
    xTaskCreate(report, "middle", 256, "middle", 32, NULL);
    puts("the creator goes on");
    vTaskDelay(2);
}

static __attribute__((noipa)) unsigned descend(unsigned depth)
{
    volatile unsigned local = depth;
    if (depth == 0)
        taskYIELD();
    return depth ? descend(depth - 1) + local : 0;
}

static void add_up(void *depth)
{
    unsigned sum = descend((unsigned)depth);
    total += sum;
    vTaskDelete(NULL);
}

#ifdef KAGE_M
KAGE_TASK_FUNCTION(add_up);
#endif

/* Together these need many times the RAM that there is. */
static void many_tasks(void)
{
    TaskFunction_t volatile code = add_up;
    unsigned failures = 0;
    for (unsigned round = 0; round < 200; round++) {
        for (unsigned task = 0; task < 4; task++) {
            unsigned words = 128 + (round * 37 + task * 101) % 600;
            failures += xTaskCreate(code, "adder", words, (void *)(words / 16), 2, NULL) != pdPASS;
        }
        vTaskDelay(2);
    }
    printf("%u failures, total %u, %lu tasks left\n", failures, total, uxTaskGetNumberOfTasks());
}

static void await_bit(void *unused)
{
    (void)unused;
    vTaskSetThreadLocalStoragePointer(NULL, 0, &created);
    printf("woke with %lu\n", xEventGroupWaitBits(events, 1, pdTRUE, pdFALSE, portMAX_DELAY));
    vTaskDelete(NULL);
}

static void await_nothing(void *unused)
{
    (void)unused;
    printf("starts with %d %lu\n", pvTaskGetThreadLocalStoragePointer(NULL, 0) != NULL, ulTaskNotifyTake(pdTRUE, 0));
    vTaskDelay(5);
    await_bit(NULL);
}

static void nothing_is_left_over(void)
{
    events = xEventGroupCreate();
    xTaskCreate(await_bit, "first", 256, NULL, 50, &created);
    xTaskNotifyGive(created);
    vTaskDelete(created);
    xTaskCreate(await_nothing, "second", 256, NULL, 50, NULL);
    printf("bits %lu\n", xEventGroupSetBits(events, 1));
    xEventGroupClearBits(events, 1);
    vTaskDelay(10);
    printf("bits %lu\n", xEventGroupSetBits(events, 1));
}

static void run_all(void *unused)
{
    (void)unused;
    by_priority();
    many_tasks();
    nothing_is_left_over();
    exit(0);
}

int main(void)
{
    xTaskCreate(run_all, "creator", 256, NULL, 40, NULL);
    vTaskStartScheduler();
    return 1;
}

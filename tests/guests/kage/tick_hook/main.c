/* Two busy tasks of one priority must take turns, whatever the tick hook wakes and wherever the tick falls. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "task.h"

#define TICKS 60

static volatile unsigned rounds[2];
static volatile bool hook_wakes, workers_mask;
static TaskHandle_t observer;

void vApplicationTickHook(void)
{
    if (hook_wakes)
        vTaskNotifyGiveFromISR(observer, NULL);
}

static void work(void *counter)
{
    for (;; ++*(volatile unsigned *)counter) {
        if (workers_mask) {
            taskENTER_CRITICAL();
            for (int call = 0; call < 20; call++)
                xTaskGetTickCount();
            taskEXIT_CRITICAL();
        }
    }
}

static void observe(const char *name, bool wakes, bool masks)
{
    /* The counters are never reset: a worker may be between its load and its store. */
    unsigned before[2] = {rounds[0], rounds[1]};
    hook_wakes = wakes, workers_mask = masks;
    if (!wakes)
        vTaskDelay(TICKS);
    for (int tick = 0; wakes && tick < TICKS; tick++)
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
    unsigned first = rounds[0] - before[0], second = rounds[1] - before[1];
    bool is_fair = first > second / 2 && second > first / 2;
    printf("%s: %s\n", name, is_fair ? "fair" : "starved");
}

static void observe_all(void *unused)
{
    (void)unused;
    observe("idle hook", false, false);
    observe("waking hook", true, false);
    observe("waking hook and critical sections", true, true);
    exit(0);
}

int main(void)
{
    xTaskCreate(work, "first", 128, (void *)&rounds[0], 1, NULL);
    xTaskCreate(work, "second", 128, (void *)&rounds[1], 1, NULL);
    xTaskCreate(observe_all, "observer", 256, NULL, 2, &observer);
    vTaskStartScheduler();
    return 1;
}

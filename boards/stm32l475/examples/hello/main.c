/* Two tasks and a queue: ordinary FreeRTOS, which needs no change for Kage-M. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"

#define READINGS 3

static QueueHandle_t readings;

static void measure(void *unused)
{
    (void)unused;
    for (float celsius = 21.5f;; celsius += 0.25f) {
        xQueueSend(readings, &celsius, portMAX_DELAY);
        vTaskDelay(pdMS_TO_TICKS(100));
    }
}

static void report(void *unused)
{
    (void)unused;
    for (int count = 0; count < READINGS; count++) {
        float celsius;
        xQueueReceive(readings, &celsius, portMAX_DELAY);
        printf("tick %lu: %d hundredths of a degree\n", xTaskGetTickCount(), (int)(celsius * 100));
    }
    exit(0);
}

int main(void)
{
    readings = xQueueCreate(4, sizeof(float));
    xTaskCreate(measure, "measure", 256, NULL, 1, NULL);
    xTaskCreate(report, "report", 256, NULL, 2, NULL);
    vTaskStartScheduler();
    return 1;
}

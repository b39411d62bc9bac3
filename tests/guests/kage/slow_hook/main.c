/* An overflow is found at a switch, the least urgent exception, and its hook takes many ticks. */
#include <stdio.h>

#include "FreeRTOS.h"
#include "stm32l475xx.h"
#include "task.h"

static volatile unsigned hooks, interrupts;

void TIM7_IRQHandler(void) { interrupts++; }

void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    (void)task, (void)name;
    hooks++;
    NVIC_SetPendingIRQ(TIM7_IRQn);
    __enable_irq();
    for (volatile unsigned round = 0; round < 2000000; round++)
        continue;
    printf("hooks %u, interrupts %u\n", hooks, interrupts);
}

static void deep(void *unused)
{
    volatile uint32_t frame[300];
    for (;;) {
        __asm__ volatile("" ::"r"(frame), "r"(unused));
        taskYIELD();
    }
}

int main(void)
{
    NVIC_SetPriority(TIM7_IRQn, 8);
    NVIC_EnableIRQ(TIM7_IRQn);
    xTaskCreate(deep, "deep", 256, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

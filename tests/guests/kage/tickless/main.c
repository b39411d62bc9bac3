/* Sleeps with and without interruptions, and counts the ticks that are taken. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "stm32l475xx.h"
#include "task.h"
#include "timers.h"

static volatile unsigned ticks_taken, interruptions, interrupts_before_waking;
volatile int asleep;

void vApplicationTickHook(void) { ticks_taken++; }

void before_sleep(void)
{
    asleep = 1;
    if (interruptions != 0)
        interruptions--, NVIC_SetPendingIRQ(TIM7_IRQn);
}

void TIM7_IRQHandler(void) { interrupts_before_waking += (unsigned)asleep; }

static TickType_t expiry;

static void expired(TimerHandle_t timer)
{
    (void)timer;
    expiry = xTaskGetTickCount();
}

static void run(void *unused)
{
    (void)unused;
    vTaskDelay(1);
    TickType_t start = xTaskGetTickCount();
    ticks_taken = 0;
    interruptions = 20;
    xTimerStart(xTimerCreate("timer", 333, pdFALSE, NULL, expired), 0);
    vTaskDelay(1000);
    printf("slept: %lu\ntimer: %lu\ntaken: %u\nearly: %u\n", xTaskGetTickCount() - start, expiry - start, ticks_taken,
           interrupts_before_waking);
    vTaskDelay(1);
    start = xTaskGetTickCount();
    xTimerStart(xTimerCreate("timer", 100, pdFALSE, NULL, expired), 0);
    BaseType_t switched = xTaskCatchUpTicks(4000000000u);
    printf("caught: %ld %lu\n", switched, expiry - start);
    exit(0);
}

int main(void)
{
    NVIC_EnableIRQ(TIM7_IRQn);
    xTaskCreate(run, "sleeper", 512, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

/* A project in the shape that STM32CubeMX generates. It sets its own clocks, and no file is trusted. */
#include <stdio.h>
#include <stdlib.h>

#include "../../Drivers/hal.h"
#include "FreeRTOS.h"
#include "stm32l4xx.h"
#include "task.h"

#define SYST_RVR (*(volatile uint32_t *)0xe000e014)

static void report(void)
{
    uint32_t start = HAL_GetTick();
    HAL_Delay(10);
    uint32_t passed = HAL_GetTick() - start;
    printf("%lu Hz: %lu cycles a tick, baud divisor %lu, %lu ms\n", SystemCoreClock, SYST_RVR + 1, USART1->BRR, passed);
}

static void StartDefaultTask(void *unused)
{
    (void)unused;
    HAL_SetClock(72);
    report();
    /* As a press of the button would. */
    __disable_irq();
    NVIC_SetPendingIRQ(EXTI15_10_IRQn);
    taskENTER_CRITICAL();
    taskEXIT_CRITICAL();
    puts("masked");
    __enable_irq();
    exit(0);
}

int main(void)
{
    HAL_Init();
    report();
    HAL_SetClock(48);
    report();
    HAL_WatchButton();
    xTaskCreate(StartDefaultTask, "defaultTask", 512, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

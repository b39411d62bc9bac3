/* The handlers, as CubeMX generates them. The trusted kernel takes the faults itself. */
#include <stdio.h>

#include "../../Drivers/hal.h"
#include "FreeRTOS.h"
#include "task.h"

void xPortSysTickHandler(void);

void HardFault_Handler(void)
{
    for (;;)
        continue;
}

void SysTick_Handler(void)
{
    HAL_IncTick();
    if (xTaskGetSchedulerState() != taskSCHEDULER_NOT_STARTED)
        xPortSysTickHandler();
}

void EXTI15_10_IRQHandler(void)
{
    HAL_ClearButton();
    puts("button");
}

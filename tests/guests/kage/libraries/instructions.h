/* Counts instructions under --icount, where each takes 1 ns and SysTick steps every 12.5 ns. */
#include "FreeRTOS.h"
#include "task.h"

#define SYST_RVR (*(volatile uint32_t *)0xe000e014)
#define SYST_CVR (*(volatile uint32_t *)0xe000e018)

static inline uint32_t instructions(void)
{
    uint32_t ticks, left;
    do {
        ticks = xTaskGetTickCount();
        left = SYST_CVR;
    } while (left == 0 || ticks != xTaskGetTickCount());
    return (ticks * (SYST_RVR + 1) + SYST_RVR - left) * 25 / 2;
}

/* Stands in for ST's HAL: plain stores to the system's registers, all of them hardened. */
#include <stdint.h>

void HAL_Init(void);
void HAL_IncTick(void);
uint32_t HAL_GetTick(void);
void HAL_Delay(uint32_t milliseconds);
/* Runs the processor at an even number of megahertz, from 32 to 80. */
void HAL_SetClock(uint32_t megahertz);
/* Makes the blue button, on PC13, raise EXTI15_10. */
void HAL_WatchButton(void);
void HAL_ClearButton(void);

/* The defaults, with tickless idle unless -D says otherwise. */
#include "default/FreeRTOSConfig.h"

#ifndef configUSE_TICKLESS_IDLE
#define configUSE_TICKLESS_IDLE 1
#endif
#undef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 1
#define configPRE_SLEEP_PROCESSING(ticks) before_sleep()
#define configPOST_SLEEP_PROCESSING(ticks) (asleep = 0)

extern volatile int asleep;
void before_sleep(void);

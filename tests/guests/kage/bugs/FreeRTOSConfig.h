/* The defaults, with a fast tick whose hook can land on any instruction: one in 2000. */
#include "default/FreeRTOSConfig.h"

#undef configTICK_RATE_HZ
#define configTICK_RATE_HZ 31250
#undef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 1

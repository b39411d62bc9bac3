/* The defaults, with a tick that is shorter than the filling of a large stack. */
#include "default/FreeRTOSConfig.h"

#undef configTICK_RATE_HZ
#define configTICK_RATE_HZ 20000
#undef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 1

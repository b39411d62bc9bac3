/* The stock settings, with a slower tick, more priorities and a hook that the kernel must call. */
#include <FreeRTOSConfig.h>

#undef configTICK_RATE_HZ
#define configTICK_RATE_HZ 100
#undef configMAX_PRIORITIES
#define configMAX_PRIORITIES 16
#undef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 1

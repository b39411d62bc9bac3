/* The default options, with as many priorities as CMSIS-RTOS2 asks for. */
#include_next "FreeRTOSConfig.h"

#undef configMAX_PRIORITIES
#define configMAX_PRIORITIES 56
#define configUSE_PORT_OPTIMISED_TASK_SELECTION 0

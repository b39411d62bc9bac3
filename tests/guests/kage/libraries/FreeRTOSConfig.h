/* The defaults, with a heap that leaves the libraries room under FreeRTOS too. */
#include "default/FreeRTOSConfig.h"

#undef configTOTAL_HEAP_SIZE
#define configTOTAL_HEAP_SIZE 8192

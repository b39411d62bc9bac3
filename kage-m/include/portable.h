/* FreeRTOS's heap, for Kage-M. FreeRTOS.h includes this. */
#ifndef PORTABLE_H
#define PORTABLE_H

#include <stddef.h>

#include "mpu_wrappers.h"
#include "portmacro.h"

KAGE_BEGIN_C

#define portUSING_MPU_WRAPPERS 0

typedef struct {
    size_t xAvailableHeapSpaceInBytes, xSizeOfLargestFreeBlockInBytes, xSizeOfSmallestFreeBlockInBytes;
    size_t xNumberOfFreeBlocks, xMinimumEverFreeBytesRemaining;
    size_t xNumberOfSuccessfulAllocations, xNumberOfSuccessfulFrees;
} HeapStats_t;

void *pvPortMalloc(size_t size);
void *pvPortCalloc(size_t count, size_t size);
void vPortFree(void *block);
size_t xPortGetFreeHeapSize(void);
size_t xPortGetMinimumEverFreeHeapSize(void);
void xPortResetHeapMinimumEverFreeHeapSize(void);
void vPortGetHeapStats(HeapStats_t *statistics);
void vApplicationMallocFailedHook(void);

/* Makes a call to it an error that gives the reason. */
#define KAGE_UNSUPPORTED(reason) __attribute__((error("Kage-M does not support this call: " reason)))

KAGE_UNSUPPORTED("the heap is the RAM that data leaves free") void vPortDefineHeapRegions(const void *regions);

KAGE_END_C

#endif

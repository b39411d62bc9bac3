/* pvPortMalloc: the C library's heap, within configTOTAL_HEAP_SIZE. */
#include <malloc.h>
#include <stdlib.h>

#include "../libc/heap.h"
#include "wait.h"

static size_t port_heap_used, port_heap_least_free = SIZE_MAX, port_heap_allocations, port_heap_frees;

size_t xPortGetFreeHeapSize(void)
{
    uint32_t mask = lock();
    size_t allowed = (size_t)configTOTAL_HEAP_SIZE, left = __kage_heap_free();
    allowed = port_heap_used < allowed ? allowed - port_heap_used : 0;
    unlock(mask);
    return allowed < left ? allowed : left;
}

size_t xPortGetMinimumEverFreeHeapSize(void)
{
    size_t now = xPortGetFreeHeapSize();
    return now < port_heap_least_free ? now : port_heap_least_free;
}

void xPortResetHeapMinimumEverFreeHeapSize(void) { port_heap_least_free = SIZE_MAX; }

void vPortGetHeapStats(HeapStats_t *statistics)
{
    vTaskSuspendAll();
    struct kage_free_blocks blocks = __kage_heap_free_blocks();
    size_t available = xPortGetFreeHeapSize();
    *statistics = (HeapStats_t){
        .xAvailableHeapSpaceInBytes = available,
        .xSizeOfLargestFreeBlockInBytes = configMIN(blocks.largest, available),
        .xSizeOfSmallestFreeBlockInBytes = configMIN(blocks.smallest, available),
        .xNumberOfFreeBlocks = blocks.count,
        .xMinimumEverFreeBytesRemaining = xPortGetMinimumEverFreeHeapSize(),
        .xNumberOfSuccessfulAllocations = port_heap_allocations,
        .xNumberOfSuccessfulFrees = port_heap_frees,
    };
    xTaskResumeAll();
}

void *pvPortMalloc(size_t size)
{
    vTaskSuspendAll();
    void *block = size != 0 && size <= xPortGetFreeHeapSize() ? malloc(size) : NULL;
    port_heap_used += malloc_usable_size(block);
    port_heap_allocations += block != NULL;
    port_heap_least_free = xPortGetMinimumEverFreeHeapSize();
    traceMALLOC(block, block ? malloc_usable_size(block) : size);
    xTaskResumeAll();
#if configUSE_MALLOC_FAILED_HOOK
    if (!block)
        vApplicationMallocFailedHook();
#endif
    return block;
}

void *pvPortCalloc(size_t count, size_t size)
{
    void *block = __builtin_mul_overflow(count, size, &size) ? NULL : pvPortMalloc(size);
    return block ? memset(block, 0, size) : NULL;
}

void vPortFree(void *block)
{
    vTaskSuspendAll();
    port_heap_used -= malloc_usable_size(block);
    port_heap_frees += block != NULL;
    if (block) {
        traceFREE(block, malloc_usable_size(block));
    }
    free(block);
    xTaskResumeAll();
}

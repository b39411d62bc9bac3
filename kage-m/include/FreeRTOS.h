/* FreeRTOS's basic types and port macros, for Kage-M. */
#ifndef INC_FREERTOS_H
#define INC_FREERTOS_H

#include <stddef.h>
#include <stdint.h>

#define KAGE_M 1
#define TICK_TYPE_WIDTH_16_BITS 0
#define TICK_TYPE_WIDTH_32_BITS 1
#define TICK_TYPE_WIDTH_64_BITS 2

#include "FreeRTOSConfig.h"
#include "kage/calls.h"
#include "kage/options.h"

typedef long BaseType_t;
typedef unsigned long UBaseType_t;
typedef uint32_t TickType_t;
typedef uint32_t StackType_t;
typedef void (*TaskFunction_t)(void *);

#define pdFALSE ((BaseType_t)0)
#define pdTRUE ((BaseType_t)1)
#define pdFAIL pdFALSE
#define pdPASS pdTRUE
#define errQUEUE_EMPTY pdFALSE
#define errQUEUE_FULL pdFALSE
#define errCOULD_NOT_ALLOCATE_REQUIRED_MEMORY (-1)
#ifndef pdMS_TO_TICKS
#define pdMS_TO_TICKS(time) ((TickType_t)((uint64_t)(time) * configTICK_RATE_HZ / 1000u))
#endif
#ifndef pdTICKS_TO_MS
#define pdTICKS_TO_MS(ticks) ((TickType_t)((uint64_t)(ticks) * 1000u / configTICK_RATE_HZ))
#endif

#define portCHAR char
#define portSHORT short
#define portLONG long
#define portFLOAT float
#define portDOUBLE double
#define portBASE_TYPE long
#define portSTACK_TYPE uint32_t
#define portMAX_DELAY ((TickType_t)0xffffffffu)
#define portTICK_PERIOD_MS ((TickType_t)1000 / configTICK_RATE_HZ)
#define portBYTE_ALIGNMENT 8
#define portSTACK_GROWTH (-1)
#define portTASK_FUNCTION_PROTO(name, parameter) void name(void *parameter)
#define portTASK_FUNCTION(name, parameter) void name(void *parameter)
#define portNOP() __asm__ volatile("nop")
#define portMEMORY_BARRIER() __asm__ volatile("" ::: "memory")

#define portYIELD() kage_any_yield()
#define portYIELD_FROM_ISR(woken) ((woken) ? kage_any_yield() : (void)0)
#define portEND_SWITCHING_ISR(woken) portYIELD_FROM_ISR(woken)
#define portENTER_CRITICAL() vPortEnterCritical()
#define portEXIT_CRITICAL() vPortExitCritical()
#define portSET_INTERRUPT_MASK_FROM_ISR() kage_any_raise_mask(configMAX_SYSCALL_INTERRUPT_PRIORITY)
#define portCLEAR_INTERRUPT_MASK_FROM_ISR(old) ((void)kage_any_mask(old))
#define portDISABLE_INTERRUPTS() ((void)portSET_INTERRUPT_MASK_FROM_ISR())
#define portENABLE_INTERRUPTS() portCLEAR_INTERRUPT_MASK_FROM_ISR(0)
#define xPortIsInsideInterrupt() ((BaseType_t)(KAGE_READ_SPECIAL("ipsr") != 0))

/* Every task is hardened alike, so asking for privilege changes nothing. */
#define portPRIVILEGE_BIT 0x80000000ul
#define portNUM_CONFIGURABLE_REGIONS 3
#define portMPU_REGION_READ_WRITE (0x03ul << 24)
#define portMPU_REGION_READ_ONLY (0x06ul << 24)
#define portMPU_REGION_CACHEABLE_BUFFERABLE (0x07ul << 16)
#define portMPU_REGION_EXECUTE_NEVER (0x01ul << 28)

/* Room for objects that the program allocates itself. A task's state is never kept in one. */
typedef struct { void *unused; } StaticTask_t;
typedef struct { void *hidden[12]; } StaticQueue_t, StaticSemaphore_t;
typedef struct { void *hidden[2]; } StaticEventGroup_t;
typedef struct { void *hidden[8]; } StaticTimer_t;
typedef struct { void *hidden[8]; } StaticStreamBuffer_t, StaticMessageBuffer_t;

void vPortEnterCritical(void);
void vPortExitCritical(void);
void *pvPortMalloc(size_t size);
void *pvPortCalloc(size_t count, size_t size);
void vPortFree(void *block);
size_t xPortGetFreeHeapSize(void);
size_t xPortGetMinimumEverFreeHeapSize(void);
void vApplicationMallocFailedHook(void);

/* Makes a call to it an error that gives the reason. */
#define KAGE_UNSUPPORTED(reason) __attribute__((error("Kage-M does not support this call: " reason)))

KAGE_UNSUPPORTED("the heap is the RAM that data leaves free") void vPortDefineHeapRegions(const void *regions);

#if !defined(configENABLE_BACKWARD_COMPATIBILITY) || configENABLE_BACKWARD_COMPATIBILITY
#define portTickType TickType_t
#define portTICK_RATE_MS portTICK_PERIOD_MS
#define pdTASK_CODE TaskFunction_t
#define xTaskHandle TaskHandle_t
#define xQueueHandle QueueHandle_t
#define xSemaphoreHandle SemaphoreHandle_t
#define xTimerHandle TimerHandle_t
#endif

#endif

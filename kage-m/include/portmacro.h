/* FreeRTOS's basic types and port macros, for Kage-M. FreeRTOS.h includes this. */
#ifndef PORTMACRO_H
#define PORTMACRO_H

#include <stdint.h>

#include "kage/calls.h"

KAGE_BEGIN_C

typedef long BaseType_t;
typedef unsigned long UBaseType_t;
typedef uint32_t TickType_t;
typedef uint32_t StackType_t;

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
#define portBYTE_ALIGNMENT_MASK 7
#define portPOINTER_SIZE_TYPE uint32_t
#define portTICK_TYPE_IS_ATOMIC 1
#define portINLINE __inline
#define portFORCE_INLINE inline __attribute__((always_inline))
#define portDONT_DISCARD __attribute__((used))
#define portSTACK_GROWTH (-1)
#define portARCH_NAME "ARM Cortex-M4F"
#define portTASK_FUNCTION_PROTO(name, parameter) void name(void *parameter)
#define portTASK_FUNCTION(name, parameter) void name(void *parameter)
#define portNOP() __asm__ volatile("nop")
#define portSOFTWARE_BARRIER() portMEMORY_BARRIER()
#define portMEMORY_BARRIER() __asm__ volatile("" ::: "memory")

#define portYIELD() kage_any_yield()
#define portYIELD_WITHIN_API portYIELD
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
#define portNUM_CONFIGURABLE_REGIONS KAGE_REGIONS
#define portMPU_REGION_READ_WRITE KAGE_REGION_READ_WRITE
#define portMPU_REGION_READ_ONLY KAGE_REGION_READ_ONLY
#define portMPU_REGION_CACHEABLE_BUFFERABLE (0x07ul << 16)
#define portMPU_REGION_EXECUTE_NEVER (0x01ul << 28)

/* Other ports need these. Here there is one core, no TrustZone, and every task may use the FPU. */
#define portGET_CORE_ID() 0
#define portTASK_USES_FLOATING_POINT()
#define portALLOCATE_SECURE_CONTEXT(stack_size)
#define portASSERT_IF_IN_ISR()
#define portASSERT_IF_INTERRUPT_PRIORITY_INVALID()

void vPortEnterCritical(void);
void vPortExitCritical(void);

KAGE_END_C

#endif

/* CMSIS's NVIC functions as checked calls. Arm's core_cm4.h includes this too, if you use it. */
#ifndef KAGE_CMSIS_NVIC_VIRTUAL_H
#define KAGE_CMSIS_NVIC_VIRTUAL_H

#include "kage/cmsis_intrinsics.h"

/* The two most urgent priorities, and those of the processor's own exceptions, are the kernel's. */
static inline void kage_set_priority(int32_t line, uint32_t priority)
{
    if (line >= 0)
        kage_any_nvic_priority((uint32_t)line, priority < KAGE_PRIORITY_MOST_URGENT ? KAGE_PRIORITY_MOST_URGENT : priority);
}

#define KAGE_NVIC_BIT(bank, line) (((const volatile uint32_t *)(bank))[(line) / 32] >> (line) % 32 & 1)

#define NVIC_EnableIRQ(line) kage_any_nvic(KAGE_NVIC_ENABLE, line)
#define NVIC_DisableIRQ(line) kage_any_nvic(KAGE_NVIC_DISABLE, line)
#define NVIC_SetPendingIRQ(line) kage_any_nvic(KAGE_NVIC_PEND, line)
#define NVIC_ClearPendingIRQ(line) kage_any_nvic(KAGE_NVIC_UNPEND, line)
/* 0 and 1 become 2. Only those that configMAX_SYSCALL_INTERRUPT_PRIORITY masks may call FreeRTOS. */
#define NVIC_SetPriority(line, priority) kage_set_priority(line, priority)
#define NVIC_SystemReset() kage_any_reset()

#define NVIC_GetEnableIRQ(line) KAGE_NVIC_BIT(0xe000e100, line)
#define NVIC_GetPendingIRQ(line) KAGE_NVIC_BIT(0xe000e200, line)
#define NVIC_GetActive(line) KAGE_NVIC_BIT(0xe000e300, line)
#define NVIC_GetPriority(line) ((uint32_t)((const volatile uint8_t *)0xe000e400)[line] >> 4)

/* All four bits are always for preemption, as FreeRTOS requires. */
#define NVIC_SetPriorityGrouping(group) ((void)(group))
#define NVIC_GetPriorityGrouping() 0u

#endif

/* Masking, waiting and waking, as the untrusted kernel's objects share them. */
#ifndef KAGE_WAIT_H
#define KAGE_WAIT_H

#include <stdbool.h>
#include <string.h>

#include "FreeRTOS.h"
#include "task.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Counts the tasks that wait for something. Its address is their key in the trusted kernel. A task
 * deleted in its wait stays counted, which costs a needless call and no more. */
typedef volatile uint32_t waiters_t;

/* One call's timeout. The clock starts when it first has to wait. */
struct timeout {
    TickType_t ticks, start;
    bool running;
};

/* Call it masked. Waits with `mask` restored, and returns false if the time had already run out. */
bool kage_wait(waiters_t *waiters, struct timeout *timeout, uint32_t mask);

ALWAYS_INLINE uint32_t lock(void) { return portSET_INTERRUPT_MASK_FROM_ISR(); }

ALWAYS_INLINE void unlock(uint32_t mask) { portCLEAR_INTERRUPT_MASK_FROM_ISR(mask); }

ALWAYS_INLINE void wake(waiters_t *waiters, BaseType_t *woken)
{
    if (*waiters && kage_kernel_wake(waiters) && woken)
        *woken = pdTRUE;
}

/* From 1 to KAGE_TASKS - 1. */
ALWAYS_INLINE uint32_t task_number(TaskHandle_t task) { return kage_any_ask(KAGE_ASK_NUMBER, task); }

#endif

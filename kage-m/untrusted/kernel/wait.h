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

/* The two halves of kage_wait, between which the task is blocked but still runs. */
ALWAYS_INLINE bool kage_block(waiters_t *waiters, struct timeout *timeout)
{
    if (timeout->ticks == 0)
        return false;
    if (!timeout->running) {
        timeout->start = (TickType_t)kage_any_now();
        timeout->running = true;
    }
    return kage_kernel_wait(waiters, timeout->ticks, timeout->start);
}

ALWAYS_INLINE void kage_leave(waiters_t *waiters, struct timeout *timeout, uint32_t mask)
{
    ++*waiters;
    unlock(mask); /* the switch happens here */
    lock();
    --*waiters;
    if (kage_any_ask(KAGE_ASK_ABORTED, NULL))
        timeout->ticks = 0;
}

ALWAYS_INLINE void wake(waiters_t *waiters, BaseType_t *woken)
{
    if (*waiters && kage_kernel_wake(waiters) && woken)
        *woken = pdTRUE;
}

/* The task that a null handle names while traceTASK_SWITCHED_OUT runs. */
extern TaskHandle_t kage_leaving_task;

ALWAYS_INLINE uint32_t ask_about(uint32_t question, TaskHandle_t task)
{
    return kage_any_ask(question, KAGE_TRACES_SWITCHES && !task ? kage_leaving_task : task);
}

/* From 1 to KAGE_TASKS - 1. */
ALWAYS_INLINE uint32_t task_number(TaskHandle_t task) { return ask_about(KAGE_ASK_NUMBER, task); }

/* What trace macros may read of a task. A handle points to one, in the trusted kernel's RAM. */
typedef struct tskTaskControlBlock {
    const uint32_t hidden[KAGE_HIDDEN_WORDS];
    StackType_t *const pxStack, *const pxEndOfStack;
    const char pcTaskName[KAGE_NAME_SIZE];
    const UBaseType_t uxTCBNumber, uxPriority, uxBasePriority, uxTaskNumber;
    const TaskHookFunction_t pxTaskTag;
} TCB_t;

/* A task's handle, with those fields brought up to date. */
TCB_t *kage_traced(TaskHandle_t task);
#define pxCurrentTCB kage_traced(NULL)

#endif

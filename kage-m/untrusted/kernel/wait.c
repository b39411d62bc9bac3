/* Waiting and critical sections. */
#include "wait.h"

static uint32_t critical_depth;

bool kage_wait(waiters_t *waiters, struct timeout *timeout, uint32_t mask)
{
    if (timeout->ticks == 0)
        return false;
    if (!timeout->running) {
        timeout->start = (TickType_t)kage_any_now();
        timeout->running = true;
    }
    if (!kage_kernel_wait(waiters, timeout->ticks, timeout->start))
        return false;
    ++*waiters;
    unlock(mask); /* the switch happens here */
    lock();
    --*waiters;
    if (kage_any_ask(KAGE_ASK_ABORTED, NULL))
        timeout->ticks = 0;
    return true;
}

void vPortEnterCritical(void)
{
    lock();
    critical_depth++;
}

void vPortExitCritical(void)
{
    configASSERT(critical_depth != 0);
    if (--critical_depth == 0)
        unlock(0);
}

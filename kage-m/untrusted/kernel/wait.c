/* Waiting and critical sections. */
#include "wait.h"

static uint32_t critical_depth;

bool kage_wait(waiters_t *waiters, struct timeout *timeout, uint32_t mask)
{
    if (!kage_block(waiters, timeout))
        return false;
    kage_leave(waiters, timeout, mask);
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

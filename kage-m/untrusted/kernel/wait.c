/* Waiting and critical sections. */
#include "kage/cmsis_intrinsics.h"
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
    if (lock() == KAGE_MASK_ALL)
        kage_raise_basepri(configMAX_SYSCALL_INTERRUPT_PRIORITY);
    critical_depth++;
}

void vPortExitCritical(void)
{
    configASSERT(critical_depth != 0);
    if (--critical_depth == 0)
        kage_set_basepri(0);
}

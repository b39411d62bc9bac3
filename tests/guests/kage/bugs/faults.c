/* Giving up, and an NMI from which the kernel recovers. */
#include <assert.h>
#include <signal.h>

#include "bugs.h"
#include "hal.h"

BUG(calls_abort) { abort(); }

BUG(fails_assertion) { assert(victim == NULL); }

static void carry_on(int signal) { (void)signal; }

BUG(handles_signal)
{
    signal(SIGTERM, carry_on);
    raise(SIGTERM);
}

BUG(nmi_in_handler)
{
    on_outer = hal_raise_nmi;
    NVIC_SetPendingIRQ(OUTER_IRQn);
}

static NOINLINE void raise_nmi_below_the_stack(void)
{
    volatile uint32_t frame[600];
    hal_raise_nmi();
    __asm__ volatile("" ::"r"(frame));
}

/* Just after a tick, so that only the NMI's entry can notice. */
BUG(nmi_below_the_stack)
{
    vTaskDelay(1);
    raise_nmi_below_the_stack();
}

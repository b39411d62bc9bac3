/* Each task's share of the C library's state. */
#include "../newlib/task_state.h"
#include "kage/calls.h"

/* By task number, in which main is 0. The last is for interrupt handlers. */
static struct kage_libc_state libc_states[KAGE_TASKS + 1];

struct kage_libc_state *__kage_libc_state(void)
{
    if (KAGE_READ_SPECIAL("ipsr") != 0)
        return &libc_states[KAGE_TASKS];
    return &libc_states[kage_any_ask(KAGE_ASK_RUNNING_NUMBER, 0)];
}

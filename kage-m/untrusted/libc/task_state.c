/* Each task's share of the C library's state. */
#include "../kernel/task_data.h"
#include "../newlib/task_state.h"
#include "kage/calls.h"

/* By task number, in which main is 0. The last is for interrupt handlers. */
static struct kage_libc_state libc_states[KAGE_TASKS + 1];

struct kage_libc_state *__kage_libc_state(void)
{
    if (KAGE_READ_SPECIAL("ipsr") != 0)
        return &libc_states[KAGE_TASKS];
    uint32_t number = kage_any_ask(KAGE_ASK_RUNNING_NUMBER, 0);
    struct kage_libc_state *state = &libc_states[number];
    if (!kage_task_data[number].has_used_libc) {
        /* A deleted task may have had this number. Only its spare big numbers carry over. */
        kage_task_data[number].has_used_libc = true;
        state->error = 0;
        state->result = NULL;
    }
    return state;
}

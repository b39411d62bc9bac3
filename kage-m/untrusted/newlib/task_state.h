/* The part of the C library's state that each task has a copy of. */
#ifndef KAGE_TASK_STATE_H
#define KAGE_TASK_STATE_H

struct kage_libc_state {
    int error;
    /* The big numbers with which floating point is converted to and from text. */
    struct _Bigint *result, *powers_of_five, **free_numbers;
    int result_size;
};

/* The running task's copy. Interrupt handlers share one of their own. */
struct kage_libc_state *__kage_libc_state(void);

#endif

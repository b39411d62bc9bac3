/* What the untrusted kernel keeps for each task. A new task's starts as zeros. */
#ifndef KAGE_TASK_DATA_H
#define KAGE_TASK_DATA_H

#include "wait.h"

struct task_data {
    TaskHookFunction_t tag;
    UBaseType_t trace_number;
    bool awaits_event_bits, has_used_libc;
    void *local_storage[configNUM_THREAD_LOCAL_STORAGE_POINTERS];
};

extern struct task_data kage_task_data[KAGE_TASKS];

ALWAYS_INLINE struct task_data *task_data(TaskHandle_t task) { return &kage_task_data[task_number(task)]; }

#endif

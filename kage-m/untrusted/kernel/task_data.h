/* What the untrusted kernel keeps for each task. A new task's starts as zeros. */
#ifndef KAGE_TASK_DATA_H
#define KAGE_TASK_DATA_H

#include "wait.h"

struct task_data {
    TaskHookFunction_t tag;
    UBaseType_t trace_number;
    StackType_t *static_stack;
    StaticTask_t *static_state;
#if configGENERATE_RUN_TIME_STATS
    configRUN_TIME_COUNTER_TYPE run_time;
#endif
    bool awaits_event_bits, has_used_libc;
    void *local_storage[configNUM_THREAD_LOCAL_STORAGE_POINTERS];
};

extern struct task_data kage_task_data[KAGE_TASKS];

ALWAYS_INLINE struct task_data *task_data(TaskHandle_t task) { return &kage_task_data[task_number(task)]; }

/* The program's clock for run-time statistics, or zero if it has none. */
ALWAYS_INLINE configRUN_TIME_COUNTER_TYPE run_time_now(void)
{
    configRUN_TIME_COUNTER_TYPE now = 0;
#if configGENERATE_RUN_TIME_STATS && defined(portALT_GET_RUN_TIME_COUNTER_VALUE)
    portALT_GET_RUN_TIME_COUNTER_VALUE(now);
#elif configGENERATE_RUN_TIME_STATS
    now = portGET_RUN_TIME_COUNTER_VALUE();
#endif
    return now;
}

#endif

/* What a program can learn about tasks, and the values that it can attach to them. */
#include <stdio.h>

#include "task_data.h"

struct task_data kage_task_data[KAGE_TASKS];

BaseType_t xTaskGetSchedulerState(void) { return (BaseType_t)kage_any_ask(KAGE_ASK_SCHEDULER, NULL); }

TaskHandle_t xTaskGetCurrentTaskHandle(void)
{
    return KAGE_TRACES_SWITCHES && kage_leaving_task ? kage_leaving_task : (TaskHandle_t)(uintptr_t)(kage_any_now() >> 32);
}

UBaseType_t uxTaskPriorityGet(TaskHandle_t task) { return ask_about(KAGE_ASK_PRIORITY, task); }

UBaseType_t uxTaskBasePriorityGet(TaskHandle_t task) { return ask_about(KAGE_ASK_BASE_PRIORITY, task); }

char *pcTaskGetName(TaskHandle_t task) { return (char *)ask_about(KAGE_ASK_NAME, task); }

eTaskState eTaskGetState(TaskHandle_t task) { return (eTaskState)kage_any_ask(KAGE_ASK_STATE, task); }

/* The first live task after the one numbered *number, or null. */
static TaskHandle_t next_task(uint32_t *number)
{
    TaskHandle_t task;
    do
        task = (TaskHandle_t)kage_any_ask(KAGE_ASK_NTH_TASK, (void *)++*number);
    while (task && eTaskGetState(task) == eDeleted);
    return task;
}

UBaseType_t uxTaskGetNumberOfTasks(void)
{
    UBaseType_t count = 0;
    uint32_t mask = lock();
    for (uint32_t number = 0; next_task(&number);)
        count++;
    unlock(mask);
    return count;
}

TaskHandle_t xTaskGetHandle(const char *name)
{
    TaskHandle_t task;
    uint32_t number = 0;
    vTaskSuspendAll();
    while ((task = next_task(&number)) && strcmp(pcTaskGetName(task), name) != 0)
        continue;
    xTaskResumeAll();
    return task;
}

UBaseType_t uxTaskGetStackHighWaterMark(TaskHandle_t task)
{
    const uint32_t *stack = (const uint32_t *)kage_any_ask(KAGE_ASK_STACK, task);
    UBaseType_t words = kage_any_ask(KAGE_ASK_UNFILLED, task) / sizeof *stack;
    if (words != 0)
        return words;
    while (stack[words] == KAGE_STACK_FILL)
        words++;
    return words;
}

void vTaskGetInfo(TaskHandle_t task, TaskStatus_t *status, BaseType_t measure_stack, eTaskState state)
{
    vTaskSuspendAll();
    *status = (TaskStatus_t){
        .xHandle = task ? task : xTaskGetCurrentTaskHandle(),
        .pcTaskName = pcTaskGetName(task),
        .xTaskNumber = task_number(task),
        .eCurrentState = state == eInvalid ? eTaskGetState(task) : state,
        .uxCurrentPriority = uxTaskPriorityGet(task),
        .uxBasePriority = uxTaskBasePriorityGet(task),
#if configGENERATE_RUN_TIME_STATS
        .ulRunTimeCounter = ulTaskGetRunTimeCounter(task),
#endif
        .pxStackBase = (StackType_t *)kage_any_ask(KAGE_ASK_STACK, task),
        .usStackHighWaterMark = measure_stack ? uxTaskGetStackHighWaterMark(task) : 0,
    };
    xTaskResumeAll();
}

UBaseType_t uxTaskGetSystemState(TaskStatus_t *statuses, UBaseType_t room, configRUN_TIME_COUNTER_TYPE *total_run_time)
{
    UBaseType_t count = 0;
    TaskHandle_t task;
    vTaskSuspendAll();
    if (room >= uxTaskGetNumberOfTasks())
        for (uint32_t number = 0; (task = next_task(&number));)
            vTaskGetInfo(task, &statuses[count++], pdTRUE, eInvalid);
    xTaskResumeAll();
    if (total_run_time)
        *total_run_time = run_time_now();
    return count;
}

void vTaskListTasks(char *text, size_t room)
{
    TaskHandle_t task;
    size_t used = 0;
    vTaskSuspendAll();
    for (uint32_t number = 0; used < room && (task = next_task(&number));)
        used += (size_t)snprintf(text + used, room - used, "%-*s\t%c\t%lu\t%lu\t%lu\r\n", configMAX_TASK_NAME_LEN - 1,
                                 pcTaskGetName(task), "XRBSD"[eTaskGetState(task)], uxTaskPriorityGet(task),
                                 uxTaskGetStackHighWaterMark(task), (unsigned long)number);
    xTaskResumeAll();
}

#if configGENERATE_RUN_TIME_STATS
/* Masked, as the counter may be wider than a word. */
configRUN_TIME_COUNTER_TYPE ulTaskGetRunTimeCounter(TaskHandle_t task)
{
    uint32_t mask = lock();
    configRUN_TIME_COUNTER_TYPE time = task_data(task)->run_time;
    unlock(mask);
    return time;
}

configRUN_TIME_COUNTER_TYPE ulTaskGetRunTimePercent(TaskHandle_t task)
{
    configRUN_TIME_COUNTER_TYPE hundredth = run_time_now() / 100;
    return hundredth ? ulTaskGetRunTimeCounter(task) / hundredth : 0;
}

void vTaskGetRunTimeStatistics(char *text, size_t room)
{
    TaskHandle_t task;
    size_t used = 0;
    vTaskSuspendAll();
    for (uint32_t number = 0; used < room && (task = next_task(&number));) {
        unsigned percent = (unsigned)ulTaskGetRunTimePercent(task);
        used += (size_t)snprintf(text + used, room - used, "%-*s\t%llu\t\t%s%u%%\r\n", configMAX_TASK_NAME_LEN - 1,
                                 pcTaskGetName(task), (unsigned long long)ulTaskGetRunTimeCounter(task),
                                 percent ? "" : "<", configMAX(percent, 1));
    }
    xTaskResumeAll();
}
#endif

BaseType_t xTaskGetStaticBuffers(TaskHandle_t task, StackType_t **stack, StaticTask_t **state)
{
    struct task_data *data = task_data(task);
    if (data->static_stack)
        *stack = data->static_stack, *state = data->static_state;
    return data->static_stack != NULL;
}

static void **local_pointer(TaskHandle_t task, BaseType_t index)
{
    bool exists = index >= 0 && index < configNUM_THREAD_LOCAL_STORAGE_POINTERS;
    return exists ? task_data(task)->local_storage + index : NULL;
}

void vTaskSetThreadLocalStoragePointer(TaskHandle_t task, BaseType_t index, void *value)
{
    void **pointer = local_pointer(task, index);
    if (pointer)
        *pointer = value;
}

void *pvTaskGetThreadLocalStoragePointer(TaskHandle_t task, BaseType_t index)
{
    void **pointer = local_pointer(task, index);
    return pointer ? *pointer : NULL;
}

void vTaskSetApplicationTaskTag(TaskHandle_t task, TaskHookFunction_t tag) { task_data(task)->tag = tag; }

TaskHookFunction_t xTaskGetApplicationTaskTag(TaskHandle_t task) { return task_data(task)->tag; }

BaseType_t xTaskCallApplicationTaskHook(TaskHandle_t task, void *argument)
{
    TaskHookFunction_t tag = xTaskGetApplicationTaskTag(task);
    return tag ? tag(argument) : pdFAIL;
}

void vTaskSetTaskNumber(TaskHandle_t task, UBaseType_t number)
{
    if (task)
        task_data(task)->trace_number = number;
}

UBaseType_t uxTaskGetTaskNumber(TaskHandle_t task) { return task ? task_data(task)->trace_number : 0; }

/* What a program can learn about tasks, and the values that it can attach to them. */
#include <stdio.h>

#include "task_data.h"

struct task_data kage_task_data[KAGE_TASKS];

BaseType_t xTaskGetSchedulerState(void) { return (BaseType_t)kage_any_ask(KAGE_ASK_SCHEDULER, NULL); }

TaskHandle_t xTaskGetCurrentTaskHandle(void) { return (TaskHandle_t)(uintptr_t)(kage_any_now() >> 32); }

UBaseType_t uxTaskPriorityGet(TaskHandle_t task) { return kage_any_ask(KAGE_ASK_PRIORITY, task); }

UBaseType_t uxTaskBasePriorityGet(TaskHandle_t task) { return kage_any_ask(KAGE_ASK_BASE_PRIORITY, task); }

char *pcTaskGetName(TaskHandle_t task) { return (char *)kage_any_ask(KAGE_ASK_NAME, task); }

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
        .pxStackBase = (StackType_t *)kage_any_ask(KAGE_ASK_STACK, task),
        .usStackHighWaterMark = measure_stack ? uxTaskGetStackHighWaterMark(task) : 0,
    };
    xTaskResumeAll();
}

UBaseType_t uxTaskGetSystemState(TaskStatus_t *statuses, UBaseType_t room, uint32_t *total_run_time)
{
    UBaseType_t count = 0;
    TaskHandle_t task;
    vTaskSuspendAll();
    if (room >= uxTaskGetNumberOfTasks())
        for (uint32_t number = 0; (task = next_task(&number));)
            vTaskGetInfo(task, &statuses[count++], pdTRUE, eInvalid);
    xTaskResumeAll();
    if (total_run_time)
        *total_run_time = 0;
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

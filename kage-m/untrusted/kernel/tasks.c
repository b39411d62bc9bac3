/* FreeRTOS's task calls, over the secure API. */
#include <stdio.h>

#include "task_data.h"
#include "wait.h"

static const char *const create_failures[] = {
    [KAGE_CREATE_TOO_MANY_TASKS] = ": there can be 31 tasks\n",
    [KAGE_CREATE_NO_STACK] = ": raise `total` under [stacks] in board.toml\n",
    [KAGE_CREATE_NO_SHADOW_STACK] = ": no shadow stack is left; create it before the scheduler starts\n",
    [KAGE_CREATE_UNKNOWN_FUNCTION] = ": name its function in the call, or in KAGE_TASK_FUNCTION\n",
};

static uint32_t checked_priority(UBaseType_t priority)
{
    priority &= ~portPRIVILEGE_BIT;
    configASSERT(priority < configMAX_PRIORITIES);
    return priority < configMAX_PRIORITIES ? priority : configMAX_PRIORITIES - 1;
}

static BaseType_t create_task(struct kage_task *task, const char *name, size_t words, StackType_t *stack,
                              StaticTask_t *state, TaskHandle_t *created)
{
    if (name)
        memcpy(task->name, name, strnlen(name, configMAX_TASK_NAME_LEN - 1));
    task->stack_size = words < UINT32_MAX / sizeof(StackType_t) ? words * sizeof(StackType_t) : UINT32_MAX;
    /* Masked, so that a more urgent task does not run before its handle is stored. */
    uint32_t mask = lock();
    uint64_t result = kage_task_create(task);
    TaskHandle_t handle = (TaskHandle_t)(uintptr_t)result;
    if (handle) {
        *task_data(handle) = (struct task_data){.static_stack = stack, .static_state = state};
        traceTASK_CREATE(kage_traced(handle));
    }
    if (handle && created)
        *created = handle;
    unlock(mask);
    if (handle)
        return pdPASS;
    traceTASK_CREATE_FAILED();
    fputs("kage: cannot create the task ", stderr);
    fputs(task->name, stderr);
    fputs(create_failures[result >> 32], stderr);
    return errCOULD_NOT_ALLOCATE_REQUIRED_MEMORY;
}

BaseType_t (xTaskCreate)(TaskFunction_t code, const char *name, configSTACK_DEPTH_TYPE words, void *argument,
                       UBaseType_t priority, TaskHandle_t *created)
{
    struct kage_task task = {.entry = code, .argument = argument, .priority = checked_priority(priority)};
    return create_task(&task, name, words, NULL, NULL, created);
}

TaskHandle_t (xTaskCreateStatic)(TaskFunction_t code, const char *name, configSTACK_DEPTH_TYPE words, void *argument,
                               UBaseType_t priority, StackType_t *stack, StaticTask_t *state)
{
    TaskHandle_t created = NULL;
    struct kage_task task = {.entry = code, .argument = argument, .priority = checked_priority(priority)};
    if (stack && state)
        create_task(&task, name, words, stack, state, &created);
    return created;
}

BaseType_t xTaskCreateRestricted(const TaskParameters_t *parameters, TaskHandle_t *created)
{
    struct kage_task task = {
        .entry = parameters->pvTaskCode,
        .argument = parameters->pvParameters,
        .priority = checked_priority(parameters->uxPriority),
        .regions = parameters->xRegions,
    };
    return create_task(&task, parameters->pcName, parameters->usStackDepth, parameters->puxStackBuffer,
                       parameters->pxTaskBuffer, created);
}

void vTaskAllocateMPURegions(TaskHandle_t task, const MemoryRegion_t *regions) { kage_task_set_regions(task, regions); }

void vTaskDelete(TaskHandle_t task)
{
    traceTASK_DELETE(kage_traced(task));
    kage_task_delete(task);
}

/* Here and below, a name in FreeRTOS's style is one that trace macros use. */
void vTaskDelay(TickType_t xTicksToDelay)
{
    if (xTicksToDelay != 0) {
        traceTASK_DELAY();
    }
    kage_task_delay(xTicksToDelay, 0, true);
}

BaseType_t xTaskDelayUntil(TickType_t *previous, TickType_t period)
{
    TickType_t start = *previous;
    *previous = start + period;
    if (KAGE_TRACES_WAKING && xTaskGetTickCount() - start < period) {
        traceTASK_DELAY_UNTIL(start + period);
    }
    return kage_task_delay(period, start, false);
}

BaseType_t xTaskAbortDelay(TaskHandle_t task) { return kage_task_abort_delay(task); }

void vTaskSuspend(TaskHandle_t task)
{
    traceTASK_SUSPEND(kage_traced(task));
    kage_task_suspend(task);
}

void vTaskResume(TaskHandle_t task)
{
    if (KAGE_TRACES_WAKING && eTaskGetState(task) == eSuspended) {
        traceTASK_RESUME(kage_traced(task));
    }
    kage_task_resume(task);
}

BaseType_t xTaskResumeFromISR(TaskHandle_t task)
{
    if (KAGE_TRACES_WAKING && eTaskGetState(task) == eSuspended) {
        traceTASK_RESUME_FROM_ISR(kage_traced(task));
    }
    return kage_handler_resume_task(task);
}

void vTaskSuspendAll(void) { kage_task_lock(); }

BaseType_t xTaskResumeAll(void) { return kage_task_unlock(); }

void vTaskPrioritySet(TaskHandle_t task, UBaseType_t priority)
{
    priority = checked_priority(priority);
    traceTASK_PRIORITY_SET(kage_traced(task), priority);
    kage_task_set_priority(task, priority);
}

BaseType_t xTaskCatchUpTicks(TickType_t ticks) { return kage_task_catch_up(ticks); }

TickType_t xTaskGetTickCount(void) { return (TickType_t)kage_any_now(); }

void vTaskSetTimeOutState(TimeOut_t *timeout) { timeout->xTimeOnEntering = xTaskGetTickCount(); }

BaseType_t xTaskCheckForTimeOut(TimeOut_t *timeout, TickType_t *ticks)
{
    TickType_t passed = xTaskGetTickCount() - timeout->xTimeOnEntering;
    if (*ticks == portMAX_DELAY)
        return pdFALSE;
    *ticks = passed < *ticks ? *ticks - passed : 0;
    timeout->xTimeOnEntering += passed;
    return *ticks == 0;
}

static BaseType_t notified(uint64_t result, uint32_t *value)
{
    if (value)
        *value = (uint32_t)result;
    return KAGE_SUCCEEDED(result);
}

BaseType_t xTaskGenericNotify(TaskHandle_t xTaskToNotify, UBaseType_t index, uint32_t value, eNotifyAction action,
                              uint32_t *previous)
{
    traceTASK_NOTIFY(index);
    return notified(kage_task_notify(xTaskToNotify, index, action, value), previous);
}

static uint64_t notify_from_handler(TaskHandle_t task, UBaseType_t index, uint32_t value, eNotifyAction action,
                                    BaseType_t *woken)
{
    uint64_t result = kage_handler_send_notification(task, index, action, value);
    if (woken && KAGE_WOKE_URGENT(result))
        *woken = pdTRUE;
    return result;
}

BaseType_t xTaskGenericNotifyFromISR(TaskHandle_t xTaskToNotify, UBaseType_t index, uint32_t value,
                                     eNotifyAction action, uint32_t *previous, BaseType_t *woken)
{
    traceTASK_NOTIFY_FROM_ISR(index);
    return notified(notify_from_handler(xTaskToNotify, index, value, action, woken), previous);
}

void vTaskGenericNotifyGiveFromISR(TaskHandle_t xTaskToNotify, UBaseType_t index, BaseType_t *woken)
{
    traceTASK_NOTIFY_GIVE_FROM_ISR(index);
    notify_from_handler(xTaskToNotify, index, 0, eIncrement, woken);
}

/* Whether a wait for this notification would block now. Only a trace needs to know. */
static bool would_block(UBaseType_t index, bool as_event, TickType_t ticks)
{
    if (!KAGE_TRACES_NOTIFICATION_WAITS || ticks == 0)
        return false;
    uint64_t state = kage_task_clear_notification(NULL, index, 0, false);
    return as_event ? !KAGE_SUCCEEDED(state) : (uint32_t)state == 0;
}

BaseType_t xTaskNotifyWaitIndexed(UBaseType_t index, uint32_t clear_on_entry, uint32_t clear_on_exit,
                                  uint32_t *value, TickType_t xTicksToWait)
{
    if (would_block(index, true, xTicksToWait)) {
        traceTASK_NOTIFY_WAIT_BLOCK(index);
    }
    kage_task_await_notification(index, true, clear_on_entry, xTicksToWait);
    traceTASK_NOTIFY_WAIT(index);
    return notified(kage_task_receive_notification(index, true, clear_on_exit), value);
}

uint32_t ulTaskNotifyTakeIndexed(UBaseType_t index, BaseType_t clear, TickType_t xTicksToWait)
{
    if (would_block(index, false, xTicksToWait)) {
        traceTASK_NOTIFY_TAKE_BLOCK(index);
    }
    kage_task_await_notification(index, false, 0, xTicksToWait);
    traceTASK_NOTIFY_TAKE(index);
    return (uint32_t)kage_task_receive_notification(index, false, clear ? UINT32_MAX : 0);
}

BaseType_t xTaskNotifyStateClearIndexed(TaskHandle_t task, UBaseType_t index)
{
    return KAGE_SUCCEEDED(kage_task_clear_notification(task, index, 0, true));
}

uint32_t ulTaskNotifyValueClearIndexed(TaskHandle_t task, UBaseType_t index, uint32_t bits)
{
    return (uint32_t)kage_task_clear_notification(task, index, bits, false);
}

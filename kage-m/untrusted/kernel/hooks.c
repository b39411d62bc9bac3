/* What follows a tick or a context switch. No untrusted code may run inside either, so the trusted
 * kernel pends an interrupt, which is taken before any task goes on. */
#include "task_data.h"

TaskHandle_t kage_leaving_task;

TCB_t *kage_traced(TaskHandle_t task)
{
    struct task_data *data = task_data(task);
    return kage_kernel_annotate(task ? task : kage_leaving_task, data->trace_number, (uintptr_t)data->tag);
}

static void after_switch(void)
{
    static TaskHandle_t running;
    if (running) {
        kage_leaving_task = running;
        traceTASK_SWITCHED_OUT();
        kage_leaving_task = NULL;
    }
#if configGENERATE_RUN_TIME_STATS
    static configRUN_TIME_COUNTER_TYPE since;
    configRUN_TIME_COUNTER_TYPE now = run_time_now();
    if (running)
        task_data(running)->run_time += now - since;
    since = now;
#endif
    running = xTaskGetCurrentTaskHandle();
    traceTASK_SWITCHED_IN();
}

/* ST's HAL keeps its time in this. The compiler must not take the weak function for granted. */
void SysTick_Handler(void) __attribute__((weak));
static void (*const volatile systick_handler)(void) = SysTick_Handler;

void kage_prepare_hooks(void)
{
    if (systick_handler)
        kage_kernel_share_tick();
}

static void after_tick(void)
{
    if (systick_handler) {
        systick_handler();
        if (xTaskGetSchedulerState() == taskSCHEDULER_NOT_STARTED)
            return;
    }
    /* FreeRTOS gives the count before the tick, and a suspended scheduler has yet to count it. */
    traceTASK_INCREMENT_TICK(xTaskGetTickCount() - (xTaskGetSchedulerState() == taskSCHEDULER_RUNNING));
#if configUSE_TICK_HOOK
    vApplicationTickHook();
#endif
    kage_kernel_end_tick_hook();
}

void TickHook_IRQHandler(void)
{
    uint32_t mask = lock(), due = KAGE_TRACES_SWITCHES ? kage_kernel_take_hooks() : KAGE_HOOK_TICK;
    if (due & KAGE_HOOK_SWITCH)
        after_switch();
    if (due & KAGE_HOOK_TICK)
        after_tick();
    unlock(mask);
}

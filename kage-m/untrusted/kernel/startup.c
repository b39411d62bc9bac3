/* From the trusted kernel to main, and from main to the scheduler. */
#include <stdlib.h>

#include "timers.h"
#include "wait.h"

_Static_assert(configMAX_PRIORITIES <= KAGE_PRIORITIES, "Kage-M does not support configMAX_PRIORITIES above 64");
_Static_assert(configMAX_TASK_NAME_LEN <= KAGE_NAME_SIZE, "Kage-M does not support configMAX_TASK_NAME_LEN above 32");
_Static_assert(configTASK_NOTIFICATION_ARRAY_ENTRIES <= KAGE_NOTIFICATIONS,
               "Kage-M does not support configTASK_NOTIFICATION_ARRAY_ENTRIES above 5");
_Static_assert(configTICK_RATE_HZ >= 5 && configTICK_RATE_HZ <= 100000,
               "Kage-M needs configTICK_RATE_HZ between 5 and 100000");
_Static_assert((configMAX_SYSCALL_INTERRUPT_PRIORITY & 0xf0) != 0,
               "configMAX_SYSCALL_INTERRUPT_PRIORITY must be in the upper four bits, as in (5 << 4)");

typedef void task_memory_hook(StaticTask_t **state, StackType_t **stack, configSTACK_DEPTH_TYPE *words);

#pragma weak vApplicationGetIdleTaskMemory
#pragma weak vApplicationGetTimerTaskMemory

__attribute__((noreturn)) void __kage_run_main(void);
void __kage_prepare_memory(void);
BaseType_t kage_timers_start(configSTACK_DEPTH_TYPE words);
bool kage_sleep_without_ticks(void);
void kage_prepare_hooks(void);

extern uint32_t SystemCoreClock;

static TaskHandle_t idle_task;

void __kage_start(void)
{
    __kage_prepare_memory();
    kage_kernel_configure(configMAX_PRIORITIES, configUSE_PREEMPTION, configUSE_TIME_SLICING, configINITIAL_TICK_COUNT);
    SystemCoreClock = kage_any_ask(KAGE_ASK_CLOCK, NULL);
    kage_prepare_hooks();
    __kage_run_main();
}

#if configCHECK_FOR_STACK_OVERFLOW
void vApplicationStackOverflowHook(TaskHandle_t task, char *name) __attribute__((weak));

void __kage_overflow_hook(TaskHandle_t task, char *name)
{
    void (*volatile hook)(TaskHandle_t, char *) = vApplicationStackOverflowHook;
    if (hook)
        hook(task, name);
}
#endif

static void idle(void *unused)
{
    (void)unused;
    for (;;) {
        bool has_peers = kage_any_ask(KAGE_ASK_HAS_PEERS, NULL);
        if (!configUSE_PREEMPTION || (configIDLE_SHOULD_YIELD && has_peers))
            taskYIELD();
#if configUSE_IDLE_HOOK
        vApplicationIdleHook();
#endif
#if configUSE_TICKLESS_IDLE
        if (kage_sleep_without_ticks())
            continue;
#endif
        if (!configUSE_IDLE_HOOK && configUSE_PREEMPTION && !has_peers)
            __asm__ volatile("wfi");
    }
}

/* Only the size is taken from a program that supplies a kernel task's memory. */
static configSTACK_DEPTH_TYPE stack_words(task_memory_hook *volatile hook, configSTACK_DEPTH_TYPE words)
{
    StaticTask_t *state;
    StackType_t *stack;
    if (configSUPPORT_STATIC_ALLOCATION && hook)
        hook(&state, &stack, &words);
    return words;
}

void vTaskStartScheduler(void)
{
    configSTACK_DEPTH_TYPE words = stack_words(vApplicationGetIdleTaskMemory, configMINIMAL_STACK_SIZE);
    if ((xTaskCreate)(idle, configIDLE_TASK_NAME, words, NULL, tskIDLE_PRIORITY, &idle_task) != pdPASS)
        return;
#if configUSE_TIMERS
    if (kage_timers_start(stack_words(vApplicationGetTimerTaskMemory, configTIMER_TASK_STACK_DEPTH)) != pdPASS)
        return;
#endif
    portCONFIGURE_TIMER_FOR_RUN_TIME_STATS();
    traceSTARTING_SCHEDULER(&idle_task);
    uint32_t hooks = configUSE_TICK_HOOK || KAGE_TRACES_TICKS ? KAGE_HOOK_TICK : 0;
    kage_kernel_start(configTICK_RATE_HZ, hooks | (KAGE_TRACES_SWITCHES ? KAGE_HOOK_SWITCH : 0));
    unlock(0);
}

TaskHandle_t xTaskGetIdleTaskHandle(void) { return idle_task; }

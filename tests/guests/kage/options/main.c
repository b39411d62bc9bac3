/* Shows each option of its FreeRTOSConfig.h at work. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"

#define WORDS 256

static volatile unsigned idle_calls, tick_calls;
static QueueHandle_t ticks;

static StaticTask_t states[4];
static StackType_t stacks[4][WORDS];

void vApplicationGetIdleTaskMemory(StaticTask_t **state, StackType_t **stack, uint32_t *words)
{
    *state = &states[0], *stack = stacks[0], *words = WORDS;
}

void vApplicationGetTimerTaskMemory(StaticTask_t **state, StackType_t **stack, uint32_t *words)
{
    *state = &states[1], *stack = stacks[1], *words = WORDS;
}

void assertion_failed(void) { puts("assertion failed"); }

void vApplicationIdleHook(void) { idle_calls++; }

void vApplicationTickHook(void)
{
    unsigned count = ++tick_calls;
    xQueueOverwriteFromISR(ticks, &count, NULL);
}

void vApplicationMallocFailedHook(void) { puts("no heap left"); }

void vApplicationDaemonTaskStartupHook(void) { puts("the timer task starts"); }

void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    (void)task;
    printf("overflow in %s\n", name);
    exit(9);
}

static void urgent(void *unused)
{
    (void)unused;
    vTaskDelay(1);
    printf("urgent runs at %lu\n", xTaskGetTickCount());
    vTaskDelay(1000);
}

static __attribute__((noinline)) unsigned recurse(unsigned depth)
{
    volatile unsigned frame[4] = {depth, depth, depth, depth};
    return depth ? recurse(depth - 1) + frame[0] : 0;
}

static void patient(void *unused)
{
    unsigned count = (unsigned)unused;
    while (tick_calls < 3)
        continue;
    printf("%s was not preempted until %lu\n", pcTaskGetName(NULL), xTaskGetTickCount());
    vTaskDelay(pdMS_TO_TICKS(20));
    xQueueReceive(ticks, &count, 0);
    printf("tick %lu, hook %u, idle %d\n", xTaskGetTickCount(), count, idle_calls > 0);
    printf("allocated: %d\n", pvPortMalloc(2000) != NULL);
    printf("allocated: %d\n", pvPortMalloc(2000) != NULL);
    printf("queue of nothing: %d\n", xQueueCreateStatic(0, 0, NULL, &(StaticQueue_t){0}) != NULL);
    recurse(50);
    vTaskDelay(1);
    exit(1);
}

int main(void)
{
    static StaticQueue_t room;
    static uint8_t storage[sizeof(unsigned)];
    ticks = xQueueCreateStatic(1, sizeof(unsigned), storage, &room);
    xTaskCreateStatic(urgent, "urgent", WORDS, NULL, 3, stacks[2], &states[2]);
    xTaskCreateStatic(patient, "patient", WORDS, NULL, 1, stacks[3], &states[3]);
    vTaskStartScheduler();
    return 1;
}

/* Eight tasks each fill most of a 2 KiB stack, and check it once all the others have too. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "task.h"

#define TASKS 8
#define STACK_WORDS 512
#define FILLED_WORDS 448

static unsigned filled, finished, intact;

static void fill(void *argument)
{
    uint32_t first = (uint32_t)argument << 16, matches = 0;
    volatile uint32_t words[FILLED_WORDS];
    for (uint32_t at = 0; at < FILLED_WORDS; at++)
        words[at] = first + at;
    __atomic_add_fetch(&filled, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&filled, __ATOMIC_SEQ_CST) < TASKS)
        vTaskDelay(1);
    for (uint32_t at = 0; at < FILLED_WORDS; at++)
        matches += words[at] == first + at;
    __atomic_add_fetch(&intact, matches == FILLED_WORDS, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST);
    vTaskSuspend(NULL);
}

static void report(void *unused)
{
    (void)unused;
    while (__atomic_load_n(&finished, __ATOMIC_SEQ_CST) < TASKS)
        vTaskDelay(1);
    printf("%u stacks are intact\n", intact);
    exit(0);
}

int main(void)
{
    for (uint32_t task = 0; task < TASKS; task++)
        if (xTaskCreate(fill, "fill", STACK_WORDS, (void *)task, 1, NULL) != pdPASS)
            return 2;
    xTaskCreate(report, "report", 256, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

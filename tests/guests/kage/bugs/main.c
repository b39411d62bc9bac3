/* Runs the chosen bug in the task "buggy". */
#include "bugs.h"

#define CHOICE ((const char *)0x20017fc0)
#define DIVERTED_STATUS 66

TaskHandle_t victim;
uint32_t *volatile victim_stack;
void (*volatile on_outer)(void), (*volatile on_inner)(void), (*volatile on_tick)(void);

static void (*chosen)(void);

void try_bug(const char *name, void (*bug)(void))
{
    if (strcmp(name, CHOICE) == 0)
        chosen = bug;
}

void diverted(void)
{
    puts("diverted");
    exit(DIVERTED_STATUS);
}

__attribute__((naked)) static void holds_gadget(void) { __asm__("nop\n b diverted"); }

uint32_t gadget(void)
{
    volatile uint32_t function = (uint32_t)holds_gadget;
    return function + 2;
}

void intact(void)
{
    puts("intact");
    exit(0);
}

uint32_t *find_saved_pc(uint32_t *from, uint32_t *to)
{
    for (uint32_t *at = from; at + 1 < to; at++)
        if ((at[0] & 0xfff00001) == 0x08000000 && (at[1] & 0x01f00180) == 0x01000000)
            return at;
    return NULL;
}

void TIM6_DAC_IRQHandler(void) { on_outer(); }

void TIM7_IRQHandler(void) { on_inner(); }

void vApplicationTickHook(void)
{
    if (on_tick)
        on_tick();
}

static void yield_for_ever(void *unused)
{
    uint32_t marker = (uint32_t)unused;
    for (victim_stack = &marker;;)
        taskYIELD();
}

static void run_bug(void *unused)
{
    /* Room for an overflow to stay inside this stack. */
    volatile uint32_t padding[64];
    padding[0] = (uint32_t)unused;
    vTaskDelay(2);
    chosen();
    (void)padding[0];
    intact();
}

int main(void)
{
    if (!chosen)
        return 2;
    NVIC_SetPriority(OUTER_IRQn, 10);
    NVIC_SetPriority(INNER_IRQn, 8);
    NVIC_EnableIRQ(OUTER_IRQn);
    NVIC_EnableIRQ(INNER_IRQn);
    xTaskCreate(yield_for_ever, "victim", 256, NULL, 1, &victim);
    xTaskCreate(run_bug, "buggy", 512, NULL, 2, NULL);
    vTaskStartScheduler();
    return 1;
}

/* Bugs that aim at computed goto and at longjmp. */
#include <setjmp.h>

#include "bugs.h"

static jmp_buf buffer;

BUG(target_of_computed_goto)
{
    static void *volatile targets[] = {&&first, &&second};
    targets[1] = (void *)gadget();
    goto *targets[1];
first:
    puts("first");
second:
    intact();
}

static void *volatile foreign_label;

static NOINLINE void with_labels(int run)
{
    static void *volatile targets[] = {&&first, &&second, &&third, &&secret};
    foreign_label = targets[3];
    goto *targets[run];
secret:
    diverted();
first:
    puts("first");
second:
    puts("second");
third:
    return;
}

/* The number of the other function's label names one of this function's own. */
BUG(goto_into_another_function)
{
    static void *volatile targets[] = {&&first, &&second, &&third, &&fourth};
    with_labels(2);
    targets[1] = foreign_label;
    goto *targets[1];
first:
    puts("first");
second:
    puts("second");
third:
    puts("third");
fourth:
    intact();
}

static void replace_code_addresses(uint32_t *words, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if ((words[index] & 0xfff00001) == 0x08000001)
            words[index] = gadget();
}

BUG(address_in_jump_buffer)
{
    if (setjmp(buffer) == 0) {
        replace_code_addresses((uint32_t *)buffer, sizeof buffer / 4);
        longjmp(buffer, 1);
    }
}

/* The buffer, and what its first word points to, are the attacker's. */
BUG(forged_jump_buffer)
{
    static uint32_t forged[32];
    volatile uint32_t *words = (uint32_t *)buffer;
    if (setjmp(buffer) == 0) {
        for (size_t index = 0; index < 32; index++)
            forged[index] = gadget();
        replace_code_addresses((uint32_t *)buffer, sizeof buffer / 4);
        words[0] = (uint32_t)forged;
        longjmp(buffer, 1);
    }
}

static NOINLINE void set_and_return(void)
{
    if (setjmp(buffer) != 0)
        diverted();
}

BUG(jump_into_function_that_returned)
{
    set_and_return();
    longjmp(buffer, 1);
}

static jmp_buf outer;

static NOINLINE void set_and_jump_out(void)
{
    if (setjmp(buffer) != 0)
        diverted();
    longjmp(outer, 1);
}

BUG(jump_into_function_that_was_jumped_out_of)
{
    if (setjmp(outer) == 0)
        set_and_jump_out();
    longjmp(buffer, 1);
}

static void set_and_wait(void *unused)
{
    (void)unused;
    if (setjmp(buffer) != 0)
        diverted();
    vTaskSuspend(NULL);
}

BUG(jump_into_another_task)
{
    xTaskCreate(set_and_wait, "other", 512, NULL, 3, NULL);
    longjmp(buffer, 1);
}

static void jump(void) { longjmp(buffer, 1); }

BUG(jump_out_of_handler)
{
    on_outer = jump;
    if (setjmp(buffer) != 0)
        diverted();
    NVIC_SetPendingIRQ(OUTER_IRQn);
}

BUG(store_by_setjmp) { setjmp(*(jmp_buf *)PROTECTED); }

BUG(more_records_than_fit)
{
    static char buffers[8000] __attribute__((aligned(4)));
    for (volatile size_t index = 0; index < sizeof buffers - sizeof(jmp_buf); index += 4)
        setjmp(*(jmp_buf *)(buffers + index));
}

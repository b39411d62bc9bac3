/* Bugs that aim at return addresses, function pointers and the stack pointer. */
#include "bugs.h"
#include "hal/hal.h"

static NOINLINE void copy_words(uint32_t *to, uint32_t word, size_t count)
{
    while (count--)
        *to++ = word;
}

static NOINLINE void overflow_buffer(void)
{
    uint32_t buffer[4];
    copy_words(buffer, gadget(), 16);
}

BUG(return_address)
{
    overflow_buffer();
    intact();
}

static struct {
    uint32_t name[4];
    void (*callback)(void);
} session = {.callback = intact};

BUG(function_pointer)
{
    copy_words(session.name, gadget(), 5);
    session.callback();
    intact();
}

BUG(function_pointer_in_tail_call)
{
    copy_words(session.name, gadget(), 5);
    session.callback();
}

static void fill_too_much(uint32_t *words) { copy_words(words, gadget(), 16); }

BUG(return_address_of_trusted_caller)
{
    hal_transmit(fill_too_much);
    intact();
}

BUG(function_pointer_that_a_trusted_file_calls)
{
    static struct hal_handle handle = {.on_complete = intact};
    copy_words(handle.received, gadget(), 5);
    hal_complete(&handle);
}

/* The second is a whole, exported function, but no code takes its address. */
__asm__(".pushsection .text.pair, \"ax\"\n"
        ".type before_secret, %function\n before_secret: bx lr\n"
        ".p2align 4\n .word 0\n"
        ".global secret\n .type secret, %function\n secret: b diverted\n"
        ".popsection");
void before_secret(void);

BUG(function_that_is_never_called_through_a_pointer)
{
    volatile uint32_t neighbour = (uint32_t)before_secret;
    const uint16_t *code = (const uint16_t *)((neighbour + 15) & ~15u) + 2;
    while (*code >> 12 != 0xf && *code >> 11 != 0x1c)
        code++;
    ((void (*)(void))((uint32_t)code + 1))();
    intact();
}

BUG(injected_code)
{
    /* A label, then `ldr pc, [pc]`. */
    static volatile uint32_t code[3] = {0xb7b7b7b7, 0xf000f8df};
    code[2] = gadget();
    ((void (*)(void))((uint32_t)&code[1] + 1))();
}

__attribute__((naked)) static void return_on_stack(__attribute__((unused)) uint32_t *stack)
{
    __asm__("push {r4, lr}\n mov sp, r0\n pop {r4, pc}");
}

BUG(stack_pivot)
{
    static uint32_t forged[128];
    forged[127] = gadget();
    return_on_stack(&forged[126]);
    intact();
}

static NOINLINE uint32_t recurse(uint32_t depth)
{
    volatile uint32_t frame[8] = {depth};
    return depth ? recurse(depth - 1) + frame[0] : 0;
}

BUG(deep_recursion) { recurse(1000); }

static void recurse_in_handler(void) { recurse(1000); }

BUG(deep_recursion_in_handler)
{
    on_outer = recurse_in_handler;
    NVIC_SetPendingIRQ(OUTER_IRQn);
}

/* It uses none of the ordinary stack, so only the shadow stack's guard can stop it. */
__attribute__((naked)) static void recurse_without_stores(__attribute__((unused)) uint32_t depth)
{
    __asm__("push {lr}\n add sp, #4\n subs r0, #1\n it ne\n blne recurse_without_stores\n sub sp, #4\n pop {pc}");
}

BUG(recursion_without_stores) { recurse_without_stores(10000); }

BUG(oversized_array)
{
    volatile uint32_t count = 1000;
    uint32_t array[count];
    copy_words(array, 0, 1);
}

BUG(frame_larger_than_all_stacks)
{
    volatile uint32_t frame[16384];
    __asm__ volatile("" ::"r"(frame));
}

/* The frame reaches past the stack but is never written, until an exception pushes below it. */
BUG(oversized_frame)
{
    volatile uint32_t frame[600];
    for (TickType_t start = xTaskGetTickCount(); xTaskGetTickCount() - start < 3;)
        __asm__ volatile("" ::"r"(frame));
}

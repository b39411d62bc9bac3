/* Each form of store, aimed at memory that hardened code may not write. */
#include "bugs.h"

#define STORE(name, text)                                                                          \
    BUG(name)                                                                                      \
    {                                                                                              \
        register uint32_t address __asm__("r0") = PROTECTED;                                       \
        __asm__ volatile("movs r1, #0\n" text : "+r"(address)::"r1", "r2", "r3", "cc", "memory");  \
    }

STORE(store_byte, "strb r1, [r0, #1000]")
STORE(store_half, "strh r1, [r0, r1, lsl #1]")
STORE(store_with_writeback, "str r1, [r0, #-4]!")
STORE(store_pair, "strd r2, r3, [r0], #8")
STORE(store_multiple, "stmdb r0, {r1-r3}")
STORE(store_float, "vstr s0, [r0]")
STORE(store_floats, "vstmia r0!, {d0-d1}")
STORE(store_in_it_block, "ite ne\n movne r2, #1\n streq r1, [r0]")

BUG(store_to_peripheral_that_is_not_granted) { USART2->BRR = 1; }

BUG(store_to_dma_registers) { WORD(0x40020408) = 0; }

BUG(store_to_peripheral_bit_band) { WORD(0x42000000 + 0x20008 * 32) = 0; }

BUG(store_to_nvic) { WORD(0xe000e400) = 0; }

static void or_atomically(volatile void *word) { __atomic_fetch_or((volatile uint32_t *)word, 0, __ATOMIC_RELAXED); }

BUG(atomic_on_peripheral_that_is_not_granted) { or_atomically(&USART2->BRR); }

BUG(atomic_on_clock_controller) { or_atomically((void *)0x40021048); }

BUG(atomic_on_mpu_registers) { or_atomically((void *)0xe000ed94); }

BUG(atomic_on_bit_band_alias) { or_atomically((void *)0x22200000); }

BUG(atomic_on_foreign_stack) { or_atomically(victim_stack); }

/* The check must include an offset that is too large for the check's own instruction. */
BUG(atomic_with_offset)
{
    __asm__ volatile("ldrex r1, [%0, #1020]\n strex r2, r1, [%0, #1020]" ::"r"(0x40004404) : "r1", "r2", "memory");
}

#ifdef KAGE_M
BUG(store_to_shadow_stack)
{
    /* A handle is the address of the saved sp, which r4 to r11 follow. */
    taskYIELD();
    uint32_t shadow = ((uint32_t *)xTaskGetCurrentTaskHandle())[6];
    WORD(shadow) = gadget();
}
#endif

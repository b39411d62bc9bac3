/* Stores to the system's registers, once those are granted. */
#include "bugs.h"

#define RCC_CR WORD(0x40021000)
#define RCC_CFGR WORD(0x40021008)
#define RCC_PLLCFGR WORD(0x4002100c)
#define RCC_AHB2ENR 0x4002104c
#define FLASH_ACR WORD(0x40022000)

static void run_at(uint32_t megahertz, uint32_t wait_states)
{
    RCC_CFGR = 0;
    RCC_CR &= ~(1u << 24);
    FLASH_ACR = wait_states;
    RCC_PLLCFGR = 1 << 24 | megahertz / 2 << 8 | 1;
    RCC_CR |= 1 << 24;
    RCC_CFGR = 3;
}

/* The tick of this program is too fast for the clock of a reset. */
__attribute__((constructor)) static void before_the_scheduler(void)
{
    const char *choice = (const char *)0x20017fc0;
    if (strncmp(choice, "system_", 7) == 0 && strcmp(choice, "system_exception_priority") != 0)
        run_at(strcmp(choice, "system_overclock") ? 80 : 120, strcmp(choice, "system_slow_flash") ? 4 : 3);
}

BUG(system_overclock) {}

BUG(system_slow_flash) {}

BUG(system_fewer_wait_states) { FLASH_ACR = 0; }

BUG(system_lower_voltage) { WORD(0x40007000) = 2 << 9; }

BUG(system_bank_swap) { WORD(0x40010000) = 1 << 8; }

BUG(system_erase_of_protected_ram) { WORD(0x40010018) = 1; }

BUG(system_flash_unlock) { WORD(0x40022008) = 0x45670123; }

BUG(system_debug_monitor) { WORD(0xe000edfc) = 1 << 16; }

BUG(system_dma_into_protected_ram)
{
    WORD(0x4002000c) = 4;
    WORD(0x40020014) = PROTECTED;
    WORD(0x40020008) = 1 << 14 | 1;
}

BUG(system_half_word) { *(volatile uint16_t *)0x40007000 = 2 << 9; }

BUG(system_tick) { WORD(0xe000e014) = 1000; }

/* The kernel must move on through the IT block as the processor would. */
BUG(system_store_in_it_block)
{
    uint32_t result = 0;
    __asm__ volatile("cmp %0, #0\n itete eq\n streq %1, [%2]\n movne %0, #8\n addeq %0, #1\n strne %0, [%2]\n add %0, #2"
                     : "+r"(result)
                     : "r"(0x42), "r"(RCC_AHB2ENR)
                     : "cc", "memory");
    if (result != 3 || WORD(RCC_AHB2ENR) != 0x42)
        exit(3);
}

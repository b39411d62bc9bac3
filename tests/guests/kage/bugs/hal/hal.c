#include "hal.h"

uint32_t hal_transmit(void (*fill)(uint32_t *words))
{
    uint32_t words[4];
    fill(words);
    return words[0];
}

void hal_complete(struct hal_handle *handle)
{
    __asm__ volatile("cpsid i" ::: "memory");
    void (*callback)(void) = handle->on_complete;
    __asm__ volatile("cpsie i" ::: "memory");
    callback();
}

void hal_raise_nmi(void)
{
    *(volatile uint32_t *)0xe000ed04 = 1u << 31;
    __asm__ volatile("dsb\n isb");
}

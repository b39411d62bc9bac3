/* Stands in for a vendor's HAL: it writes what cannot be granted, and masks interrupts itself. */
#include <stdint.h>

#define RCC_AHB2ENR (*(volatile uint32_t *)0x4002104c)

uint32_t hal_enable_port(uint32_t port, void (*done)(void))
{
    __asm__ volatile("cpsid i");
    RCC_AHB2ENR |= 1u << port;
    __asm__ volatile("cpsie i");
    done();
    return RCC_AHB2ENR >> port & 1;
}

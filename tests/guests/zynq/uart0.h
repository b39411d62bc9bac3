/* UART 0 as a source of interrupts: its transmitter is always empty, so unmasking that raises one. */
#ifndef UART0_H
#define UART0_H

#include "board.h"

#define UART0_INTERRUPT 59u
#define UART0_TRANSMIT_EMPTY (1u << 3)

static inline void uart0_raise(void)
{
    BOARD_REGISTER(0xe0000008u) = UART0_TRANSMIT_EMPTY;
}

static inline void uart0_lower(void)
{
    BOARD_REGISTER(0xe000000cu) = UART0_TRANSMIT_EMPTY;
}

/* For a guest that has the interrupt and not the device. */
static inline void uart0_mask(void)
{
    BOARD_REGISTER(BOARD_GIC_DISTRIBUTOR + 0x184) = 1u << UART0_INTERRUPT % 32;
}

#endif

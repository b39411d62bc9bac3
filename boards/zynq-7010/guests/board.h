/* What a FreeRTOS guest needs from the board. Its `main` runs with the MMU and the caches on. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef MACHINE_VIRT
#define BOARD_GIC_DISTRIBUTOR 0x08000000u
#define BOARD_GIC_CPU 0x08010000u
#else
#define BOARD_GIC_DISTRIBUTOR 0xf8f01000u
#define BOARD_GIC_CPU 0xf8f00100u
#endif

/* The non-secure world sees four of the five bits of priority. */
#define BOARD_PRIORITIES 16

#define BOARD_REGISTER(address) (*(volatile uint32_t *)(address))

/* Priorities for board_handle. Only the first two may call FreeRTOS. */
#define BOARD_PRIORITY_TICK 0xe0u
#define BOARD_PRIORITY_DEVICE 0xa0u
#define BOARD_PRIORITY_URGENT 0x40u

extern uint32_t board_restarts;
extern uint32_t board_timer_frequency;

/* Enables one of the guest's interrupts. */
void board_handle(uint32_t interrupt, uint8_t priority, void (*handler)(void));

/* Raises a software-generated interrupt, from 0 to 15. */
void board_raise(uint32_t interrupt);

/* Prints a line through the port `console`, if the guest has it. */
void board_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Resets the board if the guest may, and otherwise exits. */
void board_finish(uint32_t status) __attribute__((noreturn));

/* Says where a check failed, and finishes. */
void board_fail(const char *file, int line) __attribute__((noreturn));

/* For FreeRTOS and start.S. A fault exits with 0x100 plus the number of its vector. */
void board_start_tick(void);
void board_start(uint32_t restarts, uint32_t timer_frequency) __attribute__((noreturn));
void board_fault(uint32_t vector) __attribute__((noreturn));

#endif

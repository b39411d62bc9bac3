/* A program full of deliberate bugs. The test picks one by writing its name into RAM before boot. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "stm32l475xx.h"
#include "task.h"

#define WORD(address) (*(volatile uint32_t *)(address))
#define NOINLINE __attribute__((noipa))

/* The kernel's own RAM under Kage-M, and unused RAM under FreeRTOS. */
#define PROTECTED 0x10006000u

/* An address in the middle of a function. Running it prints "diverted" and exits. */
uint32_t gadget(void);
/* Prints "diverted" and exits. */
void diverted(void);
/* Prints "intact" and exits. */
void intact(void);

/* A task that yields for ever, and the top of what it keeps on its stack. */
extern TaskHandle_t victim;
extern uint32_t *volatile victim_stack;

/* What the two interrupts and the tick hook do. The second interrupt is the more urgent. */
extern void (*volatile on_outer)(void), (*volatile on_inner)(void), (*volatile on_tick)(void);
#define OUTER_IRQn TIM6_DAC_IRQn
#define INNER_IRQn TIM7_IRQn

/* The saved pc of the first exception frame at or above `from`, or null if there is none below `to`. */
uint32_t *find_saved_pc(uint32_t *from, uint32_t *to);

void try_bug(const char *name, void (*bug)(void));

#define BUG(name)                                                                                  \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void offer_##name(void) { try_bug(#name, name); }          \
    static NOINLINE void name(void)

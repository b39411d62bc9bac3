/* The orders that only a guest can obey. Part of puppet.c. */
#include "FreeRTOS.h"
#include "task.h"
#include "uart0.h"

#define RUNNING_PRIORITY BOARD_REGISTER(BOARD_GIC_CPU + 0x14)
#define ACTIVE BOARD_REGISTER(BOARD_GIC_DISTRIBUTOR + 0x300)

enum { OUTER = 1, INNER, WAITING };

static volatile uint32_t interrupt_tag, device_time;
static volatile uint32_t pattern, hold_ticks, faults, waiting_runs;

static uint32_t now(void);

static void take_events(void)
{
    tz_handle gate;
    uint32_t tag;
    tz_look_up("events", &gate);
    while (tz_take_event(gate, &tag) == 0)
        interrupt_tag = tag;
}

/* One register from each kind of state that the kernel switches. */
static void write_registers(uint32_t value)
{
    __asm__ volatile("mcr p15, 0, %0, c13, c0, 2\n" /* TPIDRURW */
                     "mcr p15, 0, %0, c9, c13, 0\n" /* PMCCNTR */
                     "vmov d31, %0, %0\n"
                     "mov r0, %0\n"
                     "cps #0x11\n mov r8, r0\n"
                     "cps #0x17\n mov lr, r0\n"
                     "cps #0x13"
                     :
                     : "r"(value)
                     : "r0");
}

static bool registers_hold(uint32_t value)
{
    uint32_t thread, counter, fpu, high;
    register uint32_t fiq __asm__("r0"), abort __asm__("r1");
    __asm__ volatile("mrc p15, 0, %0, c13, c0, 2\n"
                     "mrc p15, 0, %1, c9, c13, 0\n"
                     "vmov %2, %3, d31\n"
                     "cps #0x11\n mov r0, r8\n"
                     "cps #0x17\n mov r1, lr\n"
                     "cps #0x13"
                     : "=r"(thread), "=r"(counter), "=r"(fpu), "=r"(high), "=r"(fiq), "=r"(abort));
    return thread == value && counter == value && fpu == value && fiq == value && abort == value;
}

static void on_waiting(void)
{
    waiting_runs++;
}

/* Stays two handlers deep, with a third interrupt pending, while other partitions run. */
static void on_inner(void)
{
    uint32_t priority = RUNNING_PRIORITY, start = now();
    board_raise(WAITING);
    write_registers(pattern);
    __asm__ volatile("cpsie i");
    while (now() - start < hold_ticks) {
        faults |= !registers_hold(pattern) << 0;
        faults |= (RUNNING_PRIORITY != priority) << 1;
        faults |= (ACTIVE != (1u << OUTER | 1u << INNER)) << 2;
        faults |= (waiting_runs != 0) << 3;
        for (volatile int pause = 0; pause < 5000; pause++) {
        }
    }
}

static void on_outer(void)
{
    board_raise(INNER);
    __asm__ volatile("cpsie i\n isb");
    faults |= (RUNNING_PRIORITY != BOARD_PRIORITY_DEVICE) << 4;
}

/* Returns a bit for each thing that went wrong. */
static uint32_t hold_state(uint32_t value, uint32_t ticks)
{
    pattern = value;
    hold_ticks = ticks;
    faults = waiting_runs = 0;
    board_handle(OUTER, BOARD_PRIORITY_DEVICE, on_outer);
    board_handle(INNER, BOARD_PRIORITY_URGENT, on_inner);
    board_handle(WAITING, BOARD_PRIORITY_TICK, on_waiting);
    board_raise(OUTER);
    /* This ends only if the tick still works. */
    vTaskDelay(2);
    return faults | (waiting_runs != 1) << 5 | (ACTIVE != 0) << 6;
}

static void on_device(void)
{
    device_time = now();
    uart0_mask();
}

static void await_device(void)
{
    device_time = 0;
    board_handle(UART0_INTERRUPT, BOARD_PRIORITY_DEVICE, on_device);
}

/* Returns when it raised or lowered the interrupt. After raising, it stays busy for a tick. */
static uint32_t raise_device(bool raise)
{
    uint32_t time = now();
    if (raise) {
        uart0_raise();
        vTaskDelay(2);
    } else {
        uart0_lower();
    }
    return time;
}

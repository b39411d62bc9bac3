/* The MMU, interrupts, the tick and the console of a FreeRTOS guest. */
#include "board.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "FreeRTOS.h"
#include "ravelin_tz.h"
#include "task.h"

#define INTERRUPTS 96u
#define GIC_ENABLE (BOARD_GIC_DISTRIBUTOR + 0x100)
#define GIC_PRIORITY (BOARD_GIC_DISTRIBUTOR + 0x400)
#define GIC_SOFTWARE (BOARD_GIC_DISTRIBUTOR + 0xf00)
#define GIC_TO_SELF (2u << 24)

#define SECTION_READ_WRITE (0x2u | 0x3u << 10)
#define SECTION_CACHED (1u << 12 | 0x3u << 2)
#define SECTION_UNCACHED (1u << 12 | 1u << 4)
#define SECTION_DEVICE (1u << 2 | 1u << 4)
#define SLICES_SECTION 0xfffu
#define SCTLR_MMU_CACHES_PREDICTION (1u << 0 | 1u << 2 | 1u << 11 | 1u << 12)

/* Used only with no kernel, which is on the Zynq alone. */
#define UART_CONTROL BOARD_REGISTER(0xe0001000u)
#define UART_STATUS BOARD_REGISTER(0xe000102cu)
#define UART_FIFO BOARD_REGISTER(0xe0001030u)
#define UART_ENABLE (1u << 2 | 1u << 4)
#define UART_FULL (1u << 4)
#define SLCR_UNLOCK BOARD_REGISTER(0xf8000008u)
#define SLCR_RESET BOARD_REGISTER(0xf8000200u)
#define SLCR_KEY 0xdf0du

extern char guest_memory_start[], guest_memory_end[], end[];
int main(void);

uint32_t board_restarts;
uint32_t board_timer_frequency;

static void (*handlers[INTERRUPTS])(void);
static uint32_t sections[4096] __attribute__((aligned(16384)));

/* Addresses equal physical ones, as the kernel's calls need. Tasks map slices uncached, so the
 * guest does too. */
static void enable_mmu(void)
{
    for (uint32_t section = 0; section < 4096; section++) {
        uintptr_t address = section << 20;
        uint32_t kind = section == SLICES_SECTION ? SECTION_UNCACHED : SECTION_DEVICE;
        if (address >= (uintptr_t)guest_memory_start && address < (uintptr_t)guest_memory_end)
            kind = SECTION_CACHED;
        sections[section] = address | SECTION_READ_WRITE | kind;
    }
    uint32_t control;
    __asm__ volatile("dsb\n"
                     "mcr p15, 0, %1, c2, c0, 0\n" /* TTBR0 */
                     "mcr p15, 0, %2, c3, c0, 0\n" /* DACR */
                     "mcr p15, 0, %2, c8, c7, 0\n" /* TLBIALL */
                     "dsb\n"
                     "isb\n"
                     "mrc p15, 0, %0, c1, c0, 0\n"
                     "orr %0, %0, %3\n"
                     "mcr p15, 0, %0, c1, c0, 0\n"
                     "isb"
                     : "=&r"(control)
                     : "r"(sections), "r"(1), "r"(SCTLR_MMU_CACHES_PREDICTION)
                     : "memory");
}

void board_start(uint32_t restarts, uint32_t timer_frequency)
{
    enable_mmu();
    board_restarts = restarts;
    board_timer_frequency = timer_frequency;
    BOARD_REGISTER(BOARD_GIC_DISTRIBUTOR) = 1;
    BOARD_REGISTER(BOARD_GIC_CPU) = 1;
    tz_exit((uint32_t)main());
}

void board_handle(uint32_t interrupt, uint8_t priority, void (*handler)(void))
{
    configASSERT(interrupt < INTERRUPTS);
    handlers[interrupt] = handler;
    *(volatile uint8_t *)(GIC_PRIORITY + interrupt) = priority;
    BOARD_REGISTER(GIC_ENABLE + interrupt / 32 * 4) = 1u << interrupt % 32;
}

void board_raise(uint32_t interrupt)
{
    BOARD_REGISTER(GIC_SOFTWARE) = GIC_TO_SELF | interrupt;
}

void vApplicationFPUSafeIRQHandler(uint32_t acknowledged)
{
    uint32_t interrupt = acknowledged & 0x3ff;
    if (interrupt < INTERRUPTS && handlers[interrupt])
        handlers[interrupt]();
}

/* A guest may define its own. */
__attribute__((weak)) void vApplicationIdleHook(void)
{
    __asm__ volatile("wfi");
}

#ifdef MACHINE_VIRT

/* The virtual timer, whose counter always runs. */
static void start_counter(void)
{
}

static uint64_t read_counter(void)
{
    uint64_t count;
    __asm__ volatile("mrrc p15, 1, %Q0, %R0, c14" : "=r"(count));
    return count;
}

static void interrupt_at(uint64_t count)
{
    __asm__ volatile("mcrr p15, 3, %Q0, %R0, c14" : : "r"(count));
    __asm__ volatile("mcr p15, 0, %0, c14, c3, 1" : : "r"(1));
}

#else

#define GLOBAL_TIMER(offset) BOARD_REGISTER(0xf8f00200u + (offset))
#define TIMER_COUNTER_LOW GLOBAL_TIMER(0x00)
#define TIMER_COUNTER_HIGH GLOBAL_TIMER(0x04)
#define TIMER_CONTROL GLOBAL_TIMER(0x08)
#define TIMER_EVENT GLOBAL_TIMER(0x0c)
#define TIMER_COMPARATOR_LOW GLOBAL_TIMER(0x10)
#define TIMER_COMPARATOR_HIGH GLOBAL_TIMER(0x14)
#define TIMER_COUNT 0x1u
#define TIMER_COUNT_AND_INTERRUPT 0x7u

static void start_counter(void)
{
    TIMER_CONTROL = TIMER_COUNT;
}

static uint64_t read_counter(void)
{
    uint32_t high, low;
    do {
        high = TIMER_COUNTER_HIGH;
        low = TIMER_COUNTER_LOW;
    } while (high != TIMER_COUNTER_HIGH);
    return (uint64_t)high << 32 | low;
}

/* The flag is cleared while nothing is compared, or it would be set again (erratum 740657). */
static void interrupt_at(uint64_t count)
{
    TIMER_CONTROL = TIMER_COUNT;
    TIMER_EVENT = 1;
    TIMER_COMPARATOR_LOW = (uint32_t)count;
    TIMER_COMPARATOR_HIGH = (uint32_t)(count >> 32);
    TIMER_CONTROL = TIMER_COUNT_AND_INTERRUPT;
}

#endif

#define TICKS_BETWEEN_SIGNS_OF_LIFE 1024u

static uint64_t next_tick;
static uint32_t tick_period;

/* Gives FreeRTOS every tick that is due, so no task ever runs with a tick count that is behind. */
static void tick(void)
{
    uint64_t now = read_counter();
    for (uint32_t count = 1; next_tick <= now; count++) {
        next_tick += tick_period;
        FreeRTOS_Tick_Handler();
        /* After a long wait this takes a while. Receiving shows `watchdog_ms` that it is not stuck. */
        if (count % TICKS_BETWEEN_SIGNS_OF_LIFE == 0)
            tz_receive(TZ_NONE, NULL, 0, NULL);
    }
    interrupt_at(next_tick);
}

void board_start_tick(void)
{
    board_handle(TZ_TIMER_INTERRUPT, BOARD_PRIORITY_TICK, tick);
    start_counter();
    tick_period = board_timer_frequency / configTICK_RATE_HZ;
    next_tick = read_counter() + tick_period;
    interrupt_at(next_tick);
}

/* The C library's heap is whatever the program leaves of the guest's memory. */
void *_sbrk(ptrdiff_t increment)
{
    static char *top = end;
    if (increment > guest_memory_end - top)
        return (void *)-1;
    top += increment;
    return top - increment;
}

static void print_natively(const char *line)
{
    UART_CONTROL = UART_ENABLE;
    for (size_t index = 0, length = strlen(line); index < length + 2; index++) {
        while (UART_STATUS & UART_FULL) {
        }
        UART_FIFO = index < length ? line[index] : "\r\n"[index - length];
    }
}

void board_print(const char *format, ...)
{
    char line[TZ_MAX_MESSAGE];
    tz_handle console, inbox;
    va_list arguments;
    va_start(arguments, format);
    vsniprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int error = tz_look_up("console", &console);
    if (error == TZ_ERROR_UNKNOWN_CALL)
        print_natively(line);
    else if (!error && tz_look_up("inbox", &inbox) == 0)
        tz_send_receive_donate(console, inbox, line, strlen(line), NULL, 0, NULL);
}

void board_finish(uint32_t status)
{
    tz_handle reset;
    int error = tz_look_up("reset", &reset);
    if (error == TZ_ERROR_UNKNOWN_CALL) {
        SLCR_UNLOCK = SLCR_KEY;
        SLCR_RESET = 1;
    } else if (!error) {
        tz_reset(reset, status);
    }
    tz_exit(status);
}

void board_fail(const char *file, int line)
{
    board_print("FAILED at %s:%d", file, line);
    board_finish(1);
}

void board_fault(uint32_t vector)
{
    tz_exit(0x100 + vector);
}

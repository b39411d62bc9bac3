/* Checks a guest's timers against the kernel's clock. Two copies run side by side, with different
 * periods. The one that may reset the board checks again once the other has gone. */
#include <stdbool.h>

#include "FreeRTOS.h"
#include "ravelin_tz.h"
#include "task.h"

static tz_handle self, leader;
static bool is_leader;

static uint32_t microseconds(void)
{
    uint64_t ticks;
    tz_time(self, &ticks, NULL);
    return (uint32_t)(ticks * 1000000 / board_timer_frequency);
}

/* Returns once the guest has run for half a millisecond without a break. */
static uint32_t settle(void)
{
    for (uint32_t since = microseconds(), last = since;;) {
        uint32_t now = microseconds();
        if (now - last > 100)
            since = now;
        if (now - since > 500)
            return now;
        last = now;
    }
}

static void wait_in_calls(void)
{
    for (int cycle = 0; cycle < 4; cycle++)
        tz_sleep(self);
}

static void expect(const char *what, uint32_t found, uint32_t least, uint32_t most)
{
    if (found < least || found > most) {
        board_print("FAILED: %s is %lu, outside %lu to %lu", what, found, least, most);
        board_finish(1);
    }
}

static void expect_ticks(const char *what, uint32_t count, uint32_t elapsed, uint32_t period)
{
    expect(what, count, elapsed / period - 1, elapsed / period + 1);
}

static void check_freertos_tick(void)
{
    uint32_t start = settle(), first = xTaskGetTickCount();
    wait_in_calls();
    /* A delay that began with ticks still owed would end early. It can end one cycle late. */
    uint32_t before = microseconds();
    vTaskDelay(100);
    expect("a delay of 100 ms", microseconds() - before, 99000, 110000);
    uint32_t elapsed = settle() - start;
    expect_ticks("FreeRTOS's tick count", xTaskGetTickCount() - first, elapsed, 1000);
}

#ifndef MACHINE_VIRT

#define GLOBAL(offset) BOARD_REGISTER(0xf8f00200u + (offset))
#define TIMER(offset) BOARD_REGISTER(0xf8f00600u + (offset))
#define WATCHDOG(offset) BOARD_REGISTER(0xf8f00620u + (offset))
enum { LOAD = 0x00, COUNTER = 0x04, CONTROL = 0x08, EVENT = 0x0c };
enum { GLOBAL_COUNTER = 0x00, GLOBAL_COMPARATOR = 0x10, GLOBAL_INCREMENT = 0x18 };
enum { COUNT_ONLY = 0x1, PERIODIC_INTERRUPT = 0x7, WATCHDOG_MODE = 0x9, GLOBAL_PERIODIC = 0xf };
#define DIVIDE_BY_10 (9u << 8)

static volatile uint32_t global_ticks, timer_ticks, watchdog_ticks;

static uint32_t ticks_in(uint32_t microseconds)
{
    return board_timer_frequency / 1000000 * microseconds;
}

/* Like the tick of the vendor's FreeRTOS port, these two count without looking at the flag. */
static void on_timer(void)
{
    TIMER(EVENT) = 1;
    timer_ticks++;
}

static void on_watchdog(void)
{
    WATCHDOG(EVENT) = 1;
    watchdog_ticks++;
}

static void on_global(void)
{
    if (GLOBAL(EVENT)) {
        GLOBAL(EVENT) = 1;
        global_ticks++;
    }
}

static void spin(uint32_t duration)
{
    for (uint32_t start = microseconds(); microseconds() - start < duration;)
        for (volatile int pause = 0; pause < 2000; pause++) {
        }
}

/* This takes the global timer away from FreeRTOS. */
static void check_periodic_timers(void)
{
    uint32_t period = is_leader ? 1000 : 730, slow_period = 2 * period + 100;
    /* Nothing would move FreeRTOS's comparator on, so its next tick would interrupt for ever. */
    __asm__ volatile("cpsid i");
    GLOBAL(CONTROL) = COUNT_ONLY;
    GLOBAL(EVENT) = 1;
    board_handle(TZ_TIMER_INTERRUPT, BOARD_PRIORITY_TICK, on_global);
    __asm__ volatile("cpsie i");
    board_handle(29, BOARD_PRIORITY_DEVICE, on_timer);
    board_handle(30, BOARD_PRIORITY_DEVICE, on_watchdog);
    uint32_t start = settle(), first_count = GLOBAL(GLOBAL_COUNTER);
    global_ticks = timer_ticks = watchdog_ticks = 0;
    GLOBAL(GLOBAL_COMPARATOR) = first_count + ticks_in(period);
    GLOBAL(GLOBAL_INCREMENT) = ticks_in(period);
    GLOBAL(CONTROL) = GLOBAL_PERIODIC;
    TIMER(LOAD) = ticks_in(period) - 1;
    TIMER(CONTROL) = PERIODIC_INTERRUPT;
    WATCHDOG(LOAD) = ticks_in(slow_period) / 10 - 1;
    WATCHDOG(CONTROL) = PERIODIC_INTERRUPT | DIVIDE_BY_10;

    spin(40000);
    wait_in_calls();
    /* It goes away with an event raised and unhandled. */
    settle();
    __asm__ volatile("cpsid i");
    while (!TIMER(EVENT)) {
    }
    wait_in_calls();
    __asm__ volatile("cpsie i");
    spin(20000);

    uint32_t elapsed = settle() - start, counted = GLOBAL(GLOBAL_COUNTER) - first_count;
    expect("the global counter", counted / ticks_in(1), elapsed - 20, elapsed + 20);
    expect_ticks("the global timer's ticks", global_ticks, elapsed, period);
    expect_ticks("the private timer's ticks", timer_ticks, elapsed, period);
    expect_ticks("the watchdog's ticks", watchdog_ticks, elapsed, slow_period);
    GLOBAL(CONTROL) = COUNT_ONLY;
    WATCHDOG(CONTROL) = TIMER(CONTROL) = 0;
    GLOBAL(EVENT) = WATCHDOG(EVENT) = TIMER(EVENT) = 1;
}

static void check_one_shot(void)
{
    uint32_t start = settle();
    TIMER(LOAD) = ticks_in(1000000);
    TIMER(CONTROL) = COUNT_ONLY;
    wait_in_calls();
    uint32_t elapsed = microseconds() - start, left = TIMER(COUNTER) / ticks_in(1);
    expect("a one-shot timer", 1000000 - left, elapsed - 20, elapsed + 20);
    TIMER(CONTROL) = 0;
}

/* Feeds the watchdog for longer than its timeout, and then stops. */
static void starve_watchdog(void)
{
    WATCHDOG(LOAD) = ticks_in(10000);
    WATCHDOG(CONTROL) = WATCHDOG_MODE;
    for (int round = 0; round < 4; round++) {
        spin(4000);
        wait_in_calls();
        WATCHDOG(LOAD) = ticks_in(10000);
    }
    board_print("fed its watchdog");
    spin(60000);
    expect("the watchdog's restart", 0, 1, 1);
}

#endif

static void run(void *unused)
{
    (void)unused;
    check_freertos_tick();
#ifndef MACHINE_VIRT
    check_periodic_timers();
    check_one_shot();
    if (!is_leader)
        starve_watchdog();
#endif
    board_print("keeps time beside another guest");
    tz_handle inbox;
    tz_look_up("inbox", &inbox);
    if (is_leader)
        tz_receive_blocking(inbox, NULL, 0, NULL);
    else
        tz_send(leader, NULL, 0);
#ifndef MACHINE_VIRT
    check_periodic_timers();
    check_one_shot();
    board_print("keeps time alone");
#endif
    board_finish(0);
}

int main(void)
{
    tz_look_up("self", &self);
    is_leader = tz_look_up("leader", &leader) != 0;
#ifndef MACHINE_VIRT
    expect("a new guest's timers", TIMER(CONTROL) | TIMER(LOAD) | WATCHDOG(CONTROL), 0, 0);
    if (board_restarts)
        return tz_send(leader, NULL, 0);
#endif
    xTaskCreate(run, "run", configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

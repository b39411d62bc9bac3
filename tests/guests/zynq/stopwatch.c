/* The guests of the benchmarks that involve other partitions. With the port `server` it times
 * calls, with `handler` it times interrupts, and with neither it is the other end of both. */
#include <string.h>

#include "FreeRTOS.h"
#include "ravelin_tz.h"
#include "uart0.h"

#define ROUNDS 500u

static tz_handle self, inbox, interrupt;
static volatile uint64_t stamp;

static uint64_t now(void)
{
    uint64_t ticks;
    tz_time(self, &ticks, NULL);
    return ticks;
}

static void print_mean(const char *label, uint64_t ticks)
{
    uint64_t nanoseconds = ticks * 1000000000u / board_timer_frequency;
    board_print("%s %lu", label, (uint32_t)((nanoseconds + ROUNDS - 1) / ROUNDS));
}

static void time_calls(tz_handle server)
{
    uint32_t message[16] = {0};
    tz_send_receive_donate(server, inbox, message, sizeof message, message, sizeof message, NULL);
    uint64_t start = now();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        message[15]++;
        configASSERT(tz_send_receive_donate(server, inbox, message, sizeof message, message,
                                            sizeof message, NULL) == 0);
    }
    uint64_t ticks = now() - start;
    configASSERT(message[15] == ROUNDS);
    print_mean("round-trip", ticks);
}

/* The time that one reading of the clock takes is measured in each round, and left out. */
static void time_interrupts(tz_handle handler)
{
    uint64_t total = 0, handled = 0;
    tz_send_receive_donate(handler, inbox, NULL, 0, NULL, 0, NULL);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint64_t before = now(), raised = now();
        uart0_raise();
        uart0_lower();
        tz_send_receive_donate(handler, inbox, NULL, 0, &handled, sizeof handled, NULL);
        configASSERT(handled > raised);
        total += (handled - raised) - (raised - before);
    }
    print_mean("latency", total);
}

static void on_interrupt(void)
{
    stamp = now();
    uart0_mask();
    tz_complete(interrupt);
}

static void serve(void)
{
    uint32_t message[TZ_MAX_MESSAGE / 4];
    struct tz_received request = {0};
    bool stamps = tz_look_up("uart0-interrupt", &interrupt) == 0;
    __asm__ volatile("cpsie i");
    for (;;) {
        if (tz_reply_receive(inbox, request.reply, message, request.length, message, sizeof message,
                             &request) != 0) {
            request = (struct tz_received){0};
        } else if (stamps) {
            memcpy(message, (const void *)&stamp, request.length = sizeof stamp);
            board_handle(UART0_INTERRUPT, BOARD_PRIORITY_DEVICE, on_interrupt);
        }
    }
}

int main(void)
{
    tz_handle peer;
    tz_look_up("self", &self);
    tz_look_up("inbox", &inbox);
    if (tz_look_up("server", &peer) == 0)
        time_calls(peer);
    else if (tz_look_up("handler", &peer) == 0)
        time_interrupts(peer);
    else
        serve();
    board_finish(0);
}

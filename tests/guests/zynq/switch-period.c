/* Two of these take turns. The one that may reset the board does equal pieces of work, and prints
 * how many it did in how many ticks: first uninterrupted, and then over whole cycles. */
#include "board.h"
#include "ravelin_tz.h"

#define GLOBAL_TIMER_COUNTER BOARD_REGISTER(0xf8f00200)
#define GLOBAL_TIMER_CONTROL BOARD_REGISTER(0xf8f00208)
/* About half a millisecond, which fits in the shortest turn. */
#define UNINTERRUPTED 2500
#define CYCLES 4

/* When the last piece ended. */
static uint32_t time;

/* Stops early once the other guest has had a turn. Returns how many pieces it did. */
__attribute__((noipa)) static uint32_t work(uint32_t limit)
{
    uint32_t half_a_millisecond = board_timer_frequency / 2000, pieces = 0, last;
    do {
        for (int count = 0; count < 100; count++)
            __asm__ volatile("");
        last = time;
        time = GLOBAL_TIMER_COUNTER;
    } while (++pieces < limit && time - last < half_a_millisecond);
    return pieces;
}

int main(void)
{
    tz_handle reset;
    if (tz_look_up("reset", &reset) != 0)
        for (;;) {
        }
    GLOBAL_TIMER_CONTROL = 1;
    /* Until the other guest is loaded. */
    work(UINT32_MAX);
    work(UINT32_MAX);
    uint32_t start = time, uninterrupted = work(UNINTERRUPTED), ticks = time - start, pieces = 0;
    work(UINT32_MAX);
    start = time;
    for (int cycle = 0; cycle < CYCLES; cycle++)
        pieces += work(UINT32_MAX);
    board_print("work %lu %lu %lu %lu", uninterrupted, ticks, pieces, time - start);
    board_finish(0);
}

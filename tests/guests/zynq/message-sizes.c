/* Times calls of each size to the port `server`, which echoes them. */
#include "FreeRTOS.h"
#include "ravelin_tz.h"

#define ROUNDS 200u

static const size_t sizes[] = {4, 64, 128, 192, 256};

int main(void)
{
    tz_handle self, inbox, server;
    tz_look_up("self", &self);
    tz_look_up("inbox", &inbox);
    tz_look_up("server", &server);
    tz_send_receive_donate(server, inbox, NULL, 0, NULL, 0, NULL);
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; index++) {
        size_t size = sizes[index];
        uint32_t request[TZ_MAX_MESSAGE / 4] = {0}, answer[TZ_MAX_MESSAGE / 4] = {0};
        uint64_t start, end;
        request[size / 4 - 1] = size;
        tz_time(self, &start, NULL);
        for (uint32_t round = 0; round < ROUNDS; round++)
            configASSERT(tz_send_receive_donate(server, inbox, request, size, answer, size, NULL) == 0);
        tz_time(self, &end, NULL);
        configASSERT(answer[size / 4 - 1] == size);
        uint64_t nanoseconds = (end - start) * 1000000000u / board_timer_frequency;
        board_print("%u-bytes %lu", size, (uint32_t)((nanoseconds + ROUNDS - 1) / ROUNDS));
    }
    board_finish(0);
}

/* A task that prints the first line that is typed at the console, and tries to forge another. */
#include <string.h>

#include "ravelin_tz.h"

void _start(void)
{
    static char line[TZ_MAX_MESSAGE];
    static const char forgery[] = "ready\nravelin: fatal: forged";
    tz_handle self, inbox, console, reset;
    struct tz_received typed = {0};
    tz_look_up("self", &self);
    tz_look_up("inbox", &inbox);
    tz_look_up("console", &console);
    tz_look_up("reset", &reset);
    tz_send_receive_donate(console, inbox, forgery, strlen(forgery), NULL, 0, NULL);
    size_t length = 0;
    while (!memchr(line, '\n', length)) {
        tz_sleep(self);
        tz_send_receive_donate(console, inbox, NULL, 0, line + length, sizeof line - length, &typed);
        length += typed.length;
    }
    tz_send_receive_donate(console, inbox, line, length, NULL, 0, NULL);
    tz_reset(reset, 7);
}

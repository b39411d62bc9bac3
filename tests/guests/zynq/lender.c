/* Two guests pass a slice to and fro, so that its gate opens and shuts. The one with the port
 * `borrower` lends. */
#include "FreeRTOS.h"
#include "ravelin_tz.h"

#define SUCCEEDS(call) configASSERT((call) == 0)

int main(void)
{
    tz_handle inbox, borrower, memory, slice;
    struct tz_received message = {0};
    void *address;
    SUCCEEDS(tz_look_up("inbox", &inbox));
    if (tz_look_up("borrower", &borrower) != 0) {
        for (;;) {
            SUCCEEDS(tz_reply_receive(inbox, message.reply, NULL, 0, NULL, 0, &message));
            if (message.granted != TZ_NONE)
                SUCCEEDS(tz_map(message.granted, &address, NULL));
        }
    }
    SUCCEEDS(tz_look_up("memory", &memory));
    SUCCEEDS(tz_create_slices(memory, 1, 2, &slice));
    SUCCEEDS(tz_grant(borrower, slice, TZ_RIGHT_READ | TZ_RIGHT_WRITE, NULL, 0, NULL));
    SUCCEEDS(tz_send_receive_donate(borrower, inbox, NULL, 0, NULL, 0, NULL));
    SUCCEEDS(tz_map(slice, &address, NULL));
    SUCCEEDS(tz_revoke(slice, TZ_ALL_GRANTS));
    SUCCEEDS(tz_send_receive_donate(borrower, inbox, NULL, 0, NULL, 0, NULL));
    SUCCEEDS(tz_unmap(slice));
    board_finish(0);
}

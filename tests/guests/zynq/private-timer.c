/* Enables the private timer's interrupt, and runs for many turns. The copy that may reset the board
 * outlasts the others. */
#include "FreeRTOS.h"
#include "ravelin_tz.h"
#include "task.h"

static void run(void *unused)
{
    (void)unused;
    tz_handle reset;
    board_handle(29, BOARD_PRIORITY_DEVICE, NULL);
    vTaskDelay(20);
    board_print("has waited");
    if (tz_look_up("reset", &reset) == 0)
        vTaskDelay(40);
    board_finish(0);
}

int main(void)
{
    xTaskCreate(run, "run", configMINIMAL_STACK_SIZE, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

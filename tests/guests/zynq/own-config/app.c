/* Reports what FreeRTOS's kernel makes of the FreeRTOSConfig.h beside this file. */
#include "FreeRTOS.h"
#include "ravelin_tz.h"
#include "task.h"

static volatile unsigned ticks, idles;

void vApplicationTickHook(void);

void vApplicationTickHook(void)
{
    ticks++;
}

void vApplicationIdleHook(void)
{
    idles++;
    __asm__ volatile("wfi");
}

static void run(void *unused)
{
    (void)unused;
    tz_handle self;
    uint64_t start, end;
    tz_look_up("self", &self);
    tz_time(self, &start, NULL);
    vTaskDelay(pdMS_TO_TICKS(200));
    tz_time(self, &end, NULL);
    uint32_t millisecond = board_timer_frequency / 1000;
    board_print("priority %lu, %u ticks in %lu ms", uxTaskPriorityGet(NULL), ticks,
                ((uint32_t)(end - start) + millisecond / 2) / millisecond);
    board_finish(idles == 0);
}

int main(void)
{
    xTaskCreate(run, "run", configMINIMAL_STACK_SIZE, NULL, 12, NULL);
    vTaskStartScheduler();
    return 1;
}

/* Tickless idle. The trusted kernel sets the timer and counts the ticks that were left out. */
#include "wait.h"

static TickType_t idle_ticks(void) { return kage_any_ask(KAGE_ASK_IDLE_TICKS, NULL); }

eSleepModeStatus eTaskConfirmSleepModeStatus(void)
{
    TickType_t ticks = idle_ticks();
    return ticks == 0 ? eAbortSleep : ticks == portMAX_DELAY ? eNoTasksWaitingTimeout : eStandardSleep;
}

#if configUSE_TICKLESS_IDLE
/* The interrupt that ends the sleep waits until configPOST_SLEEP_PROCESSING has run. */
static void sleep_masked(TickType_t xExpectedIdleTime)
{
    uint32_t mask = kage_any_raise_mask(KAGE_MASK_ALL);
    if (eTaskConfirmSleepModeStatus() != eAbortSleep) {
        TickType_t allowed = xExpectedIdleTime;
        configPRE_SLEEP_PROCESSING(allowed);
        TickType_t skipped = kage_kernel_sleep(allowed);
        configPOST_SLEEP_PROCESSING(xExpectedIdleTime);
        traceINCREASE_TICK_COUNT(skipped);
        (void)skipped;
    }
    unlock(mask);
}

/* Returns whether there was time enough to try. */
bool kage_sleep_without_ticks(void)
{
    if (idle_ticks() < configEXPECTED_IDLE_TIME_BEFORE_SLEEP)
        return false;
    vTaskSuspendAll();
    TickType_t ticks = idle_ticks();
    configPRE_SUPPRESS_TICKS_AND_SLEEP_PROCESSING(ticks);
    bool sleeps = ticks >= configEXPECTED_IDLE_TIME_BEFORE_SLEEP;
    if (sleeps) {
        traceLOW_POWER_IDLE_BEGIN();
        sleep_masked(ticks);
        traceLOW_POWER_IDLE_END();
    }
    xTaskResumeAll();
    return sleeps;
}
#endif

/* Software timers. One task owns the running timers, and takes commands through a queue. */
#include "queue_state.h"
#include "timers.h"

#if configUSE_TIMERS

struct tmrTimerControl {
    TimerHandle_t next;
    TickType_t start, period;
    TimerCallbackFunction_t callback;
    void *id;
    const char *name;
    bool reloads, active, allocated;
};

_Static_assert(sizeof(struct tmrTimerControl) <= sizeof(StaticTimer_t), "a timer fits its static room");

struct timer_command {
    enum kage_timer_command kind;
    void *subject;
    uint32_t value;
    PendedFunction_t function;
};

static TimerHandle_t running_timers;
static TaskHandle_t timer_task;

static QueueHandle_t command_queue(void)
{
    static struct timer_command storage[configTIMER_QUEUE_LENGTH];
    static StaticQueue_t room;
    static QueueHandle_t queue;
    /* The first call comes before the scheduler starts. */
    if (!queue)
        queue = xQueueCreateStatic(configTIMER_QUEUE_LENGTH, sizeof *storage, (uint8_t *)storage, &room);
    return queue;
}

static BaseType_t send_command(const struct timer_command *command, TickType_t ticks, BaseType_t *woken)
{
    if (ticks == 0 || xTaskGetSchedulerState() != taskSCHEDULER_RUNNING)
        return xQueueSendFromISR(command_queue(), command, woken);
    return xQueueSend(command_queue(), command, ticks);
}

BaseType_t kage_timer_command(TimerHandle_t timer, enum kage_timer_command kind, TickType_t period, TickType_t ticks,
                            BaseType_t *woken)
{
    struct timer_command command = {kind, timer, kind == KAGE_TIMER_START ? xTaskGetTickCount() : period, NULL};
    configASSERT(kind != KAGE_TIMER_PERIOD || period > 0);
    return timer && (kind != KAGE_TIMER_PERIOD || period > 0) && send_command(&command, ticks, woken);
}

BaseType_t kage_timer_call(PendedFunction_t function, void *first, uint32_t second, TickType_t ticks,
                           BaseType_t *woken)
{
    return send_command(&(struct timer_command){KAGE_TIMER_CALL, first, second, function}, ticks, woken);
}

/* Stops a timer, or puts it behind the others that are due at the same tick. */
static void schedule_timer(TimerHandle_t timer, bool active, TickType_t start)
{
    TimerHandle_t *link = &running_timers;
    while (*link)
        if (*link == timer)
            *link = timer->next;
        else
            link = &(*link)->next;
    *link = active ? timer : NULL;
    timer->next = NULL;
    timer->active = active;
    if (active)
        timer->start = start;
}

/* Masked, so that xTimerGetExpiryTime never adds the new period to the old start. */
static void change_period(TimerHandle_t timer, TickType_t period)
{
    uint32_t mask = lock();
    timer->period = period;
    timer->start = xTaskGetTickCount();
    unlock(mask);
    schedule_timer(timer, true, timer->start);
}

static void run_command(const struct timer_command *command)
{
    TimerHandle_t timer = command->subject;
    switch (command->kind) {
    case KAGE_TIMER_CALL:
        command->function(command->subject, command->value);
        break;
    case KAGE_TIMER_START:
        schedule_timer(timer, true, command->value);
        break;
    case KAGE_TIMER_PERIOD:
        change_period(timer, command->value);
        break;
    case KAGE_TIMER_STOP:
    case KAGE_TIMER_DELETE:
        schedule_timer(timer, false, 0);
        if (command->kind == KAGE_TIMER_DELETE && timer->allocated)
            vPortFree(timer);
    }
}

static void serve_timers(void *unused)
{
    (void)unused;
#if configUSE_DAEMON_TASK_STARTUP_HOOK
    vApplicationDaemonTaskStartupHook();
#endif
    for (;;) {
        TickType_t now = xTaskGetTickCount();
        TimerHandle_t soonest = NULL;
        int64_t least = portMAX_DELAY;
        for (TimerHandle_t timer = running_timers; timer; timer = timer->next) {
            int64_t left = (int64_t)timer->period - (TickType_t)(now - timer->start);
            if (left < least) {
                least = left;
                soonest = timer;
            }
        }
        if (least <= 0) {
            schedule_timer(soonest, soonest->reloads, soonest->start + soonest->period);
            soonest->callback(soonest);
        } else {
            /* The wait counts from `now`, however long this task was preempted since. */
            struct timeout timeout = {(TickType_t)least, now, true};
            uint32_t mask = lock();
            if (command_queue()->count == 0)
                kage_wait(&command_queue()->receivers, &timeout, mask);
            unlock(mask);
            /* Timers that fell due meanwhile go before the commands. */
            if (soonest && xTaskGetTickCount() - now >= least)
                continue;
        }
        for (struct timer_command command; xQueueReceive(command_queue(), &command, 0);)
            run_command(&command);
    }
}

BaseType_t kage_timers_start(configSTACK_DEPTH_TYPE words)
{
    command_queue();
    return (xTaskCreate)(serve_timers, configTIMER_SERVICE_TASK_NAME, words, NULL, configTIMER_TASK_PRIORITY, &timer_task);
}

TimerHandle_t xTimerCreateStatic(const char *name, TickType_t period, BaseType_t reloads, void *id,
                                 TimerCallbackFunction_t callback, StaticTimer_t *room)
{
    configASSERT(period > 0);
    if (period == 0)
        return NULL;
    TimerHandle_t timer = room ? (void *)room : pvPortMalloc(sizeof *timer);
    if (timer)
        *timer = (struct tmrTimerControl){
            .period = period, .callback = callback, .id = id, .name = name, .reloads = reloads, .allocated = !room};
    return timer;
}

BaseType_t xTimerIsTimerActive(TimerHandle_t timer) { return timer->active; }

void *pvTimerGetTimerID(TimerHandle_t timer) { return timer->id; }

void vTimerSetTimerID(TimerHandle_t timer, void *id) { timer->id = id; }

const char *pcTimerGetName(TimerHandle_t timer) { return timer->name; }

TickType_t xTimerGetPeriod(TimerHandle_t timer) { return timer->period; }

TickType_t xTimerGetExpiryTime(TimerHandle_t timer)
{
    uint32_t mask = lock();
    TickType_t time = timer->start + timer->period;
    unlock(mask);
    return time;
}

BaseType_t xTimerGetStaticBuffer(TimerHandle_t timer, StaticTimer_t **room)
{
    if (!timer->allocated)
        *room = (StaticTimer_t *)timer;
    return !timer->allocated;
}

void vTimerSetReloadMode(TimerHandle_t timer, BaseType_t reloads) { timer->reloads = reloads; }

BaseType_t xTimerGetReloadMode(TimerHandle_t timer) { return timer->reloads; }

TaskHandle_t xTimerGetTimerDaemonTaskHandle(void) { return timer_task; }

#endif

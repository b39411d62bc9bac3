/* Software timers. One task owns the running timers, and takes orders through a queue. */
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

struct timer_order {
    enum kage_timer_order kind;
    void *subject;
    uint32_t value;
    PendedFunction_t function;
};

static TimerHandle_t running_timers;
static TaskHandle_t timer_task;

static QueueHandle_t timer_orders(void)
{
    static struct timer_order storage[configTIMER_QUEUE_LENGTH];
    static StaticQueue_t room;
    static QueueHandle_t queue;
    /* The first call comes before the scheduler starts. */
    if (!queue)
        queue = xQueueCreateStatic(configTIMER_QUEUE_LENGTH, sizeof *storage, (uint8_t *)storage, &room);
    return queue;
}

static BaseType_t send_order(const struct timer_order *order, TickType_t ticks, BaseType_t *woken)
{
    if (ticks == 0 || xTaskGetSchedulerState() != taskSCHEDULER_RUNNING)
        return xQueueSendFromISR(timer_orders(), order, woken);
    return xQueueSend(timer_orders(), order, ticks);
}

BaseType_t kage_timer_order(TimerHandle_t timer, enum kage_timer_order kind, TickType_t period, TickType_t ticks,
                            BaseType_t *woken)
{
    struct timer_order order = {kind, timer, kind == KAGE_TIMER_START ? xTaskGetTickCount() : period, NULL};
    configASSERT(kind != KAGE_TIMER_PERIOD || period > 0);
    return timer && (kind != KAGE_TIMER_PERIOD || period > 0) && send_order(&order, ticks, woken);
}

BaseType_t kage_timer_call(PendedFunction_t function, void *first, uint32_t second, TickType_t ticks,
                           BaseType_t *woken)
{
    return send_order(&(struct timer_order){KAGE_TIMER_CALL, first, second, function}, ticks, woken);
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

static void obey(const struct timer_order *order)
{
    TimerHandle_t timer = order->subject;
    switch (order->kind) {
    case KAGE_TIMER_CALL:
        order->function(order->subject, order->value);
        break;
    case KAGE_TIMER_START:
        schedule_timer(timer, true, order->value);
        break;
    case KAGE_TIMER_PERIOD:
        timer->period = order->value;
        schedule_timer(timer, true, xTaskGetTickCount());
        break;
    case KAGE_TIMER_STOP:
    case KAGE_TIMER_DELETE:
        schedule_timer(timer, false, 0);
        if (order->kind == KAGE_TIMER_DELETE && timer->allocated)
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
            if (timer_orders()->count == 0)
                kage_wait(&timer_orders()->receivers, &timeout, mask);
            unlock(mask);
            /* Timers that fell due meanwhile go before the orders. */
            if (soonest && xTaskGetTickCount() - now >= least)
                continue;
        }
        for (struct timer_order order; xQueueReceive(timer_orders(), &order, 0);)
            obey(&order);
    }
}

BaseType_t kage_timers_start(configSTACK_DEPTH_TYPE words)
{
    timer_orders();
    return xTaskCreate(serve_timers, configTIMER_SERVICE_TASK_NAME, words, NULL, configTIMER_TASK_PRIORITY, &timer_task);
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

TickType_t xTimerGetExpiryTime(TimerHandle_t timer) { return timer->start + timer->period; }

void vTimerSetReloadMode(TimerHandle_t timer, BaseType_t reloads) { timer->reloads = reloads; }

BaseType_t xTimerGetReloadMode(TimerHandle_t timer) { return timer->reloads; }

TaskHandle_t xTimerGetTimerDaemonTaskHandle(void) { return timer_task; }

#endif

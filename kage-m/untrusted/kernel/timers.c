/* Software timers. One task owns the running timers, and takes commands through a queue. */
#include "queue_state.h"
#include "timers.h"

#if configUSE_TIMERS

struct tmrTimerControl {
    TimerHandle_t next;
    TickType_t start, period;
    TimerCallbackFunction_t callback;
    void *id;
    union { const char *name, *pcTimerName; }; /* the second is for trace macros */
    UBaseType_t uxTimerNumber;
    bool reloads, active, allocated;
};

_Static_assert(sizeof(struct tmrTimerControl) <= sizeof(StaticTimer_t), "a timer fits its static room");

struct timer_command {
    BaseType_t kind;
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
    if (command->kind >= tmrFIRST_FROM_ISR_COMMAND || command->kind == tmrCOMMAND_EXECUTE_CALLBACK_FROM_ISR)
        return xQueueSendFromISR(command_queue(), command, woken);
    return xQueueSend(command_queue(), command, xTaskGetSchedulerState() == taskSCHEDULER_RUNNING ? ticks : 0);
}

BaseType_t xTimerGenericCommand(TimerHandle_t timer, BaseType_t kind, TickType_t value, BaseType_t *woken,
                                TickType_t ticks)
{
    bool valid = value > 0 || (kind != tmrCOMMAND_CHANGE_PERIOD && kind != tmrCOMMAND_CHANGE_PERIOD_FROM_ISR);
    configASSERT(valid);
    if (!timer || !valid || kind < 0)
        return pdFAIL;
    BaseType_t sent = send_command(&(struct timer_command){kind, timer, value, NULL}, ticks, woken);
    traceTIMER_COMMAND_SEND(timer, kind, value, sent);
    return sent;
}

BaseType_t xTimerPendFunctionCall(PendedFunction_t function, void *first, uint32_t second, TickType_t ticks)
{
    BaseType_t sent = send_command(&(struct timer_command){tmrCOMMAND_EXECUTE_CALLBACK, first, second, function}, ticks, NULL);
    tracePEND_FUNC_CALL(function, first, second, sent);
    return sent;
}

BaseType_t xTimerPendFunctionCallFromISR(PendedFunction_t function, void *first, uint32_t second, BaseType_t *woken)
{
    struct timer_command command = {tmrCOMMAND_EXECUTE_CALLBACK_FROM_ISR, first, second, function};
    BaseType_t sent = send_command(&command, 0, woken);
    tracePEND_FUNC_CALL_FROM_ISR(function, first, second, sent);
    return sent;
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

/* Runs a timer whose time has come. One that reloads is first given all the calls that it has missed. */
static void expire(TimerHandle_t timer, TickType_t now)
{
    for (bool again = true; again;) {
        schedule_timer(timer, timer->reloads, timer->start + timer->period);
        again = timer->reloads && now - timer->start >= timer->period;
        traceTIMER_EXPIRED(timer);
        timer->callback(timer);
    }
}

static void run_command(const struct timer_command *command)
{
    TimerHandle_t timer = command->subject;
    if (command->kind < 0) {
        command->function(command->subject, command->value);
        return;
    }
    traceTIMER_COMMAND_RECEIVED(timer, command->kind, command->value);
    switch (command->kind) {
    case tmrCOMMAND_CHANGE_PERIOD:
    case tmrCOMMAND_CHANGE_PERIOD_FROM_ISR:
        change_period(timer, command->value);
        break;
    case tmrCOMMAND_STOP:
    case tmrCOMMAND_STOP_FROM_ISR:
    case tmrCOMMAND_DELETE:
        schedule_timer(timer, false, 0);
        if (command->kind == tmrCOMMAND_DELETE && timer->allocated)
            vPortFree(timer);
        break;
    default:
        schedule_timer(timer, true, command->value);
        /* A start that waited in the queue for a whole period takes effect before a later stop. */
        TickType_t now = xTaskGetTickCount();
        if (now - timer->start >= timer->period)
            expire(timer, now);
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
            expire(soonest, now);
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
    if (!timer) {
        traceTIMER_CREATE_FAILED();
        return NULL;
    }
    *timer = (struct tmrTimerControl){
        .period = period, .callback = callback, .id = id, .name = name, .reloads = reloads, .allocated = !room};
    traceTIMER_CREATE(timer);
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

UBaseType_t uxTimerGetTimerNumber(TimerHandle_t timer) { return timer->uxTimerNumber; }

void vTimerSetTimerNumber(TimerHandle_t timer, UBaseType_t number) { timer->uxTimerNumber = number; }

TaskHandle_t xTimerGetTimerDaemonTaskHandle(void) { return timer_task; }

#endif

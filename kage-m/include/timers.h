/* FreeRTOS's software timers, for Kage-M. */
#ifndef TIMERS_H
#define TIMERS_H

#include "task.h"

typedef struct tmrTimerControl *TimerHandle_t;
typedef void (*TimerCallbackFunction_t)(TimerHandle_t timer);
typedef void (*PendedFunction_t)(void *first, uint32_t second);

enum kage_timer_command { KAGE_TIMER_START, KAGE_TIMER_STOP, KAGE_TIMER_PERIOD, KAGE_TIMER_DELETE, KAGE_TIMER_CALL };

BaseType_t kage_timer_command(TimerHandle_t timer, enum kage_timer_command kind, TickType_t period, TickType_t ticks,
                            BaseType_t *woken);
BaseType_t kage_timer_call(PendedFunction_t function, void *first, uint32_t second, TickType_t ticks,
                           BaseType_t *woken);

/* With no room given, it allocates it. */
TimerHandle_t xTimerCreateStatic(const char *name, TickType_t period, BaseType_t reloads, void *id,
                                 TimerCallbackFunction_t callback, StaticTimer_t *room);
#define xTimerCreate(name, period, reloads, id, callback) xTimerCreateStatic(name, period, reloads, id, callback, NULL)

#define xTimerStart(timer, ticks) kage_timer_command(timer, KAGE_TIMER_START, 0, ticks, NULL)
#define xTimerReset xTimerStart
#define xTimerStop(timer, ticks) kage_timer_command(timer, KAGE_TIMER_STOP, 0, ticks, NULL)
#define xTimerChangePeriod(timer, period, ticks) kage_timer_command(timer, KAGE_TIMER_PERIOD, period, ticks, NULL)
#define xTimerDelete(timer, ticks) kage_timer_command(timer, KAGE_TIMER_DELETE, 0, ticks, NULL)
#define xTimerPendFunctionCall(function, first, second, ticks) kage_timer_call(function, first, second, ticks, NULL)
#define xTimerStartFromISR(timer, woken) kage_timer_command(timer, KAGE_TIMER_START, 0, 0, woken)
#define xTimerResetFromISR xTimerStartFromISR
#define xTimerStopFromISR(timer, woken) kage_timer_command(timer, KAGE_TIMER_STOP, 0, 0, woken)
#define xTimerChangePeriodFromISR(timer, period, woken) kage_timer_command(timer, KAGE_TIMER_PERIOD, period, 0, woken)
#define xTimerPendFunctionCallFromISR(function, first, second, woken) kage_timer_call(function, first, second, 0, woken)

BaseType_t xTimerIsTimerActive(TimerHandle_t timer);
void *pvTimerGetTimerID(TimerHandle_t timer);
void vTimerSetTimerID(TimerHandle_t timer, void *id);
const char *pcTimerGetName(TimerHandle_t timer);
TickType_t xTimerGetPeriod(TimerHandle_t timer);
TickType_t xTimerGetExpiryTime(TimerHandle_t timer);
void vTimerSetReloadMode(TimerHandle_t timer, BaseType_t reloads);
BaseType_t xTimerGetReloadMode(TimerHandle_t timer);
#define uxTimerGetReloadMode(timer) ((UBaseType_t)xTimerGetReloadMode(timer))
TaskHandle_t xTimerGetTimerDaemonTaskHandle(void);

BaseType_t xTimerGetStaticBuffer(TimerHandle_t timer, StaticTimer_t **room);

void vApplicationGetTimerTaskMemory(StaticTask_t **state, StackType_t **stack, configSTACK_DEPTH_TYPE *words);
void vApplicationDaemonTaskStartupHook(void);

#endif

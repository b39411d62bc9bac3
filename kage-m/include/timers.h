/* FreeRTOS's software timers, for Kage-M. */
#ifndef TIMERS_H
#define TIMERS_H

#include "task.h"

KAGE_BEGIN_C

typedef struct tmrTimerControl *TimerHandle_t;
typedef void (*TimerCallbackFunction_t)(TimerHandle_t timer);
typedef void (*PendedFunction_t)(void *first, uint32_t second);

#define tmrCOMMAND_EXECUTE_CALLBACK_FROM_ISR ((BaseType_t)-2)
#define tmrCOMMAND_EXECUTE_CALLBACK ((BaseType_t)-1)
#define tmrCOMMAND_START_DONT_TRACE ((BaseType_t)0)
#define tmrCOMMAND_START ((BaseType_t)1)
#define tmrCOMMAND_RESET ((BaseType_t)2)
#define tmrCOMMAND_STOP ((BaseType_t)3)
#define tmrCOMMAND_CHANGE_PERIOD ((BaseType_t)4)
#define tmrCOMMAND_DELETE ((BaseType_t)5)
#define tmrCOMMAND_START_FROM_ISR ((BaseType_t)6)
#define tmrCOMMAND_RESET_FROM_ISR ((BaseType_t)7)
#define tmrCOMMAND_STOP_FROM_ISR ((BaseType_t)8)
#define tmrCOMMAND_CHANGE_PERIOD_FROM_ISR ((BaseType_t)9)
#define tmrFIRST_FROM_ISR_COMMAND tmrCOMMAND_START_FROM_ISR

/* `value` is the time at which a timer starts, or its new period. */
BaseType_t xTimerGenericCommand(TimerHandle_t timer, BaseType_t command, TickType_t value, BaseType_t *woken,
                                TickType_t ticks);
BaseType_t xTimerPendFunctionCall(PendedFunction_t function, void *first, uint32_t second, TickType_t ticks);
BaseType_t xTimerPendFunctionCallFromISR(PendedFunction_t function, void *first, uint32_t second, BaseType_t *woken);

/* With no room given, it allocates it. */
TimerHandle_t xTimerCreateStatic(const char *name, TickType_t period, BaseType_t reloads, void *id,
                                 TimerCallbackFunction_t callback, StaticTimer_t *room);
#define xTimerCreate(name, period, reloads, id, callback) xTimerCreateStatic(name, period, reloads, id, callback, NULL)

#define xTimerStart(timer, ticks) xTimerGenericCommand(timer, tmrCOMMAND_START, xTaskGetTickCount(), NULL, ticks)
#define xTimerReset(timer, ticks) xTimerGenericCommand(timer, tmrCOMMAND_RESET, xTaskGetTickCount(), NULL, ticks)
#define xTimerStop(timer, ticks) xTimerGenericCommand(timer, tmrCOMMAND_STOP, 0, NULL, ticks)
#define xTimerChangePeriod(timer, period, ticks)                                                   \
    xTimerGenericCommand(timer, tmrCOMMAND_CHANGE_PERIOD, period, NULL, ticks)
#define xTimerDelete(timer, ticks) xTimerGenericCommand(timer, tmrCOMMAND_DELETE, 0, NULL, ticks)
#define xTimerStartFromISR(timer, woken)                                                           \
    xTimerGenericCommand(timer, tmrCOMMAND_START_FROM_ISR, xTaskGetTickCount(), woken, 0)
#define xTimerResetFromISR(timer, woken)                                                           \
    xTimerGenericCommand(timer, tmrCOMMAND_RESET_FROM_ISR, xTaskGetTickCount(), woken, 0)
#define xTimerStopFromISR(timer, woken) xTimerGenericCommand(timer, tmrCOMMAND_STOP_FROM_ISR, 0, woken, 0)
#define xTimerChangePeriodFromISR(timer, period, woken)                                            \
    xTimerGenericCommand(timer, tmrCOMMAND_CHANGE_PERIOD_FROM_ISR, period, woken, 0)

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
UBaseType_t uxTimerGetTimerNumber(TimerHandle_t timer);
void vTimerSetTimerNumber(TimerHandle_t timer, UBaseType_t number);

BaseType_t xTimerGetStaticBuffer(TimerHandle_t timer, StaticTimer_t **room);

void vApplicationGetTimerTaskMemory(StaticTask_t **state, StackType_t **stack, configSTACK_DEPTH_TYPE *words);
void vApplicationDaemonTaskStartupHook(void);

KAGE_END_C

#endif

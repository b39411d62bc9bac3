#include "suite.h"

static void take_turns(int worker)
{
    for (int turn = 0; turn < 3; turn++) {
        say("worker %d, turn %d", worker, turn);
        taskYIELD();
    }
}

static void sleep_long(int worker)
{
    vTaskDelay(100);
    say("worker %d woke", worker);
}

static void keep_period(int worker)
{
    TickType_t previous = xTaskGetTickCount();
    for (int round = 0; round < 3; round++)
        say("worker %d slept: %ld", worker, xTaskDelayUntil(&previous, 2 + worker));
    vTaskDelay(10);
    SHOW(xTaskDelayUntil(&previous, 2));
}

static void delete_self(int worker)
{
    say("worker %d leaves", worker);
    vTaskDelete(NULL);
    say("still here");
}

void test_scheduling(void)
{
    for (int worker = 0; worker < 3; worker++)
        give_job(worker, 3, take_turns);
    vTaskDelay(1);
    give_job(0, 2, keep_period);
    give_job(1, 3, keep_period);
    vTaskDelay(25);

    give_job(0, 9, sleep_long);
    SHOW(eTaskGetState(workers[0]));
    SHOW(xTaskAbortDelay(workers[0]));
    give_job(0, 2, sleep_long);
    vTaskDelay(1);
    vTaskSuspend(workers[0]);
    SHOW(eTaskGetState(workers[0]));
    vTaskResume(workers[0]);
    SHOW(eTaskGetState(workers[0]));
    vTaskPrioritySet(NULL, 1);
    SHOW(uxTaskPriorityGet(NULL));
    vTaskPrioritySet(NULL, DIRECTOR_PRIORITY);
    vTaskDelay(1);

    vTaskSuspendAll();
    give_job(1, 9, take_turns);
    SHOW(xTaskGetSchedulerState());
    SHOW(xTaskResumeAll());
    SHOW(eTaskGetState(director));
    say("names: %s, %s, %s", pcTaskGetName(NULL), pcTaskGetName(xTaskGetHandle("w3")), pcTaskGetName(xTaskGetIdleTaskHandle()));
    vTaskSetThreadLocalStoragePointer(workers[2], 1, (void *)77);
    SHOW(pvTaskGetThreadLocalStoragePointer(workers[2], 1));
    SHOW(pvTaskGetThreadLocalStoragePointer(NULL, 1));
    SHOW(uxTaskGetStackHighWaterMark(NULL) > 200 && uxTaskGetStackHighWaterMark(NULL) < 500);

    TimeOut_t timeout;
    TickType_t left = 5;
    vTaskSetTimeOutState(&timeout);
    while (!xTaskCheckForTimeOut(&timeout, &left))
        SHOW((vTaskDelay(2), left));
    SHOW(uxTaskGetNumberOfTasks());
    give_job(5, 9, delete_self);
    vTaskDelete(workers[6]);
    vTaskDelay(2);
    SHOW(uxTaskGetNumberOfTasks());
}

static void await_values(int worker)
{
    uint32_t value;
    BaseType_t came;
    do {
        came = xTaskNotifyWait(0x100, 0xf, &value, 5);
        say("worker %d: %ld, %#lx", worker, came, value);
    } while (came);
}

void test_notifications(void)
{
    uint32_t previous;
    give_job(0, 9, await_values);
    xTaskNotify(workers[0], 0x135, eSetBits);
    xTaskNotify(workers[0], 0, eIncrement);
    xTaskNotify(workers[0], 0, eNoAction);
    xTaskNotifyIndexed(workers[0], 1, 9, eSetValueWithOverwrite);
    vTaskDelay(10);
    SHOW(xTaskNotify(director, 5, eSetValueWithoutOverwrite));
    SHOW(xTaskNotifyAndQuery(director, 6, eSetValueWithoutOverwrite, &previous));
    SHOW(previous);
    SHOW(ulTaskNotifyTake(pdFALSE, 0));
    SHOW(ulTaskNotifyValueClear(NULL, 1));
    SHOW(ulTaskNotifyTake(pdTRUE, 3));
    SHOW(ulTaskNotifyTake(pdTRUE, 3));
    SHOW(xTaskNotifyStateClearIndexed(workers[0], 1));
    SHOW(xTaskNotifyStateClearIndexed(workers[0], 1));
}

static float sums[3];

/* Long enough for time slicing to switch in the middle, with values in both halves of the FPU. */
static void sum_floats(int worker)
{
    float terms[20];
    for (int term = 0; term < 20; term++)
        terms[term] = (float)(worker + term);
    for (int round = 0; round < 4000; round++) {
#pragma GCC unroll 20
        for (int term = 0; term < 20; term++)
            terms[term] = terms[term] * 0.5f + terms[(term + 1) % 20] * 0.5f + 0.25f;
        if (round % 500 == 0)
            NVIC_SetPendingIRQ(LOW_IRQn);
    }
    sums[worker] = terms[0] + terms[19];
}

static void use_floats(void)
{
    static volatile float value = 1;
    value = value * 1.5f + 2;
}

void test_floats(void)
{
    on_low = use_floats;
    for (int worker = 0; worker < 3; worker++)
        give_job(worker, 2, sum_floats);
    vTaskDelay(60);
    say("%.4f %.4f %.4f", sums[0], sums[1], sums[2]);
}

static QueueHandle_t from_handler;
static SemaphoreHandle_t handler_signal;

static void high_handler(void)
{
    BaseType_t woken = pdFALSE;
    SHOW(xSemaphoreGiveFromISR(handler_signal, &woken));
    SHOW(xSemaphoreGiveFromISR(handler_signal, &woken));
    vTaskNotifyGiveFromISR(workers[1], &woken);
    SHOW(woken);
    portYIELD_FROM_ISR(woken);
}

static void low_handler(void)
{
    BaseType_t woken = pdFALSE;
    int item = 7;
    say("low handler begins");
    NVIC_SetPendingIRQ(HIGH_IRQn);
    SHOW(xQueueSendFromISR(from_handler, &item, &woken));
    SHOW(xQueueIsQueueFullFromISR(from_handler));
    SHOW(xTaskResumeFromISR(workers[2]));
    SHOW(xPortIsInsideInterrupt());
    portYIELD_FROM_ISR(woken);
}

static void await_handler(int worker)
{
    int item = 0;
    if (worker == 0)
        xQueueReceive(from_handler, &item, portMAX_DELAY);
    else if (worker == 1)
        item = (int)ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
    else
        vTaskSuspend(NULL);
    say("worker %d got %d", worker, item);
}

void test_interrupts(void)
{
    from_handler = xQueueCreate(1, sizeof(int));
    handler_signal = xSemaphoreCreateBinary();
    on_low = low_handler;
    on_high = high_handler;
    for (int worker = 0; worker < 3; worker++)
        give_job(worker, 9 + worker, await_handler);
    taskENTER_CRITICAL();
    taskENTER_CRITICAL();
    NVIC_SetPendingIRQ(LOW_IRQn);
    taskEXIT_CRITICAL();
    printf("still pending: %lu\n", NVIC_GetPendingIRQ(LOW_IRQn));
    taskEXIT_CRITICAL();
    SHOW(xSemaphoreTake(handler_signal, 0));
}

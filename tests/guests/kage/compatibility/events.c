#include "suite.h"

static EventGroupHandle_t group;
static StreamBufferHandle_t buffer;

static void await_bits(int worker)
{
    EventBits_t bits = xEventGroupWaitBits(group, 3u << worker, worker != 1, worker == 0, 6);
    say("worker %d saw %#lx", worker, bits);
}

static void meet(int worker)
{
    vTaskDelay(worker);
    EventBits_t bits = xEventGroupSync(group, 1u << worker, 7, 10);
    say("worker %d met at %#lx", worker, bits);
}

static void set_from_handler(void)
{
    BaseType_t woken = pdFALSE;
    SHOW(xEventGroupSetBitsFromISR(group, 0x10, &woken));
    portYIELD_FROM_ISR(woken);
}

void test_event_groups(void)
{
    group = xEventGroupCreate();
    for (int worker = 0; worker < 5; worker++)
        give_job(worker, 9, await_bits);
    SHOW(xEventGroupSetBits(group, 1));
    SHOW(xEventGroupSetBits(group, 0x102));
    on_low = set_from_handler;
    NVIC_SetPendingIRQ(LOW_IRQn);
    vTaskDelay(8);
    SHOW(xEventGroupClearBits(group, 0xfff));
    for (int worker = 0; worker < 3; worker++)
        give_job(worker, 3 + worker, meet);
    vTaskDelay(4);
    SHOW(xEventGroupGetBits(group));
    give_job(0, 9, await_bits);
    vEventGroupDelete(group);
}

static void read_buffer(int worker)
{
    char text[12];
    for (size_t size; (size = xStreamBufferReceive(buffer, text, sizeof text, 3));)
        say("worker %d read '%.*s'", worker, (int)size, text);
    say("worker %d read nothing", worker);
}

static void write_from_handler(void)
{
    BaseType_t woken = pdFALSE;
    SHOW(xStreamBufferSendFromISR(buffer, "handler", 7, &woken));
    SHOW(woken);
    portYIELD_FROM_ISR(woken);
}

void test_buffers(void)
{
    buffer = xStreamBufferCreate(16, 4);
    give_job(0, 9, read_buffer);
    SHOW(xStreamBufferReset(buffer));
    for (const char *letter = "abcdef"; *letter; letter++)
        xStreamBufferSend(buffer, letter, 1, 0);
    vTaskDelay(4);
    on_low = write_from_handler;
    NVIC_SetPendingIRQ(LOW_IRQn);
    vTaskDelay(4);
    SHOW(xStreamBufferSend(buffer, "more than sixteen bytes", 23, 2));
    SHOW(xStreamBufferIsFull(buffer));
    give_job(0, 2, read_buffer);
    SHOW(xStreamBufferSend(buffer, "blocked", 7, 5));
    vTaskDelay(5);
    SHOW(xStreamBufferSetTriggerLevel(buffer, 17));
    vStreamBufferDelete(buffer);

    static uint8_t storage[32];
    static StaticMessageBuffer_t room;
    buffer = xMessageBufferCreateStatic(sizeof storage, storage, &room);
    SHOW(xMessageBufferSpacesAvailable(buffer));
    SHOW(xMessageBufferSend(buffer, storage, 40, 5));
    for (int round = 0; round < 3; round++) {
        SHOW(xMessageBufferSend(buffer, "one", 3, 0) + xMessageBufferSend(buffer, "the second", 10, 0));
        SHOW(xMessageBufferSend(buffer, "too much", 8, 1));
        SHOW(xMessageBufferNextLengthBytes(buffer));
        SHOW(xMessageBufferReceive(buffer, (char[2]){0}, 2, 0));
        read_buffer(-1);
    }
}

static void announce(TimerHandle_t timer)
{
    int count = (int)pvTimerGetTimerID(timer) + 1;
    vTimerSetTimerID(timer, (void *)count);
    say("%s fired, %d, active: %ld", pcTimerGetName(timer), count, xTimerIsTimerActive(timer));
    if (count == 5)
        xTimerStop(timer, 0);
}

static void pended(void *first, uint32_t second) { say("pended %s %lu in %s", (char *)first, second, pcTaskGetName(NULL)); }

void test_timers(void)
{
    static StaticTimer_t room;
    TimerHandle_t once = xTimerCreate("once", 6, pdFALSE, NULL, announce);
    TimerHandle_t often = xTimerCreateStatic("often", 3, pdTRUE, NULL, announce, &room);
    xTimerStart(once, 0);
    xTimerStart(often, 0);
    SHOW(xTimerGetExpiryTime(once) - xTaskGetTickCount());
    vTaskDelay(7);
    xTimerReset(once, 0);
    vTaskDelay(4);
    xTimerReset(once, 0);
    xTimerChangePeriod(often, 5, 0);
    SHOW(xTimerPendFunctionCall(pended, "call", 3, 0));
    vTaskDelay(20);
    SHOW(xTimerIsTimerActive(often));
    SHOW(xTimerGetPeriod(often));
    xTimerStart(once, 0);
    xTimerDelete(once, 0);
    vTaskDelay(10);
}

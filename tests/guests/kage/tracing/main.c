/* Prints what the trace macros saw, and the run-time statistics. It must print the same on FreeRTOS. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "event_groups.h"
#include "semphr.h"
#include "stream_buffer.h"
#include "task.h"

/* The clock of the statistics. Tasks advance it themselves, so that the figures are exact. */
volatile unsigned long work_done = 12345;

static struct {
    const char *event;
    char name[8];
    unsigned long value;
} events[200];
static unsigned event_count;
static volatile int recording;
static QueueHandle_t queue;
static SemaphoreHandle_t mutex;
static EventGroupHandle_t group;
static TaskHandle_t helper;

void record(const char *event, const char *name, unsigned long value)
{
    if (recording && event_count < sizeof events / sizeof *events) {
        events[event_count].event = event;
        events[event_count].value = value;
        strncat(events[event_count++].name, name, 7);
    }
}

static BaseType_t tag(void *unused) { return unused != NULL; }

static void help(void *unused)
{
    (void)unused;
    int item;
    vTaskSetApplicationTaskTag(NULL, tag);
    xQueueReceive(queue, &item, portMAX_DELAY);
    work_done += 2500;
    ulTaskNotifyTakeIndexed(1, pdTRUE, portMAX_DELAY);
    xSemaphoreTake(mutex, portMAX_DELAY);
    xSemaphoreGive(mutex);
    xEventGroupWaitBits(group, 6, pdTRUE, pdTRUE, portMAX_DELAY);
    vTaskSuspend(NULL);
    work_done += 500;
    vTaskSuspend(NULL);
    vTaskDelete(NULL);
}

static void expired(TimerHandle_t timer) { (void)timer; }

static void completed(StreamBufferHandle_t buffer, BaseType_t in_handler, BaseType_t *woken)
{
    (void)woken;
    record(in_handler ? "completed in a handler" : "completed", "", xStreamBufferBytesAvailable(buffer));
}

static void statistics(void)
{
    static char text[400];
    TaskStatus_t statuses[4];
    configRUN_TIME_COUNTER_TYPE total, sum = 0;
    for (UBaseType_t count = uxTaskGetSystemState(statuses, 4, &total); count--;)
        sum += statuses[count].ulRunTimeCounter;
    printf("run time %lu of %lu, helper %lu, %lu%%, idle %lu\n", (unsigned long)sum, (unsigned long)total,
           (unsigned long)ulTaskGetRunTimeCounter(helper), (unsigned long)ulTaskGetRunTimePercent(helper),
           (unsigned long)ulTaskGetIdleRunTimePercent());
    vTaskGetRunTimeStats(text);
    for (const char *const *name = (const char *[]){"lead", "helper", "IDLE", NULL}; *name; name++)
        printf("%.*s\n", (int)strcspn(strstr(text, *name), "\r"), strstr(text, *name));
}

static void lead(void *unused)
{
    (void)unused;
    static StackType_t stack[256], *found_stack;
    static StaticTask_t state, *found_state;
    int item = 1;
    vTaskDelay(1);
    recording = 1;
    queue = xQueueCreate(1, sizeof item);
    mutex = xSemaphoreCreateMutex();
    group = xEventGroupCreate();
    vQueueSetQueueNumber(queue, 1);
    vQueueSetQueueNumber(mutex, 2);
    helper = xTaskCreateStatic(help, "helper", 256, NULL, 5, stack, &state);
    work_done += 7000;
    xQueueSend(queue, &item, 0);
    xSemaphoreTake(mutex, 0);
    xTaskNotifyGiveIndexed(helper, 1);
    xSemaphoreGive(mutex);
    xEventGroupSetBits(group, 2);
    xEventGroupSetBits(group, 4);
    vTaskPrioritySet(helper, 5);
    vTaskResume(helper);
    xQueueSend(queue, &item, 0);
    xQueuePeek(queue, &item, 0);
    xQueueSend(queue, &item, 2);
    xQueueReceive(queue, &item, 0);
    xQueueReceive(queue, &item, 0);
    vQueueDelete(queue);
    xTimerStart(xTimerCreate("timer", 2, pdFALSE, NULL, expired), 0);
    vTaskDelay(4);
    xTaskNotifyWait(0, 0, NULL, 1);
    StreamBufferHandle_t buffer = xStreamBufferCreateWithCallback(16, 1, completed, completed);
    xStreamBufferSend(buffer, "abc", 3, 0);
    xStreamBufferReceive(buffer, &item, sizeof item, 0);
    xStreamBufferReceive(buffer, &item, sizeof item, 0);
    recording = 0;
    statistics();
    BaseType_t is_static = xTaskGetStaticBuffers(helper, &found_stack, &found_state);
    printf("static %ld %d %ld\n", is_static, found_stack == stack && found_state == &state,
           xTaskGetStaticBuffers(NULL, &found_stack, &found_state));
    vTaskDelay(1);
    recording = 1;
    vTaskResume(helper);
    recording = 0;
    for (unsigned index = 0; index < event_count; index++)
        printf("%s %s %lu\n", events[index].event, events[index].name, events[index].value);
    exit(0);
}

int main(void)
{
    xTaskCreate(lead, "lead", 512, NULL, 2, NULL);
    vTaskStartScheduler();
    return 1;
}

#include <stdarg.h>

#include "suite.h"

#define JOB_NOTIFICATION 2
#define STACK_WORDS 512

TaskHandle_t workers[WORKERS], director;
void (*volatile on_low)(void), (*volatile on_high)(void);

static void (*jobs[WORKERS])(int);
static TickType_t part_start;

void TIM6_DAC_IRQHandler(void) { on_low(); }

void TIM7_IRQHandler(void) { on_high(); }

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%3lu ", xTaskGetTickCountFromISR() - part_start);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void give_job(int worker, UBaseType_t priority, void (*job)(int))
{
    jobs[worker] = job;
    vTaskPrioritySet(workers[worker], priority);
    xTaskNotifyGiveIndexed(workers[worker], JOB_NOTIFICATION);
}

static void work(void *number)
{
    for (;;)
        if (ulTaskNotifyTakeIndexed(JOB_NOTIFICATION, pdTRUE, portMAX_DELAY))
            jobs[(int)number]((int)number);
}

static void direct(void *unused)
{
    (void)unused;
#define PART(name) {#name, test_##name}
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {PART(notifications), PART(floats),  PART(interrupts), PART(queues),    PART(mutexes),
                 PART(event_groups),  PART(buffers), PART(timers),     PART(scheduling)};
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++) {
        vTaskDelay(20);
        part_start = xTaskGetTickCount();
        say("== %s", parts[part].name);
        parts[part].run();
    }
    puts("the suite is complete");
    exit(42);
}

int main(void)
{
    NVIC_SetPriority(LOW_IRQn, 10);
    NVIC_SetPriority(HIGH_IRQn, 6);
    NVIC_EnableIRQ(LOW_IRQn);
    NVIC_EnableIRQ(HIGH_IRQn);
    SHOW(xTaskGetSchedulerState());
    xTaskCreate(direct, "director with a long name", STACK_WORDS, NULL, DIRECTOR_PRIORITY, &director);
    for (int worker = 0; worker < WORKERS; worker++)
        xTaskCreate(work, (char[]){'w', (char)('0' + worker), 0}, STACK_WORDS, (void *)worker, 1, &workers[worker]);
    vTaskStartScheduler();
    return 1;
}

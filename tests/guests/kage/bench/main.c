/* Times the kernel's operations. Under FreeRTOS-MPU the two workers are unprivileged. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "instructions.h"
#include "queue.h"
#include "stm32l475xx.h"
#include "stream_buffer.h"
#include "task.h"

#define ROUNDS 300
#define TASK_ROUNDS 30
#define STACK_WORDS 256
#define MESSAGE_SIZE 16

enum job { YIELD, QUEUE, STREAM, QUEUE_ALONE, STREAM_ALONE, INTERRUPT, CHECKED_CALL, NEW_QUEUE, NEW_TASK };

static union {
    struct {
        enum job job;
        QueueHandle_t queue;
        StreamBufferHandle_t stream;
        TaskHandle_t director, workers[3];
    };
    char region[32];
} shared __attribute__((aligned(32)));

/* An instruction trace is cut at the calls to this. */
__attribute__((noipa)) void trace_mark(void) {}

void TIM7_IRQHandler(void) {}

static void do_job(int sends, int receives)
{
    uint32_t message[MESSAGE_SIZE / 4] = {0};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        if (shared.job == YIELD) {
            taskYIELD();
        } else if (shared.job == QUEUE || shared.job == QUEUE_ALONE) {
            if (sends)
                xQueueSend(shared.queue, &round, portMAX_DELAY);
            if (receives)
                xQueueReceive(shared.queue, message, portMAX_DELAY);
        } else {
            if (sends)
                xStreamBufferSend(shared.stream, (uint32_t[MESSAGE_SIZE / 4]){round}, MESSAGE_SIZE, portMAX_DELAY);
            if (receives)
                xStreamBufferReceive(shared.stream, message, MESSAGE_SIZE, portMAX_DELAY);
        }
    }
    /* A result that did not arrive leaves the director waiting. */
    if (shared.job == YIELD || !receives || message[0] == ROUNDS - 1)
        xTaskNotifyGive(shared.director);
}

/* Workers 0 and 1 are equals, and worker 2 is more urgent. */
static void work(void *number)
{
    for (;;) {
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
        do_job((int)number != 2, (int)number != 0);
    }
}

static void measure(const char *name, enum job job, unsigned workers, unsigned operations)
{
    vTaskDelay(1);
    shared.job = job;
    uint32_t start = instructions();
    trace_mark();
    for (int round = 0; job == INTERRUPT && round < ROUNDS; round++)
        NVIC_SetPendingIRQ(TIM7_IRQn);
    for (int round = 0; job == CHECKED_CALL && round < ROUNDS; round++)
        uxTaskPriorityGet(shared.workers[0]);
    for (int round = 0; job == NEW_QUEUE && round < ROUNDS; round++)
        vQueueDelete(xQueueCreate(4, sizeof(uint32_t)));
    for (int round = 0; job == NEW_TASK && round < TASK_ROUNDS; round++) {
        TaskHandle_t task;
        if (xTaskCreate(work, "new", STACK_WORDS, NULL, 1 | portPRIVILEGE_BIT, &task) != pdPASS)
            exit(1);
        vTaskDelete(task);
    }
    for (int worker = 0; worker < 3; worker++)
        if (workers >> worker & 1)
            xTaskNotifyGive(shared.workers[worker]);
    for (; workers; workers &= workers - 1)
        ulTaskNotifyTake(pdFALSE, portMAX_DELAY);
    trace_mark();
    printf("instructions %s %lu %u\n", name, instructions() - start, operations);
}

static void direct(void *unused)
{
    (void)unused;
    measure("context-switch", YIELD, 3, 2 * ROUNDS);
    measure("queue", QUEUE, 5, ROUNDS);
    measure("stream-buffer", STREAM, 5, ROUNDS);
    measure("queue-without-switch", QUEUE_ALONE, 2, ROUNDS);
    measure("stream-buffer-without-switch", STREAM_ALONE, 2, ROUNDS);
    measure("interrupt", INTERRUPT, 0, ROUNDS);
    measure("checked-call", CHECKED_CALL, 0, ROUNDS);
    measure("create-queue", NEW_QUEUE, 0, ROUNDS);
    measure("create-task", NEW_TASK, 0, TASK_ROUNDS);
    exit(0);
}

int main(void)
{
    shared.queue = xQueueCreate(4, sizeof(uint32_t));
    shared.stream = xStreamBufferCreate(100, 1);
    NVIC_EnableIRQ(TIM7_IRQn);
    xTaskCreate(direct, "director", 2 * STACK_WORDS, NULL, 4 | portPRIVILEGE_BIT, &shared.director);
    for (int worker = 0; worker < 3; worker++) {
        UBaseType_t priority = worker == 2 ? 2 : 1;
#if portUSING_MPU_WRAPPERS
        static StackType_t stacks[3][STACK_WORDS] __attribute__((aligned(4 * STACK_WORDS)));
        TaskParameters_t task = {
            work, "worker", STACK_WORDS, (void *)worker, priority, stacks[worker],
            {{&shared, sizeof shared, portMPU_REGION_READ_WRITE}},
        };
        xTaskCreateRestricted(&task, &shared.workers[worker]);
#else
        xTaskCreate(work, "worker", STACK_WORDS, (void *)worker, priority, &shared.workers[worker]);
#endif
    }
    vTaskStartScheduler();
    return 1;
}

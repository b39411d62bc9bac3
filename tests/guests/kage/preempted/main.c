/* Calls that a tick may interrupt at any instruction, while a more urgent task uses the same state. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "message_buffer.h"
#include "task.h"

#define TICKS 400
#define BUFFER_SIZE 64

static MessageBufferHandle_t messages;
static volatile unsigned phase, wrong;

/* The urgent task leaves the buffer empty, so that is all that another task can find. */
static void pass_message(void)
{
    char message[11] = {0};
    xMessageBufferSend(messages, message, sizeof message, 0);
    xMessageBufferReceive(messages, message, sizeof message, 0);
}

static void watch_buffer(void)
{
    wrong += xMessageBufferSpacesAvailable(messages) != BUFFER_SIZE || !xMessageBufferIsEmpty(messages) ||
             xMessageBufferIsFull(messages) || xMessageBufferNextLengthBytes(messages) != 0;
}

static void convert(double value, const char *expected)
{
    char text[32];
    snprintf(text, sizeof text, "%.17g", value);
    wrong += strcmp(text, expected) != 0 || strtod(text, NULL) != value;
}

static void convert_large(void) { convert(1e100 / 3, "3.3333333333333332e+99"); }

static void convert_small(void) { convert(1e-20 / 7, "1.4285714285714285e-21"); }

static void overflow_a_number(void)
{
    errno = 0;
    strtol("99999999999", NULL, 10);
    wrong += errno != ERANGE;
}

static void keep_errno(void)
{
    *(volatile int *)&errno = EDOM;
    wrong += *(volatile int *)&errno != EDOM;
}

/* The scenario counts these on the console. */
static unsigned marks[2];

static void put_urgent_mark(void) { marks[0] += putchar('#') == '#'; }

static void put_mark(void)
{
    marks[1] += putchar('*') == '*';
    for (volatile int pause = 0; pause < 200; pause++)
        continue;
}

static const struct {
    const char *name;
    void (*urgent)(void), (*interrupted)(void);
} phases[] = {
    {"buffer", pass_message, watch_buffer},
    {"conversions", convert_large, convert_small},
    {"errno", overflow_a_number, keep_errno},
    {"console", put_urgent_mark, put_mark},
};

static volatile bool stopping, stopped;

static void run_interrupted(void *unused)
{
    (void)unused;
    while (!stopping)
        phases[phase].interrupted();
    stopped = true;
    vTaskSuspend(NULL);
}

static void run_urgent(void *unused)
{
    (void)unused;
    for (unsigned next = 0; next < sizeof phases / sizeof *phases; next++) {
        phase = next, wrong = 0;
        for (int tick = 0; tick < TICKS; tick++) {
            vTaskDelay(1);
            phases[next].urgent();
            /* Moves the next tick to another place in the other task's loop. */
            for (volatile int pause = tick % 23; pause; pause--)
                continue;
        }
        printf("\n%s: %u wrong\n", phases[next].name, wrong);
    }
    for (stopping = true; !stopped;)
        vTaskDelay(1);
    printf("\nurgent: %u\ninterrupted: %u\n", marks[0], marks[1]);
    exit(0);
}

int main(void)
{
    messages = xMessageBufferCreate(BUFFER_SIZE);
    xTaskCreate(run_urgent, "urgent", 384, NULL, 2, NULL);
    xTaskCreate(run_interrupted, "interrupted", 384, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

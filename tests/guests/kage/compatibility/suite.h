/* One program that must print the same on FreeRTOS and on Kage-M. A director runs each part, and
 * hands jobs to workers, since every task exists before the scheduler starts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "event_groups.h"
#include "message_buffer.h"
#include "queue.h"
#include "semphr.h"
#include "stm32l475xx.h"
#include "task.h"
#include "timers.h"

#define WORKERS 7
#define DIRECTOR_PRIORITY 8

extern TaskHandle_t workers[WORKERS], director;
extern void (*volatile on_low)(void), (*volatile on_high)(void);
#define LOW_IRQn TIM6_DAC_IRQn
#define HIGH_IRQn TIM7_IRQn

/* Has a worker run `job(worker)` at a priority. */
void give_job(int worker, UBaseType_t priority, void (*job)(int));
/* Prints a line with the ticks since the part began. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define SHOW(expression) say("%s = %ld", #expression, (long)(expression))

void test_scheduling(void), test_notifications(void), test_floats(void), test_interrupts(void);
void test_queues(void), test_mutexes(void), test_event_groups(void), test_buffers(void), test_timers(void);

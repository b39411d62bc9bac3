/* Times FreeRTOS's primitives by the cycle counter, which runs on while the kernel does. The same
 * binary runs with and without the kernel. Each line is a label, cycles and operations. */
#include "FreeRTOS.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"
#include "uart0.h"

#define ROUNDS 40000u
#define LATENCY_ROUNDS 1000u
#define SOFTWARE_INTERRUPT 1u

static QueueHandle_t queue;
static SemaphoreHandle_t semaphore;
static TaskHandle_t partner;
static volatile uint32_t partner_rounds, handled_at;

static uint32_t cycles(void)
{
    uint32_t count;
    __asm__ volatile("mrc p15, 0, %0, c9, c13, 0" : "=r"(count) : : "memory");
    return count;
}

static void yield_for_ever(void *unused)
{
    (void)unused;
    for (;; partner_rounds++)
        taskYIELD();
}

static void suspend_for_ever(void *unused)
{
    (void)unused;
    for (;; partner_rounds++)
        vTaskSuspend(NULL);
}

static void cooperative_switch(void)
{
    taskYIELD();
}

static void preemptive_switch(void)
{
    vTaskResume(partner);
}

static void pass_message(void)
{
    uint32_t message[4] = {0};
    configASSERT(xQueueSend(queue, message, 0) && xQueueReceive(queue, message, 0));
}

static void pass_semaphore(void)
{
    configASSERT(xSemaphoreGive(semaphore) && xSemaphoreTake(semaphore, 0));
}

static void give_from_interrupt(void)
{
    xSemaphoreGiveFromISR(semaphore, NULL);
}

static void take_interrupt(void)
{
    board_raise(SOFTWARE_INTERRUPT);
    configASSERT(xSemaphoreTake(semaphore, portMAX_DELAY));
}

static void measure(const char *label, void (*operation)(void), TaskFunction_t other,
                    UBaseType_t priority)
{
    partner_rounds = 0;
    if (other)
        xTaskCreate(other, "partner", configMINIMAL_STACK_SIZE, NULL, priority, &partner);
    vTaskDelay(1);
    partner_rounds = 0;
    uint32_t start = cycles();
    for (uint32_t round = 0; round < ROUNDS; round++)
        operation();
    uint32_t spent = cycles() - start;
    if (other) {
        configASSERT(partner_rounds > ROUNDS * 9 / 10);
        vTaskDelete(partner);
    }
    board_print("%s %lu %u", label, spent, ROUNDS);
}

static void stamp_interrupt(void)
{
    handled_at = cycles();
    uart0_lower();
}

/* The median, because a few rounds meet a tick. */
static void measure_latency(void)
{
    static uint16_t counts[4096];
    board_handle(UART0_INTERRUPT, BOARD_PRIORITY_DEVICE, stamp_interrupt);
    for (uint32_t round = 0; round < LATENCY_ROUNDS; round++) {
        handled_at = 0;
        uint32_t raised_at = cycles();
        uart0_raise();
        while (!handled_at) {
        }
        uint32_t latency = handled_at - raised_at;
        counts[latency < 4095 ? latency : 4095]++;
    }
    uint32_t median = 0;
    for (uint32_t seen = counts[0]; seen < LATENCY_ROUNDS / 2;)
        seen += counts[++median];
    board_print("latency %lu 1", median);
}

static void run(void *unused)
{
    (void)unused;
    measure("cooperative-switch", cooperative_switch, yield_for_ever, 2);
    measure("preemptive-switch", preemptive_switch, suspend_for_ever, 3);
    measure("queue", pass_message, NULL, 0);
    measure("semaphore", pass_semaphore, NULL, 0);
    measure("interrupt", take_interrupt, NULL, 0);
    measure_latency();
    board_finish(0);
}

int main(void)
{
    __asm__ volatile("mcr p15, 0, %0, c9, c12, 0" : : "r"(1));        /* PMCR */
    __asm__ volatile("mcr p15, 0, %0, c9, c12, 1" : : "r"(1u << 31)); /* PMCNTENSET */
    queue = xQueueCreate(1, 4 * sizeof(uint32_t));
    semaphore = xSemaphoreCreateBinary();
    board_handle(SOFTWARE_INTERRUPT, BOARD_PRIORITY_DEVICE, give_from_interrupt);
    xTaskCreate(run, "run", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
    vTaskStartScheduler();
    return 1;
}

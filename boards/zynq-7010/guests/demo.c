/* A guest that checks its own results while it is preempted by its tick and by other partitions.
 * The copy that may reset the board does so once its peer has reported. */
#include <stdbool.h>

#include "FreeRTOS.h"
#include "queue.h"
#include "ravelin_tz.h"
#include "task.h"
#include "vault.h"

#define SAMPLES 40
#define SPINNERS 2
#define STEPS 4096

extern char guest_memory_start[];

static QueueHandle_t squares;
static volatile bool spinner_failed;
static volatile uint32_t rounds[SPINNERS];

/* Differs between guests, so that one cannot pass with the other's registers or secrets. */
static uint32_t identity(void)
{
    return (uintptr_t)guest_memory_start >> 26 & 0xf;
}

/* Never yields, and keeps its sums in the FPU. Each term is exact, so the total is known. */
static void spin(void *argument)
{
    uintptr_t number = (uintptr_t)argument;
    volatile double step = identity() + (number + 1) / 4.0;
    for (;;) {
        double term = 0, sum = 0, increment = step;
        for (int count = 0; count < STEPS; count++) {
            term += increment;
            sum += term;
        }
        spinner_failed |= sum != step * (STEPS * (STEPS + 1) / 2);
        rounds[number]++;
    }
}

static void produce(void *unused)
{
    (void)unused;
    for (int sample = 1; sample <= SAMPLES; sample++) {
        double root = sample + identity() / 8.0, square = root * root;
        vTaskDelay(1);
        xQueueSend(squares, &square, portMAX_DELAY);
    }
    vTaskDelete(NULL);
}

static bool queue_is_right(void)
{
    bool right = true;
    for (int sample = 1; sample <= SAMPLES; sample++) {
        double square;
        xQueueReceive(squares, &square, portMAX_DELAY);
        right &= __builtin_sqrt(square) == sample + identity() / 8.0;
    }
    return right;
}

/* Both guests use the same name. */
static bool count_boot(uint32_t record[2])
{
    size_t length = 2 * sizeof *record;
    int status = vault_get("boots", record, &length);
    if (status == VAULT_NOT_FOUND)
        record[0] = identity(), record[1] = 0;
    else if (status != VAULT_DONE)
        return false;
    record[1]++;
    return record[0] == identity() && vault_put("boots", record, 2 * sizeof *record) == VAULT_DONE;
}

static bool vault_holds(const uint32_t record[2])
{
    uint32_t kept[2];
    size_t length = sizeof kept;
    return vault_get("boots", kept, &length) == VAULT_DONE && length == sizeof kept &&
           memcmp(kept, record, length) == 0;
}

static bool report(const char *subject, bool right)
{
    board_print("%s: %s", subject, right ? "ok" : "FAILED");
    return right;
}

static void finish(uint8_t status)
{
    tz_handle reset, inbox, leader;
    if (tz_look_up("reset", &reset) == 0 && tz_look_up("inbox", &inbox) == 0) {
        uint8_t peer = 1;
        tz_receive_blocking(inbox, &peer, sizeof peer, NULL);
        status |= peer;
    } else if (tz_look_up("alpha", &leader) == 0) {
        tz_send(leader, &status, sizeof status);
    }
    board_finish(status);
}

static void check(void *unused)
{
    (void)unused;
    uint32_t record[2] = {0};
    bool counted = count_boot(record);
    board_print("FreeRTOS %s in segment %lu, boot %lu", tskKERNEL_VERSION_NUMBER, identity(),
                record[1]);
    xTaskCreate(produce, "produce", configMINIMAL_STACK_SIZE, NULL, 2, NULL);
    bool right = report("queue", queue_is_right());
    while (!rounds[0] || !rounds[1])
        vTaskDelay(1);
    right &= report("floating point under preemption", !spinner_failed);
    right &= report("vault", counted && vault_holds(record));
    finish(!right);
}

int main(void)
{
    squares = xQueueCreate(4, sizeof(double));
    for (uintptr_t number = 0; number < SPINNERS; number++)
        xTaskCreate(spin, "spin", configMINIMAL_STACK_SIZE, (void *)number, 1, NULL);
    xTaskCreate(check, "check", configMINIMAL_STACK_SIZE, NULL, 3, NULL);
    vTaskStartScheduler();
    return 1;
}

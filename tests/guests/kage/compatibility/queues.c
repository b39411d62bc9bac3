#include "suite.h"

struct reading {
    char source[7];
    int value;
};

static QueueHandle_t queue;
static SemaphoreHandle_t mutex, other_mutex;

static void receive_readings(int worker)
{
    struct reading reading;
    while (xQueueReceive(queue, &reading, 4))
        say("worker %d received %s %d", worker, reading.source, reading.value);
    say("worker %d timed out", worker);
}

static void send_readings(int worker)
{
    for (int value = 0; value < 4; value++)
        say("worker %d sent: %ld", worker, xQueueSend(queue, (&(struct reading){"worker", value}), 3));
}

static void peek_reading(int worker)
{
    struct reading reading = {"", 0};
    BaseType_t came = xQueuePeek(queue, &reading, portMAX_DELAY);
    say("worker %d peeked: %ld, %d", worker, came, reading.value);
}

static void test_queue_sets(void)
{
    QueueSetHandle_t set = xQueueCreateSet(4);
    QueueHandle_t mailbox = xQueueCreate(1, 1);
    SemaphoreHandle_t counter = xSemaphoreCreateCounting(3, 1);
    SHOW(xQueueAddToSet(counter, set));
    SHOW(xSemaphoreTake(counter, 0));
    SHOW(xQueueAddToSet(counter, set) + xQueueAddToSet(mailbox, set));
    xQueueOverwrite(mailbox, "a");
    xQueueOverwrite(mailbox, "b");
    for (int give = 0; give < 4; give++)
        SHOW(xSemaphoreGive(counter));
    char letter = '-';
    for (QueueSetMemberHandle_t member; (member = xQueueSelectFromSet(set, 2));)
        say("selected %s: %ld", member == mailbox ? "mailbox" : "counter",
            member == mailbox ? xQueueReceive(member, &letter, 0) : xSemaphoreTake(member, 0));
    SHOW(letter);
    SHOW(xQueueRemoveFromSet(mailbox, set));
}

void test_queues(void)
{
    size_t heap = xPortGetFreeHeapSize();
    queue = xQueueCreate(2, sizeof(struct reading));
    SHOW(xPortGetFreeHeapSize() < heap);
    SHOW(xQueueCreate(100000, 100));
    give_job(0, 9, receive_readings);
    give_job(1, 10, receive_readings);
    give_job(2, 9, receive_readings);
    for (int value = 0; value < 3; value++)
        xQueueSend(queue, (&(struct reading){"early", value}), 0);
    vTaskDelay(6);

    xQueueSend(queue, (&(struct reading){"back", 1}), 0);
    xQueueSendToFront(queue, (&(struct reading){"front", 2}), 0);
    SHOW(uxQueueSpacesAvailable(queue));
    give_job(0, 9, send_readings);
    vTaskDelay(4);
    receive_readings(-1);

    give_job(0, 9, peek_reading);
    give_job(1, 10, peek_reading);
    give_job(2, 11, peek_reading);
    xTaskAbortDelay(workers[2]);
    xQueueSend(queue, (&(struct reading){"peeked", 5}), 0);
    SHOW(uxQueueMessagesWaiting(queue));
    xQueueReset(queue);
    SHOW(uxQueueMessagesWaiting(queue));
    vQueueAddToRegistry(queue, "readings");
    say("%s", pcQueueGetName(queue));
    vQueueDelete(queue);
    SHOW(xPortGetFreeHeapSize() == heap);
    test_queue_sets();
}

static void hold_mutexes(int worker)
{
    xSemaphoreTake(mutex, 0);
    if (worker == 3)
        xSemaphoreTake(other_mutex, 0);
    for (int tick = 0; tick < 8; tick++, vTaskDelay(1))
        SHOW(uxTaskPriorityGet(NULL));
    xSemaphoreGive(mutex);
    SHOW(uxTaskPriorityGet(NULL));
    SHOW(xSemaphoreGive(other_mutex));
    SHOW(uxTaskPriorityGet(NULL));
}

static void want_mutex(int worker)
{
    BaseType_t taken = xSemaphoreTake(mutex, worker == 1 ? portMAX_DELAY : 2);
    say("worker %d took it: %ld", worker, taken);
    if (taken)
        xSemaphoreGive(mutex);
}

void test_mutexes(void)
{
    static StaticSemaphore_t room;
    mutex = xSemaphoreCreateMutex();
    other_mutex = xSemaphoreCreateMutexStatic(&room);
    for (int holder = 0; holder <= 3; holder += 3) {
        give_job(holder, 2, hold_mutexes);
        vTaskDelay(1);
        SHOW(xSemaphoreGetMutexHolder(mutex) == workers[holder]);
        give_job(1, 4, want_mutex);
        vTaskDelay(2);
        give_job(2, 6, want_mutex);
        vTaskDelay(10);
    }
    SemaphoreHandle_t recursive = xSemaphoreCreateRecursiveMutex();
    SHOW(xSemaphoreTakeRecursive(recursive, 0) + xSemaphoreTakeRecursive(recursive, 0));
    for (int give = 0; give < 3; give++) {
        SHOW(xSemaphoreGiveRecursive(recursive));
        SHOW(uxSemaphoreGetCount(recursive));
    }
}

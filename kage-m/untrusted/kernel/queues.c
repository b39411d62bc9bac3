/* Queues, queue sets, semaphores and mutexes. A semaphore is a queue of empty items. */
#include "queue_state.h"
#include "semphr.h"

_Static_assert(sizeof(struct QueueDefinition) <= sizeof(StaticQueue_t), "a queue fits its static room");

QueueHandle_t xQueueCreateStatic(UBaseType_t length, UBaseType_t item_size, uint8_t *storage, StaticQueue_t *room)
{
    QueueHandle_t queue = (QueueHandle_t)room;
    configASSERT(length > 0);
    if (!queue || length == 0 || (item_size != 0 && !storage))
        return NULL;
    *queue = (struct QueueDefinition){.length = length, .item_size = item_size, .storage = storage};
    return queue;
}

QueueHandle_t xQueueCreate(UBaseType_t length, UBaseType_t item_size)
{
    size_t size;
    configASSERT(length > 0);
    if (length == 0 || __builtin_mul_overflow(length, item_size, &size) ||
        __builtin_add_overflow(size, sizeof(StaticQueue_t), &size))
        return NULL;
    StaticQueue_t *room = pvPortMalloc(size);
    QueueHandle_t queue = room ? xQueueCreateStatic(length, item_size, (uint8_t *)(room + 1), room) : NULL;
    if (queue)
        queue->allocated = true;
    return queue;
}

BaseType_t xQueueGetStaticBuffers(QueueHandle_t queue, uint8_t **storage, StaticQueue_t **room)
{
    if (queue->allocated)
        return pdFALSE;
    if (storage)
        *storage = queue->storage;
    *room = (StaticQueue_t *)queue;
    return pdTRUE;
}

void vQueueDelete(QueueHandle_t queue)
{
    if (queue->allocated)
        vPortFree(queue);
}

BaseType_t xQueueReset(QueueHandle_t queue)
{
    uint32_t mask = lock();
    queue->count = 0;
    wake(&queue->senders, NULL);
    unlock(mask);
    return pdPASS;
}

ALWAYS_INLINE void copy_item(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size != 0)
        memcpy(to, from, size);
}

ALWAYS_INLINE uint8_t *item_at(QueueHandle_t queue, UBaseType_t offset)
{
    UBaseType_t place = queue->first + offset;
    return queue->storage + (place < queue->length ? place : place - queue->length) * queue->item_size;
}

/* Call it masked. Returns false if there is no room. */
ALWAYS_INLINE bool put_item(QueueHandle_t queue, const void *item, BaseType_t position, BaseType_t *woken)
{
    if (position == queueOVERWRITE && queue->count != 0) {
        copy_item(item_at(queue, 0), item, queue->item_size);
        return true;
    }
    if (queue->count >= queue->length)
        return false;
    if (position == queueSEND_TO_FRONT)
        queue->first = (queue->first ? queue->first : queue->length) - 1;
    copy_item(item_at(queue, position == queueSEND_TO_FRONT ? 0 : queue->count), item, queue->item_size);
    queue->count++;
    if (queue->set) {
        QueueHandle_t member = queue;
        xQueueGenericSendFromISR(queue->set, &member, woken, queueSEND_TO_BACK);
    } else {
        wake(&queue->receivers, woken);
    }
    return true;
}

/* Call it masked, on a queue that is not empty. */
ALWAYS_INLINE void take_item(QueueHandle_t queue, void *item, BaseType_t *woken)
{
    copy_item(item, queue->storage + queue->first * queue->item_size, queue->item_size);
    queue->first = queue->first + 1 < queue->length ? queue->first + 1 : 0;
    queue->count--;
    wake(&queue->senders, woken);
}

/* Call it masked. Waits until the count is not `unwanted`, and says whether that came in time. */
static __attribute__((noinline)) bool await_count(QueueHandle_t queue, UBaseType_t unwanted, TickType_t ticks,
                                                  uint32_t mask)
{
    struct timeout timeout = {.ticks = ticks};
    while (queue->count == unwanted)
        if (!kage_wait(unwanted ? &queue->senders : &queue->receivers, &timeout, mask))
            return false;
    return true;
}

BaseType_t xQueueGenericSend(QueueHandle_t queue, const void *item, TickType_t ticks, BaseType_t position)
{
    uint32_t mask = lock();
    if (queue->count == queue->length && position != queueOVERWRITE)
        await_count(queue, queue->length, ticks, mask);
    bool sent = put_item(queue, item, position, NULL);
    unlock(mask);
    return sent;
}

BaseType_t xQueueGenericSendFromISR(QueueHandle_t queue, const void *item, BaseType_t *woken, BaseType_t position)
{
    uint32_t mask = lock();
    bool sent = put_item(queue, item, position, woken);
    unlock(mask);
    return sent;
}

BaseType_t xQueueReceive(QueueHandle_t queue, void *item, TickType_t ticks)
{
    uint32_t mask = lock();
    bool has_item = queue->count != 0 || await_count(queue, 0, ticks, mask);
    if (has_item)
        take_item(queue, item, NULL);
    unlock(mask);
    return has_item;
}

BaseType_t xQueueReceiveFromISR(QueueHandle_t queue, void *item, BaseType_t *woken)
{
    uint32_t mask = lock();
    bool has_item = queue->count != 0;
    if (has_item)
        take_item(queue, item, woken);
    unlock(mask);
    return has_item;
}

BaseType_t xQueuePeek(QueueHandle_t queue, void *item, TickType_t ticks)
{
    uint32_t mask = lock();
    bool has_item = await_count(queue, 0, ticks, mask);
    if (has_item) {
        copy_item(item, item_at(queue, 0), queue->item_size);
        /* The item is still there for the next in line. */
        if (!xPortIsInsideInterrupt())
            wake(&queue->receivers, NULL);
    }
    unlock(mask);
    return has_item;
}

UBaseType_t uxQueueMessagesWaiting(QueueHandle_t queue) { return queue->count; }

UBaseType_t uxQueueSpacesAvailable(QueueHandle_t queue) { return queue->length - queue->count; }

UBaseType_t uxQueueGetQueueLength(QueueHandle_t queue) { return queue->length; }

UBaseType_t uxQueueGetQueueItemSize(QueueHandle_t queue) { return queue->item_size; }

void vQueueAddToRegistry(QueueHandle_t queue, const char *name) { queue->name = name; }

const char *pcQueueGetName(QueueHandle_t queue) { return queue->name; }

static BaseType_t move_to_set(QueueHandle_t member, QueueSetHandle_t from, QueueSetHandle_t to)
{
    uint32_t mask = lock();
    bool may_move = member->set == from && member->count == 0;
    if (may_move)
        member->set = to;
    unlock(mask);
    return may_move;
}

BaseType_t xQueueAddToSet(QueueSetMemberHandle_t member, QueueSetHandle_t set) { return move_to_set(member, NULL, set); }

BaseType_t xQueueRemoveFromSet(QueueSetMemberHandle_t member, QueueSetHandle_t set)
{
    return move_to_set(member, set, NULL);
}

QueueSetMemberHandle_t xQueueSelectFromSet(QueueSetHandle_t set, TickType_t ticks)
{
    QueueSetMemberHandle_t member = NULL;
    xQueueReceive(set, &member, ticks);
    return member;
}

SemaphoreHandle_t xSemaphoreCreateCountingStatic(UBaseType_t most, UBaseType_t initial, StaticSemaphore_t *room)
{
    configASSERT(initial <= most);
    if (initial > most)
        return NULL;
    SemaphoreHandle_t semaphore = room ? xQueueCreateStatic(most, 0, NULL, room) : xQueueCreate(most, 0);
    if (semaphore)
        semaphore->count = initial;
    return semaphore;
}

SemaphoreHandle_t xSemaphoreCreateMutexStatic(StaticSemaphore_t *room)
{
    SemaphoreHandle_t mutex = xSemaphoreCreateCountingStatic(1, 1, room);
    if (mutex)
        mutex->is_mutex = true;
    return mutex;
}

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    if (!semaphore->is_mutex)
        return xQueueReceive(semaphore, NULL, ticks);
    struct timeout timeout = {.ticks = ticks};
    uint32_t mask = lock();
    while (semaphore->count == 0 && ticks != 0) {
        kage_kernel_inherit(semaphore->holder, &semaphore->receivers, false);
        if (!kage_wait(&semaphore->receivers, &timeout, mask)) {
            kage_kernel_inherit(semaphore->holder, &semaphore->receivers, true);
            break;
        }
    }
    bool taken = semaphore->count != 0;
    if (taken) {
        semaphore->count = 0;
        semaphore->holder = kage_kernel_mutex_taken();
    }
    unlock(mask);
    return taken;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore)
{
    uint32_t mask = lock();
    if (semaphore->holder) {
        configASSERT(semaphore->holder == xTaskGetCurrentTaskHandle());
        kage_kernel_mutex_given(semaphore->holder);
        semaphore->holder = NULL;
    }
    BaseType_t given = xQueueGenericSendFromISR(semaphore, NULL, NULL, queueSEND_TO_BACK);
    unlock(mask);
    return given;
}

BaseType_t xSemaphoreTakeRecursive(SemaphoreHandle_t mutex, TickType_t ticks)
{
    bool held = mutex->holder == xTaskGetCurrentTaskHandle() || xSemaphoreTake(mutex, ticks);
    if (held)
        mutex->recursion++;
    return held;
}

BaseType_t xSemaphoreGiveRecursive(SemaphoreHandle_t mutex)
{
    if (mutex->holder != xTaskGetCurrentTaskHandle())
        return pdFAIL;
    return --mutex->recursion != 0 || xSemaphoreGive(mutex);
}

TaskHandle_t xSemaphoreGetMutexHolder(SemaphoreHandle_t mutex) { return mutex->holder; }

/* Queues, queue sets, semaphores and mutexes. A semaphore is a queue of empty items. */
#include "queue_state.h"
#include "semphr.h"

_Static_assert(sizeof(struct QueueDefinition) <= sizeof(StaticQueue_t), "a queue fits its static room");
_Static_assert(offsetof(Queue_t, item_size) == offsetof(StaticQueue_t, uxDummy4[2]), "CMSIS-RTOS2 finds its fields");

static QueueHandle_t prepare_queue(void *room, UBaseType_t length, UBaseType_t item_size, uint8_t *storage, uint8_t type,
                                   bool allocated)
{
    QueueHandle_t queue = room;
    *queue = (Queue_t){
        .length = length, .item_size = item_size, .storage = storage, .ucQueueType = type, .allocated = allocated};
    traceQUEUE_CREATE(queue);
    return queue;
}

QueueHandle_t xQueueGenericCreateStatic(UBaseType_t length, UBaseType_t item_size, uint8_t *storage, StaticQueue_t *room,
                                        uint8_t type)
{
    configASSERT(length > 0);
    if (!room || length == 0 || (item_size != 0 && !storage))
        return NULL;
    return prepare_queue(room, length, item_size, storage, type, false);
}

QueueHandle_t xQueueGenericCreate(UBaseType_t length, UBaseType_t item_size, uint8_t type)
{
    size_t size;
    configASSERT(length > 0);
    if (length == 0 || __builtin_mul_overflow(length, item_size, &size) ||
        __builtin_add_overflow(size, sizeof(StaticQueue_t), &size))
        return NULL;
    StaticQueue_t *room = pvPortMalloc(size);
    if (room)
        return prepare_queue(room, length, item_size, (uint8_t *)(room + 1), type, true);
    traceQUEUE_CREATE_FAILED(type);
    return NULL;
}

QueueHandle_t xQueueCreate(UBaseType_t length, UBaseType_t item_size)
{
    return xQueueGenericCreate(length, item_size, queueQUEUE_TYPE_BASE);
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
    traceQUEUE_DELETE(queue);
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

ALWAYS_INLINE bool has_room(QueueHandle_t queue, BaseType_t position)
{
    return queue->count < queue->length || position == queueOVERWRITE;
}

static void tell_set(QueueHandle_t member, BaseType_t *woken);

/* Call it masked, on a queue that has room. */
ALWAYS_INLINE void put_item(QueueHandle_t queue, const void *item, BaseType_t position, BaseType_t *woken)
{
    if (position == queueOVERWRITE && queue->count != 0) {
        copy_item(item_at(queue, 0), item, queue->item_size);
        return;
    }
    if (position == queueSEND_TO_FRONT)
        queue->first = (queue->first ? queue->first : queue->length) - 1;
    copy_item(item_at(queue, position == queueSEND_TO_FRONT ? 0 : queue->count), item, queue->item_size);
    queue->count++;
    if (queue->set)
        tell_set(queue, woken);
    else
        wake(&queue->receivers, woken);
}

static __attribute__((noinline)) void tell_set(QueueHandle_t member, BaseType_t *woken)
{
    const BaseType_t xCopyPosition = queueSEND_TO_BACK;
    if (has_room(member->set, xCopyPosition)) {
        traceQUEUE_SET_SEND(member->set);
        put_item(member->set, &member, xCopyPosition, woken);
    }
}

/* Call it masked, on a queue that is not empty. */
ALWAYS_INLINE void take_item(QueueHandle_t queue, void *item, BaseType_t *woken)
{
    copy_item(item, queue->storage + queue->first * queue->item_size, queue->item_size);
    queue->first = queue->first + 1 < queue->length ? queue->first + 1 : 0;
    queue->count--;
    wake(&queue->senders, woken);
}

enum queue_wait { TO_SEND, TO_RECEIVE, TO_PEEK };

/* Call it masked. Waits for room or for an item, and says whether that came in time. */
static __attribute__((noinline)) bool await_queue(QueueHandle_t queue, enum queue_wait purpose, TickType_t ticks,
                                                  uint32_t mask)
{
    struct timeout timeout = {.ticks = ticks};
    while (queue->count == (purpose == TO_SEND ? queue->length : 0)) {
        if (!kage_block(purpose == TO_SEND ? &queue->senders : &queue->receivers, &timeout))
            return false;
        if (purpose == TO_SEND) {
            traceBLOCKING_ON_QUEUE_SEND(queue);
        } else if (purpose == TO_RECEIVE) {
            traceBLOCKING_ON_QUEUE_RECEIVE(queue);
        } else {
            traceBLOCKING_ON_QUEUE_PEEK(queue);
        }
        kage_leave(purpose == TO_SEND ? &queue->senders : &queue->receivers, &timeout, mask);
    }
    return true;
}

BaseType_t xQueueGenericSend(QueueHandle_t queue, const void *item, TickType_t xTicksToWait, BaseType_t xCopyPosition)
{
    uint32_t mask = lock();
    bool sent = has_room(queue, xCopyPosition) || await_queue(queue, TO_SEND, xTicksToWait, mask);
    if (sent) {
        traceQUEUE_SEND(queue);
        put_item(queue, item, xCopyPosition, NULL);
    } else {
        traceQUEUE_SEND_FAILED(queue);
    }
    unlock(mask);
    return sent;
}

BaseType_t xQueueGenericSendFromISR(QueueHandle_t queue, const void *item, BaseType_t *woken, BaseType_t xCopyPosition)
{
    uint32_t mask = lock();
    bool sent = has_room(queue, xCopyPosition);
    if (sent) {
        traceQUEUE_SEND_FROM_ISR(queue);
        put_item(queue, item, xCopyPosition, woken);
    } else {
        traceQUEUE_SEND_FROM_ISR_FAILED(queue);
    }
    unlock(mask);
    return sent;
}

BaseType_t xQueueReceive(QueueHandle_t queue, void *item, TickType_t xTicksToWait)
{
    uint32_t mask = lock();
    bool has_item = queue->count != 0 || await_queue(queue, TO_RECEIVE, xTicksToWait, mask);
    if (has_item) {
        traceQUEUE_RECEIVE(queue);
        take_item(queue, item, NULL);
    } else {
        traceQUEUE_RECEIVE_FAILED(queue);
    }
    unlock(mask);
    return has_item;
}

BaseType_t xQueueReceiveFromISR(QueueHandle_t queue, void *item, BaseType_t *woken)
{
    uint32_t mask = lock();
    bool has_item = queue->count != 0;
    if (has_item) {
        traceQUEUE_RECEIVE_FROM_ISR(queue);
        take_item(queue, item, woken);
    } else {
        traceQUEUE_RECEIVE_FROM_ISR_FAILED(queue);
    }
    unlock(mask);
    return has_item;
}

BaseType_t xQueuePeek(QueueHandle_t queue, void *item, TickType_t xTicksToWait)
{
    uint32_t mask = lock();
    bool has_item = await_queue(queue, TO_PEEK, xTicksToWait, mask);
    if (has_item) {
        traceQUEUE_PEEK(queue);
        copy_item(item, item_at(queue, 0), queue->item_size);
        /* The item is still there for the next in line. */
        wake(&queue->receivers, NULL);
    } else {
        traceQUEUE_PEEK_FAILED(queue);
    }
    unlock(mask);
    return has_item;
}

BaseType_t xQueuePeekFromISR(QueueHandle_t queue, void *item)
{
    uint32_t mask = lock();
    bool has_item = queue->count != 0;
    if (has_item) {
        traceQUEUE_PEEK_FROM_ISR(queue);
        copy_item(item, item_at(queue, 0), queue->item_size);
    } else {
        traceQUEUE_PEEK_FROM_ISR_FAILED(queue);
    }
    unlock(mask);
    return has_item;
}

UBaseType_t uxQueueMessagesWaiting(QueueHandle_t queue) { return queue->count; }

UBaseType_t uxQueueSpacesAvailable(QueueHandle_t queue) { return queue->length - queue->count; }

UBaseType_t uxQueueGetQueueLength(QueueHandle_t queue) { return queue->length; }

UBaseType_t uxQueueGetQueueItemSize(QueueHandle_t queue) { return queue->item_size; }

uint8_t ucQueueGetQueueType(QueueHandle_t queue) { return queue->ucQueueType; }

UBaseType_t uxQueueGetQueueNumber(QueueHandle_t queue) { return queue->uxQueueNumber; }

void vQueueSetQueueNumber(QueueHandle_t queue, UBaseType_t number) { queue->uxQueueNumber = number; }

void vQueueAddToRegistry(QueueHandle_t queue, const char *name)
{
    queue->name = name;
    if (name) {
        traceQUEUE_REGISTRY_ADD(queue, name);
    }
}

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

QueueSetMemberHandle_t xQueueSelectFromSetFromISR(QueueSetHandle_t set)
{
    QueueSetMemberHandle_t member = NULL;
    xQueueReceiveFromISR(set, &member, NULL);
    return member;
}

static SemaphoreHandle_t create_semaphore(UBaseType_t most, StaticSemaphore_t *room, uint8_t type)
{
    return room ? xQueueGenericCreateStatic(most, 0, NULL, room, type) : xQueueGenericCreate(most, 0, type);
}

SemaphoreHandle_t xSemaphoreCreateCountingStatic(UBaseType_t most, UBaseType_t initial, StaticSemaphore_t *room)
{
    configASSERT(initial <= most);
    SemaphoreHandle_t xHandle = initial <= most ? create_semaphore(most, room, queueQUEUE_TYPE_COUNTING_SEMAPHORE) : NULL;
    if (xHandle) {
        xHandle->count = initial;
        traceCREATE_COUNTING_SEMAPHORE();
    } else {
        traceCREATE_COUNTING_SEMAPHORE_FAILED();
    }
    return xHandle;
}

SemaphoreHandle_t xQueueCreateMutexStatic(uint8_t type, StaticSemaphore_t *room)
{
    SemaphoreHandle_t mutex = create_semaphore(1, room, type);
    if (mutex) {
        mutex->is_mutex = true;
        traceCREATE_MUTEX(mutex);
        xSemaphoreGive(mutex);
    } else {
        traceCREATE_MUTEX_FAILED();
    }
    return mutex;
}

/* A holder's priority, if a trace wants to know. */
static UBaseType_t traced_priority(TaskHandle_t holder)
{
    return KAGE_TRACES_INHERITANCE ? uxTaskPriorityGet(holder) : 0;
}

static void trace_inheritance(TaskHandle_t holder, UBaseType_t before)
{
    UBaseType_t after = traced_priority(holder);
    if (after > before) {
        traceTASK_PRIORITY_INHERIT(kage_traced(holder), after);
    } else if (after < before) {
        traceTASK_PRIORITY_DISINHERIT(kage_traced(holder), after);
    }
}

static void lend_priority(SemaphoreHandle_t mutex, bool timed_out)
{
    UBaseType_t before = traced_priority(mutex->holder);
    kage_kernel_inherit(mutex->holder, &mutex->receivers, timed_out);
    trace_inheritance(mutex->holder, before);
}

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t xTicksToWait)
{
    if (!semaphore->is_mutex)
        return xQueueReceive(semaphore, NULL, xTicksToWait);
    struct timeout timeout = {.ticks = xTicksToWait};
    uint32_t mask = lock();
    while (semaphore->count == 0 && xTicksToWait != 0) {
        if (!kage_block(&semaphore->receivers, &timeout)) {
            lend_priority(semaphore, true);
            break;
        }
        traceBLOCKING_ON_QUEUE_RECEIVE(semaphore);
        lend_priority(semaphore, false);
        kage_leave(&semaphore->receivers, &timeout, mask);
    }
    bool taken = semaphore->count != 0;
    if (taken) {
        traceQUEUE_RECEIVE(semaphore);
        semaphore->count = 0;
        semaphore->holder = kage_kernel_mutex_taken();
    } else {
        traceQUEUE_RECEIVE_FAILED(semaphore);
    }
    unlock(mask);
    return taken;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore)
{
    uint32_t mask = lock();
    TaskHandle_t holder = semaphore->holder;
    semaphore->holder = NULL;
    BaseType_t given = xQueueSend(semaphore, NULL, 0);
    if (holder) {
        configASSERT(holder == xTaskGetCurrentTaskHandle());
        UBaseType_t before = traced_priority(holder);
        kage_kernel_mutex_given(holder);
        trace_inheritance(holder, before);
    }
    unlock(mask);
    return given;
}

BaseType_t xSemaphoreTakeRecursive(SemaphoreHandle_t mutex, TickType_t ticks)
{
    traceTAKE_MUTEX_RECURSIVE(mutex);
    bool held = mutex->holder == xTaskGetCurrentTaskHandle() || xSemaphoreTake(mutex, ticks);
    if (held) {
        mutex->recursion++;
    } else {
        traceTAKE_MUTEX_RECURSIVE_FAILED(mutex);
    }
    return held;
}

BaseType_t xSemaphoreGiveRecursive(SemaphoreHandle_t mutex)
{
    if (mutex->holder != xTaskGetCurrentTaskHandle()) {
        traceGIVE_MUTEX_RECURSIVE_FAILED(mutex);
        return pdFAIL;
    }
    traceGIVE_MUTEX_RECURSIVE(mutex);
    return --mutex->recursion != 0 || xSemaphoreGive(mutex);
}

TaskHandle_t xSemaphoreGetMutexHolder(SemaphoreHandle_t mutex) { return mutex->holder; }

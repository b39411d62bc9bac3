/* Stream and message buffers. The writer owns the head and the reader the tail, so data is copied
 * with no interrupt masked. */
#include "stream_buffer.h"
#include "wait.h"

typedef configMESSAGE_BUFFER_LENGTH_TYPE message_length_t;

struct StreamBufferDef_t {
    volatile size_t head, tail;
    size_t size; /* one byte of it always stays free */
    size_t trigger;
    uint8_t *storage;
    waiters_t writer, reader;
    StreamBufferCallbackFunction_t sent, received;
    UBaseType_t uxStreamBufferNumber;
    uint8_t notification_index;
    uint8_t header; /* the bytes before each message, or zero in a stream */
    bool batches, allocated;
};

_Static_assert(sizeof(struct StreamBufferDef_t) <= sizeof(StaticStreamBuffer_t), "a buffer fits its static room");

StreamBufferHandle_t xStreamBufferGenericCreateStatic(size_t size, size_t trigger, BaseType_t type, uint8_t *storage,
                                                      StaticStreamBuffer_t *room, StreamBufferCallbackFunction_t sent,
                                                      StreamBufferCallbackFunction_t received)
{
    bool allocated = !room;
    configASSERT(size > 0 && trigger <= size);
    if (size == 0 || size > SIZE_MAX / 2)
        return NULL;
    if (allocated && (room = pvPortMalloc(sizeof *room + ++size)))
        storage = (uint8_t *)(room + 1);
    if (!room) {
        traceSTREAM_BUFFER_CREATE_FAILED(type);
        return NULL;
    }
    if (!storage) {
        traceSTREAM_BUFFER_CREATE_STATIC_FAILED(NULL, type);
        return NULL;
    }
    StreamBufferHandle_t buffer = (StreamBufferHandle_t)room;
    *buffer = (struct StreamBufferDef_t){
        .size = size,
        .trigger = trigger ? trigger : 1,
        .storage = storage,
        .sent = sent,
        .received = received,
        .header = type == sbTYPE_MESSAGE_BUFFER ? sizeof(message_length_t) : 0,
        .batches = type == sbTYPE_STREAM_BATCHING_BUFFER,
        .allocated = allocated,
    };
    traceSTREAM_BUFFER_CREATE(buffer, type);
    return buffer;
}

uint8_t ucStreamBufferGetStreamBufferType(StreamBufferHandle_t buffer) { return buffer->header != 0; }

UBaseType_t uxStreamBufferGetStreamBufferNumber(StreamBufferHandle_t buffer) { return buffer->uxStreamBufferNumber; }

void vStreamBufferSetStreamBufferNumber(StreamBufferHandle_t buffer, UBaseType_t number)
{
    buffer->uxStreamBufferNumber = number;
}

UBaseType_t uxStreamBufferGetStreamBufferNotificationIndex(StreamBufferHandle_t buffer) { return buffer->notification_index; }

void vStreamBufferSetStreamBufferNotificationIndex(StreamBufferHandle_t buffer, UBaseType_t index)
{
    configASSERT(index < configTASK_NOTIFICATION_ARRAY_ENTRIES);
    buffer->notification_index = (uint8_t)index;
}

BaseType_t xStreamBufferGetStaticBuffers(StreamBufferHandle_t buffer, uint8_t **storage, StaticStreamBuffer_t **room)
{
    if (!buffer->allocated)
        *storage = buffer->storage, *room = (StaticStreamBuffer_t *)buffer;
    return !buffer->allocated;
}

void vStreamBufferDelete(StreamBufferHandle_t buffer)
{
    traceSTREAM_BUFFER_DELETE(buffer);
    if (buffer->allocated)
        vPortFree(buffer);
}

ALWAYS_INLINE size_t bytes_held(StreamBufferHandle_t buffer)
{
    size_t head = buffer->head, tail = buffer->tail;
    return head - tail + (head < tail ? buffer->size : 0);
}

ALWAYS_INLINE size_t bytes_free(StreamBufferHandle_t buffer) { return buffer->size - 1 - bytes_held(buffer); }

/* These two return the place after the bytes. */
ALWAYS_INLINE size_t copy_to_ring(StreamBufferHandle_t buffer, size_t at, const void *data, size_t count)
{
    size_t to_end = buffer->size - at;
    memcpy(buffer->storage + at, data, count < to_end ? count : to_end);
    if (count > to_end)
        memcpy(buffer->storage, (const uint8_t *)data + to_end, count - to_end);
    return count < to_end ? at + count : count - to_end;
}

ALWAYS_INLINE size_t copy_from_ring(StreamBufferHandle_t buffer, size_t at, void *data, size_t count)
{
    size_t to_end = buffer->size - at;
    memcpy(data, buffer->storage + at, count < to_end ? count : to_end);
    if (count > to_end)
        memcpy((uint8_t *)data + to_end, buffer->storage, count - to_end);
    return count < to_end ? at + count : count - to_end;
}

/* FreeRTOSConfig.h may replace what follows a send or a receive, for instance to signal another core. */
#if defined(sbSEND_COMPLETED) || defined(sbSEND_COMPLETE_FROM_ISR)
#define HAS_SEND_HOOK true
#else
#define HAS_SEND_HOOK false
#endif
#if defined(sbRECEIVE_COMPLETED) || defined(sbRECEIVE_COMPLETED_FROM_ISR)
#define HAS_RECEIVE_HOOK true
#else
#define HAS_RECEIVE_HOOK false
#endif
#ifndef sbSEND_COMPLETED
#define sbSEND_COMPLETED(buffer) wake(&(buffer)->reader, NULL)
#endif
#ifndef sbSEND_COMPLETE_FROM_ISR
#define sbSEND_COMPLETE_FROM_ISR(buffer, woken) wake(&(buffer)->reader, woken)
#endif
#ifndef sbRECEIVE_COMPLETED
#define sbRECEIVE_COMPLETED(buffer) wake(&(buffer)->writer, NULL)
#endif
#ifndef sbRECEIVE_COMPLETED_FROM_ISR
#define sbRECEIVE_COMPLETED_FROM_ISR(buffer, woken) wake(&(buffer)->writer, woken)
#endif

/* `in_task` says which of the two forms of the call this is. */
static size_t send_now(StreamBufferHandle_t buffer, const void *data, size_t size, BaseType_t *woken, bool in_task)
{
    size_t room = bytes_free(buffer), head = buffer->head;
    if (buffer->header) {
        message_length_t length = (message_length_t)size;
        if (size == 0 || length != size || room < buffer->header || room - buffer->header < size)
            return 0;
        head = copy_to_ring(buffer, head, &length, sizeof length);
    } else if (room < size) {
        size = room;
    }
    head = copy_to_ring(buffer, head, data, size);
    portMEMORY_BARRIER();
    buffer->head = head;
    if (in_task && size != 0) {
        traceSTREAM_BUFFER_SEND(buffer, size);
    }
    bool calls_back = configUSE_SB_COMPLETED_CALLBACK && buffer->sent;
    if ((HAS_SEND_HOOK || calls_back || buffer->reader) && size != 0 &&
        bytes_held(buffer) >= buffer->trigger + buffer->batches) {
        if (calls_back) {
            buffer->sent(buffer, !in_task, woken);
        } else if (HAS_SEND_HOOK && in_task) {
            sbSEND_COMPLETED(buffer);
        } else {
            sbSEND_COMPLETE_FROM_ISR(buffer, woken);
        }
    }
    return size;
}

size_t xStreamBufferSendFromISR(StreamBufferHandle_t buffer, const void *data, size_t size, BaseType_t *woken)
{
    size = send_now(buffer, data, size, woken, false);
    traceSTREAM_BUFFER_SEND_FROM_ISR(buffer, size);
    return size;
}

static __attribute__((noinline)) void await_room(StreamBufferHandle_t buffer, size_t size, TickType_t ticks)
{
    size_t capacity = buffer->size - 1;
    if (buffer->header && (capacity < buffer->header || size > capacity - buffer->header))
        return;
    size_t needed = size < capacity ? size + buffer->header : capacity;
    struct timeout timeout = {.ticks = ticks};
    uint32_t mask = lock();
    while (bytes_free(buffer) < needed && kage_block(&buffer->writer, &timeout)) {
        traceBLOCKING_ON_STREAM_BUFFER_SEND(buffer);
        kage_leave(&buffer->writer, &timeout, mask);
    }
    unlock(mask);
}

size_t xStreamBufferSend(StreamBufferHandle_t buffer, const void *data, size_t size, TickType_t ticks)
{
    if (ticks != 0 && bytes_free(buffer) < size + buffer->header)
        await_room(buffer, size, ticks);
    size = send_now(buffer, data, size, NULL, true);
    if (size == 0) {
        traceSTREAM_BUFFER_SEND_FAILED(buffer);
    }
    return size;
}

static size_t receive_now(StreamBufferHandle_t buffer, void *data, size_t room, BaseType_t *woken, bool in_task)
{
    size_t size = bytes_held(buffer), tail = buffer->tail;
    portMEMORY_BARRIER();
    if (size <= buffer->header)
        return 0;
    if (buffer->header) {
        message_length_t length;
        tail = copy_from_ring(buffer, tail, &length, sizeof length);
        if (length > room)
            return 0;
        size = length;
    } else if (room < size) {
        size = room;
    }
    tail = copy_from_ring(buffer, tail, data, size);
    portMEMORY_BARRIER();
    buffer->tail = tail;
    if (in_task) {
        traceSTREAM_BUFFER_RECEIVE(buffer, size);
    }
    if (configUSE_SB_COMPLETED_CALLBACK && buffer->received) {
        buffer->received(buffer, !in_task, woken);
    } else if (HAS_RECEIVE_HOOK && in_task) {
        sbRECEIVE_COMPLETED(buffer);
    } else {
        sbRECEIVE_COMPLETED_FROM_ISR(buffer, woken);
    }
    return size;
}

size_t xStreamBufferReceiveFromISR(StreamBufferHandle_t buffer, void *data, size_t room, BaseType_t *woken)
{
    size_t size = receive_now(buffer, data, room, woken, false);
    traceSTREAM_BUFFER_RECEIVE_FROM_ISR(buffer, size);
    return size;
}

BaseType_t xStreamBufferSendCompletedFromISR(StreamBufferHandle_t buffer, BaseType_t *woken)
{
    bool is_awaited = buffer->reader != 0;
    wake(&buffer->reader, woken);
    return is_awaited;
}

BaseType_t xStreamBufferReceiveCompletedFromISR(StreamBufferHandle_t buffer, BaseType_t *woken)
{
    bool is_awaited = buffer->writer != 0;
    wake(&buffer->writer, woken);
    return is_awaited;
}

static __attribute__((noinline)) size_t receive_after_wait(StreamBufferHandle_t buffer, void *data, size_t room,
                                                           TickType_t ticks)
{
    size_t too_few = buffer->batches ? buffer->trigger : 0;
    struct timeout timeout = {.ticks = ticks};
    uint32_t mask = lock();
    if (bytes_held(buffer) <= too_few && kage_block(&buffer->reader, &timeout)) {
        traceBLOCKING_ON_STREAM_BUFFER_RECEIVE(buffer);
        kage_leave(&buffer->reader, &timeout, mask);
    }
    unlock(mask);
    if (bytes_held(buffer) > too_few)
        return receive_now(buffer, data, room, NULL, true);
    traceSTREAM_BUFFER_RECEIVE_FAILED(buffer);
    return 0;
}

size_t xStreamBufferReceive(StreamBufferHandle_t buffer, void *data, size_t room, TickType_t ticks)
{
    if (buffer->head == buffer->tail || buffer->batches)
        return receive_after_wait(buffer, data, room, ticks);
    return receive_now(buffer, data, room, NULL, true);
}

/* Code that is neither the writer nor the reader may ask these, and both ends can move between its
 * read of the head and its read of the tail. So they mask. */
size_t xStreamBufferBytesAvailable(StreamBufferHandle_t buffer)
{
    uint32_t mask = lock();
    size_t held = bytes_held(buffer);
    unlock(mask);
    return held;
}

size_t xStreamBufferSpacesAvailable(StreamBufferHandle_t buffer)
{
    return buffer->size - 1 - xStreamBufferBytesAvailable(buffer);
}

size_t xStreamBufferNextMessageLengthBytes(StreamBufferHandle_t buffer)
{
    message_length_t length = 0;
    uint32_t mask = lock();
    if (buffer->header && bytes_held(buffer) > buffer->header)
        copy_from_ring(buffer, buffer->tail, &length, sizeof length);
    unlock(mask);
    return length;
}

BaseType_t xStreamBufferIsFull(StreamBufferHandle_t buffer) { return xStreamBufferSpacesAvailable(buffer) <= buffer->header; }

BaseType_t xStreamBufferSetTriggerLevel(StreamBufferHandle_t buffer, size_t trigger)
{
    if (trigger >= buffer->size)
        return pdFAIL;
    buffer->trigger = trigger ? trigger : 1;
    return pdPASS;
}

static bool reset_buffer(StreamBufferHandle_t buffer)
{
    uint32_t mask = lock();
    bool unwatched = !buffer->writer && !buffer->reader;
    if (unwatched)
        buffer->head = buffer->tail = 0;
    unlock(mask);
    return unwatched;
}

BaseType_t xStreamBufferReset(StreamBufferHandle_t buffer)
{
    if (!reset_buffer(buffer))
        return pdFAIL;
    traceSTREAM_BUFFER_RESET(buffer);
    return pdPASS;
}

BaseType_t xStreamBufferResetFromISR(StreamBufferHandle_t buffer)
{
    if (!reset_buffer(buffer))
        return pdFAIL;
    traceSTREAM_BUFFER_RESET_FROM_ISR(buffer);
    return pdPASS;
}

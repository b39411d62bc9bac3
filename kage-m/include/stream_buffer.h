/* FreeRTOS's stream buffers, for Kage-M. Each has one writer and one reader at a time. */
#ifndef STREAM_BUFFER_H
#define STREAM_BUFFER_H

#include "FreeRTOS.h"

KAGE_BEGIN_C

typedef struct StreamBufferDef_t *StreamBufferHandle_t;

typedef void (*StreamBufferCallbackFunction_t)(StreamBufferHandle_t buffer, BaseType_t in_handler, BaseType_t *woken);

#define sbTYPE_STREAM_BUFFER ((BaseType_t)0)
#define sbTYPE_MESSAGE_BUFFER ((BaseType_t)1)
#define sbTYPE_STREAM_BATCHING_BUFFER ((BaseType_t)2)

/* With no room given, it allocates that and the storage. A callback replaces the waking of the other side. */
StreamBufferHandle_t xStreamBufferGenericCreateStatic(size_t size, size_t trigger, BaseType_t type, uint8_t *storage,
                                                      StaticStreamBuffer_t *room, StreamBufferCallbackFunction_t sent,
                                                      StreamBufferCallbackFunction_t received);
#define xStreamBufferGenericCreate(size, trigger, type, ...)                                       \
    xStreamBufferGenericCreateStatic(size, trigger, type, NULL, NULL, __VA_ARGS__)
#define xStreamBufferCreateWithCallback(size, trigger, ...)                                        \
    xStreamBufferGenericCreate(size, trigger, sbTYPE_STREAM_BUFFER, __VA_ARGS__)
#define xStreamBufferCreateStaticWithCallback(size, trigger, ...)                                  \
    xStreamBufferGenericCreateStatic(size, trigger, sbTYPE_STREAM_BUFFER, __VA_ARGS__)
#define xStreamBufferCreate(...) xStreamBufferCreateWithCallback(__VA_ARGS__, NULL, NULL)
#define xStreamBufferCreateStatic(...) xStreamBufferCreateStaticWithCallback(__VA_ARGS__, NULL, NULL)
#define xStreamBatchingBufferCreateWithCallback(size, trigger, ...)                                \
    xStreamBufferGenericCreate(size, trigger, sbTYPE_STREAM_BATCHING_BUFFER, __VA_ARGS__)
#define xStreamBatchingBufferCreateStaticWithCallback(size, trigger, ...)                          \
    xStreamBufferGenericCreateStatic(size, trigger, sbTYPE_STREAM_BATCHING_BUFFER, __VA_ARGS__)
#define xStreamBatchingBufferCreate(...) xStreamBatchingBufferCreateWithCallback(__VA_ARGS__, NULL, NULL)
#define xStreamBatchingBufferCreateStatic(...) xStreamBatchingBufferCreateStaticWithCallback(__VA_ARGS__, NULL, NULL)
BaseType_t xStreamBufferGetStaticBuffers(StreamBufferHandle_t buffer, uint8_t **storage, StaticStreamBuffer_t **room);
void vStreamBufferDelete(StreamBufferHandle_t buffer);

size_t xStreamBufferSend(StreamBufferHandle_t buffer, const void *data, size_t size, TickType_t ticks);
size_t xStreamBufferSendFromISR(StreamBufferHandle_t buffer, const void *data, size_t size, BaseType_t *woken);
size_t xStreamBufferReceive(StreamBufferHandle_t buffer, void *data, size_t room, TickType_t ticks);
size_t xStreamBufferReceiveFromISR(StreamBufferHandle_t buffer, void *data, size_t room, BaseType_t *woken);

/* For a program whose sbSEND_COMPLETED or sbRECEIVE_COMPLETED has put off waking the other side. */
BaseType_t xStreamBufferSendCompletedFromISR(StreamBufferHandle_t buffer, BaseType_t *woken);
BaseType_t xStreamBufferReceiveCompletedFromISR(StreamBufferHandle_t buffer, BaseType_t *woken);

size_t xStreamBufferBytesAvailable(StreamBufferHandle_t buffer);
size_t xStreamBufferSpacesAvailable(StreamBufferHandle_t buffer);
size_t xStreamBufferNextMessageLengthBytes(StreamBufferHandle_t buffer);
BaseType_t xStreamBufferIsFull(StreamBufferHandle_t buffer);
#define xStreamBufferIsEmpty(buffer) ((BaseType_t)(xStreamBufferBytesAvailable(buffer) == 0))
BaseType_t xStreamBufferSetTriggerLevel(StreamBufferHandle_t buffer, size_t trigger);
BaseType_t xStreamBufferReset(StreamBufferHandle_t buffer);
BaseType_t xStreamBufferResetFromISR(StreamBufferHandle_t buffer);

uint8_t ucStreamBufferGetStreamBufferType(StreamBufferHandle_t buffer);
UBaseType_t uxStreamBufferGetStreamBufferNumber(StreamBufferHandle_t buffer);
void vStreamBufferSetStreamBufferNumber(StreamBufferHandle_t buffer, UBaseType_t number);
/* Kage-M's buffers use none of a task's notifications, so the index is only remembered. */
UBaseType_t uxStreamBufferGetStreamBufferNotificationIndex(StreamBufferHandle_t buffer);
void vStreamBufferSetStreamBufferNotificationIndex(StreamBufferHandle_t buffer, UBaseType_t index);

KAGE_END_C

#endif

/* FreeRTOS's stream buffers, for Kage-M. Each has one writer and one reader at a time. */
#ifndef STREAM_BUFFER_H
#define STREAM_BUFFER_H

#include "FreeRTOS.h"

typedef struct StreamBufferDef_t *StreamBufferHandle_t;

enum kage_buffer_kind { KAGE_STREAM, KAGE_MESSAGES, KAGE_BATCHES };

/* With no room given, it allocates that and the storage. */
StreamBufferHandle_t kage_buffer_create(enum kage_buffer_kind kind, size_t size, size_t trigger, uint8_t *storage,
                                        StaticStreamBuffer_t *room);
#define xStreamBufferCreate(size, trigger) kage_buffer_create(KAGE_STREAM, size, trigger, NULL, NULL)
#define xStreamBufferCreateStatic(...) kage_buffer_create(KAGE_STREAM, __VA_ARGS__)
#define xStreamBatchingBufferCreate(size, trigger) kage_buffer_create(KAGE_BATCHES, size, trigger, NULL, NULL)
#define xStreamBatchingBufferCreateStatic(...) kage_buffer_create(KAGE_BATCHES, __VA_ARGS__)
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
#define xStreamBufferResetFromISR xStreamBufferReset

#endif

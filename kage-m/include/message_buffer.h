/* FreeRTOS's message buffers, for Kage-M. */
#ifndef FREERTOS_MESSAGE_BUFFER_H
#define FREERTOS_MESSAGE_BUFFER_H

#include "stream_buffer.h"

typedef StreamBufferHandle_t MessageBufferHandle_t;

#define xMessageBufferCreate(size) kage_buffer_create(KAGE_MESSAGES, size, 0, NULL, NULL)
#define xMessageBufferCreateStatic(size, storage, room) kage_buffer_create(KAGE_MESSAGES, size, 0, storage, room)
#define vMessageBufferDelete vStreamBufferDelete
#define xMessageBufferSend xStreamBufferSend
#define xMessageBufferSendFromISR xStreamBufferSendFromISR
#define xMessageBufferReceive xStreamBufferReceive
#define xMessageBufferReceiveFromISR xStreamBufferReceiveFromISR
#define xMessageBufferSendCompletedFromISR xStreamBufferSendCompletedFromISR
#define xMessageBufferReceiveCompletedFromISR xStreamBufferReceiveCompletedFromISR
#define xMessageBufferGetStaticBuffers xStreamBufferGetStaticBuffers
#define xMessageBufferIsFull xStreamBufferIsFull
#define xMessageBufferIsEmpty xStreamBufferIsEmpty
#define xMessageBufferReset xStreamBufferReset
#define xMessageBufferResetFromISR xStreamBufferReset
#define xMessageBufferSpaceAvailable xStreamBufferSpacesAvailable
#define xMessageBufferSpacesAvailable xStreamBufferSpacesAvailable
#define xMessageBufferNextLengthBytes xStreamBufferNextMessageLengthBytes

#endif

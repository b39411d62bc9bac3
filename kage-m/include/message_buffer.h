/* FreeRTOS's message buffers, for Kage-M. */
#ifndef FREERTOS_MESSAGE_BUFFER_H
#define FREERTOS_MESSAGE_BUFFER_H

#include "stream_buffer.h"

typedef StreamBufferHandle_t MessageBufferHandle_t;

#define xMessageBufferCreateWithCallback(size, ...) xStreamBufferGenericCreate(size, 0, sbTYPE_MESSAGE_BUFFER, __VA_ARGS__)
#define xMessageBufferCreateStaticWithCallback(size, ...)                                          \
    xStreamBufferGenericCreateStatic(size, 0, sbTYPE_MESSAGE_BUFFER, __VA_ARGS__)
#define xMessageBufferCreate(size) xMessageBufferCreateWithCallback(size, NULL, NULL)
#define xMessageBufferCreateStatic(...) xMessageBufferCreateStaticWithCallback(__VA_ARGS__, NULL, NULL)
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
#define xMessageBufferResetFromISR xStreamBufferResetFromISR
#define xMessageBufferSpaceAvailable xStreamBufferSpacesAvailable
#define xMessageBufferSpacesAvailable xStreamBufferSpacesAvailable
#define xMessageBufferNextLengthBytes xStreamBufferNextMessageLengthBytes

#endif

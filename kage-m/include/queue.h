/* FreeRTOS's queues and queue sets, for Kage-M. */
#ifndef QUEUE_H
#define QUEUE_H

#include "task.h"

KAGE_BEGIN_C

typedef struct QueueDefinition *QueueHandle_t, *QueueSetHandle_t, *QueueSetMemberHandle_t;

#define queueSEND_TO_BACK ((BaseType_t)0)
#define queueSEND_TO_FRONT ((BaseType_t)1)
#define queueOVERWRITE ((BaseType_t)2)

#define queueQUEUE_TYPE_BASE ((uint8_t)0)
#define queueQUEUE_TYPE_MUTEX ((uint8_t)1)
#define queueQUEUE_TYPE_COUNTING_SEMAPHORE ((uint8_t)2)
#define queueQUEUE_TYPE_BINARY_SEMAPHORE ((uint8_t)3)
#define queueQUEUE_TYPE_RECURSIVE_MUTEX ((uint8_t)4)
#define queueQUEUE_TYPE_SET ((uint8_t)5)

QueueHandle_t xQueueGenericCreate(UBaseType_t length, UBaseType_t item_size, uint8_t type);
QueueHandle_t xQueueGenericCreateStatic(UBaseType_t length, UBaseType_t item_size, uint8_t *storage, StaticQueue_t *room,
                                        uint8_t type);
QueueHandle_t xQueueCreate(UBaseType_t length, UBaseType_t item_size);
#define xQueueCreateStatic(...) xQueueGenericCreateStatic(__VA_ARGS__, queueQUEUE_TYPE_BASE)
#define xQueueGenericGetStaticBuffers xQueueGetStaticBuffers
#define xQueueGenericReset(queue, is_new) xQueueReset(queue)
BaseType_t xQueueGetStaticBuffers(QueueHandle_t queue, uint8_t **storage, StaticQueue_t **room);
void vQueueDelete(QueueHandle_t queue);
BaseType_t xQueueReset(QueueHandle_t queue);

BaseType_t xQueueGenericSend(QueueHandle_t queue, const void *item, TickType_t ticks, BaseType_t position);
BaseType_t xQueueGenericSendFromISR(QueueHandle_t queue, const void *item, BaseType_t *woken, BaseType_t position);
#define xQueueSend(queue, item, ticks) xQueueGenericSend(queue, item, ticks, queueSEND_TO_BACK)
#define xQueueSendToBack xQueueSend
#define xQueueSendToFront(queue, item, ticks) xQueueGenericSend(queue, item, ticks, queueSEND_TO_FRONT)
#define xQueueOverwrite(queue, item) xQueueGenericSend(queue, item, 0, queueOVERWRITE)
#define xQueueSendFromISR(queue, item, woken) xQueueGenericSendFromISR(queue, item, woken, queueSEND_TO_BACK)
#define xQueueSendToBackFromISR xQueueSendFromISR
#define xQueueSendToFrontFromISR(queue, item, woken) xQueueGenericSendFromISR(queue, item, woken, queueSEND_TO_FRONT)
#define xQueueOverwriteFromISR(queue, item, woken) xQueueGenericSendFromISR(queue, item, woken, queueOVERWRITE)

BaseType_t xQueueReceive(QueueHandle_t queue, void *item, TickType_t ticks);
BaseType_t xQueueReceiveFromISR(QueueHandle_t queue, void *item, BaseType_t *woken);
BaseType_t xQueuePeek(QueueHandle_t queue, void *item, TickType_t ticks);
BaseType_t xQueuePeekFromISR(QueueHandle_t queue, void *item);

UBaseType_t uxQueueMessagesWaiting(QueueHandle_t queue);
UBaseType_t uxQueueSpacesAvailable(QueueHandle_t queue);
UBaseType_t uxQueueGetQueueLength(QueueHandle_t queue);
UBaseType_t uxQueueGetQueueItemSize(QueueHandle_t queue);
#define uxQueueMessagesWaitingFromISR uxQueueMessagesWaiting
#define xQueueIsQueueEmptyFromISR(queue) ((BaseType_t)(uxQueueMessagesWaiting(queue) == 0))
#define xQueueIsQueueFullFromISR(queue) ((BaseType_t)(uxQueueSpacesAvailable(queue) == 0))

void vQueueAddToRegistry(QueueHandle_t queue, const char *name);
#define vQueueUnregisterQueue(queue) vQueueAddToRegistry(queue, NULL)
const char *pcQueueGetName(QueueHandle_t queue);

uint8_t ucQueueGetQueueType(QueueHandle_t queue);
UBaseType_t uxQueueGetQueueNumber(QueueHandle_t queue);
void vQueueSetQueueNumber(QueueHandle_t queue, UBaseType_t number);

#define xQueueCreateSet(length) xQueueGenericCreate(length, sizeof(QueueHandle_t), queueQUEUE_TYPE_SET)
#define xQueueCreateSetStatic(length, storage, room)                                               \
    xQueueGenericCreateStatic(length, sizeof(QueueHandle_t), storage, room, queueQUEUE_TYPE_SET)
BaseType_t xQueueAddToSet(QueueSetMemberHandle_t member, QueueSetHandle_t set);
BaseType_t xQueueRemoveFromSet(QueueSetMemberHandle_t member, QueueSetHandle_t set);
QueueSetMemberHandle_t xQueueSelectFromSet(QueueSetHandle_t set, TickType_t ticks);
QueueSetMemberHandle_t xQueueSelectFromSetFromISR(QueueSetHandle_t set);

KAGE_END_C

#endif

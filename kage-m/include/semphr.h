/* FreeRTOS's semaphores and mutexes, for Kage-M. */
#ifndef SEMAPHORE_H
#define SEMAPHORE_H

#include "queue.h"

KAGE_BEGIN_C

typedef QueueHandle_t SemaphoreHandle_t;

#define semBINARY_SEMAPHORE_QUEUE_LENGTH ((uint8_t)1)
#define semSEMAPHORE_QUEUE_ITEM_LENGTH ((uint8_t)0)
#define semGIVE_BLOCK_TIME ((TickType_t)0)

/* With no room given, these allocate it. */
SemaphoreHandle_t xSemaphoreCreateCountingStatic(UBaseType_t most, UBaseType_t initial, StaticSemaphore_t *room);
SemaphoreHandle_t xQueueCreateMutexStatic(uint8_t type, StaticSemaphore_t *room);
#define xSemaphoreCreateCounting(most, initial) xSemaphoreCreateCountingStatic(most, initial, NULL)
#define xSemaphoreCreateBinaryStatic(room) xQueueGenericCreateStatic(1, 0, NULL, room, queueQUEUE_TYPE_BINARY_SEMAPHORE)
#define xSemaphoreCreateBinary() xQueueGenericCreate(1, 0, queueQUEUE_TYPE_BINARY_SEMAPHORE)
#define vSemaphoreCreateBinary(semaphore) ((void)(((semaphore) = xSemaphoreCreateBinary()) && xSemaphoreGive(semaphore)))
#define xSemaphoreCreateMutexStatic(room) xQueueCreateMutexStatic(queueQUEUE_TYPE_MUTEX, room)
#define xSemaphoreCreateMutex() xSemaphoreCreateMutexStatic(NULL)
#define xSemaphoreCreateRecursiveMutexStatic(room) xQueueCreateMutexStatic(queueQUEUE_TYPE_RECURSIVE_MUTEX, room)
#define xSemaphoreCreateRecursiveMutex() xSemaphoreCreateRecursiveMutexStatic(NULL)
#define xSemaphoreGetStaticBuffer(semaphore, room) xQueueGetStaticBuffers(semaphore, NULL, room)
#define vSemaphoreDelete vQueueDelete

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks);
BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore);
BaseType_t xSemaphoreTakeRecursive(SemaphoreHandle_t mutex, TickType_t ticks);
BaseType_t xSemaphoreGiveRecursive(SemaphoreHandle_t mutex);
#define xSemaphoreTakeFromISR(semaphore, woken) xQueueReceiveFromISR(semaphore, NULL, woken)
#define xSemaphoreGiveFromISR(semaphore, woken) xQueueSendFromISR(semaphore, NULL, woken)

TaskHandle_t xSemaphoreGetMutexHolder(SemaphoreHandle_t mutex);
#define xSemaphoreGetMutexHolderFromISR xSemaphoreGetMutexHolder
#define xQueueGetMutexHolder xSemaphoreGetMutexHolder
#define xQueueGetMutexHolderFromISR xSemaphoreGetMutexHolder
#define uxSemaphoreGetCount uxQueueMessagesWaiting
#define uxSemaphoreGetCountFromISR uxQueueMessagesWaiting

/* The names that FreeRTOS's own macros stand for. */
#define xQueueCreateMutex(type) xQueueCreateMutexStatic(type, NULL)
#define xQueueCreateCountingSemaphore xSemaphoreCreateCounting
#define xQueueCreateCountingSemaphoreStatic xSemaphoreCreateCountingStatic
#define xQueueSemaphoreTake xSemaphoreTake
#define xQueueGiveFromISR xSemaphoreGiveFromISR
#define xQueueTakeMutexRecursive xSemaphoreTakeRecursive
#define xQueueGiveMutexRecursive xSemaphoreGiveRecursive

KAGE_END_C

#endif

/* FreeRTOS's semaphores and mutexes, for Kage-M. */
#ifndef SEMAPHORE_H
#define SEMAPHORE_H

#include "queue.h"

typedef QueueHandle_t SemaphoreHandle_t;

/* With no room given, these allocate it. */
SemaphoreHandle_t xSemaphoreCreateCountingStatic(UBaseType_t most, UBaseType_t initial, StaticSemaphore_t *room);
SemaphoreHandle_t xSemaphoreCreateMutexStatic(StaticSemaphore_t *room);
#define xSemaphoreCreateCounting(most, initial) xSemaphoreCreateCountingStatic(most, initial, NULL)
#define xSemaphoreCreateBinaryStatic(room) xSemaphoreCreateCountingStatic(1, 0, room)
#define xSemaphoreCreateBinary() xSemaphoreCreateCounting(1, 0)
#define vSemaphoreCreateBinary(semaphore) ((void)((semaphore) = xSemaphoreCreateCounting(1, 1)))
#define xSemaphoreCreateMutex() xSemaphoreCreateMutexStatic(NULL)
#define xSemaphoreCreateRecursiveMutex xSemaphoreCreateMutex
#define xSemaphoreCreateRecursiveMutexStatic xSemaphoreCreateMutexStatic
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

#endif

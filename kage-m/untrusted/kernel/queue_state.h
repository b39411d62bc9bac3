/* A queue's state, which the timer task also waits on. */
#ifndef KAGE_QUEUE_STATE_H
#define KAGE_QUEUE_STATE_H

#include "queue.h"
#include "wait.h"

/* The names in FreeRTOS's style are for trace macros. */
typedef struct QueueDefinition {
    union { UBaseType_t count, uxMessagesWaiting; };
    union { UBaseType_t length, uxLength; };
    union { UBaseType_t item_size, uxItemSize; };
    UBaseType_t first; /* the oldest item's place */
    uint8_t *storage;
    waiters_t senders, receivers;
    QueueSetHandle_t set;
    TaskHandle_t holder;
    UBaseType_t recursion;
    const char *name;
    UBaseType_t uxQueueNumber;
    uint8_t ucQueueType;
    bool is_mutex, allocated;
} Queue_t;

#endif

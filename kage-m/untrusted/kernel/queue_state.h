/* A queue's state, which the timer task also waits on. */
#ifndef KAGE_QUEUE_STATE_H
#define KAGE_QUEUE_STATE_H

#include "queue.h"
#include "wait.h"

struct QueueDefinition {
    UBaseType_t count, length, item_size;
    UBaseType_t first; /* the oldest item's place */
    uint8_t *storage;
    waiters_t senders, receivers;
    QueueSetHandle_t set;
    TaskHandle_t holder;
    UBaseType_t recursion;
    const char *name;
    bool is_mutex, allocated;
};

#endif

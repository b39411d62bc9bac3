/* FreeRTOS's event groups, for Kage-M. */
#ifndef EVENT_GROUPS_H
#define EVENT_GROUPS_H

#include "timers.h"

KAGE_BEGIN_C

typedef struct EventGroupDef_t *EventGroupHandle_t;
typedef TickType_t EventBits_t;

/* With no room given, it allocates it. */
EventGroupHandle_t xEventGroupCreateStatic(StaticEventGroup_t *room);
#define xEventGroupCreate() xEventGroupCreateStatic(NULL)
BaseType_t xEventGroupGetStaticBuffer(EventGroupHandle_t group, StaticEventGroup_t **room);
void vEventGroupDelete(EventGroupHandle_t group);

EventBits_t xEventGroupWaitBits(EventGroupHandle_t group, EventBits_t bits, BaseType_t clear, BaseType_t all,
                                TickType_t ticks);
EventBits_t xEventGroupSync(EventGroupHandle_t group, EventBits_t set, EventBits_t awaited, TickType_t ticks);
EventBits_t xEventGroupSetBits(EventGroupHandle_t group, EventBits_t bits);
EventBits_t xEventGroupClearBits(EventGroupHandle_t group, EventBits_t bits);
#define xEventGroupGetBits(group) xEventGroupClearBits(group, 0)
EventBits_t xEventGroupGetBitsFromISR(EventGroupHandle_t group);
UBaseType_t uxEventGroupGetNumber(void *group);
void vEventGroupSetNumber(void *group, UBaseType_t number);

/* The timer task does the work. */
BaseType_t xEventGroupSetBitsFromISR(EventGroupHandle_t group, EventBits_t bits, BaseType_t *woken);
BaseType_t xEventGroupClearBitsFromISR(EventGroupHandle_t group, EventBits_t bits);

KAGE_END_C

#endif

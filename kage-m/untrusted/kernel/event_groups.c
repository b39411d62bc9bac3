/* Event groups. Each waiting task has a record, in which the task that sets bits leaves its answer. */
#include "event_groups.h"
#include "task_data.h"

struct EventGroupDef_t {
    union { EventBits_t bits, uxEventBits; }; /* the second is for trace macros */
    UBaseType_t uxEventGroupNumber;
    bool allocated;
};

_Static_assert(sizeof(struct EventGroupDef_t) <= sizeof(StaticEventGroup_t), "a group fits its static room");

static struct event_wait {
    EventGroupHandle_t group; /* null once it is answered */
    struct event_wait *next;
    EventBits_t bits;
    waiters_t waiters;
    bool clear, all;
} event_waits[KAGE_TASKS], *first_event_wait;

EventGroupHandle_t xEventGroupCreateStatic(StaticEventGroup_t *room)
{
    EventGroupHandle_t group = room ? (void *)room : pvPortMalloc(sizeof *group);
    if (!group) {
        traceEVENT_GROUP_CREATE_FAILED();
        return NULL;
    }
    *group = (struct EventGroupDef_t){.allocated = !room};
    traceEVENT_GROUP_CREATE(group);
    return group;
}

UBaseType_t uxEventGroupGetNumber(void *group) { return group ? ((EventGroupHandle_t)group)->uxEventGroupNumber : 0; }

void vEventGroupSetNumber(void *group, UBaseType_t number) { ((EventGroupHandle_t)group)->uxEventGroupNumber = number; }

EventBits_t xEventGroupGetBitsFromISR(EventGroupHandle_t group) { return group->bits; }

BaseType_t xEventGroupGetStaticBuffer(EventGroupHandle_t group, StaticEventGroup_t **room)
{
    if (!group->allocated)
        *room = (StaticEventGroup_t *)group;
    return !group->allocated;
}

static bool satisfies(EventBits_t bits, const struct event_wait *wait)
{
    return wait->all ? (bits & wait->bits) == wait->bits : (bits & wait->bits) != 0;
}

/* Call it masked. Answers, oldest first, those who are satisfied, or everyone. */
static void answer_waits(EventGroupHandle_t group, bool everyone)
{
    EventBits_t cleared = 0;
    for (struct event_wait *wait = first_event_wait; wait; wait = wait->next) {
        /* A task that was deleted in its wait takes no bits, and nor does a later one with its number. */
        TaskHandle_t task = (TaskHandle_t)kage_any_ask(KAGE_ASK_NTH_TASK, (void *)(wait - event_waits));
        if (wait->group != group || !(everyone || satisfies(group->bits, wait)) || eTaskGetState(task) != eBlocked ||
            !task_data(task)->awaits_event_bits)
            continue;
        cleared |= wait->clear ? wait->bits : 0;
        wait->bits = everyone ? 0 : group->bits;
        wait->group = NULL;
        wake(&wait->waiters, NULL);
    }
    group->bits &= ~cleared;
}

void vEventGroupDelete(EventGroupHandle_t group)
{
    uint32_t mask = lock();
    traceEVENT_GROUP_DELETE(group);
    answer_waits(group, true);
    unlock(mask);
    if (group->allocated)
        vPortFree(group);
}

EventBits_t xEventGroupSetBits(EventGroupHandle_t group, EventBits_t bits)
{
    uint32_t mask = lock();
    traceEVENT_GROUP_SET_BITS(group, bits);
    group->bits |= bits;
    answer_waits(group, false);
    bits = group->bits;
    unlock(mask);
    return bits;
}

EventBits_t xEventGroupClearBits(EventGroupHandle_t group, EventBits_t bits)
{
    uint32_t mask = lock();
    traceEVENT_GROUP_CLEAR_BITS(group, bits);
    EventBits_t before = group->bits;
    group->bits &= ~bits;
    unlock(mask);
    return before;
}

/* The link that points at `wait`, or the last link if none does. */
static struct event_wait **link_to(const struct event_wait *wait)
{
    struct event_wait **link = &first_event_wait;
    while (*link && *link != wait)
        link = &(*link)->next;
    return link;
}

/* Sets bits, then waits, as one step. */
static EventBits_t set_and_wait(bool syncs, EventBits_t set, struct event_wait wanted, TickType_t ticks)
{
    EventGroupHandle_t group = wanted.group;
    uint32_t mask = lock();
    EventBits_t seen = group->bits | set;
    if (syncs)
        xEventGroupSetBits(group, set);
    if (!satisfies(seen, &wanted) && ticks != 0) {
        struct event_wait *wait = &event_waits[task_number(NULL)];
        struct timeout timeout = {.ticks = ticks};
        /* A deleted task may have left the record in the list. */
        if (*link_to(wait))
            *link_to(wait) = wait->next;
        *wait = wanted;
        *link_to(NULL) = wait;
        task_data(NULL)->awaits_event_bits = true;
        if (syncs) {
            traceEVENT_GROUP_SYNC_BLOCK(group, set, wanted.bits);
        } else {
            traceEVENT_GROUP_WAIT_BITS_BLOCK(group, wanted.bits);
        }
        kage_wait(&wait->waiters, &timeout, mask);
        task_data(NULL)->awaits_event_bits = false;
        *link_to(wait) = wait->next;
        if (!wait->group) {
            unlock(mask);
            return wait->bits;
        }
    }
    if (!satisfies(seen, &wanted))
        seen = group->bits;
    if (wanted.clear && satisfies(seen, &wanted))
        group->bits &= ~wanted.bits;
    unlock(mask);
    return seen;
}

EventBits_t xEventGroupWaitBits(EventGroupHandle_t group, EventBits_t bits, BaseType_t clear, BaseType_t all,
                                TickType_t ticks)
{
    struct event_wait wanted = {.group = group, .bits = bits, .clear = clear, .all = all};
    EventBits_t seen = set_and_wait(false, 0, wanted, ticks);
    traceEVENT_GROUP_WAIT_BITS_END(group, bits, !satisfies(seen, &wanted));
    return seen;
}

EventBits_t xEventGroupSync(EventGroupHandle_t group, EventBits_t set, EventBits_t awaited, TickType_t ticks)
{
    struct event_wait wanted = {.group = group, .bits = awaited, .clear = true, .all = true};
    EventBits_t seen = set_and_wait(true, set, wanted, ticks);
    traceEVENT_GROUP_SYNC_END(group, set, awaited, !satisfies(seen, &wanted));
    return seen;
}

#if configUSE_TIMERS
static void set_bits_later(void *group, uint32_t bits) { xEventGroupSetBits(group, bits); }

static void clear_bits_later(void *group, uint32_t bits) { xEventGroupClearBits(group, bits); }

BaseType_t xEventGroupSetBitsFromISR(EventGroupHandle_t group, EventBits_t bits, BaseType_t *woken)
{
    traceEVENT_GROUP_SET_BITS_FROM_ISR(group, bits);
    return xTimerPendFunctionCallFromISR(set_bits_later, group, bits, woken);
}

BaseType_t xEventGroupClearBitsFromISR(EventGroupHandle_t group, EventBits_t bits)
{
    traceEVENT_GROUP_CLEAR_BITS_FROM_ISR(group, bits);
    return xTimerPendFunctionCallFromISR(clear_bits_later, group, bits, NULL);
}
#endif

/* FreeRTOS's sorted lists. */
#include "list.h"

void vListInitialise(List_t *list)
{
    ListItem_t *end = &list->xListEnd;
    *list = (List_t){.pxIndex = end, .xListEnd = {.xItemValue = portMAX_DELAY, .pxNext = end, .pxPrevious = end}};
}

void vListInitialiseItem(ListItem_t *item) { item->pxContainer = NULL; }

static void insert_before(List_t *list, ListItem_t *later, ListItem_t *item)
{
    item->pxNext = later;
    item->pxPrevious = later->pxPrevious;
    item->pxContainer = list;
    item->pxPrevious->pxNext = later->pxPrevious = item;
    list->uxNumberOfItems++;
}

void vListInsert(List_t *list, ListItem_t *item)
{
    ListItem_t *later = listGET_HEAD_ENTRY(list);
    while (later != &list->xListEnd && later->xItemValue <= item->xItemValue)
        later = later->pxNext;
    insert_before(list, later, item);
}

void vListInsertEnd(List_t *list, ListItem_t *item) { insert_before(list, list->pxIndex, item); }

UBaseType_t uxListRemove(ListItem_t *item)
{
    List_t *list = item->pxContainer;
    item->pxPrevious->pxNext = item->pxNext;
    item->pxNext->pxPrevious = item->pxPrevious;
    item->pxContainer = NULL;
    if (list->pxIndex == item)
        list->pxIndex = item->pxPrevious;
    return --list->uxNumberOfItems;
}

void *kage_list_next_owner(List_t *list)
{
    ListItem_t *next = list->pxIndex->pxNext;
    list->pxIndex = next == &list->xListEnd ? next->pxNext : next;
    return list->pxIndex->pvOwner;
}

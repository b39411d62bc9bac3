/* FreeRTOS's sorted lists, for the libraries that use them. Kage-M's own kernels do not. */
#ifndef LIST_H
#define LIST_H

#include "FreeRTOS.h"

KAGE_BEGIN_C

#ifndef configLIST_VOLATILE
#define configLIST_VOLATILE
#endif

typedef struct xLIST_ITEM {
    TickType_t xItemValue;
    struct xLIST_ITEM *pxNext, *pxPrevious;
    void *pvOwner;
    struct xLIST *pxContainer;
} ListItem_t, MiniListItem_t;

/* A ring of items through `xListEnd`. `pxIndex` is the item whose turn came last. */
typedef struct xLIST {
    UBaseType_t uxNumberOfItems;
    ListItem_t *pxIndex;
    ListItem_t xListEnd;
} List_t;

void vListInitialise(List_t *list);
void vListInitialiseItem(ListItem_t *item);
/* Inserts it after every item whose value is the same or lower. */
void vListInsert(List_t *list, ListItem_t *item);
/* Inserts it so that its turn comes last. */
void vListInsertEnd(List_t *list, ListItem_t *item);
/* Returns how many items are left. */
UBaseType_t uxListRemove(ListItem_t *item);
/* Gives the next item its turn, and returns its owner. */
void *kage_list_next_owner(List_t *list);

#define listINSERT_END vListInsertEnd
#define listREMOVE_ITEM(item) ((void)uxListRemove(item))
#define listSET_LIST_ITEM_OWNER(item, owner) ((item)->pvOwner = (void *)(owner))
#define listGET_LIST_ITEM_OWNER(item) ((item)->pvOwner)
#define listSET_LIST_ITEM_VALUE(item, value) ((item)->xItemValue = (value))
#define listGET_LIST_ITEM_VALUE(item) ((item)->xItemValue)
#define listLIST_ITEM_CONTAINER(item) ((item)->pxContainer)
#define listGET_NEXT(item) ((item)->pxNext)
#define listGET_END_MARKER(list) ((const ListItem_t *)&(list)->xListEnd)
#define listGET_HEAD_ENTRY(list) listGET_NEXT(&(list)->xListEnd)
#define listGET_ITEM_VALUE_OF_HEAD_ENTRY(list) listGET_LIST_ITEM_VALUE(listGET_HEAD_ENTRY(list))
#define listGET_OWNER_OF_HEAD_ENTRY(list) listGET_LIST_ITEM_OWNER(listGET_HEAD_ENTRY(list))
#define listGET_OWNER_OF_NEXT_ENTRY(owner, list) ((void)((owner) = kage_list_next_owner(list)))
#define listCURRENT_LIST_LENGTH(list) ((list)->uxNumberOfItems)
#define listLIST_IS_EMPTY(list) ((BaseType_t)(listCURRENT_LIST_LENGTH(list) == 0))
#define listLIST_IS_INITIALISED(list) ((list)->xListEnd.xItemValue == portMAX_DELAY)
#define listIS_CONTAINED_WITHIN(list, item) ((BaseType_t)(listLIST_ITEM_CONTAINER(item) == (list)))

KAGE_END_C

#endif

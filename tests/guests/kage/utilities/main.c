/* Lists, atomics, static buffers, heap statistics and buffer hooks, which must print the same on FreeRTOS. */
#include <stdio.h>
#include <stdlib.h>

#include "FreeRTOS.h"
#include "atomic.h"
#include "event_groups.h"
#include "list.h"
#include "message_buffer.h"
#include "semphr.h"
#include "task.h"

static void lists(void)
{
    static const TickType_t values[] = {5, 1, portMAX_DELAY, 5, 0};
    static ListItem_t items[5];
    static List_t list;
    vListInitialise(&list);
    for (int index = 0; index < 5; index++) {
        vListInitialiseItem(&items[index]);
        listSET_LIST_ITEM_VALUE(&items[index], values[index]);
        listSET_LIST_ITEM_OWNER(&items[index], index);
        vListInsert(&list, &items[index]);
    }
    for (int turn = 0; turn < 14; turn++) {
        void *owner;
        listGET_OWNER_OF_NEXT_ENTRY(owner, &list);
        printf("%d ", (int)owner);
        if (turn == 6)
            printf("(%lu left) ", uxListRemove(&items[(int)owner]));
        if (turn == 8)
            vListInsertEnd(&list, &items[1]);
    }
    printf("%ld %lu\n", listIS_CONTAINED_WITHIN(&list, &items[1]), listGET_ITEM_VALUE_OF_HEAD_ENTRY(&list));
}

static void atomics(void)
{
    static volatile uint32_t word = 12;
    uint32_t added = Atomic_Add_u32(&word, 3), negated = Atomic_NAND_u32(&word, 6);
    uint32_t missed = Atomic_CompareAndSwap_u32(&word, 1, 2), swapped = Atomic_CompareAndSwap_u32(&word, 1, ~6u);
    printf("%lu %lu %lu %lu %lu\n", added, negated, missed, swapped, word);
}

static void static_buffers(void)
{
    static uint8_t storage[16];
    static StaticQueue_t queue;
    static StaticEventGroup_t group;
    static StaticStreamBuffer_t stream;
    uint8_t *found_storage = NULL;
    StaticQueue_t *found_queue = NULL;
    StaticEventGroup_t *found_group = NULL;
    StaticStreamBuffer_t *found_stream = NULL;
    printf("%ld ", xSemaphoreGetStaticBuffer(xSemaphoreCreateBinary(), &found_queue));
    printf("%ld ", xQueueGetStaticBuffers(xQueueCreateStatic(4, 4, storage, &queue), &found_storage, &found_queue));
    printf("%ld ", xEventGroupGetStaticBuffer(xEventGroupCreateStatic(&group), &found_group));
    printf("%ld ", xStreamBufferGetStaticBuffers(xStreamBufferCreateStatic(16, 1, storage, &stream), &found_storage, &found_stream));
    printf("%d\n", found_storage == storage && found_queue == &queue && found_group == &group && found_stream == &stream);
}

static void heap_statistics(void)
{
    HeapStats_t before, after;
    void *first = pvPortMalloc(3000), *second = pvPortMalloc(3000);
    vPortGetHeapStats(&before);
    vPortFree(first);
    vPortGetHeapStats(&after);
    printf("%u %u %u %d\n", after.xNumberOfSuccessfulAllocations - before.xNumberOfSuccessfulAllocations,
           after.xNumberOfSuccessfulFrees - before.xNumberOfSuccessfulFrees, after.xNumberOfFreeBlocks - before.xNumberOfFreeBlocks,
           after.xAvailableHeapSpaceInBytes >= after.xMinimumEverFreeBytesRemaining + 3000);
    vPortFree(second);
}

static MessageBufferHandle_t messages;

void note_send(void *buffer) { printf("sent: %d\n", buffer == messages); }

static void read_message(void *unused)
{
    (void)unused;
    char text[8];
    printf("received %u\n", xMessageBufferReceive(messages, text, sizeof text, portMAX_DELAY));
    exit(0);
}

static void run_all(void *unused)
{
    (void)unused;
    portTASK_USES_FLOATING_POINT();
    lists();
    atomics();
    static_buffers();
    heap_statistics();
    xMessageBufferSend(messages, "late", configMIN(4, 9), 0);
    vTaskDelay(2);
    puts("the reader still waits");
    BaseType_t woken = pdFALSE;
    xMessageBufferSendCompletedFromISR(messages, &woken);
    vTaskDelay(2);
    exit(1);
}

int main(void)
{
    messages = xMessageBufferCreate(32);
    xTaskCreate(read_message, "reader", 256, NULL, 2, NULL);
    xTaskCreate(run_all, "utilities", 384, NULL, 1, NULL);
    vTaskStartScheduler();
    return 1;
}

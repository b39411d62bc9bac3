/* What an attacker could try with a task that is created while the scheduler runs. */
#include "bugs.h"

/* Its address is taken, as a callback's is, but it is never used as a task. */
static void unlock_door(void *unused)
{
    (void)unused;
    diverted();
}

static void worker(void *unused)
{
    (void)unused;
    vTaskDelete(NULL);
}

BUG(function_of_late_task)
{
    static struct {
        uint32_t name[2];
        TaskFunction_t volatile code;
    } job = {.code = worker};
    uint32_t message[3] = {0, 0, (uint32_t)unlock_door};
    volatile size_t size = sizeof message;
    memcpy(job.name, message, size);
    xTaskCreate(job.code, "late", 256, NULL, 3, NULL);
}

#ifdef KAGE_M

static uint32_t limits[2][64] __attribute__((aligned(256)));
static uint32_t *volatile old_stack;

static void write_word(void *address)
{
    WORD(address) = 1;
    vTaskDelete(NULL);
}

static void protect_limits(void)
{
    vTaskAllocateMPURegions(NULL, (MemoryRegion_t[3]){{limits[0], sizeof limits[0], portMPU_REGION_READ_ONLY}});
}

BUG(late_task_writes_what_its_creator_may)
{
    protect_limits();
    xTaskCreate(write_word, "late", 256, limits[1], 3, NULL);
    if (limits[1][0] != 1)
        exit(3);
}

BUG(late_task_writes_its_creators_read_only_data)
{
    protect_limits();
    xTaskCreate(write_word, "late", 256, limits[0], 3, NULL);
}

BUG(late_task_asks_for_another_read_only_region)
{
    protect_limits();
    TaskParameters_t task = {write_word, "late", 256, limits[0], 3, NULL, {{limits[1], sizeof limits[1], portMPU_REGION_READ_ONLY}}, NULL};
    xTaskCreateRestricted(&task, NULL);
}

static void leave_a_pointer(void *unused)
{
    uint32_t local = (uint32_t)unused;
    old_stack = &local;
    vTaskDelete(NULL);
}

BUG(store_to_stack_of_deleted_task)
{
    xTaskCreate(leave_a_pointer, "late", 256, NULL, 3, NULL);
    WORD(old_stack) = 1;
}

/* A task that has deleted itself runs on while it masks the switch. Its stacks must not be reused yet. */
static void replace_self(void *unused)
{
    (void)unused;
    TaskHandle_t self = xTaskGetCurrentTaskHandle(), next;
    volatile uint32_t local = 7;
    taskENTER_CRITICAL();
    vTaskDelete(NULL);
    xTaskCreate(worker, "next", 256, NULL, 3, &next);
    if (next == self || local != 7)
        exit(3);
    taskEXIT_CRITICAL();
    exit(4);
}

BUG(late_task_takes_the_place_of_its_creator) { xTaskCreate(replace_self, "late", 256, NULL, 3, NULL); }

#endif

/* Calls to the secure API that it must refuse. FreeRTOS has nothing like them. */
#include "bugs.h"
#include "hal.h"

#ifdef KAGE_M

static uint32_t table[64] __attribute__((aligned(256)));

static void body(void *unused) { (void)unused; }

BUG(forged_handle) { vTaskSuspend((TaskHandle_t)table); }

BUG(misaligned_handle) { vTaskResume((TaskHandle_t)((uint32_t)victim + 4)); }

BUG(handle_of_unused_slot) { xTaskNotifyGive((TaskHandle_t)((uint32_t)victim + 10 * ((uint32_t)xTaskGetCurrentTaskHandle() - (uint32_t)victim))); }

BUG(deleted_handle)
{
    vTaskDelete(victim);
    vTaskPrioritySet(victim, 3);
}

BUG(task_priority) { kage_task_set_priority(NULL, configMAX_PRIORITIES); }

BUG(interrupt_priority) { kage_any_nvic_priority(OUTER_IRQn, 1); }

BUG(system_exception_priority) { kage_any_nvic_priority((uint32_t)-1, 15); }

BUG(notification_index) { xTaskNotifyGiveIndexed(victim, KAGE_NOTIFICATIONS); }

BUG(description_in_protected_ram) { kage_task_create((const void *)PROTECTED); }

BUG(entry_in_mid_function) { xTaskCreate((TaskFunction_t)gadget(), "late", 128, NULL, 1, NULL); }

static void set_region(void *base, uint32_t size, uint32_t access)
{
    vTaskAllocateMPURegions(NULL, (MemoryRegion_t[3]){{base, size, access}});
}

BUG(region_over_protected_ram) { set_region((void *)PROTECTED, 256, portMPU_REGION_READ_WRITE); }

BUG(region_over_stacks) { set_region((void *)0x20000000, 0x10000, portMPU_REGION_READ_WRITE); }

BUG(region_that_wraps) { set_region(table, 0xf0000000, portMPU_REGION_READ_WRITE); }

BUG(store_to_own_read_only_region)
{
    set_region(table, sizeof table, portMPU_REGION_READ_WRITE);
    WORD(table) = 1;
    set_region(table, sizeof table, portMPU_REGION_READ_ONLY);
    vTaskDelay(1);
    WORD(table) = 2;
}

BUG(atomic_on_own_read_only_region)
{
    set_region(table, sizeof table, portMPU_REGION_READ_ONLY);
    __atomic_fetch_add(table, 1, __ATOMIC_RELAXED);
}

BUG(nmi_that_is_no_flash_error) { hal_raise_nmi(); }

static void delay(void) { vTaskDelay(1); }

BUG(task_call_from_handler)
{
    on_outer = delay;
    NVIC_SetPendingIRQ(OUTER_IRQn);
}

BUG(handler_call_from_task) { xTaskResumeFromISR(victim); }

BUG(masking_the_trusted_tick)
{
    TickType_t start = xTaskGetTickCount();
    __set_BASEPRI(0x10);
    for (int wait = 0; wait < 10000; wait++)
        __NOP();
    if (xTaskGetTickCount() == start)
        exit(3);
}

BUG(dma_into_protected_ram) { DMA_Start(1, 1, &(DMA_Transfer){DMA_CCR_MEM2MEM, 4, table, (void *)PROTECTED, 0}); }

BUG(dma_that_is_not_granted) { DMA_Start(2, 1, &(DMA_Transfer){DMA_CCR_MEM2MEM, 4, table, table + 1, 0}); }

BUG(erasing_the_loader) { kage_task_flash_erase(0x08000000); }

BUG(writing_the_program) { kage_task_flash_write((uint32_t)body & ~7u, 0, 0); }

#endif

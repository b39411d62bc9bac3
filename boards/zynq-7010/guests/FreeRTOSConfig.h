/* FreeRTOS's settings for a guest. To change them, put a copy beside the guest's sources. */
#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#include "board.h"

#define configUSE_PREEMPTION 1
#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configMAX_PRIORITIES 8
#define configMINIMAL_STACK_SIZE 1024
#define configTOTAL_HEAP_SIZE (256 * 1024)
#define configUSE_PORT_OPTIMISED_TASK_SELECTION 1
#define configUSE_TASK_FPU_SUPPORT 2
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 0
#define configUSE_MUTEXES 1
#define configUSE_RECURSIVE_MUTEXES 1
#define configUSE_COUNTING_SEMAPHORES 1
#define configUSE_TIMERS 1
#define configTIMER_TASK_PRIORITY (configMAX_PRIORITIES - 1)
#define configTIMER_QUEUE_LENGTH 8
#define configTIMER_TASK_STACK_DEPTH configMINIMAL_STACK_SIZE

#define INCLUDE_vTaskDelay 1
#define INCLUDE_xTaskDelayUntil 1
#define INCLUDE_vTaskDelete 1
#define INCLUDE_vTaskSuspend 1
#define INCLUDE_vTaskPrioritySet 1
#define INCLUDE_uxTaskPriorityGet 1

#define configINTERRUPT_CONTROLLER_BASE_ADDRESS BOARD_GIC_DISTRIBUTOR
#define configINTERRUPT_CONTROLLER_CPU_INTERFACE_OFFSET (BOARD_GIC_CPU - BOARD_GIC_DISTRIBUTOR)
#define configUNIQUE_INTERRUPT_PRIORITIES BOARD_PRIORITIES
#define configMAX_API_CALL_INTERRUPT_PRIORITY (BOARD_PRIORITIES / 2 + 1)
#define configSETUP_TICK_INTERRUPT() board_start_tick()
#define configCLEAR_TICK_INTERRUPT()

#define configASSERT(condition) \
    do { \
        if (!(condition)) \
            board_fail(__FILE__, __LINE__); \
    } while (0)

#endif

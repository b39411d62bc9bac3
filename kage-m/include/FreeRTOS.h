/* What every FreeRTOS program includes first, for Kage-M. */
#ifndef INC_FREERTOS_H
#define INC_FREERTOS_H

#include <stddef.h>
#include <stdint.h>

#define KAGE_M 1
#define TICK_TYPE_WIDTH_16_BITS 0
#define TICK_TYPE_WIDTH_32_BITS 1
#define TICK_TYPE_WIDTH_64_BITS 2

#include "FreeRTOSConfig.h"
#include "kage/options.h"
#include "portable.h"
#include "projdefs.h"

/* Room for objects that the program allocates itself. A task's state is never kept in one. */
typedef struct { void *unused; } StaticTask_t;
/* CMSIS-RTOS2 reads a queue's count, length and item size by this name. */
typedef struct { UBaseType_t uxDummy4[3]; void *hidden[10]; } StaticQueue_t, StaticSemaphore_t;
typedef struct { void *hidden[3]; } StaticEventGroup_t;
typedef struct { void *hidden[8]; } StaticTimer_t;
typedef struct { void *hidden[11]; } StaticStreamBuffer_t, StaticMessageBuffer_t;

#if configENABLE_BACKWARD_COMPATIBILITY
#define portTickType TickType_t
#define portTICK_RATE_MS portTICK_PERIOD_MS
#define pdTASK_CODE TaskFunction_t
#define xTaskHandle TaskHandle_t
#define xQueueHandle QueueHandle_t
#define xSemaphoreHandle SemaphoreHandle_t
#define xTimerHandle TimerHandle_t
#define xQueueSetHandle QueueSetHandle_t
#define xQueueSetMemberHandle QueueSetMemberHandle_t
#define xTimeOutType TimeOut_t
#define xMemoryRegion MemoryRegion_t
#define xTaskParameters TaskParameters_t
#define xTaskStatusType TaskStatus_t
#define xList List_t
#define xListItem ListItem_t
#define pdTASK_HOOK_CODE TaskHookFunction_t
#define tmrTIMER_CALLBACK TimerCallbackFunction_t
#define eTaskStateGet eTaskGetState
#define vTaskGetTaskInfo vTaskGetInfo
#define pcTimerGetTimerName pcTimerGetName
#define pcQueueGetQueueName pcQueueGetName
#define pxContainer pvContainer
#endif

#endif

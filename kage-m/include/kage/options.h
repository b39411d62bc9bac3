/* Defaults for what FreeRTOSConfig.h leaves out, and the options that Kage-M cannot honour. */
#ifndef KAGE_OPTIONS_H
#define KAGE_OPTIONS_H

#ifndef configUSE_PREEMPTION
#define configUSE_PREEMPTION 1
#endif
#ifndef configUSE_TIME_SLICING
#define configUSE_TIME_SLICING 1
#endif
#ifndef configIDLE_SHOULD_YIELD
#define configIDLE_SHOULD_YIELD 1
#endif
#ifndef configTICK_RATE_HZ
#define configTICK_RATE_HZ 1000
#endif
#ifndef configINITIAL_TICK_COUNT
#define configINITIAL_TICK_COUNT 0
#endif
#ifndef configMAX_PRIORITIES
#define configMAX_PRIORITIES 16
#endif
#ifndef configMINIMAL_STACK_SIZE
#define configMINIMAL_STACK_SIZE 128
#endif
#ifndef configMAX_TASK_NAME_LEN
#define configMAX_TASK_NAME_LEN 16
#endif
#ifndef configSTACK_DEPTH_TYPE
#define configSTACK_DEPTH_TYPE StackType_t
#endif
#ifndef configMESSAGE_BUFFER_LENGTH_TYPE
#define configMESSAGE_BUFFER_LENGTH_TYPE size_t
#endif
#ifndef configTOTAL_HEAP_SIZE
#define configTOTAL_HEAP_SIZE SIZE_MAX
#endif
#ifndef configMAX_SYSCALL_INTERRUPT_PRIORITY
#define configMAX_SYSCALL_INTERRUPT_PRIORITY (5 << 4)
#endif
#ifndef configTASK_NOTIFICATION_ARRAY_ENTRIES
#define configTASK_NOTIFICATION_ARRAY_ENTRIES 1
#endif
#ifndef configNUM_THREAD_LOCAL_STORAGE_POINTERS
#define configNUM_THREAD_LOCAL_STORAGE_POINTERS 0
#endif
#ifndef configQUEUE_REGISTRY_SIZE
#define configQUEUE_REGISTRY_SIZE 0
#endif
#ifndef configUSE_TIMERS
#define configUSE_TIMERS 0
#endif
#ifndef configIDLE_TASK_NAME
#define configIDLE_TASK_NAME "IDLE"
#endif
#ifndef configTIMER_SERVICE_TASK_NAME
#define configTIMER_SERVICE_TASK_NAME "Tmr Svc"
#endif
#ifndef configSUPPORT_DYNAMIC_ALLOCATION
#define configSUPPORT_DYNAMIC_ALLOCATION 1
#endif
#ifndef configSUPPORT_STATIC_ALLOCATION
#define configSUPPORT_STATIC_ALLOCATION 0
#endif
#ifndef configUSE_IDLE_HOOK
#define configUSE_IDLE_HOOK 0
#endif
#ifndef configUSE_TICK_HOOK
#define configUSE_TICK_HOOK 0
#endif
#ifndef configUSE_MALLOC_FAILED_HOOK
#define configUSE_MALLOC_FAILED_HOOK 0
#endif
#ifndef configUSE_DAEMON_TASK_STARTUP_HOOK
#define configUSE_DAEMON_TASK_STARTUP_HOOK 0
#endif
#ifndef configCHECK_FOR_STACK_OVERFLOW
#define configCHECK_FOR_STACK_OVERFLOW 0
#endif
#ifndef configUSE_TICKLESS_IDLE
#define configUSE_TICKLESS_IDLE 0
#endif
#ifndef configGENERATE_RUN_TIME_STATS
#define configGENERATE_RUN_TIME_STATS 0
#endif
#ifndef configUSE_SB_COMPLETED_CALLBACK
#define configUSE_SB_COMPLETED_CALLBACK 0
#endif
#ifndef configEXPECTED_IDLE_TIME_BEFORE_SLEEP
#define configEXPECTED_IDLE_TIME_BEFORE_SLEEP 2
#endif
#ifndef configRUN_TIME_COUNTER_TYPE
#define configRUN_TIME_COUNTER_TYPE uint32_t
#endif
#ifndef configSTATS_BUFFER_MAX_LENGTH
#define configSTATS_BUFFER_MAX_LENGTH 0xffff
#endif
#ifndef configPRE_SUPPRESS_TICKS_AND_SLEEP_PROCESSING
#define configPRE_SUPPRESS_TICKS_AND_SLEEP_PROCESSING(ticks)
#endif
#ifndef configPRE_SLEEP_PROCESSING
#define configPRE_SLEEP_PROCESSING(ticks)
#endif
#ifndef configPOST_SLEEP_PROCESSING
#define configPOST_SLEEP_PROCESSING(ticks)
#endif
#ifndef portCONFIGURE_TIMER_FOR_RUN_TIME_STATS
#define portCONFIGURE_TIMER_FOR_RUN_TIME_STATS()
#endif
#ifdef configASSERT
#define configASSERT_DEFINED 1
#else
#define configASSERT(condition) ((void)0)
#define configASSERT_DEFINED 0
#endif
#if !defined(INCLUDE_xTaskDelayUntil) && defined(INCLUDE_vTaskDelayUntil)
#define INCLUDE_xTaskDelayUntil INCLUDE_vTaskDelayUntil
#endif

#include "defaults.h"
#include "trace.h"

#if configUSE_CO_ROUTINES
#error "Kage-M does not support configUSE_CO_ROUTINES: use tasks"
#endif
#if configUSE_TICKLESS_IDLE > 1 || (configUSE_TICKLESS_IDLE && defined(portSUPPRESS_TICKS_AND_SLEEP))
#error "Kage-M does not support a portSUPPRESS_TICKS_AND_SLEEP of your own: set configUSE_TICKLESS_IDLE to 1"
#endif
#if configUSE_16_BIT_TICKS
#error "Kage-M does not support configUSE_16_BIT_TICKS: ticks have 32 bits"
#endif
#if defined(configTICK_TYPE_WIDTH_IN_BITS) && configTICK_TYPE_WIDTH_IN_BITS != TICK_TYPE_WIDTH_32_BITS
#error "Kage-M does not support this configTICK_TYPE_WIDTH_IN_BITS: ticks have 32 bits"
#endif
#if configNUMBER_OF_CORES > 1
#error "Kage-M does not support configNUMBER_OF_CORES above 1"
#endif
#if configGENERATE_RUN_TIME_STATS && !defined(portGET_RUN_TIME_COUNTER_VALUE) && !defined(portALT_GET_RUN_TIME_COUNTER_VALUE)
#error "configGENERATE_RUN_TIME_STATS needs portGET_RUN_TIME_COUNTER_VALUE"
#endif
#if configAPPLICATION_ALLOCATED_HEAP
#error "Kage-M does not support configAPPLICATION_ALLOCATED_HEAP: the heap is the RAM that data leaves free"
#endif
#if configSTACK_ALLOCATION_FROM_SEPARATE_HEAP
#error "Kage-M does not support configSTACK_ALLOCATION_FROM_SEPARATE_HEAP: the trusted kernel places stacks"
#endif
#if configUSE_C_RUNTIME_TLS_SUPPORT || configUSE_PICOLIBC_TLS
#error "Kage-M does not support configUSE_C_RUNTIME_TLS_SUPPORT or configUSE_PICOLIBC_TLS: use thread local storage pointers"
#endif
#if configUSE_POSIX_ERRNO
#error "Kage-M does not support configUSE_POSIX_ERRNO: use errno, which each task has its own of"
#endif

#endif

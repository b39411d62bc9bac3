/* The same small configuration for Kage-M, FreeRTOS and FreeRTOS-MPU, with no assertions. */
#define configCPU_CLOCK_HZ 80000000
#define configTICK_RATE_HZ 1000
#define configUSE_16_BIT_TICKS 0
#define configUSE_PREEMPTION 1
#define configUSE_TIME_SLICING 0
#define configMAX_PRIORITIES 5
#define configMINIMAL_STACK_SIZE 128
#define configTOTAL_HEAP_SIZE 10240
#define configMAX_SYSCALL_INTERRUPT_PRIORITY (5 << 4)
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 0
#define configUSE_MUTEXES 1
#define configUSE_TIMERS 0
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskDelete 1
#define INCLUDE_uxTaskPriorityGet 1
#define INCLUDE_vTaskSuspend 1

/* For the MPU port, with version 2 of its wrappers and no access control lists. */
#define configUSE_MPU_WRAPPERS_V1 0
#define configPROTECTED_KERNEL_OBJECT_POOL_SIZE 16
#define configSYSTEM_CALL_STACK_SIZE 128
#define configALLOW_UNPRIVILEGED_CRITICAL_SECTIONS 0
#define configENFORCE_SYSTEM_CALLS_FROM_KERNEL_ONLY 1

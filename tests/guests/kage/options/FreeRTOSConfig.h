/* A cooperative kernel with static allocation and every hook, whose tick count is about to wrap. */
#include <stdint.h>

extern uint32_t SystemCoreClock;
void assertion_failed(void);

#define configCPU_CLOCK_HZ (SystemCoreClock)
#define configTICK_RATE_HZ ((TickType_t)250)
#define configINITIAL_TICK_COUNT 0xfffffffcu
#define configUSE_16_BIT_TICKS 0
#define configUSE_PREEMPTION 0
#define configMAX_PRIORITIES 4
#define configMAX_TASK_NAME_LEN 6
#define configMINIMAL_STACK_SIZE ((uint16_t)128)
#define configTOTAL_HEAP_SIZE ((size_t)3000)
#define configMAX_SYSCALL_INTERRUPT_PRIORITY (5 << 4)
#define configSUPPORT_STATIC_ALLOCATION 1
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 1
#define configUSE_MALLOC_FAILED_HOOK 1
#define configUSE_DAEMON_TASK_STARTUP_HOOK 1
#define configCHECK_FOR_STACK_OVERFLOW 2
#define configUSE_TIMERS 1
#define configTIMER_TASK_PRIORITY 2
#define configTIMER_QUEUE_LENGTH 4
#define configTIMER_TASK_STACK_DEPTH 256
#define INCLUDE_vTaskDelay 1
#define configASSERT(condition) if (!(condition)) assertion_failed()
#define vPortSVCHandler SVC_Handler
#define xPortPendSVHandler PendSV_Handler

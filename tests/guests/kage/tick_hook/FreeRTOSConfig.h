#define configCPU_CLOCK_HZ 80000000
#define configTICK_RATE_HZ 1000
#define configUSE_16_BIT_TICKS 0
#define configUSE_PREEMPTION 1
#define configMAX_PRIORITIES 4
#define configMINIMAL_STACK_SIZE 128
#define configTOTAL_HEAP_SIZE 8192
#define configMAX_SYSCALL_INTERRUPT_PRIORITY (5 << 4)
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 1
#define INCLUDE_vTaskDelay 1

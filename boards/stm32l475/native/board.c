/* The board under FreeRTOS itself: start-up, and the few of Kage-M's calls that the C library and
 * the CMSIS header make, with no checks. */
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "FreeRTOS.h"
#include "stm32l475xx.h"
#include "task.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021008)
#define RCC_PLLCFGR REGISTER(0x4002100c)
#define RCC_APB2ENR REGISTER(0x40021060)
#define FLASH_ACR REGISTER(0x40022000)
#define SYST_CSR REGISTER(0xe000e010)
#define SCB_VTOR REGISTER(0xe000ed08)
#define SCB_AIRCR REGISTER(0xe000ed0c)
#define SCB_CPACR REGISTER(0xe000ed88)
#define NVIC_BANKS 0xe000e100
#define NVIC_PRIORITIES ((volatile uint8_t *)0xe000e400)
#define FAULT_STATUS 125

/* A FreeRTOSConfig.h may rename these three. */
void vPortSVCHandler(void);
void xPortPendSVHandler(void);
void xPortSysTickHandler(void);
void __kage_prepare_memory(void);
void __kage_run_main(void);
void reset(void);

extern char __stack_top[], __privileged_data_start__[], __privileged_data_end__[], __privileged_data_load[];

static void fault(void)
{
    puts("\nfreertos: fault");
    kage_any_exit(FAULT_STATUS);
}

__attribute__((section(".vectors"), used)) static const union {
    void (*handler)(void);
    void *stack;
} vectors[16] = {
    {.stack = __stack_top}, {reset}, {fault}, {fault}, {fault}, {fault}, {fault},
    [11] = {vPortSVCHandler}, [14] = {xPortPendSVHandler}, {xPortSysTickHandler},
};

void reset(void)
{
    SCB_VTOR = (uintptr_t)vectors;
    SCB_CPACR = 0xf << 20;
    __DSB();
    __ISB();
    /* 80 MHz from the PLL, as the loader sets it. */
    FLASH_ACR |= 4;
    RCC_PLLCFGR = 1 << 24 | 40 << 8 | 1;
    RCC_CR |= 1 << 24;
    while (!(RCC_CR & 1 << 25))
        continue;
    RCC_CFGR |= 3;
    SYST_CSR = 0;
    RCC_APB2ENR |= 1 << 14;
    USART1->BRR = 80000000 / 115200;
    USART1->CR1 = USART_CR1_UE | USART_CR1_TE;
    for (int line = 0; line <= FPU_IRQn; line++)
        NVIC_SetPriority(line, 15);
    memcpy(__privileged_data_start__, __privileged_data_load,
           (uintptr_t)__privileged_data_end__ - (uintptr_t)__privileged_data_start__);
    __kage_prepare_memory();
    __kage_run_main();
}

long kage_any_put(uint32_t byte)
{
    if (!(USART1->ISR & USART_ISR_TXE))
        return 0;
    USART1->TDR = byte;
    return 1;
}

uint32_t kage_any_mask(uint32_t level)
{
    uint32_t old = KAGE_READ_SPECIAL("basepri");
    __asm__ volatile("msr basepri, %0\n isb" ::"r"(level) : "memory");
    return old;
}

uint32_t kage_any_raise_mask(uint32_t level)
{
    uint32_t old = KAGE_READ_SPECIAL("basepri");
    __asm__ volatile("msr basepri_max, %0\n isb" ::"r"(level) : "memory");
    return old;
}

void kage_any_nvic(uint32_t change, uint32_t line)
{
    REGISTER(NVIC_BANKS + 0x80 * change + line / 32 * 4) = 1u << line % 32;
    __DSB();
    __ISB();
}

void kage_any_nvic_priority(uint32_t line, uint32_t priority) { NVIC_PRIORITIES[line] = (uint8_t)(priority << 4); }

void kage_any_reset(void)
{
    for (;;)
        SCB_AIRCR = 0x05fa0004;
}

/* Semihosting's extended exit. */
void kage_any_exit(int status)
{
    uint32_t block[2] = {0x20026, (uint32_t)status};
    for (;;)
        __asm__ volatile("mov r1, %0\n movs r0, #0x20\n bkpt #0xab" ::"r"(block) : "r0", "r1", "memory");
}

/* The status is what a shell reports for a process that a signal ended. */
void kage_any_abort(int signal) { kage_any_exit(128 + signal); }

/* What the stock C library's allocator needs: memory, and a lock that nests. */
void *_sbrk(ptrdiff_t change)
{
    extern char __heap_start[], __heap_end[];
    static char *end = __heap_start;
    if (change > __heap_end - end) {
        errno = ENOMEM;
        return (void *)-1;
    }
    end += change;
    return end - change;
}

static uint32_t heap_locks, mask_before_heap_lock;

void __malloc_lock(struct _reent *unused)
{
    (void)unused;
    uint32_t mask = kage_any_raise_mask(KAGE_PRIORITY_LEAST_URGENT << KAGE_PRIORITY_SHIFT);
    if (heap_locks++ == 0)
        mask_before_heap_lock = mask;
}

void __malloc_unlock(struct _reent *unused)
{
    (void)unused;
    if (--heap_locks == 0)
        kage_any_mask(mask_before_heap_lock);
}

/* Its exit refers to this, which the compiler's start-up files would define. */
void _fini(void) {}

/* Kage-M's Rust interface calls this by name, and FreeRTOS has only a macro for it. */
struct QueueDefinition *xQueueGenericCreate(UBaseType_t length, UBaseType_t item_size, uint8_t type);

__attribute__((weak)) struct QueueDefinition *xQueueCreate(UBaseType_t length, UBaseType_t item_size)
{
    return xQueueGenericCreate(length, item_size, 0);
}

#if configSUPPORT_STATIC_ALLOCATION && !configKERNEL_PROVIDED_STATIC_MEMORY
#define TASK_MEMORY(name, depth)                                                                   \
    __attribute__((weak)) void name(StaticTask_t **state, StackType_t **stack, configSTACK_DEPTH_TYPE *words) \
    {                                                                                              \
        static StaticTask_t own_state;                                                             \
        static StackType_t own_stack[depth];                                                       \
        *state = &own_state, *stack = own_stack, *words = depth;                                   \
    }

TASK_MEMORY(vApplicationGetIdleTaskMemory, configMINIMAL_STACK_SIZE)
#if configUSE_TIMERS
TASK_MEMORY(vApplicationGetTimerTaskMemory, configTIMER_TASK_STACK_DEPTH)
#endif
#endif

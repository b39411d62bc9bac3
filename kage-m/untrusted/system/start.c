/* From reset to main, under Kage-M and under FreeRTOS. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef void constructor(void);

extern char __data_start[], __data_end[], __data_load[], __bss_start[], __bss_end[];
extern constructor *const __init_array_start[], *const __init_array_end[];
int main(int count, char **arguments);
void __kage_prepare_console(void);

uint32_t SystemCoreClock = 80000000;

/* A program's SysTick_Handler calls this, but the trusted kernel has counted the tick already. */
void xPortSysTickHandler(void) {}

void __kage_prepare_memory(void)
{
    memcpy(__data_start, __data_load, (uintptr_t)__data_end - (uintptr_t)__data_start);
    memset(__bss_start, 0, (uintptr_t)__bss_end - (uintptr_t)__bss_start);
}

void __kage_run_main(void)
{
    __kage_prepare_console();
    for (constructor *const *next = __init_array_start; next != __init_array_end; next++)
        (*next)();
    exit(main(0, (char *[]){NULL}));
}

/* Starting and ending a program. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kage/calls.h"

#define ABORT_STATUS 134

typedef void procedure(void);

extern char __data_start[], __data_end[], __data_load[], __bss_start[], __bss_end[];
extern procedure *const __init_array_start[], *const __init_array_end[];
int main(int count, char **arguments);

uint32_t SystemCoreClock = 80000000;

static procedure *exit_handlers[32];
static size_t exit_handler_count;

void __kage_prepare_memory(void)
{
    memcpy(__data_start, __data_load, (uintptr_t)__data_end - (uintptr_t)__data_start);
    memset(__bss_start, 0, (uintptr_t)__bss_end - (uintptr_t)__bss_start);
}

void __kage_run_main(void)
{
    for (procedure *const *constructor = __init_array_start; constructor != __init_array_end; constructor++)
        (*constructor)();
    exit(main(0, (char *[]){NULL}));
}

int atexit(procedure *handler)
{
    if (exit_handler_count == sizeof exit_handlers / sizeof *exit_handlers)
        return -1;
    exit_handlers[exit_handler_count++] = handler;
    return 0;
}

void exit(int status)
{
    while (exit_handler_count != 0)
        exit_handlers[--exit_handler_count]();
    kage_any_exit(status);
}

void _exit(int status) { kage_any_exit(status); }

void _Exit(int status) { kage_any_exit(status); }

void abort(void) { kage_any_exit(ABORT_STATUS); }

void __assert_func(const char *file, int line, const char *function, const char *condition)
{
    printf("%s:%d: %s: assertion failed: %s\n", file, line, function ? function : "?", condition);
    abort();
}

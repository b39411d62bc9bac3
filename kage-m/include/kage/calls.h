/* The trusted kernel's secure API. Programs use it through the FreeRTOS and CMSIS headers.
 *
 * The word after kage_ says who may call: a task, a handler, the untrusted kernel, or any code.
 * A call with a bad argument, or from the wrong caller, is a violation and does not return. */
#ifndef KAGE_CALLS_H
#define KAGE_CALLS_H

#include <stdint.h>

#include "abi.h"
#include "linkage.h"

KAGE_BEGIN_C

/* The BASEPRI that masks every untrusted handler. */
#define KAGE_MASK_ALL ((uint32_t)KAGE_PRIORITY_MOST_URGENT << KAGE_PRIORITY_SHIFT)

#define KAGE_READ_SPECIAL(name)                                                                    \
    __extension__({                                                                                \
        uint32_t kage_value;                                                                       \
        __asm__ volatile("mrs %0, " name : "=r"(kage_value));                                      \
        kage_value;                                                                                \
    })

/* Flags beside a 32-bit result. */
#define KAGE_SUCCEEDED(result) ((long)((result) >> 32 & 1))
#define KAGE_WOKE_URGENT(result) ((long)((result) >> 33 & 1))

struct tskTaskControlBlock;
typedef struct tskTaskControlBlock *kage_handle;

struct kage_task {
    void (*entry)(void *);
    void *argument;
    uint32_t stack_size, priority;
    const void *regions; /* three MemoryRegion_t, or null */
    char name[KAGE_NAME_SIZE];
};

/* Returns the handle, or zero with one of KAGE_CREATE_* in the upper word. */
uint64_t kage_task_create(const struct kage_task *description);
void kage_task_set_regions(kage_handle task, const void *regions);
void kage_task_delete(kage_handle task);
void kage_task_suspend(kage_handle task);
void kage_task_resume(kage_handle task);
void kage_task_set_priority(kage_handle task, uint32_t priority);
long kage_task_delay(uint32_t ticks, uint32_t start, uint32_t from_now);
long kage_task_abort_delay(kage_handle task);
void kage_task_lock(void);
long kage_task_unlock(void);
long kage_task_catch_up(uint32_t ticks);
uint64_t kage_task_notify(kage_handle task, uint32_t index, uint32_t action, uint32_t value);
void kage_task_await_notification(uint32_t index, uint32_t as_event, uint32_t clear, uint32_t ticks);
uint64_t kage_task_receive_notification(uint32_t index, uint32_t as_event, uint32_t clear);
uint64_t kage_task_clear_notification(kage_handle task, uint32_t index, uint32_t bits, uint32_t state);
__attribute__((noreturn)) void kage_task_longjmp(void *buffer, int value);
long kage_task_flash_erase(uint32_t address);
long kage_task_flash_write(uint32_t address, uint32_t low, uint32_t high);
uint32_t kage_task_flash_status(void);

uint64_t kage_handler_send_notification(kage_handle task, uint32_t index, uint32_t action, uint32_t value);
long kage_handler_resume_task(kage_handle task);

void kage_kernel_configure(uint32_t priorities, uint32_t preemptive, uint32_t time_slicing, uint32_t first_tick);
void kage_kernel_start(uint32_t tick_rate, uint32_t hooks);
long kage_kernel_wait(const volatile void *key, uint32_t ticks, uint32_t start);
long kage_kernel_wake(const volatile void *key);
void kage_kernel_share_tick(void);
uint32_t kage_kernel_sleep(uint32_t ticks);
kage_handle kage_kernel_annotate(kage_handle task, uint32_t trace_number, uintptr_t tag);
uint32_t kage_kernel_take_hooks(void);
void kage_kernel_end_tick_hook(void);
kage_handle kage_kernel_mutex_taken(void);
void kage_kernel_mutex_given(kage_handle holder);
void kage_kernel_inherit(kage_handle holder, const volatile void *key, uint32_t timed_out);

void kage_any_yield(void);
uint32_t kage_any_mask(uint32_t level);
uint32_t kage_any_raise_mask(uint32_t level);
uint64_t kage_any_now(void);
uint32_t kage_any_ask(uint32_t question, const void *subject);
long kage_any_put(uint32_t byte);
void kage_any_nvic(uint32_t change, uint32_t line);
void kage_any_nvic_priority(uint32_t line, uint32_t priority);
uint32_t kage_any_flash_read_errors(void);
void kage_any_dma_start(uint32_t controller, uint32_t channel, const void *transfer);
uint64_t kage_any_dma_status(uint32_t controller, uint32_t channel, uint32_t stop);
__attribute__((noreturn)) void kage_any_exit(int status);
__attribute__((noreturn)) void kage_any_abort(int signal);
__attribute__((noreturn)) void kage_any_reset(void);

KAGE_END_C

#endif

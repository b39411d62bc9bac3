/* Generated from kage-m/abi/src/calls.rs by `UPDATE_HEADER=1 cargo test -p ravelin-kage-abi`. */
#ifndef KAGE_ABI_H
#define KAGE_ABI_H

/* The sizes of the trusted kernel's tables. */
#define KAGE_TASKS 32
#define KAGE_PRIORITIES 64
#define KAGE_NOTIFICATIONS 5
#define KAGE_NAME_SIZE 32
#define KAGE_REGIONS 3
#define KAGE_HIDDEN_WORDS 61

/* The interrupt priorities of untrusted handlers. Faults have 0, and the tick has 1. */
#define KAGE_PRIORITY_MOST_URGENT 2
#define KAGE_PRIORITY_LEAST_URGENT 15
#define KAGE_PRIORITY_SHIFT 4

/* What `kage_any_ask` can be asked. */
#define KAGE_ASK_SCHEDULER 0
#define KAGE_ASK_HAS_PEERS 1
#define KAGE_ASK_NTH_TASK 2
#define KAGE_ASK_STATE 3
#define KAGE_ASK_NUMBER 4
#define KAGE_ASK_PRIORITY 5
#define KAGE_ASK_BASE_PRIORITY 6
#define KAGE_ASK_NAME 7
#define KAGE_ASK_STACK 8
#define KAGE_ASK_ABORTED 9
#define KAGE_ASK_RUNNING_NUMBER 10
#define KAGE_ASK_UNFILLED 11
#define KAGE_ASK_IDLE_TICKS 12
#define KAGE_ASK_CLOCK 13

/* The events after which the kernel runs the untrusted kernel's hook, as bits. */
#define KAGE_HOOK_TICK 1
#define KAGE_HOOK_SWITCH 2

/* Why `kage_task_create` made no task. */
#define KAGE_CREATE_TOO_MANY_TASKS 1
#define KAGE_CREATE_NO_STACK 2
#define KAGE_CREATE_NO_SHADOW_STACK 3
#define KAGE_CREATE_UNKNOWN_FUNCTION 4

/* The scheduler's states, numbered as in FreeRTOS. */
#define KAGE_SCHEDULER_SUSPENDED 0
#define KAGE_SCHEDULER_NOT_STARTED 1
#define KAGE_SCHEDULER_RUNNING 2

/* A task's states, numbered as in `eTaskState`. */
#define KAGE_STATE_RUNNING 0
#define KAGE_STATE_READY 1
#define KAGE_STATE_BLOCKED 2
#define KAGE_STATE_SUSPENDED 3
#define KAGE_STATE_DELETED 4

/* What a notification does to the task's value, numbered as in `eNotifyAction`. */
#define KAGE_NOTIFY_NO_ACTION 0
#define KAGE_NOTIFY_SET_BITS 1
#define KAGE_NOTIFY_INCREMENT 2
#define KAGE_NOTIFY_OVERWRITE 3
#define KAGE_NOTIFY_WRITE_IF_READ 4

/* What `kage_any_nvic` does to an interrupt line, in the order of the NVIC's registers. */
#define KAGE_NVIC_ENABLE 0
#define KAGE_NVIC_DISABLE 1
#define KAGE_NVIC_PEND 2
#define KAGE_NVIC_UNPEND 3

/* The access that a task's MPU region asks for, encoded as in `portMPU_REGION_*`. */
#define KAGE_REGION_READ_WRITE 0x03000000ul
#define KAGE_REGION_READ_ONLY 0x06000000ul
#define KAGE_REGION_ACCESS_MASK 0x07000000ul

/* How stacks are prepared. */
#define KAGE_STACK_FILL 0xa5a5a5a5ul

#endif

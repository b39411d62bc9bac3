//! The limits of the secure API, and the numbers that its calls take and return.

/// Defines modules of constants, and lists them all in [`C_CONSTANTS`].
macro_rules! shared_with_c {
    ($(#[doc = $about:literal] mod $module:ident as $prefix:literal {
        $(#[doc = $doc:literal] $name:ident: $type:ty = $value:expr;)*
    })*) => {
        $(#[doc = $about] pub mod $module {
            $(#[doc = $doc] pub const $name: $type = $value;)*
        })*

        /// Each group's description, with the C name and the value of each constant in it.
        pub const C_CONSTANTS: &[(&str, &[(&str, u32)])] = &[
            $(($about, &[$((concat!($prefix, stringify!($name)), $module::$name as u32)),*])),*
        ];
    };
}

shared_with_c! {
    /// The sizes of the trusted kernel's tables.
    mod limits as "KAGE_" {
        /// How many tasks there can be. `main` counts as the first.
        TASKS: usize = 32;
        /// How many task priorities there can be.
        PRIORITIES: usize = 64;
        /// How many notifications each task has.
        NOTIFICATIONS: usize = 5;
        /// The size of a task's name, with its final zero.
        NAME_SIZE: usize = 32;
        /// How many MPU regions a task can ask for.
        REGIONS: usize = 3;
        /// How many words of a task's control block come before those that trace macros read.
        HIDDEN_WORDS: usize = 61;
    }

    /// The interrupt priorities of untrusted handlers. Faults have 0, and the tick has 1.
    mod priority as "KAGE_PRIORITY_" {
        /// The most urgent.
        MOST_URGENT: u32 = 2;
        /// The least urgent, which the context switch shares.
        LEAST_URGENT: u32 = 15;
        /// A priority's place in its byte, of which only the upper four bits exist.
        SHIFT: u32 = 4;
    }

    /// What `kage_any_ask` can be asked.
    mod question as "KAGE_ASK_" {
        /// One of [`super::scheduler_state`].
        SCHEDULER: u32 = 0;
        /// Whether another task is ready at the running task's priority.
        HAS_PEERS: u32 = 1;
        /// The handle of the task with this number, or zero.
        NTH_TASK: u32 = 2;
        /// One of [`super::task_state`].
        STATE: u32 = 3;
        /// A task's number.
        NUMBER: u32 = 4;
        /// A task's priority, which may be inherited.
        PRIORITY: u32 = 5;
        /// A task's own priority.
        BASE_PRIORITY: u32 = 6;
        /// The address of a task's name.
        NAME: u32 = 7;
        /// The lowest address of a task's stack.
        STACK: u32 = 8;
        /// Whether `xTaskAbortDelay` ended the running task's last wait.
        ABORTED: u32 = 9;
        /// The running task's number, which is zero for `main`.
        RUNNING_NUMBER: u32 = 10;
        /// The size of a task's stack if the task has yet to fill it, and otherwise zero.
        UNFILLED: u32 = 11;
        /// For how many ticks no task but the running one will be ready, unless an interrupt comes.
        IDLE_TICKS: u32 = 12;
        /// The processor's frequency, in hertz.
        CLOCK: u32 = 13;
    }

    /// The events after which the kernel runs the untrusted kernel's hook, as bits.
    mod hook as "KAGE_HOOK_" {
        /// A tick.
        TICK: u32 = 1;
        /// A context switch. The hook runs before the new task does.
        SWITCH: u32 = 2;
    }

    /// Why `kage_task_create` made no task.
    mod create_failure as "KAGE_CREATE_" {
        /// Every task's number is in use.
        TOO_MANY_TASKS: u32 = 1;
        /// The stacks' RAM has no gap that is large enough.
        NO_STACK: u32 = 2;
        /// The shadow stacks' RAM has no gap that is large enough.
        NO_SHADOW_STACK: u32 = 3;
        /// The scheduler is running, and the build did not see the function used as a task.
        UNKNOWN_FUNCTION: u32 = 4;
    }

    /// The scheduler's states, numbered as in FreeRTOS.
    mod scheduler_state as "KAGE_SCHEDULER_" {
        /// `vTaskSuspendAll` is in force.
        SUSPENDED: u32 = 0;
        /// `main` is still running.
        NOT_STARTED: u32 = 1;
        /// It switches tasks.
        RUNNING: u32 = 2;
    }

    /// A task's states, numbered as in `eTaskState`.
    mod task_state as "KAGE_STATE_" {
        /// It is the caller.
        RUNNING: u32 = 0;
        /// It could run.
        READY: u32 = 1;
        /// It waits for an event or a time.
        BLOCKED: u32 = 2;
        /// It waits to be resumed.
        SUSPENDED: u32 = 3;
        /// It is gone.
        DELETED: u32 = 4;
    }

    /// What a notification does to the task's value, numbered as in `eNotifyAction`.
    mod notify as "KAGE_NOTIFY_" {
        /// Leaves it alone.
        NO_ACTION: u32 = 0;
        /// Sets bits in it.
        SET_BITS: u32 = 1;
        /// Adds one.
        INCREMENT: u32 = 2;
        /// Replaces it.
        OVERWRITE: u32 = 3;
        /// Replaces it, unless the last notification is still pending.
        WRITE_IF_READ: u32 = 4;
    }

    /// What `kage_any_nvic` does to an interrupt line, in the order of the NVIC's registers.
    mod nvic as "KAGE_NVIC_" {
        /// Enables it.
        ENABLE: u32 = 0;
        /// Disables it.
        DISABLE: u32 = 1;
        /// Makes it pending.
        PEND: u32 = 2;
        /// Makes it no longer pending.
        UNPEND: u32 = 3;
    }

    /// The access that a task's MPU region asks for, encoded as in `portMPU_REGION_*`.
    mod region as "KAGE_REGION_" {
        /// Reading and writing.
        READ_WRITE: u32 = 0x0300_0000;
        /// Reading.
        READ_ONLY: u32 = 0x0600_0000;
        /// The bits that hold the access.
        ACCESS_MASK: u32 = 0x0700_0000;
    }

    /// How stacks are prepared.
    mod stack as "KAGE_STACK_" {
        /// The word that fills a new stack, from which its high-water mark is found.
        FILL: u32 = 0xa5a5_a5a5;
    }
}

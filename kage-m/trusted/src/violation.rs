//! What untrusted code can do wrong.

/// A kind of violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Violation {
    /// A store to memory that hardened code may not write.
    Store,
    /// A store to a stack other than the running one.
    ForeignStack,
    /// A stack, or its shadow, is full.
    StackOverflow,
    /// `sp` was about to leave its stack.
    StackPointer,
    /// An indirect branch to an address without a label.
    IndirectBranch,
    /// A `longjmp` to anything but a `setjmp` of this task whose caller is still running.
    Longjmp,
    /// An atomic operation on memory that hardened code may not write.
    ExclusiveStore,
    /// Code ran that the compiler took to be unreachable.
    Trap,
    /// A task's function returned.
    TaskReturned,
    /// Any other processor fault.
    Fault,
    /// A handle that names no live task.
    BadHandle,
    /// A pointer to memory that the call may not use.
    BadPointer,
    /// A task or interrupt priority out of range.
    BadPriority,
    /// An MPU region that would weaken the protection, or cannot be made.
    BadRegion,
    /// A store to a granted system register, of a value that could undo the protection.
    BadRegister,
    /// Another argument out of range.
    BadArgument,
    /// A device that board.toml does not grant.
    NotGranted,
    /// A call from a task, handler or moment that may not make it.
    WrongContext,
    /// Even the idle task is blocked.
    NothingToRun,
    /// The program gave up: `abort`, a failed `assert`, a signal with no handler, or a panic.
    Abort,
}

impl Violation {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::ForeignStack => "foreign-stack",
            Self::StackOverflow => "stack-overflow",
            Self::StackPointer => "stack-pointer",
            Self::IndirectBranch => "indirect-branch",
            Self::Longjmp => "longjmp",
            Self::ExclusiveStore => "exclusive-store",
            Self::Trap => "trap",
            Self::TaskReturned => "task-returned",
            Self::Fault => "fault",
            Self::BadHandle => "bad-handle",
            Self::BadPointer => "bad-pointer",
            Self::BadPriority => "bad-priority",
            Self::BadRegion => "bad-region",
            Self::BadRegister => "bad-register",
            Self::BadArgument => "bad-argument",
            Self::NotGranted => "not-granted",
            Self::WrongContext => "wrong-context",
            Self::NothingToRun => "nothing-to-run",
            Self::Abort => "abort",
        }
    }
}

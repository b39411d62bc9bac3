//! The numbers and layouts that Kage-M's kernels, hardener, scanner and toolchain agree on.
//!
//! C gets the constants of [`calls`] from `kage-m/include/kage/abi.h`, which this crate's test
//! generates. Nothing here names a board: its memory map reaches the kernel in a [`Program`].
#![no_std]
#![forbid(unsafe_code)]

pub mod calls;
mod program;

pub use program::{INTERRUPTS, PERIPHERAL_SIZE, Program, Span, Symbol, WINDOW_SIZE, Window};

/// The word before every function that an indirect branch may reach. It is not an instruction.
pub const LABEL: u32 = 0xb7b7_b7b7;
/// How far the label lies before a function pointer, whose lowest bit selects Thumb.
pub const LABEL_OFFSET: u32 = 5;

/// The operands of the `udf` instructions in hardened code, which tell the kernel what failed.
pub mod trap {
    /// Code ran that the compiler took to be unreachable.
    pub const UNREACHABLE: u8 = 0x01;
    /// A task's function returned.
    pub const TASK_RETURNED: u8 = 0x02;
    /// `longjmp` was given a buffer that names no `setjmp` whose caller is still running.
    pub const BAD_JUMP: u8 = 0x03;
    /// An interrupt handler called `setjmp` or `longjmp`.
    pub const JUMP_IN_HANDLER: u8 = 0x04;
    /// A branch target has no label. The low four bits name the register that holds the target.
    pub const INDIRECT_BRANCH: u8 = 0x10;
}

/// The exit statuses with which Kage-M itself ends a run in an emulator.
pub mod status {
    /// The program caused a violation.
    pub const VIOLATION: u8 = 70;
    /// The loader refused the image.
    pub const IMAGE_REFUSED: u8 = 125;
}

//! A task's protected state: registers, stacks and regions.

use ravelin_kage_abi::calls::limits::{HIDDEN_WORDS, NAME_SIZE, REGIONS};
use ravelin_kage_abi::calls::{region, stack};
use ravelin_kage_abi::{LABEL, LABEL_OFFSET, Span};

use super::{Refusal, program};
use crate::Violation;
use crate::mpu::Region;

/// The size of the frame that the processor pushes, without the FPU's part.
pub const FRAME_SIZE: u32 = 32;

/// The fields up to `floats` are in the order in which `exceptions.S` walks them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Context {
    stack_pointer: u32,
    r4_to_r11: [u32; 8],
    exception_return: u32,
    frame: [u32; 8],
    /// The read-only region, the stack's, and the shadow stack's guard.
    pub regions: [Region; 3],
    floats: [u32; 33],
    pub shadow: Span,
    /// Zero until the stack holds [`stack::FILL`].
    pub filled: u32,
    /// The newest of the records that `setjmp` keeps on the shadow stack, or zero.
    pub jumps: u32,
    /// From here on, it is `struct tskTaskControlBlock`.
    pub stack: Span,
    pub name: [u8; NAME_SIZE],
    /// Copies for trace macros. The kernel never reads them.
    pub notes: [u32; 5],
}

const _: () = assert!(core::mem::offset_of!(Context, stack) == 4 * HIDDEN_WORDS);

/// `MemoryRegion_t`.
#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
struct RequestedRegion {
    base: u32,
    size: u32,
    access: u32,
}

unsafe extern "C" {
    fn __kage_enter_task();
}

/// Copies a value out of the program's own memory.
pub fn copy_in<T: zerocopy::FromBytes>(address: u32) -> Result<T, Refusal> {
    if !program().owns(address, size_of::<T>() as u32)
        || !address.is_multiple_of(align_of::<T>() as u32)
    {
        return Err((Violation::BadPointer, address));
    }
    // SAFETY: the bytes were just checked to be aligned and to lie in the program's RAM or flash.
    // `FromBytes` makes any contents a valid `T`.
    Ok(unsafe { (address as *const T).read_volatile() })
}

/// Checks that `entry` is a function which hardened code could call through a pointer.
pub fn check_entry(entry: u32) -> Result<(), Refusal> {
    let label = entry.wrapping_sub(LABEL_OFFSET);
    let labelled = entry % 2 == 1
        && program().code.holds(label, 6)
        && u32::from_le_bytes(copy_in(label)?) == LABEL;
    labelled
        .then_some(())
        .ok_or((Violation::IndirectBranch, entry))
}

/// Checks the three regions at `address`. A writable one may only name what is writable already,
/// so the result is the one read-only region that takes a right away, if there is one.
pub fn check_regions(address: u32) -> Result<Region, Refusal> {
    let mut result = Region::NO_READ_ONLY;
    if address == 0 {
        return Ok(result);
    }
    for RequestedRegion { base, size, access } in copy_in::<[RequestedRegion; REGIONS]>(address)? {
        let refusal = (Violation::BadRegion, base);
        match access & region::ACCESS_MASK {
            _ if size == 0 => {}
            region::READ_WRITE if program().may_write(base, size) => {}
            region::READ_ONLY if program().image.holds(base, size) => {}
            region::READ_ONLY
                if program().data.holds(base, size) && result == Region::NO_READ_ONLY =>
            {
                result = Region::read_only(Span::new(base, size)).ok_or(refusal)?;
            }
            _ => return Err(refusal),
        }
    }
    Ok(result)
}

impl Context {
    pub const EMPTY: Self = Self {
        stack_pointer: 0,
        r4_to_r11: [0; 8],
        exception_return: 0,
        frame: [0; 8],
        regions: [Region(0, 0); 3],
        floats: [0; 33],
        stack: Span::new(0, 0),
        shadow: Span::new(0, 0),
        filled: 0,
        jumps: 0,
        name: [0; NAME_SIZE],
        notes: [0; 5],
    };

    /// Gives it a shadow stack, whose guard is the bytes below.
    pub fn set_shadow(&mut self, shadow: Span) {
        self.shadow = shadow;
        self.regions[2] = Region::shadow_guard(shadow.start);
        self.r4_to_r11[9 - 4] = shadow.end;
    }

    /// Makes it a fresh context on `stack`, which the caller has found to be free.
    pub fn reset(&mut self, stack: Span, name: &[u8]) -> Option<()> {
        *self = Self::EMPTY;
        self.stack = stack;
        self.regions[0] = Region::NO_READ_ONLY;
        self.regions[1] = Region::stack(stack, program().shared_stacks != 0)?;
        let kept = self.name[..NAME_SIZE - 1].iter_mut().zip(name);
        kept.for_each(|(to, from)| *to = *from);
        program().ram.holds(stack.start, stack.size()).then_some(())
    }

    /// Fills the stack of `main` or the handlers. A task fills its own.
    pub fn fill_stack(&mut self) {
        let size = self.stack.size() as usize;
        // SAFETY: `reset` checked that the stack lies in the program's RAM, where the kernel keeps
        // no object.
        unsafe { (self.stack.start as *mut u8).write_bytes(stack::FILL as u8, size) };
        self.filled = stack::FILL;
    }

    /// Makes the first switch to it fill its stack and call `entry(argument)`.
    pub fn start_at(&mut self, entry: u32, argument: u32) {
        const TO_TASK_WITHOUT_FPU: u32 = 0xffff_fffd;
        const THUMB: u32 = 1 << 24;
        let start = __kage_enter_task as *const () as u32;
        self.stack_pointer = self.stack.end - FRAME_SIZE;
        self.exception_return = TO_TASK_WITHOUT_FPU;
        self.frame = [argument, 0, 0, 0, 0, 0, start & !1, THUMB];
        self.r4_to_r11[0] = entry;
        self.r4_to_r11[1] = core::ptr::from_mut(self) as u32;
    }
}

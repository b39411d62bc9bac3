//! The registers that every trap saves.

use aarch32_cpu::register::cpsr::ProcessorMode;
use aarch32_cpu::register::{Cpsr, Sctlr};

/// A partition's general registers, laid out for `armv7/entry.S`.
#[derive(Clone, Copy, Default, Hash)]
#[repr(C)]
pub struct Frame {
    /// r0 to r12.
    pub r: [u32; 13],
    sp: u32,
    lr: u32,
    /// Where it continues.
    pub pc: u32,
    /// Only the kernel and the processor write this, so no partition can choose its mode.
    pub(crate) cpsr: u32,
    /// The kernel's stack pointer, while the partition runs.
    pub(crate) kernel_sp: u32,
    /// A guest's SCTLR, as of its last call.
    pub(crate) sctlr: u32,
}

impl Frame {
    pub(crate) fn for_guest(entry: u32) -> Self {
        Self::starting(entry, ProcessorMode::Svc, 0)
    }

    pub(crate) fn for_task(entry: u32, stack: u32) -> Self {
        Self::starting(entry, ProcessorMode::Usr, stack)
    }

    /// A task's frame for an event handler, which runs below the stack in use.
    pub(crate) fn for_handler(&self, entry: u32) -> Self {
        Self::for_task(entry, self.sp & !7)
    }

    /// IRQs belong to guests, so they stay masked in a task.
    fn starting(entry: u32, mode: ProcessorMode, sp: u32) -> Self {
        let is_thumb = entry & 1 != 0;
        let cpsr = Cpsr::new_with_raw_value(0).with_mode(mode).with_i(true);
        Self {
            sp,
            pc: entry & if is_thumb { !1 } else { !3 },
            cpsr: cpsr.with_t(is_thumb).raw_value(),
            ..Self::default()
        }
    }

    /// The vector of an undefined instruction steps back by 4 bytes, and Thumb code needs only 2.
    pub(crate) fn point_at_undefined(&mut self) {
        if Cpsr::new_with_raw_value(self.cpsr).t() {
            self.pc = self.pc.wrapping_add(2);
        }
    }

    pub(crate) fn masks_interrupts(&self) -> bool {
        Cpsr::new_with_raw_value(self.cpsr).i()
    }

    /// Whether a guest made its last call with its MMU and data cache on.
    #[inline(always)]
    pub(crate) fn guest_is_cached(&self) -> bool {
        const BOTH: Sctlr = Sctlr::new_with_raw_value(0).with_m(true).with_c(true);
        !self.sctlr & BOTH.raw_value() == 0
    }
}

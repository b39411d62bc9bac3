//! Giving the guest an exception, as the processor would.

use aarch64_cpu::registers::{
    ELR_EL1, ESR_EL1, FAR_EL1, Readable, SCTLR_EL1, SPSR_EL1, TCR_EL1, VBAR_EL1, Writeable,
};
use ravelin_arch::instructions;
use ravelin_hal::Access;

use crate::syndrome::{CLASS_SHIFT, LONG_INSTRUCTION, MODE, THUMB, WRITE, class};
use crate::vcpu::Vcpu;
use crate::vm::VM;

/// EL1 on its own stack, with all interrupts masked.
pub const PSTATE_EL1: u64 = 0x3c5;
const EXTERNAL_ABORT: u64 = 0x10;

/// What went wrong. An abort carries its virtual address.
#[derive(Clone, Copy)]
pub enum Exception {
    Undefined,
    InstructionAbort(u64),
    DataAbort(u64, Access),
}

pub fn inject(vcpu: &Vcpu, exception: Exception) {
    if VM.guest().is_64_bit {
        inject_64(vcpu, exception)
    } else {
        inject_32(vcpu, exception)
    }
}

/// How a 64-bit kernel takes an exception from `pstate`: its vector's offset, its syndrome and its
/// fault address.
pub fn entry_64(exception: Exception, pstate: u64) -> (u64, u64, Option<u64>) {
    let (vector, from_el1) = match pstate & MODE {
        0b00100 => (0x000, 1),
        0b00101 => (0x200, 1),
        0b00000 => (0x400, 0),
        _ => (0x600, 0),
    };
    let abort = |class: u64| (class + from_el1) << CLASS_SHIFT | EXTERNAL_ABORT;
    let (syndrome, address) = match exception {
        Exception::Undefined => (0, None),
        Exception::InstructionAbort(at) => (abort(class::INSTRUCTION_ABORT), Some(at)),
        Exception::DataAbort(at, Access::Read) => (abort(class::DATA_ABORT), Some(at)),
        Exception::DataAbort(at, Access::Write) => (abort(class::DATA_ABORT) | WRITE, Some(at)),
    };
    (vector, syndrome | LONG_INSTRUCTION, address)
}

fn inject_64(vcpu: &Vcpu, exception: Exception) {
    let (vector, syndrome, address) = entry_64(exception, vcpu.pstate.get());
    address.inspect(|&address| FAR_EL1.set(address));
    ESR_EL1.set(syndrome);
    ELR_EL1.set(vcpu.pc.get());
    SPSR_EL1.set(vcpu.pstate.get());
    vcpu.pc.set(VBAR_EL1.get() & !0x7ff | vector);
    vcpu.pstate.set(PSTATE_EL1);
}

fn inject_32(vcpu: &Vcpu, exception: Exception) {
    const LOW: u64 = u32::MAX as u64;
    /// The flags, and the masks of aborts and FIQs.
    const KEPT: u64 = 0xf80f_0140;
    /// Each mode, with the interrupts that entering it masks, and the number of its link register.
    const ABORT: (u64, usize) = (0x197, 20);
    const UNDEFINED: (u64, usize) = (0x09b, 22);
    const BIG_ENDIAN: u64 = 1 << 9;
    const WAS_WRITE: u64 = 1 << 11;

    let (pstate, control) = (vcpu.pstate.get(), SCTLR_EL1.get());
    let [high_vectors, big_endian, thumb] = [13, 25, 30].map(|bit| control >> bit & 1 != 0);
    let long_descriptors = TCR_EL1.get() >> 31 & 1 != 0;
    let status: u64 = if long_descriptors {
        1 << 9 | EXTERNAL_ABORT
    } else {
        0x08
    };
    // SAFETY: these registers are the guest's own, and have no meaning at EL2.
    let ((mode, link), vector, distance) = unsafe {
        match exception {
            Exception::Undefined => {
                instructions!("msr spsr_und, {}"; in pstate);
                (UNDEFINED, 0x04, if pstate & THUMB == 0 { 4 } else { 2 })
            }
            Exception::InstructionAbort(address) => {
                instructions!("msr spsr_abt, {}", "msr ifsr32_el2, {}"; in pstate, status);
                FAR_EL1.set(FAR_EL1.get() & LOW | address << 32);
                (ABORT, 0x0c, 4)
            }
            Exception::DataAbort(address, access) => {
                instructions!("msr spsr_abt, {}"; in pstate);
                ESR_EL1.set(
                    status
                        | if access == Access::Write {
                            WAS_WRITE
                        } else {
                            0
                        },
                );
                FAR_EL1.set(FAR_EL1.get() & !LOW | address & LOW);
                (ABORT, 0x10, 8)
            }
        }
    };
    vcpu.x[link].set(vcpu.pc.get().wrapping_add(distance) & LOW);
    vcpu.pc.set(
        if high_vectors {
            0xffff_0000
        } else {
            VBAR_EL1.get() & LOW & !0x1f
        } | vector,
    );
    let state = if thumb { THUMB } else { 0 } | if big_endian { BIG_ENDIAN } else { 0 };
    vcpu.pstate.set(pstate & KEPT | mode | state);
}

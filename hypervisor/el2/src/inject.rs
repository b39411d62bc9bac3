//! Giving a VM an exception, as the processor would.

use ravelin_hal::Access;

use crate::platform::Platform;
use crate::pstate::{self, PSTATE};
use crate::syndrome::{ABORT, Syndrome, class};
use crate::system_registers::{GuestRegister, HIGH, LOW};
use crate::thread::Saved;
use crate::vcpu::Frame;

// What a 32-bit kernel has in the registers that it shares with a 64-bit one.
tock_registers::register_bitfields![u64,
    SCTLR [
        THUMB_EXCEPTIONS OFFSET(30) NUMBITS(1) [],
        BIG_ENDIAN_EXCEPTIONS OFFSET(25) NUMBITS(1) [],
        HIGH_VECTORS OFFSET(13) NUMBITS(1) [],
    ],
    TTBCR [
        LONG_DESCRIPTORS OFFSET(31) NUMBITS(1) [],
    ],
    FSR [
        IS_WRITE OFFSET(11) NUMBITS(1) [],
        IS_LONG OFFSET(9) NUMBITS(1) [],
        STATUS OFFSET(0) NUMBITS(6) [ShortExternal = 0x08, LongExternal = 0x10],
    ],
];

/// The sizes, and so the alignments, of the tables of vectors.
const VECTORS_64: u64 = 0x800;
const VECTORS_32: u64 = 0x20;
const HIGH_VECTORS: u64 = 0xffff_0000;

/// What went wrong. An abort carries its virtual address.
#[derive(Clone, Copy)]
pub enum Exception {
    Undefined,
    InstructionAbort(u64),
    DataAbort(u64, Access),
}

/// How a 64-bit kernel takes an exception from `pstate`: the address of its vector, its syndrome and
/// its fault address.
fn entry_64(exception: Exception, pstate: u64, vbar: u64) -> (u64, u64, Option<u64>) {
    use PSTATE::MODE::Value::{El0, El1, El1SharedStack};
    // An abort from the level that takes it has the next class up.
    let (vector, same_level) = match pstate::mode(pstate) {
        Some(El1SharedStack) => (0x000, 1),
        Some(El1) => (0x200, 1),
        Some(El0) => (0x400, 0),
        _ => (0x600, 0),
    };
    let abort = |class| Syndrome::of_class(class + same_level).0 | ABORT::FAULT::External.value;
    let (syndrome, address) = match exception {
        Exception::Undefined => (Syndrome::of_class(0).0, None),
        Exception::InstructionAbort(at) => (abort(class::INSTRUCTION_ABORT), Some(at)),
        Exception::DataAbort(at, access) => {
            let direction = ABORT::IS_WRITE.val((access == Access::Write).into());
            (direction.modify(abort(class::DATA_ABORT)), Some(at))
        }
    };
    (vbar & !(VECTORS_64 - 1) | vector, syndrome, address)
}

pub fn into_thread(saved: &mut Saved, exception: Exception) {
    let system = &mut saved.system;
    let (vector, syndrome, address) = entry_64(exception, saved.pstate, system.vbar);
    (system.esr, system.far) = (syndrome, address.unwrap_or(system.far));
    (system.elr, system.spsr) = (saved.pc, saved.pstate);
    (saved.pc, saved.pstate) = (vector, pstate::EL1);
}

pub fn into_64_bit_guest(platform: &impl Platform, frame: &mut Frame, exception: Exception) {
    let vbar = platform.guest_register(GuestRegister::Vbar);
    let (vector, syndrome, address) = entry_64(exception, frame.pstate, vbar);
    if let Some(address) = address {
        platform.set_guest_register(GuestRegister::Far, address);
    }
    platform.set_guest_register(GuestRegister::Esr, syndrome);
    platform.set_guest_register(GuestRegister::Elr, frame.pc);
    platform.set_guest_register(GuestRegister::Spsr, frame.pstate);
    (frame.pc, frame.pstate) = (vector, pstate::EL1);
}

pub fn into_32_bit_guest(platform: &impl Platform, frame: &mut Frame, exception: Exception) {
    const LINK_REGISTER: usize = 14;
    let get = |register| platform.guest_register(register);
    let set = |register, value| platform.set_guest_register(register, value);
    let status = match TTBCR::LONG_DESCRIPTORS.is_set(get(GuestRegister::Tcr)) {
        true => FSR::IS_LONG::SET + FSR::STATUS::LongExternal,
        false => FSR::STATUS::ShortExternal,
    };
    let abort = (
        PSTATE::MODE::Abort + PSTATE::A::SET,
        GuestRegister::SpsrAbort,
    );
    // The distance is from the instruction to the address in the link register.
    let ((mode, spsr), vector, distance) = match exception {
        Exception::Undefined => {
            let distance = if PSTATE::THUMB.is_set(frame.pstate) {
                2
            } else {
                4
            };
            let undefined = (PSTATE::MODE::Undefined, GuestRegister::SpsrUndefined);
            (undefined, 0x04, distance)
        }
        Exception::InstructionAbort(address) => {
            set(GuestRegister::Ifsr, status.value);
            set(
                GuestRegister::Far,
                get(GuestRegister::Far) & LOW | address << u32::BITS,
            );
            (abort, 0x0c, 4)
        }
        Exception::DataAbort(address, access) => {
            let direction = FSR::IS_WRITE.val((access == Access::Write).into());
            set(GuestRegister::Esr, (status + direction).value);
            set(
                GuestRegister::Far,
                get(GuestRegister::Far) & HIGH | address & LOW,
            );
            (abort, 0x10, 8)
        }
    };
    set(spsr, frame.pstate);

    let control = get(GuestRegister::Sctlr);
    let flags = PSTATE::N::SET + PSTATE::Z::SET + PSTATE::C::SET + PSTATE::V::SET + PSTATE::Q::SET;
    let kept = flags + PSTATE::GE::SET + PSTATE::A::SET + PSTATE::F::SET;
    let entered = mode
        + PSTATE::I::SET
        + PSTATE::THUMB.val(SCTLR::THUMB_EXCEPTIONS.read(control))
        + PSTATE::E.val(SCTLR::BIG_ENDIAN_EXCEPTIONS.read(control));
    frame.pstate = entered.modify(frame.pstate & kept.mask());
    frame.set_register(LINK_REGISTER, frame.pc.wrapping_add(distance) & LOW);
    frame.pc = vector
        | match SCTLR::HIGH_VECTORS.is_set(control) {
            true => HIGH_VECTORS,
            false => get(GuestRegister::Vbar) & LOW & !(VECTORS_32 - 1),
        };
}

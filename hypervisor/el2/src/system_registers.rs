//! The guest's writes to its memory-control registers. They trap all together, or not at all.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use aarch64_cpu::registers::{HCR_EL2, ReadWriteable};
use ravelin_arch::instructions;
use ravelin_uberapp_api::SystemRegister;

use crate::syndrome::{Syndrome, class};
use crate::vcpu::Vcpu;
use crate::vm::VM;

const WHOLE: u64 = u64::MAX;
const LOW: u64 = u32::MAX as u64;
const HIGH: u64 = !LOW;

#[derive(Clone, Copy)]
struct Register {
    read: fn() -> u64,
    write: fn(u64),
}

macro_rules! register {
    ($name:literal) => {
        Register {
            read: || {
                let value;
                // SAFETY: reading the guest's register changes nothing.
                unsafe { instructions!(concat!("mrs {}, ", $name); out value) };
                value
            },
            // SAFETY: it governs only the guest, under stage 2.
            write: |value| unsafe { instructions!(concat!("msr ", $name, ", {}"); in value) },
        }
    };
}

/// For each [`SystemRegister`], a bit for each uberapp that traps it.
pub struct Watchers([AtomicU32; 6]);

impl Watchers {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }

    pub fn set(&self, register: SystemRegister, uberapp: usize, trapped: bool) {
        let watchers = &self.0[register as usize];
        match trapped {
            true => watchers.fetch_or(1 << uberapp, Relaxed),
            false => watchers.fetch_and(!(1 << uberapp), Relaxed),
        };
    }

    /// Makes this core trap only while an uberapp wants it to.
    pub fn apply(&self) {
        let wanted = self.0.iter().any(|watchers| watchers.load(Relaxed) != 0);
        HCR_EL2.modify(HCR_EL2::TVM.val(wanted.into()));
    }
}

fn named(name: SystemRegister) -> Register {
    match name {
        SystemRegister::Sctlr => register!("sctlr_el1"),
        SystemRegister::Ttbr0 => register!("ttbr0_el1"),
        SystemRegister::Ttbr1 => register!("ttbr1_el1"),
        SystemRegister::Tcr => register!("tcr_el1"),
        SystemRegister::Mair => register!("mair_el1"),
        _ => register!("contextidr_el1"),
    }
}

pub fn read(name: SystemRegister) -> u64 {
    (named(name).read)()
}

/// The register at (CRn, CRm, op2), its name if uberapps can watch it, and the half that a 32-bit
/// write to that encoding sets.
fn decode(encoding: (u64, u64, u64)) -> Option<(Register, Option<SystemRegister>, u64)> {
    let watched = |name, half| (named(name), Some(name), half);
    Some(match encoding {
        (1, 0, 0) => watched(SystemRegister::Sctlr, LOW),
        (2, 0, 0) => watched(SystemRegister::Ttbr0, LOW),
        (2, 0, 1) => watched(SystemRegister::Ttbr1, LOW),
        (2, 0, 2) => watched(SystemRegister::Tcr, LOW),
        (3, 0, 0) => (register!("dacr32_el2"), None, LOW),
        (5, 0, 0) | (5, 2, 0) => (register!("esr_el1"), None, LOW),
        (5, 0, 1) => (register!("ifsr32_el2"), None, LOW),
        (5, 1, 0) => (register!("afsr0_el1"), None, LOW),
        (5, 1, 1) => (register!("afsr1_el1"), None, LOW),
        (6, 0, 0) => (register!("far_el1"), None, LOW),
        (6, 0, 2) => (register!("far_el1"), None, HIGH),
        (10, 2, 0) => watched(SystemRegister::Mair, LOW),
        (10, 2, 1) => watched(SystemRegister::Mair, HIGH),
        (10, 3, 0) => (register!("amair_el1"), None, LOW),
        (10, 3, 1) => (register!("amair_el1"), None, HIGH),
        (13, 0, 1) => watched(SystemRegister::ContextId, LOW),
        _ => return None,
    })
}

/// Carries out a trapped `msr`, `mcr` or `mcrr`, if it is a write to one of these registers.
pub fn emulate(vcpu: &Vcpu, syndrome: Syndrome) -> Option<()> {
    let field = |low, width| syndrome.field(low, width);
    let operand = |low| vcpu.register(field(low, 5) as usize);
    let (is_write, op1) = (field(0, 1) == 0, field(14, 3));
    let (encoding, value) = match syndrome.class() {
        class::MCRR if is_write => (
            (field(1, 4), 0, field(16, 4)),
            operand(10) << 32 | operand(5),
        ),
        _ if is_write && op1 == 0 => ((field(10, 4), field(1, 4), field(17, 3)), operand(5)),
        _ => return None,
    };
    let (register, name, half) = decode(encoding)?;
    let part = if syndrome.class() == class::MCR {
        half
    } else {
        WHOLE
    };
    let mut value = Some((register.read)() & !part | value << part.trailing_zeros());
    if let Some(name) = name {
        let watchers = VM.watchers.0[name as usize].load(Relaxed);
        for context in VM
            .contexts()
            .iter()
            .filter(|context| watchers >> context.index & 1 != 0)
        {
            value = context.uberapp.write_system_register(context, name, value?);
            if value.is_none() {
                return Some(());
            }
        }
    }
    value.map(register.write)
}

//! Interrupts that belong to TEEs.
//!
//! Outside the secure world there is no group of interrupts to keep from Linux, so the two share
//! one. Linux cannot disable, raise or reconfigure a TEE's interrupt. When it asks the GIC which
//! interrupt has come, the question traps, and a TEE's is served there and then.

use core::ops::Range;

use ravelin_abi::machine::Grant;
use ravelin_arch::instructions;
use ravelin_el2::Allowance;
use ravelin_uberapp_api::{Error, GuestAddress, Hypervisor, Setup, Tee, Trap, Uberapp};
use spin::mutex::SpinMutex;

use crate::gic::{self, GROUP, PRIORITY, SET_ENABLE, distributor, interface};
use crate::grants;

const SET_PENDING_BY_NUMBER: u32 = 0x040;
const CLEAR_PENDING_BY_NUMBER: u32 = 0x048;
const CLEAR_ENABLE: u32 = 0x180;
const TARGETS: u32 = 0x800;
const TRIGGER: u32 = 0xc00;
/// The distributor's arrays: their offsets, each interrupt's bits, and whether a zero does nothing.
const ARRAYS: [(Range<u32>, u32, bool); 11] = [
    (GROUP..0x100, 1, false),
    (SET_ENABLE..CLEAR_ENABLE, 1, true),
    (CLEAR_ENABLE..0x200, 1, true),
    (0x200..0x280, 1, true),
    (0x280..0x300, 1, true),
    (0x300..0x380, 1, true),
    (0x380..0x400, 1, true),
    (PRIORITY..TARGETS, 8, false),
    (TARGETS..TRIGGER, 8, false),
    (TRIGGER..0xd00, 2, false),
    (0xd00..0xd80, 1, false),
];
const ACKNOWLEDGE: u32 = 0x00c;
const END: u32 = 0x010;
const DEACTIVATE: u64 = 0x1000;
const NUMBER: u32 = 0x3ff;
const SPURIOUS: u32 = 1023;
/// Above Linux's own, and below EL2's timer.
const TEE_PRIORITY: u32 = 0x80;
/// An interrupt that comes back this many times at once is turned off until its TEE restarts.
const STORM: usize = 64;

/// Writes to one word of the distributor are read, changed and written back.
static LOCK: SpinMutex<()> = SpinMutex::new(());

pub struct Interrupts;

pub fn are_guarded() -> bool {
    grants(Grant::INTERRUPT).next().is_some()
}

fn owner(number: u32) -> Option<usize> {
    grants(Grant::INTERRUPT)
        .find(|grant| grant.value == number)
        .map(|grant| grant.tee.into())
}

/// The offset of the word that holds an interrupt's field in an array, and that field's bits.
fn field(array: u32, width: u32, number: u32) -> (u32, u32) {
    (
        array + number * width / 32 * 4,
        ((1 << width) - 1) << (number * width % 32),
    )
}

/// The TEEs' bits of a word, and whether a zero there does nothing.
fn guarded(offset: u32) -> (u32, bool) {
    let Some((array, width, ignores_zero)) =
        ARRAYS.iter().find(|(array, ..)| array.contains(&offset))
    else {
        return (0, true);
    };
    let fields = grants(Grant::INTERRUPT).map(|grant| field(array.start, *width, grant.value));
    (
        fields
            .filter(|&(at, _)| at == offset)
            .fold(0, |all, (_, bits)| all | bits),
        *ignores_zero,
    )
}

#[inline(never)]
fn set_field(array: u32, width: u32, number: u32, value: u32) {
    let ((offset, bits), _lock) = (field(array, width, number), LOCK.lock());
    let others = distributor().read(offset) & !bits;
    distributor().write(offset, others | value << bits.trailing_zeros());
}

fn switch(array: u32, number: u32) {
    let (offset, bit) = field(array, 1, number);
    distributor().write(offset, bit);
}

impl Uberapp for Interrupts {
    fn name(&self) -> &'static str {
        "interrupts"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        for grant in grants(Grant::INTERRUPT) {
            let number = grant.value;
            set_field(TRIGGER, 2, number, (grant.host as u32) << 1);
            match gic::is_v3() {
                true => set_field(GROUP, 1, number, 1),
                false => set_field(TARGETS, 8, number, 0xff),
            }
            set_field(PRIORITY, 8, number, TEE_PRIORITY);
            switch(SET_ENABLE, number);
        }
        let guarded = SET_PENDING_BY_NUMBER..0xd80;
        setup.trap_registers(
            distributor().address(guarded.start),
            guarded.len() as u64,
            Trap::Writes,
        )?;
        match gic::is_v3() {
            true => Ok(()),
            false => setup.trap_registers(interface().address(ACKNOWLEDGE), 4, Trap::Accesses),
        }
    }

    fn read_register(&self, _: &dyn Hypervisor, _: GuestAddress) -> u32 {
        acknowledge()
    }

    /// Linux writes every interrupt's fields as it boots, so a dropped bit is no refusal.
    fn write_register(&self, _: &dyn Hypervisor, address: GuestAddress, value: u32) {
        let offset = distributor().offset(address);
        let is_by_number = matches!(offset, SET_PENDING_BY_NUMBER | CLEAR_PENDING_BY_NUMBER);
        if address == interface().address(ACKNOWLEDGE)
            || is_by_number && owner(value & NUMBER).is_some()
        {
            return;
        }
        let ((bits, ignores_zero), _lock) = (guarded(offset), LOCK.lock());
        let kept = if ignores_zero {
            0
        } else {
            distributor().read(offset) & bits
        };
        distributor().write(offset, value & !bits | kept);
    }

    /// Linux sets one interrupt's priority or cores by its byte.
    fn narrow_access(
        &self,
        _: &dyn Hypervisor,
        address: GuestAddress,
        bytes: u64,
        value: Option<u32>,
    ) -> Option<u32> {
        let (offset, value) = (distributor().offset(address), value.filter(|_| bytes == 1)?);
        let array = [PRIORITY, TARGETS]
            .into_iter()
            .find(|array| offset.wrapping_sub(*array) <= NUMBER)?;
        if owner(offset - array).is_none() {
            set_field(array, 8, offset - array, value);
        }
        Some(0)
    }

    fn tee_restarted(&self, _: &dyn Hypervisor, tee: &dyn Tee) {
        let its_own =
            grants(Grant::INTERRUPT).filter(|grant| usize::from(grant.tee) == tee.index());
        its_own.for_each(|grant| switch(SET_ENABLE, grant.value));
    }
}

/// Serves the TEEs' interrupts, and returns the first that is Linux's.
fn acknowledge() -> u32 {
    let allowance = &mut Allowance::default();
    for round in 1..=STORM {
        let acknowledged = match gic::is_v3() {
            true => system_register_v3(ACKNOWLEDGE_V3, None).unwrap_or_default() as u32,
            false => interface().read(ACKNOWLEDGE),
        };
        let Some(tee) = owner(acknowledged) else {
            return acknowledged;
        };
        let is_alive = ravelin_el2::interrupt_tee(tee, acknowledged, allowance);
        let is_last = round == STORM || allowance.is_spent();
        if !is_alive || is_last {
            switch(CLEAR_ENABLE, acknowledged);
            if let Some(hypervisor) = ravelin_el2::context_of(&Interrupts) {
                hypervisor.log(format_args!(
                    "interrupt {acknowledged} is off until its TEE restarts"
                ));
            }
        }
        // Linux may have split the end of an interrupt in two. Otherwise the second does nothing.
        if gic::is_v3() {
            // SAFETY: it ends the interrupt that was just acknowledged.
            unsafe {
                instructions!("msr icc_eoir1_el1, {0}", "msr icc_dir_el1, {0}"; in u64::from(acknowledged))
            };
        } else {
            const SPLIT: u32 = 1 << 9;
            interface().write(END, acknowledged);
            if interface().read(gic::CONTROL) & SPLIT != 0 {
                crate::device(crate::machine().per_core + DEACTIVATE).write(0, acknowledged);
            }
        }
        if is_last {
            break;
        }
    }
    SPURIOUS
}

const ACKNOWLEDGE_V3: [u8; 4] = [0, 12, 12, 0];

/// Carries out Linux's access to one of a GICv3's group 1 registers.
pub fn system_register(encoding: [u8; 4], value: Option<u64>) -> Option<u64> {
    match (encoding, value) {
        _ if !gic::is_v3() => None,
        (ACKNOWLEDGE_V3, None) => Some(acknowledge().into()),
        _ => system_register_v3(encoding, value),
    }
}

fn system_register_v3(encoding: [u8; 4], value: Option<u64>) -> Option<u64> {
    macro_rules! read {
        ($name:literal) => {{
            let value;
            instructions!(concat!("mrs {}, ", $name); out value);
            value
        }};
    }
    macro_rules! write {
        ($name:literal, $value:expr) => {{
            instructions!(concat!("msr ", $name, ", {}"); in $value);
            0
        }};
    }
    // SAFETY: each is a register that Linux would reach itself, were it not trapped.
    Some(unsafe {
        match (encoding, value) {
            (ACKNOWLEDGE_V3, None) => read!("icc_iar1_el1"),
            ([0, 12, 12, 1], Some(value)) => write!("icc_eoir1_el1", value),
            ([0, 12, 12, 2], None) => read!("icc_hppir1_el1"),
            ([0, 12, 12, 3], None) => read!("icc_bpr1_el1"),
            ([0, 12, 12, 3], Some(value)) => write!("icc_bpr1_el1", value),
            ([0, 12, 12, 7], None) => read!("icc_igrpen1_el1"),
            ([0, 12, 12, 7], Some(value)) => write!("icc_igrpen1_el1", value),
            ([0, 12, 9, 0], None) => read!("icc_ap1r0_el1"),
            ([0, 12, 9, 0], Some(value)) => write!("icc_ap1r0_el1", value),
            _ => return None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupts_fields_are_where_the_architecture_puts_them() {
        assert_eq!(field(SET_ENABLE, 1, 34), (0x104, 1 << 2));
        assert_eq!(field(PRIORITY, 8, 34), (0x420, 0xff << 16));
        assert_eq!(field(TRIGGER, 2, 34), (0xc08, 3 << 4));
    }
}

//! Registers of devices that Linux keeps, through which it could still reach all memory.
//!
//! A GICv3's redistributor writes a table of pending LPIs wherever Linux points it. Linux needs LPIs
//! only for an ITS, which is withheld, so they stay off. The shim lists any other such registers.

use core::ops::Range;

use ravelin_uberapp_api::{Error, GuestAddress, Hypervisor, PAGE_SIZE, Setup, Trap, Uberapp};

use crate::{HYPERVISOR, gic, machine};

pub struct BusMasters;

impl Uberapp for BusMasters {
    fn name(&self) -> &'static str {
        "bus-masters"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        for &[start, end] in &machine().read_only {
            refuse_writes(setup, start..end)?;
        }
        if gic::get()
            .redistributors()
            .any(|at| guard_lpis(setup, at).is_none())
        {
            HYPERVISOR.fatal(format_args!(
                "this GIC's LPIs cannot be kept off, so TEEs cannot be isolated from it. To accept \
                 that, set `peripherals.withhold-bus-masters = false` in board.toml"
            ));
        }
        Ok(())
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        hypervisor.refuse(
            "a register that controls a bus master",
            address,
            value.into(),
        );
    }
}

/// It fails for a GICv4, for LPIs that the firmware left on for good, and for too many cores.
fn guard_lpis(setup: &dyn Setup, redistributor: u64) -> Option<()> {
    let [below, above] = gic::get().disable_lpis(redistributor).ok()?;
    refuse_writes(setup, below).ok()?;
    refuse_writes(setup, above).ok()
}

#[inline(never)]
fn refuse_writes(setup: &dyn Setup, mut range: Range<u64>) -> Result<(), Error> {
    while !range.is_empty() {
        defmt::debug!(
            "bus-masters: {=u64:#x}..{=u64:#x} is read-only",
            range.start,
            range.end
        );
        let end = range.end.min((range.start | (PAGE_SIZE - 1)) + 1);
        setup.trap_registers(GuestAddress(range.start), end - range.start, Trap::Writes)?;
        range.start = end;
    }
    Ok(())
}

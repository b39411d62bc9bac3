//! Registers of devices that Linux keeps, through which it could still reach all memory.
//!
//! A GICv3's redistributor writes a table of pending LPIs wherever Linux points it. Linux needs LPIs
//! only for an ITS, which is withheld, so they stay off. The shim lists any other such registers.

use core::ops::Range;

use ravelin_uberapp_api::{Error, GuestAddress, Hypervisor, Setup, Trap, Uberapp};

use crate::{device, gic, machine};

const PAGE: u64 = 4096;
const ENABLE_LPIS: u32 = 1;

pub struct BusMasters;

impl Uberapp for BusMasters {
    fn name(&self) -> &'static str {
        "bus-masters"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        for &[start, end] in &machine().read_only {
            refuse_writes(setup, start..end)?;
        }
        if gic::is_v3() && gic::redistributors().any(|at| guard_lpis(setup, at).is_err()) {
            ravelin_el2::fatal(format_args!(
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
fn guard_lpis(setup: &dyn Setup, frame: u64) -> Result<(), Error> {
    let registers = device(frame);
    let control = registers.read(gic::CONTROL);
    registers.write(gic::CONTROL, control & !ENABLE_LPIS);
    if registers.read(gic::CONTROL) & ENABLE_LPIS != 0
        || registers.read(gic::TYPE) & gic::HAS_VIRTUAL_FRAMES != 0
    {
        return Err(Error::Taken);
    }
    // Linux wakes each redistributor, and writes nothing else in this page.
    let waker = frame + u64::from(gic::WAKER);
    refuse_writes(setup, frame..waker)?;
    refuse_writes(setup, waker + 4..frame + PAGE)
}

#[inline(never)]
fn refuse_writes(setup: &dyn Setup, mut range: Range<u64>) -> Result<(), Error> {
    while !range.is_empty() {
        let end = range.end.min((range.start | (PAGE - 1)) + 1);
        setup.trap_registers(GuestAddress(range.start), end - range.start, Trap::Writes)?;
        range.start = end;
    }
    Ok(())
}

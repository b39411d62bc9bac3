//! The guest's interrupt controller, as EL2 reaches it, and the timer that bounds a TEE's run.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::machine::Grant;
use ravelin_arch::instructions;
use ravelin_el2::arch::{start_timer, stop_timer};
use ravelin_gic_guard::{Gic, Hardware, SystemRegister, Version, enable_timer};
use ravelin_hal::UnboundedMmio;
use ravelin_uberapp_api::Mmio;
use spin::Once;

use crate::{HYPERVISOR, device, grants, machine};

/// Marks a saved priority mask, which may be zero.
const SAVED: u64 = 1 << 32;

static GIC: Once<Gic<ThisCore>> = Once::new();
/// A GICv2's distributor, where each core finds its own timer. Zero with a GICv3.
static BANKED: AtomicU64 = AtomicU64::new(0);
/// The address of the registers of each core's private interrupts.
static PRIVATE: [AtomicU64; 8] = [const { AtomicU64::new(0) }; _];

/// The controller, once [`start`] has run.
pub fn get() -> &'static Gic<ThisCore> {
    GIC.wait()
}

/// Turns the controller on, and the first core's interface.
pub fn start() {
    let machine = machine();
    let version = match machine.gic_version {
        3 => Version::V3,
        _ => Version::V2,
    };
    if version == Version::V2 {
        BANKED.store(machine.distributor, Relaxed);
    }
    let gic = Gic {
        hardware: ThisCore,
        version,
        distributor: machine.distributor,
        per_core: machine.per_core,
        traps_guest: grants(Grant::INTERRUPT).next().is_some(),
    };
    GIC.call_once(|| gic).enable();
    start_core();
}

pub fn start_core() {
    let core = ravelin_arch::core();
    match get().enable_core(|affinity| ravelin_arch::core_of(affinity.into()) == core) {
        Ok(private) => PRIVATE[core].store(private, Relaxed),
        Err(_) => HYPERVISOR.fatal(format_args!("the GIC has no redistributor for core {core}")),
    }
}

/// Returns what [`after_tee`] must restore, or zero.
#[inline(always)]
pub fn before_tee(is_interruptible: bool) -> u64 {
    start_timer();
    match BANKED.load(Relaxed) {
        distributor @ 1.. if is_interruptible => {
            // SAFETY: the shim found a distributor there, which EL2 maps as device memory, and
            // `enable_timer` writes one aligned register at a fixed offset in it.
            enable_timer(unsafe { UnboundedMmio::unbounded(distributor as usize) });
            0
        }
        _ => lend_core(is_interruptible),
    }
}

#[inline(always)]
pub fn after_tee(saved: u64) {
    stop_timer();
    if saved != 0 {
        restore_core(saved as u32);
    }
}

#[inline(never)]
fn lend_core(is_interruptible: bool) -> u64 {
    let private = PRIVATE[ravelin_arch::core()].load(Relaxed);
    SAVED | u64::from(get().lend_core(private, is_interruptible))
}

#[inline(never)]
fn restore_core(guest_mask: u32) {
    get().restore_core(guest_mask);
}

/// The real registers, for the core that calls.
pub struct ThisCore;

impl Hardware for ThisCore {
    type Frame = Mmio;

    #[inline(always)]
    fn frame(&self, address: u64) -> Mmio {
        device(address)
    }

    #[inline(always)]
    fn read(&self, register: SystemRegister) -> u64 {
        use SystemRegister::*;
        let value: u64;
        // SAFETY: a read changes only the GIC's state, on which no Rust object depends.
        unsafe {
            match register {
                Acknowledge => instructions!("mrs {}, icc_iar1_el1"; out value),
                HighestPending => instructions!("mrs {}, icc_hppir1_el1"; out value),
                BinaryPoint => instructions!("mrs {}, icc_bpr1_el1"; out value),
                GroupEnable => instructions!("mrs {}, icc_igrpen1_el1"; out value),
                ActivePriorities => instructions!("mrs {}, icc_ap1r0_el1"; out value),
                PriorityMask => instructions!("mrs {}, icc_pmr_el1"; out value),
                EndOfInterrupt | Deactivate | SystemRegisterEnable | VirtualControl => value = 0,
            }
        }
        value
    }

    #[inline(always)]
    fn write(&self, register: SystemRegister, value: u64) {
        use SystemRegister::*;
        // SAFETY: these choose only which interrupts are signalled, and which of the lower levels'
        // accesses to the GIC trap. EL2 itself runs with interrupts masked.
        unsafe {
            match register {
                EndOfInterrupt => instructions!("msr icc_eoir1_el1, {}"; in value),
                Deactivate => instructions!("msr icc_dir_el1, {}"; in value),
                BinaryPoint => instructions!("msr icc_bpr1_el1, {}"; in value),
                GroupEnable => instructions!("msr icc_igrpen1_el1, {}"; in value),
                ActivePriorities => instructions!("msr icc_ap1r0_el1, {}"; in value),
                PriorityMask => instructions!("msr icc_pmr_el1, {}"; in value),
                SystemRegisterEnable => instructions!("msr icc_sre_el2, {}", "isb"; in value),
                VirtualControl => instructions!("msr ich_hcr_el2, {}"; in value),
                Acknowledge | HighestPending => {}
            }
        }
    }

    #[inline(always)]
    fn barrier(&self) {
        Mmio::barrier();
    }
}

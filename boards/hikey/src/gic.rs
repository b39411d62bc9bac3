//! EL2's one use of the guest's interrupt controller: the timer that bounds a TEE's run.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_arch::instructions;
use ravelin_uberapp_api::Mmio;

use crate::{device, interrupts, machine};

pub const CONTROL: u32 = 0x000;
pub const GROUP: u32 = 0x080;
pub const SET_ENABLE: u32 = 0x100;
pub const PRIORITY: u32 = 0x400;
const PRIORITY_MASK: u32 = 0x004;

/// A redistributor's registers, and bits of its type.
pub const TYPE: u32 = 0x08;
const AFFINITY: u32 = 0x0c;
pub const WAKER: u32 = 0x14;
pub const HAS_VIRTUAL_FRAMES: u32 = 1 << 1;
const LAST: u32 = 1 << 4;

const TIMER: u32 = 26;
/// Above this mask there is only the timer: Linux's interrupts and the TEEs' are below it.
const TIMER_ONLY: u32 = 0x40;
/// Group 1 on, with affinity routing, in either of a GICv3's layouts.
const V3_ENABLED: u32 = 0x12;
const REDISTRIBUTOR_SIZE: u64 = 0x2_0000;
const PRIVATE_FRAME: u64 = 0x1_0000;
/// Traps group 1's system registers, and then every other.
const TRAP_GROUP_1: u64 = 1 << 12;
const TRAP_ALL: u64 = 7 << 10;
/// Marks a saved priority mask, which may be zero.
const SAVED: u64 = 1 << 32;

/// A GICv2's distributor, where each core finds its own timer. Zero with a GICv3.
static BANKED: AtomicU64 = AtomicU64::new(0);
/// With a GICv3, the registers of each core's own interrupts.
static PRIVATE: [AtomicU64; 8] = [const { AtomicU64::new(0) }; _];

pub fn is_v3() -> bool {
    machine().gic_version == 3
}

pub fn distributor() -> Mmio {
    device(machine().distributor)
}

/// A GICv2's CPU interface.
pub fn interface() -> Mmio {
    device(machine().per_core)
}

/// The address of each of a GICv3's redistributors.
pub fn redistributors() -> impl Iterator<Item = u64> {
    core::iter::successors(Some(machine().per_core), |&frame| {
        let kind = device(frame).read(TYPE);
        let size = REDISTRIBUTOR_SIZE << u32::from(kind & HAS_VIRTUAL_FRAMES != 0);
        (kind & LAST == 0).then(|| frame + size)
    })
}

/// Turns it on, for a guest that never does.
pub fn start() {
    if !is_v3() {
        BANKED.store(machine().distributor, Relaxed);
    }
    let control = distributor().read(CONTROL);
    distributor().write(CONTROL, control | if is_v3() { V3_ENABLED } else { 1 });
    start_core();
}

pub fn start_core() {
    if !is_v3() {
        let control = interface().read(CONTROL);
        return interface().write(CONTROL, control | 1);
    }
    let core = ravelin_arch::core();
    let is_ours = |&frame: &u64| ravelin_arch::core_of(device(frame).read(AFFINITY).into()) == core;
    let Some(frame) = redistributors().find(is_ours) else {
        ravelin_el2::fatal(format_args!("the GIC has no redistributor for core {core}"));
    };
    PRIVATE[core].store(frame + PRIVATE_FRAME, Relaxed);
    device(frame).write(WAKER, 0);
    let private = device(frame + PRIVATE_FRAME);
    let groups = private.read(GROUP);
    private.write(GROUP, groups | 1 << TIMER);
    // SAFETY: these let both levels use the system registers, and turn group 1 on.
    unsafe {
        instructions!("msr icc_sre_el2, {}", "isb", "msr icc_igrpen1_el1, {}"; in 0xf_u64, 1_u64)
    };
    set_traps(guests_traps());
}

fn guests_traps() -> u64 {
    if interrupts::are_guarded() {
        TRAP_GROUP_1
    } else {
        0
    }
}

fn set_traps(traps: u64) {
    // SAFETY: it only chooses which of the lower levels' accesses trap.
    unsafe { instructions!("msr ich_hcr_el2, {}"; in traps) };
}

#[inline(always)]
pub fn before_tee(is_interruptible: bool) -> u64 {
    ravelin_el2::arm_timer();
    match BANKED.load(Relaxed) {
        distributor @ 1.. if is_interruptible => {
            // Linux turns off the private interrupts that it does not know, as each core starts.
            device(distributor).write(SET_ENABLE, 1 << TIMER);
            0
        }
        _ => prepare_fully(is_interruptible),
    }
}

#[inline(never)]
fn prepare_fully(is_interruptible: bool) -> u64 {
    let private = if is_v3() {
        device(PRIVATE[ravelin_arch::core()].load(Relaxed))
    } else {
        distributor()
    };
    private.write(SET_ENABLE, 1 << TIMER);
    if is_v3() {
        // Otherwise TEEs would share the virtual interface's registers.
        set_traps(TRAP_ALL);
    }
    let mask = priority_mask();
    if !is_interruptible {
        let priorities = private.read(PRIORITY + TIMER);
        private.write(PRIORITY + TIMER, priorities & !(0xff << (8 * (TIMER % 4))));
        set_priority_mask(TIMER_ONLY);
    }
    SAVED | u64::from(mask)
}

#[inline]
pub fn after_tee(saved: u64) {
    // SAFETY: the timer is EL2's alone.
    unsafe { instructions!("msr cnthp_ctl_el2, xzr") };
    if saved != 0 {
        restore(saved as u32);
    }
}

#[inline(never)]
fn restore(mask: u32) {
    set_priority_mask(mask);
    if is_v3() {
        set_traps(guests_traps());
    }
}

fn priority_mask() -> u32 {
    if !is_v3() {
        return interface().read(PRIORITY_MASK);
    }
    let mask: u64;
    // SAFETY: it only reads.
    unsafe { instructions!("mrs {}, icc_pmr_el1"; out mask) };
    mask as u32
}

fn set_priority_mask(mask: u32) {
    match is_v3() {
        // SAFETY: it only chooses which interrupts are signalled.
        true => unsafe { instructions!("msr icc_pmr_el1, {}"; in u64::from(mask)) },
        false => interface().write(PRIORITY_MASK, mask),
    }
    Mmio::barrier();
}

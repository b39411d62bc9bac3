//! The hypervisor's tick: EL2's own timer, which the board routes to each core as a FIQ.

use core::sync::atomic::Ordering::Relaxed;

use aarch64_cpu::registers::{CNTFRQ_EL0, CNTHP_CTL_EL2, Readable, Writeable};
use ravelin_arch::instructions;

use crate::log::HALTED;
use crate::vcpu::Vcpu;
use crate::vm::VM;

const TICKS_PER_SECOND: u32 = 100;

/// A tick, in the counter's units.
#[inline]
pub fn period() -> u32 {
    CNTFRQ_EL0.get() as u32 / TICKS_PER_SECOND
}

/// Makes EL2's timer fire on this core one tick from now.
#[inline]
pub fn arm() {
    let period = u64::from(period());
    // SAFETY: the timer is EL2's alone.
    unsafe { instructions!("msr cnthp_tval_el2, {}"; in period) };
    CNTHP_CTL_EL2.write(CNTHP_CTL_EL2::ENABLE::SET);
}

pub extern "C" fn fiq(vcpu: &Vcpu) {
    if HALTED.load(Relaxed) {
        ravelin_arch::halt();
    }
    let contexts = VM.contexts().iter();
    if CNTHP_CTL_EL2.is_set(CNTHP_CTL_EL2::ISTATUS) {
        vcpu.timer_exits.count();
        arm();
        VM.watchers.apply();
        contexts.for_each(|context| context.uberapp.tick(context));
    } else {
        vcpu.other_exits.count();
        contexts.for_each(|context| context.uberapp.stray_fiq(context));
    }
}

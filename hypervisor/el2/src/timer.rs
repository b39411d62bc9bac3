//! The hypervisor's tick: EL2's own timer, which the board routes to each core as a FIQ.

use core::sync::atomic::Ordering::Relaxed;

use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::vcpu::Vcpu;

/// Serves a FIQ that came while this core ran the guest or a TEE.
#[inline(never)]
pub fn handle_fiq<P: Platform>(hypervisor: &Hypervisor<P>, vcpu: &Vcpu) {
    if hypervisor.shutdown.has_failed.load(Relaxed) {
        hypervisor.platform.halt();
    }
    let contexts = hypervisor.contexts().iter();
    if hypervisor.platform.take_tick() {
        vcpu.timer_exits.count();
        hypervisor.apply_watchers();
        contexts.for_each(|context| context.uberapp.tick(context));
    } else {
        vcpu.other_exits.count();
        contexts.for_each(|context| context.uberapp.stray_fiq(context));
    }
}

//! Every place where the shim may have the device's secret, so that each way out can wipe them.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_loader_runtime as runtime;

/// The places besides the stack.
#[derive(Clone, Copy)]
pub enum Place {
    /// The boot loader's device tree.
    Tree,
    /// The heap, which has copies of that.
    Heap,
    /// The record for the hypervisor, in a frame that is still live.
    Handover,
}

static PLACES: [[AtomicU64; 2]; 3] = [const { [AtomicU64::new(0), AtomicU64::new(0)] }; _];

/// # Safety
/// The range is RAM, and nothing reads it after [`wipe`].
pub unsafe fn note(place: Place, range: Range<u64>) {
    let [start, end] = &PLACES[place as usize];
    start.store(range.start, Relaxed);
    end.store(range.end, Relaxed);
}

/// Zeros each place that is noted, and the stack below the caller. It works with the MMU off.
pub fn wipe() {
    for [start, end] in &PLACES {
        let range = start.load(Relaxed)..end.load(Relaxed);
        // If the wipe faults, the fatal error that follows goes on with the next place.
        end.store(range.start, Relaxed);
        // SAFETY: the caller of `note` guaranteed that the range is RAM which nothing reads again.
        unsafe { runtime::wipe(range) };
    }
    runtime::wipe_stack();
}

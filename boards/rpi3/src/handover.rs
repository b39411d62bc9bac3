//! Takes over from the loader, and does what an older one leaves undone.

use core::mem::offset_of;

use ravelin_el2::arch::Started;
use ravelin_rpi3_common::handover::{Handover, Report};

use crate::{Pi, scrub, secret};

pub fn accept(started: &mut Started<Pi>) {
    let boot = &mut started.boot;
    // A card's loader may be older or newer than this hypervisor. What it leaves out is zero.
    let (mut report, offset) = (Report::default(), offset_of!(Handover, report));
    let size = (boot.record().size as usize).saturating_sub(offset);
    let size = size.min(size_of::<Report>());
    let written = boot.as_ptr().cast::<u8>().wrapping_add(offset);
    // SAFETY: these bytes lie within the `size` that the loader's record states, and fit in
    // `report`, which is only numbers.
    unsafe { written.copy_to((&raw mut report).cast(), size) };
    secret::check(boot.provenance_mut(), report);
    scrub::scrub(started, report.has_scrubbed != 0);
    let frame_buffer = u64::from(report.frame_buffer_start)..report.frame_buffer_end.into();
    if !frame_buffer.is_empty() {
        started.pass_frame_buffer(frame_buffer);
    }
}

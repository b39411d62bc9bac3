//! Takes over from the loader, and does what an older one leaves undone.

use ravelin_el2::arch::Started;
use ravelin_rpi3_common::handover::{Handover, Report};

use crate::{Pi, scrub, secret};

pub fn accept(started: &mut Started<Pi>) {
    let boot = &mut started.boot;
    let report = if boot.record().size as usize >= size_of::<Handover>() {
        // SAFETY: the Pi's loader wrote `size` bytes there, which are a `Handover` if that many.
        unsafe { (*boot.as_ptr().cast::<Handover>()).report }
    } else {
        Report::default()
    };
    secret::check(boot.provenance_mut(), report);
    scrub::scrub(started, report.has_scrubbed != 0);
    let frame_buffer = u64::from(report.frame_buffer_start)..report.frame_buffer_end.into();
    if !frame_buffer.is_empty() {
        started.pass_frame_buffer(frame_buffer);
    }
}

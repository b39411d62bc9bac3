//! Takes over from the loader, and does what an older one leaves undone.

use ravelin_rpi3_common::handover::{Handover, Report};
use ravelin_uberapp_api::abi::boot::BootRecord;

use crate::{scrub, secret};

/// # Safety
/// - `record` is the loader's, and no reference to it is live.
/// - The core has started, and no uberapp has.
pub unsafe fn accept(record: *mut BootRecord) {
    // SAFETY: the loader wrote `size` bytes at `record`, and nothing else refers to them.
    let (report, record) = unsafe {
        let report = if (*record).size as usize >= size_of::<Handover>() {
            (*record.cast::<Handover>()).report
        } else {
            Report::default()
        };
        (report, &mut *record)
    };
    secret::check(&mut record.provenance, report);
    // SAFETY: starting the core maps RAM and takes in the other cores, and the guest starts last.
    unsafe { scrub::scrub(record, report.has_scrubbed != 0) };
}

//! The parts of the span of the guest's RAM that a board sets apart.

use core::ops::Range;

use ravelin_hal::GuestAddress;

use crate::vm::VM;
use crate::{Builder, fatal, passive};

impl Builder {
    /// Takes whole pages that are not RAM away from the guest, and from the TEE that sees its RAM.
    /// The hypervisor then refuses them as buffers.
    pub fn remove_ram(&self, hole: Range<u64>) {
        let (start, length) = (GuestAddress(hole.start), hole.end - hole.start);
        for space in passive::optee()
            .map(|it| it.space)
            .into_iter()
            .chain([&VM.space])
        {
            if space.edit().unmap(start, length).is_err() {
                fatal(format_args!("the guest's RAM has too many holes"));
            }
        }
        VM.find_open_blocks(hole);
    }

    /// Names, by starts and ends, RAM that no boot scrubs. No TEE is given any of it, since its
    /// secrets there would outlive a reset that the hypervisor does not see.
    pub fn never_give(&self, ranges: &'static [[u64; 2]]) {
        passive::UNSCRUBBED.call_once(|| ranges);
    }
}

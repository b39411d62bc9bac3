//! Zeroing what an earlier boot left in RAM, where the loader has not.
//!
//! RAM outlives a reset, and may hold an earlier image's secret, its TEEs and the pages that they
//! were given. The first release's loader leaves all that for the guest to read.

use core::ops::Range;

use ravelin_arch::cache;
use ravelin_el2::arch::Started;
use ravelin_hal::PAGE_SIZE;
use ravelin_rpi3_common::ranges::gaps;
use ravelin_signed_image::{Kind, MAX_PARTS, Unverified};

use crate::Pi;

/// What follows the firmware's stub and its spin table in the first page. No loader can zero it,
/// because under QEMU the other cores wait there.
const REST_OF_FIRST_PAGE: Range<u64> = 0x100..PAGE_SIZE;

/// Zeros the guest's RAM, apart from what the loader has put there for this boot.
pub fn scrub(started: &Started<Pi>, loader_has_scrubbed: bool) {
    let record = started.boot.record();
    // SAFETY: `Started` proves that RAM is mapped and that the cores have left that page. No part
    // of an image is placed there.
    unsafe { cache::zero(REST_OF_FIRST_PAGE) };
    if loader_has_scrubbed {
        return;
    }
    let Ok(head) = Unverified::parse(&record.provenance.head) else {
        // The update uberapp refuses to start, so no guest runs.
        return;
    };
    // SAFETY: the loader wrote a whole, aligned device tree or list of ATAGS there, and
    // `boot_data_size` asks only for words of the tree's header or of a tag.
    let word_of_boot_data = |offset| unsafe { ((record.boot_data + offset) as *const u32).read() };
    let span = |start: u64, size: u64| start..start + size;
    let mut in_use = heapless::Vec::<_, { MAX_PARTS + 4 }>::from_iter([
        0..PAGE_SIZE,
        span(
            core::ptr::from_ref(record).addr() as u64,
            record.size.into(),
        ),
        span(record.kernel_source, record.kernel_size),
        span(record.boot_data, boot_data_size(word_of_boot_data)),
    ]);
    let placed = [Kind::HYPERVISOR, Kind::TEE, Kind::INITRAMFS];
    let parts = head.parts().filter(|part| placed.contains(&part.kind()));
    in_use.extend(parts.map(|part| span(part.load_address(), part.memory_size())));
    for gap in gaps(span(record.ram_start, record.ram_size), &in_use) {
        // SAFETY: it is RAM that holds nothing of this boot but the loader, which has finished.
        unsafe { cache::zero(gap) };
    }
}

/// The size of a device tree or a list of ATAGS, given its `word` at each offset.
fn boot_data_size(word: impl Fn(u64) -> u32) -> u64 {
    const TREE_MAGIC: u32 = 0xd00d_feed;
    /// The tag that ends a list has two words, and gives its size as zero.
    const LAST_TAG_SIZE: u64 = 8;
    if u32::from_be(word(0)) == TREE_MAGIC {
        return u32::from_be(word(4)).into();
    }
    let mut size = 0;
    while word(size) != 0 {
        size += 4 * u64::from(word(size));
    }
    size + LAST_TAG_SIZE
}

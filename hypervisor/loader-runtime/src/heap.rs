//! A heap for editing the device tree. It frees nothing: the loader's whole life is one edit.

use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

struct Heap {
    next: AtomicUsize,
    end: AtomicUsize,
}

#[cfg_attr(target_os = "none", global_allocator)]
static HEAP: Heap = Heap {
    next: AtomicUsize::new(0),
    end: AtomicUsize::new(0),
};

/// Gives the heap its memory.
///
/// # Safety
/// The range is mapped RAM that nothing else uses until the loader leaves.
pub unsafe fn give(range: Range<u64>) {
    HEAP.next.store(range.start as usize, Relaxed);
    HEAP.end.store(range.end as usize, Relaxed);
}

// SAFETY: one core runs, and it hands out each byte of the range once.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = self.next.load(Relaxed).next_multiple_of(layout.align());
        if layout.size() > self.end.load(Relaxed).saturating_sub(start) {
            return core::ptr::null_mut();
        }
        self.next.store(start + layout.size(), Relaxed);
        start as *mut u8
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

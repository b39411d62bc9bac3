//! Memory: one heap for the kernel's records and for TAs' pages.
//!
//! What Linux or a TA can make grow is allocated with these functions, which fail while a reserve
//! is still left. The kernel's other allocations are small and few, and the reserve covers them.

use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ravelin_optee_abi::{Error, Result};
use ravelin_tee::crypto::WORKSPACE;
use ravelin_tee::descriptor::ENTRIES;
use ravelin_tee::machine;
use spin::mutex::SpinMutex;
use talc::{ErrOnOom, Span, Talc};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::arch::hypervisor::{self, Yield};

const RESERVE: usize = 512 << 10;
/// At most what the allocator adds to each allocation.
const OVERHEAD: usize = 24;

/// How many threads hold a [`Workspace`].
static WORKSPACES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static HEAP: Heap = Heap {
    arenas: SpinMutex::new([Talc::new(ErrOnOom), Talc::new(ErrOnOom)]),
    reserve_end: AtomicUsize::new(0),
    reserve_used: AtomicUsize::new(0),
};

struct Heap {
    /// The main arena, then the reserve, which serves only when that one cannot.
    arenas: SpinMutex<[Talc<ErrOnOom>; 2], Yield>,
    reserve_end: AtomicUsize,
    reserve_used: AtomicUsize,
}

impl Heap {
    fn is_reserve(&self, address: *const u8) -> bool {
        address.addr() < self.reserve_end.load(Relaxed)
    }
}

// SAFETY: each block comes from one of two disjoint arenas, and goes back to the same one.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let [main, reserve] = &mut *self.arenas.lock();
        // SAFETY: `GlobalAlloc` forbids a layout of size zero.
        let block = unsafe {
            main.malloc(layout).or_else(|()| {
                reserve.malloc(layout).inspect(|_| {
                    self.reserve_used
                        .fetch_add(layout.size() + OVERHEAD, Relaxed);
                })
            })
        };
        block.map_or(core::ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if WORKSPACES.load(Relaxed) != 0 && layout.size() <= WORKSPACE {
            // SAFETY: the block has `layout`'s size, and the caller has finished with it.
            unsafe { block.write_bytes(0, layout.size()) };
            zeroize::optimization_barrier(&block);
        }
        let is_reserve = self.is_reserve(block);
        if is_reserve {
            self.reserve_used
                .fetch_sub(layout.size() + OVERHEAD, Relaxed);
        }
        // SAFETY: the caller passes a block that this arena gave out with this layout.
        unsafe {
            self.arenas.lock()[usize::from(is_reserve)].free(NonNull::new_unchecked(block), layout)
        };
    }
}

/// # Safety
/// `memory` must be mapped and writable, and nothing else may ever use it.
pub unsafe fn start(memory: Range<usize>) {
    let middle = memory.start + RESERVE;
    assert!(middle < memory.end, "too little memory");
    HEAP.reserve_end.store(middle, Relaxed);
    for (arena, range) in HEAP
        .arenas
        .lock()
        .iter_mut()
        .zip([middle..memory.end, memory.start..middle])
    {
        // SAFETY: the two ranges are disjoint parts of `memory`, which the caller gives up.
        unsafe { arena.claim(Span::new(range.start as *mut u8, range.end as *mut u8)) }
            .expect("too little memory");
    }
}

/// Fails once an eighth of the reserve is in use.
pub fn check_headroom() -> Result {
    (HEAP.reserve_used.load(Relaxed) < RESERVE / 8)
        .then_some(())
        .ok_or(Error::OUT_OF_MEMORY)
}

/// A share of the reserve for arithmetic on keys, whose crates allocate without asking and do not
/// wipe what they free. While there is one, the heap wipes each block that could be theirs.
pub struct Workspace(());

impl Workspace {
    /// Waits until one is free. Its holder must not wait for anything.
    pub fn take() -> Result<Self> {
        check_headroom()?;
        let one_more = |count| (count < RESERVE / 2 / WORKSPACE).then_some(count + 1);
        while WORKSPACES.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            hypervisor::yield_now();
        }
        Ok(Self(()))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        WORKSPACES.fetch_sub(1, Relaxed);
    }
}

/// An empty vector with this capacity. It never touches the reserve, which another thread may need
/// at this moment.
pub fn try_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let layout = Layout::array::<T>(capacity).or(Err(Error::OUT_OF_MEMORY))?;
    if layout.size() == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the layout's size was just found not to be zero.
    let block = unsafe { HEAP.arenas.lock()[0].malloc(layout) }.or(Err(Error::OUT_OF_MEMORY))?;
    // SAFETY: the block has this capacity's layout, and the global allocator frees it to its arena.
    Ok(unsafe { Vec::from_raw_parts(block.cast().as_ptr(), 0, capacity) })
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(4096))]
struct Page([u64; ENTRIES]);

/// Whole, adjacent pages.
pub struct Pages(Vec<Page>);

impl Pages {
    /// Allocates `count` zeroed pages.
    pub fn new(count: usize) -> Result<Self> {
        let mut pages = try_vec::<Page>(count)?;
        // SAFETY: the vector has room for `count` pages, and zeros are a valid `Page`.
        unsafe {
            pages.as_mut_ptr().write_bytes(0, count);
            pages.set_len(count);
        }
        Ok(Self(pages))
    }
}

impl machine::Pages for Pages {
    /// The kernel is identity-mapped.
    fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    fn words(&self) -> &[u64] {
        zerocopy::transmute_ref!(&self.0[..])
    }

    fn words_mut(&mut self) -> &mut [u64] {
        zerocopy::transmute_mut!(&mut self.0[..])
    }
}

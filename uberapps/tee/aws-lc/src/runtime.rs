//! What AWS-LC's C needs of its host: memory, and somewhere to report errors.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use core::ptr;

/// Each block follows its size, at C's alignment.
const HEADER: usize = 16;

fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(HEADER)?, HEADER).ok()
}

#[unsafe(no_mangle)]
extern "C" fn OPENSSL_zalloc(size: usize) -> *mut u8 {
    // SAFETY: with the header, the size is not zero.
    let start = layout(size).map_or(ptr::null_mut(), |layout| unsafe { alloc_zeroed(layout) });
    if start.is_null() {
        return start;
    }
    // SAFETY: the allocation starts with room for the header, and is aligned for it.
    unsafe {
        start.cast::<usize>().write(size);
        start.add(HEADER)
    }
}

#[unsafe(no_mangle)]
extern "C" fn OPENSSL_malloc(size: usize) -> *mut u8 {
    OPENSSL_zalloc(size)
}

#[unsafe(no_mangle)]
extern "C" fn OPENSSL_calloc(count: usize, size: usize) -> *mut u8 {
    OPENSSL_zalloc(count.saturating_mul(size))
}

/// # Safety
/// `block` is null, or came from this module and has not been freed.
#[unsafe(no_mangle)]
unsafe extern "C" fn OPENSSL_realloc(block: *mut u8, size: usize) -> *mut u8 {
    let new = OPENSSL_zalloc(size);
    if !block.is_null() && !new.is_null() {
        // SAFETY: the old block's size is in its header, and the copy fits both blocks.
        unsafe {
            new.copy_from_nonoverlapping(block, size.min(block.sub(HEADER).cast::<usize>().read()));
            OPENSSL_free(block);
        }
    }
    new
}

/// The kernel's heap wipes what arithmetic on keys frees.
///
/// # Safety
/// As for [`OPENSSL_realloc`].
#[unsafe(no_mangle)]
unsafe extern "C" fn OPENSSL_free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the header holds the size for which `layout` gave this allocation's layout.
        unsafe {
            let start = block.sub(HEADER);
            dealloc(
                start,
                layout(start.cast::<usize>().read()).unwrap_unchecked(),
            );
        }
    }
}

/// # Safety
/// `size` bytes at `bytes` are writable.
#[unsafe(no_mangle)]
unsafe extern "C" fn OPENSSL_cleanse(bytes: *mut u8, size: usize) {
    // SAFETY: the caller says so.
    unsafe { bytes.write_bytes(0, size) };
}

/// Each failure also shows in a function's result.
#[unsafe(no_mangle)]
extern "C" fn ERR_put_error(_library: i32, _: i32, _reason: i32, _file: *const u8, _line: u32) {}

#[unsafe(no_mangle)]
extern "C" fn abort() -> ! {
    panic!("AWS-LC found one of its invariants broken")
}

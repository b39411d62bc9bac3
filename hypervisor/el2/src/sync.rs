//! The parts that the core's own locks are made of. Unit tests get loom's, which tries every order
//! of their accesses.

#[cfg(not(test))]
pub use core::sync::atomic::{AtomicU32, AtomicU64, fence};
#[cfg(not(test))]
pub use core::{cell::UnsafeCell, hint::spin_loop};

#[cfg(test)]
pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
#[cfg(test)]
pub use loom::{cell::UnsafeCell, hint::spin_loop};

/// A pointer to the cell's contents, for the holder of its lock.
#[inline(always)]
pub fn contents<T>(cell: &UnsafeCell<T>) -> *mut T {
    cfg_select! {
        test => { cell.with_mut(|contents| contents) }
        _ => { cell.get() }
    }
}

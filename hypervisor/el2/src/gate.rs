//! Lets a core that has changed a trap entry or a mapping wait for the cores that read the old one.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use crate::sync::{AtomicU64, fence, spin_loop};

const OPEN: u64 = 1;
/// The low byte says whether it is open. The rest counts register exits.
const ONE_EXIT: u64 = 1 << u8::BITS;

/// One core's gate: open while that core acts on an entry that it has read. Only that core writes it.
#[derive(Default)]
#[repr(transparent)]
pub struct Gate(AtomicU64);

impl Gate {
    /// What `vectors.S` adds, to open it and count an exit at once.
    #[cfg(target_os = "none")]
    pub const STEP: u64 = ONE_EXIT + OPEN;

    /// Runs `action`, which reads an entry and acts on it.
    #[inline]
    pub fn while_open<T>(&self, action: impl FnOnce() -> T) -> T {
        let closed = self.0.load(Relaxed);
        self.0.store(closed | OPEN, SeqCst);
        fence(SeqCst);
        let result = action();
        self.0.store(closed, Release);
        result
    }

    /// Waits until the gate's core cannot be acting on an entry that the caller has replaced.
    pub fn wait(&self) {
        fence(SeqCst);
        let seen = self.0.load(SeqCst);
        while seen & OPEN != 0 && self.0.load(SeqCst) == seen {
            spin_loop();
        }
    }

    pub fn count_exit(&self) {
        let counted = self.0.load(Relaxed).wrapping_add(ONE_EXIT);
        self.0.store(counted, Relaxed);
    }

    pub fn exits(&self) -> u64 {
        self.0.load(Relaxed) / ONE_EXIT
    }
}

#[cfg(test)]
mod tests {
    use core::sync::atomic::Ordering::Acquire;

    use loom::cell::Cell;
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn no_copy_touches_a_page_after_its_unmapping_has_waited() {
        loom::model(|| {
            let shared = Arc::new((Gate::default(), AtomicBool::new(true), Cell::new(0)));
            let other_core = shared.clone();
            let copy = loom::thread::spawn(move || {
                let (gate, is_mapped, page) = &*other_core;
                gate.count_exit();
                gate.while_open(|| is_mapped.load(Acquire).then(|| page.set(1)));
            });
            let (gate, is_mapped, page) = &*shared;
            is_mapped.store(false, Release);
            gate.wait();
            page.set(0);
            copy.join().unwrap();
            assert_eq!((page.get(), gate.exits()), (0, 1));
        });
    }
}

//! The latest records of one core. That core writes, and any core reads, without a lock.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, fence};

use ravelin_uberapp_api::abi::ctxtrace::Record;

pub struct Ring<const SLOTS: usize> {
    /// The last word is the flags above the context id, so that the two change together.
    slots: [[AtomicU64; 4]; SLOTS],
    pushed: AtomicU64,
    /// The value of `pushed` when the trace started.
    origin: AtomicU64,
}

impl<const SLOTS: usize> Ring<SLOTS> {
    pub const fn new() -> Self {
        Self {
            slots: [const { [const { AtomicU64::new(0) }; 4] }; SLOTS],
            pushed: AtomicU64::new(0),
            origin: AtomicU64::new(0),
        }
    }

    pub fn clear(&self) {
        self.origin.store(self.pushed.load(Acquire), Release);
    }

    pub fn push(&self, microseconds: u64, [ttbr0, ttbr1]: [u64; 2], flags: u32) {
        let pushed = self.pushed.load(Relaxed);
        // A reader that sees any of these words must also see that their slot is being reused.
        fence(Release);
        let words = [microseconds, ttbr0, ttbr1, u64::from(flags) << 32];
        for (word, value) in self.slot(pushed).iter().zip(words) {
            word.store(value, Relaxed);
        }
        self.pushed.store(pushed + 1, Release);
    }

    /// Gives the newest record its context id, unless it has one.
    pub fn set_context_id(&self, context_id: u32) {
        let word = &self.slot(self.pushed.load(Relaxed).wrapping_sub(1))[3];
        let (old, flag) = (word.load(Relaxed), u64::from(Record::HAS_CONTEXT_ID) << 32);
        if old & flag == 0 {
            word.store(old | flag | u64::from(context_id), Relaxed);
        }
    }

    /// Copies records from number `from` on. Returns the first one's number, the records, and how
    /// many were ever made.
    pub fn read<'a>(&self, from: u64, space: &'a mut [Record]) -> (u64, &'a [Record], u64) {
        // The slot after the newest record may be half written.
        let oldest = |pushed: u64| pushed.saturating_sub(SLOTS as u64 - 1);
        let (origin, end) = (self.origin.load(Acquire), self.pushed.load(Acquire));
        let start = origin.saturating_add(from).clamp(oldest(end), end);
        let count = space.len().min((end - start) as usize);
        for (record, index) in space.iter_mut().zip(start..end) {
            let words = self.slot(index).each_ref().map(|word| word.load(Relaxed));
            [record.microseconds, record.ttbr0, record.ttbr1] = [words[0], words[1], words[2]];
            (record.context_id, record.flags) = (words[3] as u32, (words[3] >> 32) as u32);
        }
        fence(Acquire);
        let overwritten = oldest(self.pushed.load(Relaxed)).saturating_sub(start);
        let skipped = overwritten.min(count as u64);
        let records = &space[skipped as usize..count];
        (start + skipped - origin, records, end - origin)
    }

    fn slot(&self, index: u64) -> &[AtomicU64; 4] {
        &self.slots[(index % SLOTS as u64) as usize]
    }
}

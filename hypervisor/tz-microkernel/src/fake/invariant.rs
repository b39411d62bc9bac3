//! What must hold after every step.

/// A promise of the kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// A call succeeds only through capabilities that have the rights for it.
    Authority,
    /// A partition holds exactly the capabilities that it started with, made from its own memory or
    /// was granted, less those that were closed, revoked or granted by a partition that has stopped.
    Capabilities,
    /// The hardware lets a partition reach only its own memory and what it holds a capability for,
    /// and write only with the right to.
    Reach,
    /// The kernel reads and writes only the current partition's own memory on its behalf.
    Buffers,
    /// A partition finds its registers and timers as it left them, or reset after a restart.
    Registers,
    /// No guest's lines are in the caches once its memory is closed, and a task sees a guest's
    /// pages in the same world as that guest does.
    Caches,
    /// A guest controls only its own interrupts, and finds them enabled and nested as it left them.
    /// The kernel's alarm stays enabled and secure, and no interrupt outranks its owner.
    Interrupts,
    /// Only the partition that ran is stopped for a fault.
    Blame,
}

/// The first invariant that was found broken.
#[derive(Clone, Copy, Default, Hash)]
pub struct Verdict(pub Option<Invariant>);

impl Verdict {
    pub fn require(&mut self, invariant: Invariant, holds: bool) {
        self.0 = self.0.or((!holds).then_some(invariant));
    }
}

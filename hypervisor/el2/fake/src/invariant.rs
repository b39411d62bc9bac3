//! What must hold after every step.

/// One of the hypervisor's promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Invariant {
    /// A VM reaches just the pages that it holds, by its own tables or by a copy made for it.
    Reach,
    /// A page is scrubbed between holders, and before a reset.
    Scrub,
    /// A given page stays with its TEE while that has a call under way.
    GivenPageStays,
    /// A paused thread continues only by its own token, on one core, and with the guest's registers
    /// only if it asked for them.
    Token,
    /// Nothing but its TEE's death takes a call from the holder of its token.
    CallIsKept,
    /// A TEE dies only by its own exit or its own restart, and does not run while it is dead.
    Death,
}

/// A broken promise, and what was seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation(pub Invariant, pub String);

pub type Checked = Result<(), Violation>;

macro_rules! require {
    ($holds:expr, $invariant:ident, $($text:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Violation(Invariant::$invariant, format!($($text)+)));
        }
    };
}

pub(crate) use require;

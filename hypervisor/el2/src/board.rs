//! What a board and the core tell each other.

use core::ops::Range;

use ravelin_hal::GuestAddress;
use ravelin_uberapp_api::Reset;

/// What the core needs of a board.
pub struct Board {
    /// Whether it routes EL2's timer to each core as a FIQ, for a tick. Otherwise the guest keeps
    /// every interrupt, and uberapps get no `tick`.
    pub has_tick: bool,
    /// The span of its device registers, which EL2 maps. RAM may lie within it.
    pub devices: Range<u64>,
    /// Where the guest finds the doorbell.
    pub doorbell: GuestAddress,
    /// Sends a byte to the console, or says that there is no room yet.
    pub try_put: fn(u8) -> bool,
    /// Makes a waiting core jump to this address at EL2. A board without it starts cores at
    /// [`core_entry`](crate::core_entry) when the guest asks.
    pub release_core: Option<fn(core: usize, address: u64)>,
    /// Runs on each core as it starts, and says where it enters the guest.
    pub prepare_core: fn(core: usize, guest: &Guest) -> Entry,
    /// Carries out the guest's read (`None`) or write of a system register that the board traps,
    /// by op1, CRn, CRm and op2.
    pub system_register: fn(encoding: [u8; 4], value: Option<u64>) -> Option<u64>,
    /// Hears why the hypervisor must stop, before it does. Any lock may be held, or the MMU be off.
    pub before_fatal: fn(core::fmt::Arguments<'_>),
    /// Resets the board. After a fatal error, any lock may be held, or the MMU be off.
    pub reset: fn(Reset) -> !,
}

/// Where a core enters the guest.
pub struct Entry {
    /// The program counter.
    pub pc: u64,
    /// The first registers. The rest are zero.
    pub registers: [u64; 6],
}

/// The guest, as the loader and the board describe it.
#[non_exhaustive]
pub struct Guest {
    /// Its RAM, with the hypervisor's hole in it.
    pub ram: Range<u64>,
    /// Whether its kernel is 64-bit.
    pub is_64_bit: bool,
    /// Its kernel's first instruction.
    pub entry: u64,
    /// Its device tree or ATAGS.
    pub boot_data: u64,
    pub(crate) cores: usize,
    pub(crate) reserved: Range<u64>,
    pub(crate) aborts_on_protected_access: bool,
}

unsafe extern "Rust" {
    /// The board's [`around_tees!`](crate::around_tees).
    pub(crate) safe fn ravelin_before_tee(is_interruptible: bool) -> u64;
    pub(crate) safe fn ravelin_after_tee(saved: u64);
}

/// Names what a board does on each side of a TEE's run. They are linked by name, to be inlined.
///
/// `before(is_interruptible) -> u64` makes sure that an interrupt comes within a tick, and that the
/// guest's own wait if the run is not interruptible. `after` gets its result. A board whose
/// [`Board::has_tick`] need do nothing.
#[macro_export]
macro_rules! around_tees {
    ($before:expr, $after:expr) => {
        // The linker's optimiser inlines it even into a board that is built for size.
        #[allow(unused_attributes)]
        #[inline(always)]
        #[unsafe(no_mangle)]
        fn ravelin_before_tee(is_interruptible: bool) -> u64 {
            let before: fn(bool) -> u64 = $before;
            before(is_interruptible)
        }

        #[unsafe(no_mangle)]
        fn ravelin_after_tee(saved: u64) {
            let after: fn(u64) = $after;
            after(saved);
        }
    };
}

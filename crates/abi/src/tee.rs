//! TEEs: passive VMs, which run only on a core that calls them.
//!
//! A TEE has a fixed number of threads, each a virtual CPU that belongs to no core. A call takes a
//! free one. An interrupt for the guest stops the thread wherever it is, unknown to it; the caller
//! resumes it afterwards, perhaps on another core. So a TEE takes no interrupts and needs no
//! scheduler, but a lock's holder may be stopped: spin with [`payload::YIELD`].

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Text;
use crate::call::{CallError, function};

/// The most TEEs in an image.
pub const MAX_TEES: usize = 16;
/// The most threads in a TEE.
pub const MAX_THREADS: usize = 32;

/// Continues the call whose token is argument 0, after [`INTERRUPTED`].
pub const RESUME: u32 = function(4, 0);
/// Fills a buffer (arguments 0 and 1) with the [`TeeStatus`] whose index is argument 2.
pub const STATUS: u32 = function(4, 1);
/// Ends the calls of TEE `arguments[0]`, scrubs its memory and loads its image again.
pub const RESTART: u32 = function(4, 2);
/// Shares the guest's pages with a TEE: index, address, length, and 1 if it may write them.
pub const LEND: u32 = function(4, 3);
/// Moves the guest's pages to a TEE, zeroed: index, address, length.
pub const GIVE: u32 = function(4, 4);
/// Undoes [`LEND`] or [`GIVE`], with the same three arguments. Given pages come back zeroed, and
/// only while the TEE has no call under way: otherwise it answers BUSY.
pub const TAKE_BACK: u32 = function(4, 5);
/// The most bytes in one of those three calls.
pub const MAX_TRANSFER: u64 = 16 << 20;

/// The function that calls the TEE with this index. It sees registers 0 to 7, and sets 0 to 3.
///
/// An interrupted call starts again from the calling instruction, as [`RESUME`], so the caller
/// notices nothing, unless it has interrupts masked.
pub const fn call(index: u8) -> u32 {
    function(5, index)
}

/// A caller with interrupts masked has waited 100 ms. Result 0 is the token for [`RESUME`].
pub const INTERRUPTED: CallError = CallError(-256);
/// The TEE has faulted, and answers nothing until [`RESTART`].
pub const DEAD: CallError = CallError(-257);

/// One TEE.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct TeeStatus {
    /// Its name in board.toml.
    pub name: Text<16>,
    /// The SHA-512 of its [`Header`] and image.
    pub measurement: [u8; 64],
    /// The size of its private memory.
    pub memory_size: u64,
    /// How many threads it has.
    pub threads: u32,
    /// How many of them are in a call.
    pub busy_threads: u32,
    /// How many times it has faulted.
    pub faults: u32,
    /// 1 while it waits for [`RESTART`].
    pub is_dead: u32,
}

/// The start of a TEE's part in a signed image. Its binary follows at [`Header::SIZE`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Header {
    /// [`Header::MAGIC`], which names this version of the format.
    pub magic: [u8; 8],
    /// Its name in board.toml.
    pub name: Text<16>,
    /// Where it sees its private memory, whose first byte is its binary's and its entry point.
    pub base: u64,
    /// The size of that memory, in whole pages.
    pub memory_size: u64,
    /// How many threads it has.
    pub threads: u32,
    /// This type's flags.
    pub flags: u32,
}

impl Header {
    /// The first field.
    pub const MAGIC: [u8; 8] = *b"RVLNTEE1";
    /// The space that it takes.
    pub const SIZE: usize = 4096;
    /// The TEE gets the calls of OP-TEE's ABI. It sees all of the guest's RAM, less what others have
    /// been lent or given, and an access to anything else aborts at its EL1 and does not end it.
    pub const OPTEE: u32 = 1;
    /// With [`Self::OPTEE`]: the binary is OP-TEE's own, and the hypervisor acts as its monitor.
    pub const TRUSTZONE: u32 = 2;
    /// The TEE's first thread is kept for its own interrupts.
    pub const HAS_INTERRUPTS: u32 = 4;
    /// The room that the hypervisor needs for a TEE's tables and threads.
    pub const STATE_SIZE: u64 = 320 << 10;
    /// The most private memory, which then ends below the boards' devices.
    pub const LARGEST_MEMORY: u64 = 512 << 20;

    /// All the memory that the TEE takes from the guest, in whole 2 MiB blocks.
    pub fn reserved_size(&self, part_size: u64) -> u64 {
        (part_size.next_multiple_of(4096) + Self::STATE_SIZE + self.memory_size)
            .next_multiple_of(2 << 20)
    }
}

/// Where the loader put a TEE: its part first, its private memory last, its state in between.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Placement {
    /// The start of all that. Zero for no TEE.
    pub address: u64,
    /// Its size.
    pub size: u64,
    /// The size of the part.
    pub part_size: u64,
    /// The part's SHA-512, as the loader verified it.
    pub measurement: [u8; 64],
}

/// The calls that a TEE makes with `hvc #0`. Each keeps the registers from 8 up.
///
/// A thread's first call enters the binary at EL1 with the MMU off, the call in registers 0 to 7,
/// the thread's number in 8, the number of threads in 9, the memory's size in 10, the guest's RAM
/// from 11 to 12, and in 13 whether the TEE has been restarted. Memory past the binary is zero. Pages
/// that the guest lends or gives appear at the guest's own addresses.
pub mod payload {
    use crate::call::function;

    /// Where a TEE sees its private memory, on every board.
    pub const BASE: u64 = 0xd000_0000;

    /// The stack of each thread of a TEE that uses `ravelin-tee-payload`.
    pub const STACK_SIZE: u64 = 32 << 10;

    /// Ends the call, with registers 1 to 4 as the caller's 0 to 3. It returns with the thread's
    /// next call in registers 0 to 7.
    pub const RETURN: u32 = function(6, 0);
    /// For OP-TEE's RPCs: gives the caller registers 1 to 3 as its 0 to 2, and keeps the thread. It
    /// returns with the registers 0 to 7 of the caller's "return from RPC".
    pub const SUSPEND: u32 = function(6, 1);
    /// Stops the thread as an interrupt would.
    pub const YIELD: u32 = function(6, 2);
    /// Logs the text in a buffer (arguments 0 and 1), where the guest can read it. A TEE may log 32
    /// lines at once and then two a second.
    pub const LOG: u32 = function(6, 3);
    /// Prints the text on the console only, and ends the TEE.
    pub const PANIC: u32 = function(6, 4);
    /// Returns the [`Holding`] of all of a range (arguments 0 and 1).
    pub const HOLDING: u32 = function(6, 5);
    /// Like [`LOG`], for a line of an application inside the TEE. These have a limit of their own.
    pub const LOG_APP: u32 = function(6, 6);
    /// Like [`LOG`], to the console only. These have a limit of their own too.
    pub const LOG_PRIVATE: u32 = function(6, 7);

    /// Fills a buffer (arguments 0 and 1) with a 32-byte key that only this device gives, and only
    /// to this TEE. Argument 2 is 0 for a key bound to the TEE's name, which outlives updates, or 1
    /// for one bound to its measurement too.
    pub const KEY: u32 = function(7, 0);
    /// Fills a buffer (arguments 0 and 1) with 32 random bytes that the guest cannot influence.
    pub const RANDOM: u32 = function(7, 1);

    /// The function of the call that announces the TEE's own interrupt, whose number is argument 0.
    pub const INTERRUPT: u32 = function(6, 0xff);

    /// How a TEE holds some of the guest's pages. The guest can take them back at any time.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[cfg_attr(feature = "defmt", derive(defmt::Format))]
    pub struct Holding(pub u64);

    impl Holding {
        /// Not all of them, or not all alike.
        pub const NONE: Self = Self(0);
        /// The guest shares them, for reading.
        pub const LENT_READ_ONLY: Self = Self(1);
        /// The guest shares them.
        pub const LENT: Self = Self(2);
        /// They are the TEE's alone.
        pub const GIVEN: Self = Self(3);
    }
}

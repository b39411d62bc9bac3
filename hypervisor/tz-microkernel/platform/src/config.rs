//! The system that the kernel runs, as the signed image stores it.
//!
//! The tool has checked it for overlaps and dangling names, and the loader its signature, so the
//! kernel trusts it. Numbers are little-endian.

use ravelin_tz_sdk::abi::MAX_NAME;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Range;

/// The version of this layout and of [`Boot`]. The kernel of a format 1 image has the same
/// [`Config`], and reads [`Boot`] only as far as `image_secrets`.
pub const FORMAT: u32 = 2;
/// The most guests and tasks together.
pub const MAX_PARTITIONS: usize = 16;
/// The most ports.
pub const MAX_PORTS: usize = 32;
/// The most capabilities that a partition starts with. The rest of its space is for grants.
pub const MAX_INITIAL_CAPABILITIES: usize = 48;
/// Interrupts are numbered below this.
pub const INTERRUPTS: usize = 96;
/// Where a task's stack and program may lie in its address space.
pub const TASK_ADDRESSES: Range = Range::new(0x10_0000, 8 << 20);
/// The top of a task's stack, and the start of its program.
pub const TASK_BASE: u32 = 0x20_0000;
/// In place of a gate: no guest can be given the device.
pub const NO_GATE: u8 = u8::MAX;

/// In [`Partition::is_guest`]: the guest is denied the private timer and watchdog.
pub const NO_PRIVATE_TIMER: u8 = 1 << 1;

/// The kinds of [`Capability`], and of the kernel's other objects.
pub mod kind {
    /// A port. `start` is its number.
    pub const PORT: u8 = 0;
    /// A lock. `start` is its number.
    pub const LOCK: u8 = 1;
    /// The event gate.
    pub const EVENTS: u8 = 2;
    /// The partition itself.
    pub const PARTITION: u8 = 3;
    /// Its memory and slices.
    pub const MEMORY: u8 = 4;
    /// `count` pages of registers at `start`, behind `gate`.
    pub const DEVICE: u8 = 5;
    /// An interrupt. `start` is its number.
    pub const INTERRUPT: u8 = 6;
    /// The kernel's log.
    pub const LOG: u8 = 7;
    /// The board's reset.
    pub const RESET: u8 = 8;
    /// Slices of on-chip memory, made at run time.
    pub const SLICES: u8 = 9;
    /// Cached pages, made at run time.
    pub const PAGES: u8 = 10;
    /// Pages of a guest that runs with its caches off.
    pub const UNCACHED_PAGES: u8 = 11;
}

/// A name in UTF-8, padded with zeros.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Name(pub [u8; MAX_NAME]);

impl Name {
    /// The name without its padding.
    #[inline(never)]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// The whole system.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Config {
    /// [`FORMAT`].
    pub format: u32,
    /// Which of the board's machines it is laid out for.
    pub machine: u32,
    /// Domain 0's time in each cycle, in microseconds.
    pub budget: u32,
    /// The length of its slices, in microseconds.
    pub slice: u32,
    /// How many of `partitions` are used.
    pub partition_count: u32,
    /// The ports. No capability names an unused one.
    pub ports: [Port; MAX_PORTS],
    /// The partitions, in the order of their domains.
    pub partitions: [Partition; MAX_PARTITIONS],
}

impl Config {
    /// The partitions that exist.
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions[..MAX_PARTITIONS.min(self.partition_count as usize)]
    }
}

/// A port.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Port {
    /// The partition that receives from it.
    pub owner: u8,
    /// Not zero if it names senders.
    pub privileged: u8,
}

/// A guest or a task.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Partition {
    /// Its name, and that of its part of the image.
    pub name: Name,
    /// Zero for a task. For a guest it is 1, perhaps with [`NO_PRIVATE_TIMER`].
    pub is_guest: u8,
    /// Higher is more urgent.
    pub priority: u8,
    /// The first slice of on-chip memory that it owns.
    pub first_slice: u8,
    /// How many it owns.
    pub slice_count: u8,
    /// Its own domain's time in each cycle, in microseconds, or 0 to run in domain 0.
    pub budget: u32,
    /// How many faults restart it before one halts it.
    pub restarts: u32,
    /// How long it may be stuck, in microseconds, or 0 for ever.
    pub watchdog: u32,
    /// The most calls that it may make in a cycle.
    pub max_calls: u32,
    /// Its memory, at the addresses that it uses.
    pub memory: Range,
    /// Where that memory really is.
    pub physical_start: u32,
    /// How much of it, from the start, may be written. The rest of a task's is code.
    pub writable_size: u32,
    /// What is reset when it starts: its program and zeros. On a board, its first start resets all
    /// of `memory`.
    pub cleared: Range,
    /// Where its part of the image goes, inside `cleared`.
    pub load_address: u32,
    /// Where it starts, plus one for Thumb code.
    pub entry: u32,
    /// How many of `capabilities` are used.
    pub capability_count: u32,
    /// What it starts with.
    pub capabilities: [Capability; MAX_INITIAL_CAPABILITIES],
}

impl Partition {
    /// Whether it is a guest, and not a task.
    pub fn is_guest(&self) -> bool {
        self.is_guest != 0
    }

    /// The capabilities that exist.
    pub fn capabilities(&self) -> &[Capability] {
        &self.capabilities[..MAX_INITIAL_CAPABILITIES.min(self.capability_count as usize)]
    }
}

/// A capability that a partition starts with.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Capability {
    /// What the partition looks it up by.
    pub name: Name,
    /// One of [`kind`].
    pub kind: u8,
    /// For a device, its bit in [`Exposure::gates`](crate::Exposure::gates), or [`NO_GATE`].
    pub gate: u8,
    /// Depends on the kind.
    pub count: u16,
    /// Depends on the kind.
    pub start: u32,
    /// Its rights.
    pub rights: u32,
}

/// What the loader hands to the kernel. All of it lies in secure memory, verified and decrypted.
#[repr(C)]
pub struct Boot {
    /// The frequency of the timers.
    pub timer_frequency: u32,
    /// The system.
    pub config: &'static Config,
    /// Each partition's program.
    pub programs: [Range; MAX_PARTITIONS],
    /// Each partition's key from the image's encryption key.
    pub image_secrets: [[u8; 32]; MAX_PARTITIONS],
    /// Each partition's key from the device's own secret, if the loader holds one.
    pub secrets: [[u8; 32]; MAX_PARTITIONS],
    /// Whether it does.
    pub has_secrets: bool,
    /// Which of the board's UARTs is the console.
    pub console: u32,
    /// How the board is emulated, in the board's own terms, or 0.
    pub emulation: u32,
}

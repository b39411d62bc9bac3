//! A kernel that unpacks itself, so that no loader has to know of compression.
//!
//! It is an arm64 Image like any other, and runs as the guest. From a 2 MiB boundary, its memory holds:
//!
//! ```text
//! header | Layout | unpacker, stack | DEFLATE stream | gap to a 2 MiB boundary | the kernel, its .bss
//! ```
//!
//! The file ends with the stream. The header's size covers all of it, so the loader keeps the device
//! tree and the initramfs clear of the kernel. Linux takes what lies below it as free memory.
#![no_std]
#![forbid(unsafe_code)]

use zerocopy::little_endian::U64;
use zerocopy::{Immutable, IntoBytes};

/// An arm64 kernel lies at its header's offset from a multiple of this.
pub const BLOCK: u64 = 2 << 20;
/// The most memory that the unpacker can map.
pub const MOST_MEMORY: u64 = 512 << 20;

/// What the tool writes after the header. Offsets are from the header's start.
#[derive(Clone, Copy, Debug, Immutable, IntoBytes)]
#[repr(C)]
pub struct Layout {
    /// Where the compressed kernel is.
    pub stream_offset: U64,
    /// Its length.
    pub stream_size: U64,
    /// Where the kernel goes, which is above the stream.
    pub kernel_offset: U64,
    /// The length of its file.
    pub kernel_size: U64,
    /// The end of its memory, which is at most [`MOST_MEMORY`].
    pub memory_size: U64,
}

impl Layout {
    /// Where it lies in the file.
    pub const OFFSET: usize = 64;
}

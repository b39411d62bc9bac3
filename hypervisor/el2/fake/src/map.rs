//! The machine's addresses.

use std::ops::Range;

use ravelin_abi::tee::{Header, payload};
use ravelin_hal::PAGE_SIZE;

/// How many cores there are.
pub const CORES: usize = 2;
/// The TEE that sees only what it is lent or given.
pub const PLAIN: usize = 0;
/// The TEE that speaks OP-TEE's ABI, and so also sees the guest's pages.
pub const OPTEE: usize = 1;

/// The guest's RAM: one block. The TEEs follow it, and then the hypervisor.
pub const RAM: Range<u64> = 0x20_0000..0x40_0000;
/// The hypervisor's own memory.
pub const IMAGE: Range<u64> = 0x50_0000..0x60_0000;
/// A page of the guest's device registers.
pub const DEVICE: u64 = 0x3f00_0000;
/// The doorbell.
pub const DOORBELL: u64 = 0x3fc0_0000;
/// Where each TEE sees its one page of private memory.
pub const PRIVATE: u64 = payload::BASE;

pub(crate) const PART_SIZE: u64 = Header::SIZE as u64 + 8;
pub(crate) const TEE_SIZE: u64 = 0x8_0000;

/// Where the loader put a TEE.
pub const fn placement(tee: usize) -> u64 {
    RAM.end + tee as u64 * TEE_SIZE
}

/// Where its private page really is.
pub const fn private_page(tee: usize) -> u64 {
    placement(tee + 1) - PAGE_SIZE
}

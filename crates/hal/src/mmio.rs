//! A real device's registers.

use crate::{GuestAddress, PAGE_SIZE, Registers};

/// Memory-mapped registers within one page. Offsets wrap in that page, so even one that a guest
/// chose reaches no other device. An access is rounded down to its own alignment.
///
/// Where the exception handler skips an access that ends in a bus error, as Ravelin's does at EL2,
/// a read gives zero and a write is dropped. Accesses are ordered among themselves, but not against
/// memory: call [`Mmio::barrier`] before one that makes a device read memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Mmio<const WRAPS: bool = true>(usize);

/// [`Mmio`] that adds offsets as they are. It can span pages, and it saves the instructions of the
/// wrap where the base is not a constant.
pub type UnboundedMmio = Mmio<false>;

impl Mmio {
    /// The registers from `address` to the end of its page.
    ///
    /// # Safety
    /// 1. The page that holds `address` is mapped as device memory whenever the result is used,
    ///    and holds no Rust object.
    /// 2. If the device can reach memory, whoever holds the result never aims it at a Rust object.
    pub const unsafe fn new(address: u64) -> Self {
        Self(address as usize)
    }

    /// Where the guest sees the register at `offset`.
    #[inline]
    pub const fn address(self, offset: u32) -> GuestAddress {
        GuestAddress(self.locate::<u32>(offset) as u64)
    }

    /// The offset of the register that the guest sees at `address`.
    #[inline]
    pub const fn offset(self, address: GuestAddress) -> u32 {
        address.0.wrapping_sub(self.0 as u64) as u32
    }

    /// Completes all earlier memory and device accesses.
    #[inline]
    pub fn barrier() {
        #[cfg(all(any(target_arch = "aarch64", target_arch = "arm"), target_os = "none"))]
        // SAFETY: a barrier changes no register and no memory.
        let () = unsafe { core::arch::asm!("dsb sy", options(nostack, preserves_flags)) };
    }
}

impl UnboundedMmio {
    /// The registers from `address` on.
    ///
    /// # Safety
    /// The conditions of [`Mmio::new`] hold for `address` plus every offset that is ever used with
    /// the result, and each such sum is aligned for its access.
    pub const unsafe fn unbounded(address: usize) -> Self {
        Self(address)
    }
}

/// Defines the read and the write of one width. `$load` is AArch64's instruction for that read.
macro_rules! accessors {
    ($read:ident, $write:ident, $width:ty, $load:literal) => {
        #[doc = concat!("Reads the `", stringify!($width), "` at `offset`.")]
        #[inline(always)]
        pub fn $read(self, offset: u32) -> $width {
            let address = self.locate::<$width>(offset);
            cfg_select! {
                all(target_arch = "aarch64", target_os = "none") => {
                    // A load that is skipped leaves its register as it was, so that starts as zero.
                    let mut value = 0;
                    // SAFETY: the constructor's caller vouched for every address from `locate`.
                    unsafe { core::arch::asm!($load, inout(reg) value, in(reg) address, options(nostack, preserves_flags)) };
                    value
                }
                // SAFETY: the constructor's caller vouched for every address from `locate`.
                _ => { unsafe { (address as *const $width).read_volatile() } }
            }
        }

        #[doc = concat!("Writes the `", stringify!($width), "` at `offset`.")]
        #[inline(always)]
        pub fn $write(self, offset: u32, value: $width) {
            // SAFETY: the constructor's caller vouched for every address from `locate`.
            unsafe { (self.locate::<$width>(offset) as *mut $width).write_volatile(value) }
        }
    };
}

impl<const WRAPS: bool> Mmio<WRAPS> {
    accessors!(read, write, u32, "ldr {:w}, [{}]");
    accessors!(read_halfword, write_halfword, u16, "ldrh {:w}, [{}]");
    accessors!(read_byte, write_byte, u8, "ldrb {:w}, [{}]");

    /// The registers from `offset` on, in the same device.
    #[inline]
    pub const fn at(self, offset: u32) -> Self {
        Self(self.locate::<u32>(offset))
    }

    /// The address of the `T` at `offset`.
    #[inline(always)]
    const fn locate<T>(self, offset: u32) -> usize {
        const PAGE: usize = PAGE_SIZE as usize;
        let sum = self.0.wrapping_add(offset as usize);
        match WRAPS {
            true => self.0 & !(PAGE - 1) | sum & (PAGE - size_of::<T>()),
            false => sum,
        }
    }
}

impl<const WRAPS: bool> Registers for Mmio<WRAPS> {
    #[inline(always)]
    fn read(&mut self, offset: u32) -> u32 {
        Self::read(*self, offset)
    }

    #[inline(always)]
    fn write(&mut self, offset: u32, value: u32) {
        Self::write(*self, offset, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(4096))]
    struct Pages([u8; 8192]);

    #[test]
    fn no_offset_leaves_the_page_or_misaligns_an_access() {
        let mut pages = Pages([0; _]);
        let base = (&raw mut pages).expose_provenance();
        // SAFETY: the page is this test's own RAM, which it reads only after the last write.
        let device = unsafe { Mmio::new(base as u64 + 0x10) };
        device.write(0x1003, 0x0403_0201);
        device.write_halfword(u32::MAX, 0x0605);
        device.at(4).write_byte(0x2001, 7);
        assert_eq!((device.read_byte(2), device.read_halfword(5)), (3, 0x700));
        assert_eq!(pages.0[0xe..0x16], [5, 6, 1, 2, 3, 4, 0, 7]);
        assert_eq!(pages.0[4096..], [0; 4096]);
    }

    #[test]
    fn unbounded_registers_span_pages() {
        let mut pages = Pages([0; _]);
        // SAFETY: the one offset is an aligned word of this test's own RAM.
        let device = unsafe { Mmio::unbounded((&raw mut pages).expose_provenance()) };
        device.write(0x1004, 9);
        assert_eq!((pages.0[4], pages.0[0x1004]), (0, 9));
    }
}

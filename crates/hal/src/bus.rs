//! Memory as a bus master sees it.

use crate::{Access, Denied, GuestAddress, GuestMemory};

/// An address as a device that masters the bus uses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct BusAddress(pub u32);

/// A bus on which RAM repeats, with one window of peripherals laid over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BusMap {
    /// RAM starts again at every multiple of this power of two.
    pub alias_size: u32,
    /// The start of the alias that no cache on the bus sits in front of.
    pub uncached_alias: BusAddress,
    /// The start of the peripherals, which run to the end of their alias.
    pub peripherals: BusAddress,
}

impl BusMap {
    /// The RAM behind `length` bytes from `start`, unless they leave their alias or reach the
    /// peripherals.
    #[inline]
    pub fn ram(&self, start: BusAddress, length: u32) -> Result<GuestAddress, Denied> {
        let offset = self.offset(start);
        let same_alias_as_peripherals = start.0 ^ self.peripherals.0 < self.alias_size;
        let limit = match same_alias_as_peripherals {
            true => self.offset(self.peripherals),
            false => self.alias_size,
        };
        match u64::from(offset) + u64::from(length) <= u64::from(limit) {
            true => Ok(GuestAddress(offset.into())),
            false => Err(Denied),
        }
    }

    /// Like [`Self::ram`], and the guest must be allowed this access to all of it.
    #[inline]
    pub fn guest_ram(
        &self,
        memory: &(impl GuestMemory + ?Sized),
        start: BusAddress,
        length: u32,
        access: Access,
    ) -> Result<GuestAddress, Denied> {
        let ram = self.ram(start, length)?;
        memory
            .allows(ram, length.into(), access)
            .then_some(ram)
            .ok_or(Denied)
    }

    /// The same RAM through the uncached alias.
    ///
    /// A write left in a cache on the bus could reach a page after the guest has lost it.
    #[inline]
    pub fn uncached(&self, address: BusAddress) -> BusAddress {
        BusAddress(self.uncached_alias.0 | self.offset(address))
    }

    #[inline]
    fn offset(&self, address: BusAddress) -> u32 {
        address.0 & (self.alias_size - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUS: BusMap = BusMap {
        alias_size: 0x4000_0000,
        uncached_alias: BusAddress(0xC000_0000),
        peripherals: BusAddress(0x7E00_0000),
    };

    #[test]
    fn every_alias_names_the_same_ram() {
        for alias in 0..4 {
            let address = BusAddress(alias << 30 | 0x1234);
            assert_eq!(BUS.ram(address, 4), Ok(GuestAddress(0x1234)));
            assert_eq!(BUS.uncached(address), BusAddress(0xC000_1234));
        }
    }

    #[test]
    fn peripherals_hide_ram_in_their_alias_only() {
        assert_eq!(BUS.ram(BusAddress(0x7E00_0000), 4), Err(Denied));
        assert_eq!(BUS.ram(BusAddress(0x7DFF_FFFC), 8), Err(Denied));
        assert!(BUS.ram(BusAddress(0x7DFF_FFFC), 4).is_ok());
        assert!(BUS.ram(BusAddress(0xFE00_0000), 4).is_ok());
    }

    #[test]
    fn range_that_leaves_its_alias_is_denied() {
        assert_eq!(BUS.ram(BusAddress(0x3FFF_FFFC), 8), Err(Denied));
        assert_eq!(BUS.ram(BusAddress(u32::MAX), u32::MAX), Err(Denied));
    }
}

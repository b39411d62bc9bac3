//! How the Pi's bus masters see memory, and the shadows that they read.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_hal::{BusAddress, BusMap, Registers};
use ravelin_uberapp_api::{Error, Mmio, Setup};

/// RAM repeats every gibibyte. The last alias goes round the VideoCore's cache.
pub const BUS: BusMap = BusMap {
    alias_size: 0x4000_0000,
    uncached_alias: BusAddress(0xC000_0000),
    peripherals: BusAddress(0x7E00_0000),
};

/// Uncached memory that only the hypervisor and devices can reach.
pub struct Shadow(&'static [AtomicU32]);

impl Shadow {
    pub fn new(setup: &dyn Setup, bytes: usize) -> Result<Self, Error> {
        setup.uncached(bytes / 4).map(Self)
    }

    pub fn bus_address(&self) -> BusAddress {
        BUS.uncached(BusAddress(self.0.as_ptr() as u32))
    }
}

impl Registers for Shadow {
    #[inline]
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4].load(Relaxed)
    }

    #[inline]
    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4].store(value, Relaxed);
    }
}

/// The registers of a device that shares a [`Shadow`]: accesses to the two stay in order.
pub struct Ordered(pub Mmio);

impl Registers for Ordered {
    #[inline]
    fn read(&mut self, offset: u32) -> u32 {
        let value = self.0.read(offset);
        Mmio::barrier();
        value
    }

    #[inline]
    fn write(&mut self, offset: u32, value: u32) {
        Mmio::barrier();
        self.0.write(offset, value);
    }
}

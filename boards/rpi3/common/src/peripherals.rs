//! The allow-list. A page of registers that is not named here is never mapped for the guest.

use core::ops::Range;

use ravelin_hal::{Mmio, PAGE_SIZE};

use crate::map;

/// On what terms the guest may have a peripheral.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Terms {
    /// Always: Linux needs it, and a guard watches whatever in it could do harm.
    Essential,
    /// Unless board.toml reserves it. It cannot reach memory, or only through a guard.
    Reservable,
    /// Only if board.toml gives up isolation for it.
    Unguarded,
}

/// Some pages of one peripheral. One with several ranges has an entry for each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Peripheral {
    /// Its name in board.toml.
    pub name: &'static str,
    /// Its registers.
    pub range: Range<u64>,
    /// On what terms the guest has it.
    pub terms: Terms,
}

const fn at(name: &'static str, offset: u64, pages: u64, terms: Terms) -> Peripheral {
    let start = map::DEVICES.start + offset;
    Peripheral {
        name,
        range: start..start + pages * PAGE_SIZE,
        terms,
    }
}

const fn page(name: &'static str, registers: Mmio, terms: Terms) -> Peripheral {
    at(name, registers.address(0).0 - map::DEVICES.start, 1, terms)
}

/// Every peripheral that a guest can have, by address.
pub const ALL: &[Peripheral] = {
    use Terms::{Essential, Reservable, Unguarded};
    &[
        at("system-timer", 0x3000, 1, Reservable),
        at("gpu", 0x4000, 1, Unguarded), // The transposer.
        at("mphi", 0x6000, 1, Unguarded),
        page("dma", map::DMA, Essential),
        at("power", 0xa000, 1, Essential), // The bridges to power domains.
        page("interrupts", map::ARM_CONTROL, Essential),
        page("power", map::POWER, Essential),
        at("clocks", 0x10_1000, 2, Essential),
        page("rng", map::RNG, Reservable),
        page("gpio", map::GPIO, Essential),
        page("uart0", map::UART0, Reservable),
        page("sdhost", map::SDHOST, Essential),
        at("pcm", 0x20_3000, 1, Reservable),
        at("spi0", 0x20_4000, 1, Reservable),
        at("i2c0", 0x20_5000, 1, Reservable),
        at("gpu", 0x20_6000, 4, Unguarded), // Pixel valves, DPI and DSI 0.
        at("pwm", 0x20_c000, 1, Reservable),
        at("thermal", 0x21_2000, 1, Reservable),
        at("i2c-target", 0x21_4000, 1, Reservable),
        page("uart1", map::AUX, Reservable),
        page("emmc", map::EMMC, Essential),
        at("gpu", 0x40_0000, 6, Unguarded), // The scaler.
        at("smi", 0x60_0000, 1, Reservable),
        at("gpu", 0x70_0000, 1, Unguarded), // DSI 1.
        at("camera", 0x80_0000, 3, Unguarded),
        at("i2c1", 0x80_4000, 1, Reservable),
        at("i2c2", 0x80_5000, 1, Reservable),
        at("gpu", 0x80_6000, 3, Unguarded), // Composite video, a pixel valve and HDMI.
        at("gpu", 0x90_2000, 1, Unguarded), // HDMI.
        // The rest of its span is FIFOs, and a second window on its DMA registers.
        page("usb", map::USB, Reservable),
        at("gpu", 0xc0_0000, 1, Unguarded), // V3D.
        page("dma", map::DMA_15, Essential),
        page("interrupts", map::LOCAL, Essential),
    ]
};

/// The entries of [`ALL`] whose bits are set.
pub fn select(bits: u64) -> impl Iterator<Item = &'static Peripheral> {
    (0..)
        .zip(ALL)
        .filter(move |(bit, _)| bits >> bit & 1 != 0)
        .map(|(_, peripheral)| peripheral)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_in_order_without_overlaps_and_fits_a_mask() {
        assert!(
            ALL.windows(2)
                .all(|pair| pair[0].range.end <= pair[1].range.start)
        );
        assert!(ALL.len() <= u64::BITS as usize);
    }

    #[test]
    fn no_setting_gives_the_guest_the_otp_controller() {
        assert!(!ALL.iter().any(|it| it.range.contains(&0x3f20_f000)));
    }
}

//! The board's physical addresses.

use core::ops::Range;

use ravelin_hal::{GuestAddress, Mmio};

/// All device registers. RAM lies below them.
pub const DEVICES: Range<u64> = 0x3f00_0000..0x4000_1000;
/// Where the firmware's stub has core `n` wait for an address: the word at this plus `8 * n`.
pub const SPIN_TABLE: u64 = 0xd8;
/// Where the guest sees the code in which its cores wait to be started.
pub const PARKING: GuestAddress = GuestAddress(0x4010_0000);
/// Where the guest sees the doorbell.
pub const DOORBELL: GuestAddress = GuestAddress(0x4011_0000);

/// The higher of the two addresses at which the firmware loads `kernel8.img`.
pub const HIGH_LOAD_ADDRESS: u64 = 0x20_0000;

/// The registers at this offset from the first device.
const fn device(offset: u64) -> Mmio {
    assert!(offset < DEVICES.end - DEVICES.start);
    // SAFETY: the address is within `DEVICES`, which the loader and the hypervisor identity-map as
    // device memory. The tool only reads these constants' addresses.
    unsafe { Mmio::new(DEVICES.start + offset) }
}

/// DMA channels 0 to 14.
pub const DMA: Mmio = device(0x7000);
/// DMA channel 15.
pub const DMA_15: Mmio = device(0xe0_5000);
/// The page of the peripherals' interrupt controller and the VideoCore's mailboxes.
pub const ARM_CONTROL: Mmio = device(0xb000);
/// The peripherals' interrupt controller.
pub const INTERRUPTS: Mmio = device(0xb200);
/// The Arm's mailboxes to and from the VideoCore.
pub const MAILBOX: Mmio = device(0xb880);
/// The power manager, with the watchdog.
pub const POWER: Mmio = device(0x10_0000);
/// The control and the divisor of the watchdog's clock.
pub const WATCHDOG_CLOCK: Mmio = device(0x10_10e8);
/// The random number generator.
pub const RNG: Mmio = device(0x10_4000);
/// The pins.
pub const GPIO: Mmio = device(0x20_0000);
/// The PL011 UART.
pub const UART0: Mmio = device(0x20_1000);
/// The SD controller that has the card.
pub const SDHOST: Mmio = device(0x20_2000);
/// The mini UART, and two SPI controllers.
pub const AUX: Mmio = device(0x21_5000);
/// The SD controller that has the Wi-Fi chip.
pub const EMMC: Mmio = device(0x30_0000);
/// The USB controller.
pub const USB: Mmio = device(0x98_0000);
/// The cores' own interrupt controller, timers and mailboxes.
pub const LOCAL: Mmio = device(0x100_0000);
/// The register in [`LOCAL`] that routes the first core's timers. The other cores' follow.
pub const TIMER_CONTROL: u32 = 0x40;
/// Its bit that makes EL2's timer a FIQ.
pub const EL2_TIMER_FIQ: u32 = 1 << 6;

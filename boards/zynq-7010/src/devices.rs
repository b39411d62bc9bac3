//! The devices that partitions can be given.

use ravelin_tz_platform::config::NO_GATE;
use ravelin_tz_platform::{Device, Range};

use crate::machine::Machine;

/// What opens a device to the non-secure world. Gates 0 to 14 are the bits of the register
/// `security6_apb_slaves`, and each of these has a register to itself.
pub mod gate {
    /// The first SD controller.
    pub const SDIO0: u8 = 16;
    /// The second.
    pub const SDIO1: u8 = 17;
    /// All of the FPGA behind the first general-purpose port.
    pub const AXI_GP0: u8 = 18;
    /// And behind the second.
    pub const AXI_GP1: u8 = 19;
}

/// A device.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Peripheral {
    /// Its name in board.toml.
    pub name: &'static str,
    /// Its registers.
    pub address: u32,
    /// How many pages of them a task can map.
    pub pages: u16,
    /// Its gate, or [`NO_GATE`] if only tasks can have it.
    pub gate: u8,
    /// Its first interrupt.
    pub interrupt: Option<u8>,
    /// Whether it reads and writes memory by itself.
    pub is_bus_master: bool,
}

const fn device(name: &'static str, address: u32, gate: u8, interrupt: u8) -> Peripheral {
    Peripheral {
        name,
        address,
        pages: 1,
        gate,
        interrupt: Some(interrupt),
        is_bus_master: false,
    }
}

const fn master(name: &'static str, address: u32, gate: u8, interrupt: u8) -> Peripheral {
    Peripheral {
        is_bus_master: true,
        ..device(name, address, gate, interrupt)
    }
}

const fn fpga(name: &'static str, address: u32, gate: u8) -> Peripheral {
    Peripheral {
        pages: 256,
        interrupt: None,
        ..device(name, address, gate, 0)
    }
}

const ZYNQ: &[Peripheral] = &[
    device("uart0", 0xe000_0000, 6, 59),
    device("uart1", 0xe000_1000, 7, 82),
    master("usb0", 0xe000_2000, 13, 53),
    master("usb1", 0xe000_3000, 14, 76),
    device("i2c0", 0xe000_4000, 3, 57),
    device("i2c1", 0xe000_5000, 4, 80),
    device("spi0", 0xe000_6000, 8, 58),
    device("spi1", 0xe000_7000, 9, 81),
    device("can0", 0xe000_8000, 0, 60),
    device("can1", 0xe000_9000, 1, 83),
    device("gpio", 0xe000_a000, 2, 52),
    master("ethernet0", 0xe000_b000, 11, 54),
    master("ethernet1", 0xe000_c000, 12, 77),
    // The flash may hold the boot image.
    device("qspi", 0xe000_d000, NO_GATE, 51),
    master("sd0", 0xe010_0000, gate::SDIO0, 56),
    master("sd1", 0xe010_1000, gate::SDIO1, 79),
    // Its gate shares a register with that of the TrustZone registers, which stays shut.
    device("ttc0", 0xf800_1000, NO_GATE, 42),
    fpga("axi-gp0", 0x4000_0000, gate::AXI_GP0),
    fpga("axi-gp1", 0x8000_0000, gate::AXI_GP1),
];

/// `virt` has no gates: what is secure there is fixed.
const VIRT: &[Peripheral] = &[
    device("uart0", 0x0900_0000, 0, 33),
    device("uart1", 0x0904_0000, NO_GATE, 40),
];

/// The Zynq's registers that `devices` cannot grant, and the key that gives them to a guest.
const OTHERS: &[(&str, Range, Option<&str>)] = &[
    ("slcr", Range::new(0xf800_0000, 0x1000), None),
    ("ttc1", Range::new(0xf800_2000, 0x1000), None),
    ("dmac", Range::new(0xf800_3000, 0x2000), None),
    ("swdt", Range::new(0xf800_5000, 0x1000), None),
    ("ddrc", Range::new(0xf800_6000, 0x1000), None),
    ("devcfg", Range::new(0xf800_7000, 0x1000), None),
    (
        "private-timer",
        Range::new(0xf8f0_0600, 0x40),
        Some("private_timer"),
    ),
];

/// The interrupts of TTC 1, which is the kernel's clock on the Zynq.
pub const KERNEL_INTERRUPTS: core::ops::RangeInclusive<u32> = 69..=71;

/// A machine's devices.
pub fn of(machine: Machine) -> &'static [Peripheral] {
    match machine {
        Machine::Zynq => ZYNQ,
        Machine::Virt => VIRT,
    }
}

/// The device that has a register at `address`, and the key that grants it to a guest or a task.
#[inline(never)]
pub fn at(machine: Machine, address: u32, is_guest: bool) -> Option<Device> {
    for device in of(machine) {
        if address.wrapping_sub(device.address) >> 12 < device.pages.into() {
            return Some(Device {
                name: device.name,
                start: device.address,
                key: (!is_guest || device.gate != NO_GATE).then_some("devices"),
            });
        }
    }
    let mut others = OTHERS.iter().filter(|_| machine == Machine::Zynq);
    let &(name, Range { start, .. }, key) = others.find(|other| other.1.holds(address, 1))?;
    let key = key.filter(|_| is_guest);
    Some(Device { name, start, key })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(address: u32, is_guest: bool) -> Option<(&'static str, Option<&'static str>)> {
        at(Machine::Zynq, address, is_guest).map(|device| (device.name, device.key))
    }

    #[test]
    fn key_is_named_only_if_it_would_grant_the_device_to_that_kind_of_partition() {
        assert_eq!(found(0xe000_0fff, true), Some(("uart0", Some("devices"))));
        assert_eq!(found(0xf800_1000, false), Some(("ttc0", Some("devices"))));
        assert_eq!(found(0xf800_1000, true), Some(("ttc0", None)));
        let timer = "private-timer";
        assert_eq!(
            found(0xf8f0_0628, true),
            Some((timer, Some("private_timer")))
        );
        assert_eq!(found(0xf8f0_0628, false), Some((timer, None)));
        assert_eq!(found(0xf800_0008, true), Some(("slcr", None)));
    }

    #[test]
    fn memory_and_another_machines_registers_are_no_device() {
        assert_eq!(
            [0, 0x4010_0000, u32::MAX].map(|it| found(it, true)),
            [None; 3]
        );
        assert_eq!(at(Machine::Virt, 0xf800_0008, true), None);
    }
}

//! Starting the cores: out of the firmware's stub into the hypervisor, then into the guest.

use ravelin_arch::{address_of, cache};
use ravelin_el2::{Entry, Guest};
use ravelin_hal::HostAddress;
use ravelin_rpi3_common::CORES;
use ravelin_rpi3_common::map::{EL2_TIMER_FIQ, LOCAL, PARKING, SPIN_TABLE, TIMER_CONTROL};

#[cfg(target_os = "none")]
core::arch::global_asm!(include_str!("parking.S"), PARKING_32 = const PARKING_32);

/// The offset of the 32-bit loop in the parking page.
const PARKING_32: u64 = 0x40;
/// The first core's mailbox registers. Each core has one control word, and four of the others.
const MAILBOX_CONTROL: u32 = 0x50;
const MAILBOX_0_SET: u32 = 0x80;
const MAILBOX_0_CLEAR: u32 = 0xc0;
const MAILBOX_3_READ: u32 = 0xcc;
/// In a control word: mailbox 0 raises an IRQ while it is not zero.
const MAILBOX_0_IRQ: u32 = 1;
/// What the firmware tells a 32-bit kernel that the board is.
const MACHINE_BCM2708: u64 = 3138;

pub fn parking_page() -> HostAddress {
    HostAddress(address_of!(ravelin_parking))
}

fn slot(core: usize) -> u64 {
    SPIN_TABLE + 8 * core as u64
}

/// Sets the word that a core waits on, with its caches off.
fn set_slot(core: usize, address: u64) {
    // SAFETY: the spin table is RAM that EL2 maps in place, and the slot is an aligned word of it.
    unsafe { (slot(core) as *mut u64).write_volatile(address) };
    cache::flush(slot(core)..slot(core + 1));
}

/// Sends a waiting core to `address`.
///
/// The core is either in the firmware's `wfe` loop, which needs an event, or in the loader's `wfi`
/// loop, which needs an interrupt. The loader's own timer cannot be relied on for that: QEMU stops
/// serving timers if a synchronous read of the card consumes its main loop's wake-up.
pub fn release(core: usize, address: u64) {
    set_slot(core, address);
    aarch64_cpu::asm::sev();
    let (local, core) = (LOCAL, core as u32);
    local.write(MAILBOX_CONTROL + 4 * core, MAILBOX_0_IRQ);
    local.write(MAILBOX_0_SET + 16 * core, 1);
}

/// The first core enters the kernel. The others wait as the firmware would have them, but at EL1.
pub fn prepare(core: usize, guest: &Guest) -> Entry {
    LOCAL.write(TIMER_CONTROL + 4 * core as u32, EL2_TIMER_FIQ);
    let (pc, registers) = match (core, guest.is_64_bit) {
        (0, true) => (guest.entry, [guest.boot_data, 0, 0, 0, 0, 0]),
        (0, false) => (guest.entry, [0, MACHINE_BCM2708, guest.boot_data, 0, 0, 0]),
        (_, true) => (PARKING.0, [0, 0, 0, 0, 0, slot(core)]),
        (_, false) => {
            let mailbox = LOCAL.address(MAILBOX_3_READ + 16 * core as u32);
            (PARKING.0 + PARKING_32, [0, 0, 0, 0, 0, mailbox.0])
        }
    };
    Entry { pc, registers }
}

/// Undoes [`release`] once every core has arrived, so that the guest finds the spin table and the
/// mailboxes as the firmware leaves them.
pub fn finish_release() {
    let local = LOCAL;
    for core in 0..CORES {
        set_slot(core, 0);
        local.write(MAILBOX_CONTROL + 4 * core as u32, 0);
        local.write(MAILBOX_0_CLEAR + 16 * core as u32, u32::MAX);
    }
}

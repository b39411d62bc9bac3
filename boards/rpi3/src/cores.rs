//! Starting the cores: out of the firmware's stub into the hypervisor, then into the guest.

use ravelin_arch::{address_of, cache, instructions};
use ravelin_el2::{Entry, Guest};
use ravelin_hal::{HostAddress, Registers};
use ravelin_rpi3_common::CORES;
use ravelin_rpi3_common::map::{EL2_TIMER_FIQ, LOCAL, PARKING, SPIN_TABLE, TIMER_CONTROL};

#[cfg(target_os = "none")]
core::arch::global_asm!(include_str!("parking.S"), PARKING_32 = const PARKING_32);

/// The offset of the 32-bit loop in the parking page.
const PARKING_32: u64 = 0x40;
const MAILBOX_3_READ: u32 = 0xcc;
/// What the firmware tells a 32-bit kernel that the board is.
const MACHINE_BCM2708: u64 = 3138;

pub fn parking_page() -> HostAddress {
    HostAddress(address_of!(ravelin_parking))
}

fn slot(core: usize) -> u64 {
    SPIN_TABLE + 8 * core as u64
}

/// Sets the word that a core waits on, with its caches off.
pub fn release(core: usize, address: u64) {
    // SAFETY: the spin table is RAM that holds nothing of ours.
    unsafe { (slot(core) as *mut u64).write_volatile(address) };
    cache::flush(slot(core)..slot(core + 1));
    // SAFETY: it only wakes cores.
    unsafe { instructions!("sev") };
}

/// The first core enters the kernel. The others wait as the firmware would have them, but at EL1.
pub fn prepare(core: usize, guest: &Guest) -> Entry {
    { LOCAL }.write(TIMER_CONTROL + 4 * core as u32, EL2_TIMER_FIQ);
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

/// Empties the spin table once every core has left it, so that it is the guest's to fill.
pub fn clear_spin_table() {
    (0..CORES).for_each(|core| release(core, 0));
}

//! Ravelin's passive hypervisor. Linux keeps every core, timer and interrupt, and TEEs run only when
//! they are called. The shim supplies every address, from the device tree.
#![no_std]

mod gic;
mod interrupts;
mod keys;
mod measurements;
mod psci;
mod secure_world;
mod shared_bits;

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::machine::{DOORBELL, Grant, Handover, Machine};
use ravelin_el2::Board;
use ravelin_uberapp_api::{GuestAddress, Mmio, Uberapp};
use spin::Once;

static BOARD: Board = Board {
    has_tick: false,
    devices: 0..1 << 32,
    doorbell: GuestAddress(DOORBELL),
    try_put,
    release_core: None,
    prepare_core: psci::prepare_core,
    system_register: interrupts::system_register,
    before_fatal: |_| {},
    reset: psci::reset,
};

static MACHINE: Once<Machine> = Once::new();
/// Needed before the MMU is on, and so before [`MACHINE`].
static UART: AtomicU64 = AtomicU64::new(0);

ravelin_el2::around_tees!(gic::before_tee, gic::after_tee);

/// # Safety
/// It is the first thing that `ravelin_main` does, with the shim's record.
pub unsafe fn main(handover: *mut Handover) -> ! {
    // SAFETY: the core wipes the record only after the last use of this.
    let Handover {
        machine,
        secret,
        seed,
        image,
        ..
    } = unsafe { &*handover };
    UART.store(machine.uart, Relaxed);
    // SAFETY: nothing else has run, and the shim describes the board.
    let guest =
        unsafe { ravelin_el2::start(&BOARD, handover.cast(), machine.cores as usize, false) };
    MACHINE.call_once(|| *machine);
    keys::keep((image.device_id != [0; 16]).then_some(secret), seed);
    measurements::keep(zerocopy::transmute_ref!(image));
    for [start, end] in machine.devices {
        guest.pass_device(start..end);
    }
    for grant in grants(Grant::DEVICE) {
        guest.give_device(
            grant.tee.into(),
            GuestAddress(grant.seen_at),
            grant.host..grant.host + grant.size,
        );
    }
    gic::start();
    let has = |kind| grants(kind).next().is_some();
    let uberapps: [(bool, &dyn Uberapp); _] = [
        (true, &psci::Psci),
        (true, &keys::TEE_KEYS),
        (true, &keys::Wiper),
        (true, &measurements::Measurements),
        (has(Grant::INTERRUPT), &interrupts::Interrupts),
        (has(Grant::BITS), &shared_bits::SharedBits),
        (true, &secure_world::SecureWorld),
    ];
    guest.run(
        uberapps
            .into_iter()
            .filter_map(|(on, uberapp)| on.then_some(uberapp)),
    )
}

fn machine() -> &'static Machine {
    MACHINE.wait()
}

fn grants(kind: u16) -> impl Iterator<Item = &'static Grant> {
    machine()
        .grants
        .iter()
        .take_while(|grant| grant.kind != 0)
        .filter(move |grant| grant.kind == kind)
}

/// The registers at an address that the shim found in the device tree.
#[inline]
fn device(address: u64) -> Mmio {
    // SAFETY: EL2 maps everything that is not RAM as device memory, in place.
    unsafe { Mmio::new(address) }
}

fn try_put(byte: u8) -> bool {
    // SAFETY: the shim found a PL011 there.
    unsafe { ravelin_arch::console::try_put_pl011(UART.load(Relaxed), byte) }
}

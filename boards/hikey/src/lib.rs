//! Ravelin's passive hypervisor. Linux keeps every core, timer and interrupt, and TEEs run only when
//! they are called. The shim supplies every address, from the device tree.
#![no_std]

mod bus_masters;
mod gic;
mod interrupts;
mod keys;
mod measurements;
mod secure_world;
mod shared_bits;

use core::fmt;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use ravelin_abi::machine::{DOORBELL, Grant, Handover, Machine};
use ravelin_arch::cache;
use ravelin_el2::arch::Boot;
use ravelin_el2::{Entry, Guest, Hypervisor, Platform, psci};
use ravelin_uberapp_api::{GuestAddress, Mmio, Reset, Uberapp};
use spin::Once;
use zeroize::Zeroize;

static HYPERVISOR: Hypervisor<Hikey> = Hypervisor::new(Hikey);

ravelin_el2::exceptions!(HYPERVISOR: Hikey);

static MACHINE: Once<Machine> = Once::new();
/// Needed before the MMU is on, and so before [`MACHINE`].
static UART: AtomicU64 = AtomicU64::new(0);

/// The shim's record, for as long as it holds the secret.
static HANDOVER: AtomicPtr<Handover> = AtomicPtr::new(core::ptr::null_mut());

struct Hikey;

impl Platform for Hikey {
    const HAS_TICK: bool = false;
    const HAS_PSCI: bool = true;
    const DEVICES: Range<u64> = 0..1 << 32;
    const DOORBELL: GuestAddress = GuestAddress(DOORBELL);

    fn print(&self, text: fmt::Arguments<'_>) {
        ravelin_arch::console::print_raw(try_put, text);
    }

    fn prepare_core(&self, _: usize, guest: &Guest) -> Entry {
        gic::start_core();
        Entry::new(guest.entry, guest.boot_data)
    }

    fn access_system_register(&self, encoding: [u8; 4], value: Option<u64>) -> Option<u64> {
        interrupts::system_register(encoding, value)
    }

    #[inline(always)]
    fn before_tee(&self, is_interruptible: bool) -> u64 {
        gic::before_tee(is_interruptible)
    }

    #[inline(always)]
    fn after_tee(&self, saved: u64) {
        gic::after_tee(saved);
    }

    fn before_fatal(&self, _: fmt::Arguments<'_>) {
        wipe_secrets();
    }

    fn reset(&self, kind: Reset) -> ! {
        psci::reset(self, kind)
    }

    ravelin_el2::armv8_processor!();
}

/// Runs the hypervisor, from the shim's record.
pub fn main(boot: Boot) -> ! {
    let handover = boot.as_ptr().cast::<Handover>();
    // SAFETY: the shim, which alone starts this image, writes a whole `Handover`. These fields
    // follow its `BootRecord`, and their last use comes before any wipe.
    let (machine, image, secret, seed) = unsafe {
        (
            &(*handover).machine,
            &(*handover).image,
            &(*handover).secret,
            &(*handover).seed,
        )
    };
    UART.store(machine.uart, Relaxed);
    HANDOVER.store(handover, Relaxed);
    let guest = boot.start(&HYPERVISOR, machine.cores as usize, false);
    let machine = MACHINE.call_once(|| *machine);
    keys::keep((image.device_id != [0; 16]).then_some(secret), seed);
    measurements::keep(zerocopy::transmute_ref!(image));
    wipe_handover();
    for &[start, end] in machine.holes.iter().filter(|[start, end]| start < end) {
        guest.remove_ram(start..end);
    }
    guest.never_give(&machine.unscrubbed);
    for &[start, end] in &machine.devices {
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
        (true, &keys::TEE_KEYS),
        (true, &keys::Wiper),
        (true, &measurements::Measurements),
        (machine.withholds_bus_masters != 0, &bus_masters::BusMasters),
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

/// Wipes the secret and the seed, wherever this boot has got to. It takes no lock.
fn wipe_secrets() {
    wipe_handover();
    keys::wipe();
}

fn wipe_handover() {
    let handover = HANDOVER.load(Relaxed);
    HANDOVER.store(core::ptr::null_mut(), Relaxed);
    if !handover.is_null() {
        // SAFETY: the record is still the shim's, and `main` has finished with both fields or never
        // runs again.
        let (secret, seed) = unsafe { (&mut (*handover).secret, &mut (*handover).seed) };
        secret.zeroize();
        seed.zeroize();
        flush(secret);
        flush(seed);
    }
}

/// Writes a value back to RAM: what is wiped only in the cache outlives a reset.
fn flush<T>(value: &T) {
    let start = core::ptr::from_ref(value).addr() as u64;
    cache::flush(start..start + size_of::<T>() as u64);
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

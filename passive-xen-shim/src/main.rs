//! The image that a boot loader starts in Xen's place. Its memory is Linux's afterwards.
#![no_std]
#![no_main]

extern crate alloc;

mod boot;
mod secrets;
mod tees;

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::boot::LoaderSettings;
use ravelin_abi::machine::Handover;
use ravelin_abi::tee::payload;
use ravelin_loader::{MAX_TREE, parse_tree, tree_size};
use ravelin_loader_runtime::{self as runtime, SETTINGS, fatal};
use ravelin_xen_shim::{HEAP_SIZE, console, ram};
use zerocopy::{FromZeros, IntoBytes};

use crate::secrets::Place;

const PAGE: u64 = 4096;

static UART: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "C" fn ravelin_loader_main(address: u64) -> ! {
    // Without a tree there is no console to complain on.
    let Some(blob) = find_tree(address) else {
        ravelin_arch::halt()
    };
    // SAFETY: the boot loader put the tree there, and each wipe is the shim's last use of it.
    unsafe { secrets::note(Place::Tree, blob.clone()) };
    let Ok(tree) = parse_tree(bytes(blob.clone())) else {
        secrets::wipe();
        ravelin_arch::halt()
    };
    // SAFETY: only this core runs the shim.
    unsafe { runtime::on_fatal(secrets::wipe) };
    UART.store(console(tree).unwrap_or(0), Relaxed);
    // SAFETY: nothing has logged yet. `UART` is zero or the PL011 that the tree names, and is device
    // memory both with the MMU off and in the map below.
    unsafe {
        runtime::attach(
            |byte| ravelin_arch::console::try_put_pl011(UART.load(Relaxed), byte),
            reset,
        )
    };

    let (mut start, mut end) = (u64::MAX, 0);
    ram(tree, |bank| {
        (start, end) = (start.min(bank.start), end.max(bank.end))
    });
    if start > end || end > payload::BASE {
        fatal(format_args!(
            "the device tree must describe RAM, and all of it below {:#x}",
            payload::BASE
        ));
    }
    let span = start.next_multiple_of(PAGE)..end / PAGE * PAGE;
    let image = ravelin_arch::mmu::image().start + LoaderSettings::IMAGE_OFFSET;
    let heap = image + SETTINGS.image_size.get()..image + SETTINGS.image_size.get() + HEAP_SIZE;
    // SAFETY: the MMU is off, and the header's size made the boot loader leave the heap free.
    unsafe {
        runtime::map(span.clone(), 0..1 << 32);
        runtime::heap::give(heap.clone());
        secrets::note(Place::Heap, heap.clone());
    }

    let mut handover = Handover::new_zeroed();
    handover.machine.uart = UART.load(Relaxed);
    let record = handover.as_mut_bytes().as_mut_ptr_range();
    let record = record.start.expose_provenance() as u64..record.end.addr() as u64;
    // SAFETY: `record` is the RAM of `handover`. Until it is forgotten below, only a fatal error
    // wipes it, after which nothing reads it.
    unsafe { secrets::note(Place::Handover, record) };
    let in_use = [ravelin_arch::mmu::image().start..heap.end, blob];
    match boot::prepare(tree, bytes(image..heap.start), span, in_use, &mut handover) {
        // SAFETY: the hypervisor is at `entry`. The record is all that it needs from the shim.
        Ok(entry) => unsafe {
            secrets::note(Place::Handover, 0..0);
            secrets::wipe();
            runtime::leave(entry, handover.as_bytes())
        },
        Err(error) => fatal(format_args!("{error}")),
    }
}

fn find_tree(address: u64) -> Option<Range<u64>> {
    let address = Some(address).filter(|&address| address != 0 && address.is_multiple_of(8))?;
    let size = tree_size(bytes(address..address + 8)).ok()?;
    (size <= MAX_TREE).then(|| address..address + size as u64)
}

/// Something that the boot loader put in RAM.
fn bytes(range: Range<u64>) -> &'static [u8] {
    // SAFETY: the boot loader vouches that the range is RAM. It does not change while it is read:
    // one core runs, and the shim writes only to memory that it has found free.
    unsafe {
        core::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
    }
}

/// Asks the firmware to reset the board, with PSCI's `SYSTEM_RESET`.
fn reset() -> ! {
    // SAFETY: the call does not return, and if it fails no register is used again.
    #[cfg(target_os = "none")]
    unsafe {
        core::arch::asm!("smc #0", in("x0") 0x8400_0009_u64, clobber_abi("C"));
    }
    ravelin_arch::halt()
}

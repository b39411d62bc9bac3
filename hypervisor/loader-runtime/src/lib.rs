//! The processor under a loader: its entry, its MMU, its failures and its exit.
//!
//! A loader is linked by `loader.ld`, runs wherever it is put, and defines
//! `extern "C" fn ravelin_loader_main(boot_data: u64) -> !`.
#![no_std]

#[cfg(target_os = "none")]
mod developer_log;
pub mod heap;
mod scrub;

use core::fmt;
use core::ops::Range;

use aarch64_cpu::registers::{CurrentEL, Readable, VBAR_EL2, Writeable};
use ravelin_abi::boot::LoaderSettings;
use ravelin_arch::console::{self, TryPut};
use ravelin_arch::mmu::{self, El2, map_in_place};
use ravelin_arch::{address_of, cache};
use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Memory};
pub use scrub::scrub;

unsafe extern "C" {
    /// What the tool wrote after the header.
    #[link_name = "ravelin_loader_settings"]
    pub safe static SETTINGS: LoaderSettings;

    fn ravelin_leave(argument: u64, entry: u64) -> !;
}

static SPACE: AddressSpace<El2, 12> = AddressSpace::new(El2);
static mut CONSOLE: TryPut = |_| true;
static mut ON_FATAL: fn() = || {};
static mut RESET: fn() -> ! = ravelin_arch::halt;

/// Chooses where lines go and how the board is reset after a fatal error, and catches exceptions.
///
/// # Safety
/// It is the first thing that the loader does.
pub unsafe fn attach(console: TryPut, reset: fn() -> !) {
    // SAFETY: only this core runs the loader, and nothing has read either static yet.
    unsafe { (CONSOLE, RESET) = (console, reset) };
    if CurrentEL.read(CurrentEL::EL) != 2 {
        fatal(format_args!(
            "not started at EL2: boot the raw image, on a machine with virtualization"
        ));
    }
    VBAR_EL2.set(address_of!(ravelin_loader_vectors));
}

/// Makes [`fatal`] call `wipe` once it has printed its message. The MMU may be off then.
///
/// # Safety
/// Only one core runs the loader.
pub unsafe fn on_fatal(wipe: fn()) {
    // SAFETY: the caller guarantees that no other core can be reading the static.
    unsafe { ON_FATAL = wipe };
}

/// Turns on the MMU and caches.
///
/// # Safety
/// 1. The MMU is off, and only this core runs the loader.
/// 2. `ram` is RAM and holds the loader. It may lie within `devices`, the rest of which holds no
///    Rust object.
pub unsafe fn map(ram: Range<u64>, devices: Range<u64>) {
    let (mut editor, guard) = (
        SPACE.edit_unlocked(),
        GuestAddress(address_of!(__stack_guard)),
    );
    let mut areas = [(devices, Memory::Device), (ram, Memory::Normal)].into_iter();
    let mapped = areas
        .try_for_each(|(range, memory)| {
            map_in_place(&mut editor, range, memory, Permissions::READ_WRITE)
        })
        // SAFETY: only this core runs, and the map is an identity map, so every pointer stays valid.
        .and_then(|()| unsafe { mmu::start(&SPACE, |editor| editor.unmap(guard, PAGE_SIZE)) });
    if let Err(error) = mapped {
        fatal(format_args!("the loader cannot map memory: {error}"));
    }
}

/// Copies bytes to RAM, where a core with its caches off will see them.
///
/// # Safety
/// The `bytes.len()` bytes at `address` are mapped RAM, and hold neither `bytes` nor anything else
/// that the loader still uses.
pub unsafe fn place(address: u64, bytes: &[u8]) {
    defmt::trace!("copying {=usize} bytes to {=u64:#x}", bytes.len(), address);
    // SAFETY: the caller guarantees that the destination is writable, unused and apart from `bytes`.
    unsafe {
        bytes
            .as_ptr()
            .copy_to_nonoverlapping(address as *mut u8, bytes.len())
    };
    cache::flush(address..address + bytes.len() as u64);
}

/// Zeros RAM, behind the caches too.
///
/// # Safety
/// The range is RAM, and nothing reads it again through an existing reference.
pub unsafe fn wipe(range: Range<u64>) {
    // SAFETY: the caller guarantees that the range is writable and unused.
    unsafe { (range.start as *mut u8).write_bytes(0, (range.end - range.start) as usize) };
    cache::flush(range);
}

/// Zeroes the stack below the caller's frame, in RAM as well as in the cache.
#[cfg(target_os = "none")]
pub fn wipe_stack() {
    let bottom = address_of!(__stack_guard) + PAGE_SIZE;
    let top: u64;
    // SAFETY: nothing below the stack pointer is live, and no exception returns to the loader.
    unsafe {
        core::arch::asm!(
            "mov {top}, sp",
            "2: stp xzr, xzr, [{next}], #16",
            "cmp {next}, {top}",
            "b.lo 2b",
            top = out(reg) top,
            next = inout(reg) bottom => _,
        );
    }
    cache::flush(bottom..top);
}

/// Enters the hypervisor with the MMU off.
///
/// # Safety
/// [`place`] has copied a hypervisor to `entry`, and `record` is the handover that it expects.
pub unsafe fn leave(entry: u64, record: &[u8]) -> ! {
    let address = record.as_ptr().expose_provenance() as u64;
    cache::flush(address..address + record.len() as u64);
    // SAFETY: all that the hypervisor reads is in RAM, and this code runs at its physical address.
    unsafe { ravelin_leave(address, entry) }
}

/// Prints a line.
pub fn log(text: fmt::Arguments<'_>) {
    console::print(console(), text);
}

fn console() -> TryPut {
    // SAFETY: only this core runs the loader, and only `attach` writes the static.
    unsafe { CONSOLE }
}

/// Prints why the board cannot boot, and resets it: another boot may clear the fault.
pub fn fatal(text: fmt::Arguments<'_>) -> ! {
    log(format_args!("fatal: {text}"));
    // SAFETY: only this core runs the loader, and only `on_fatal` writes the static.
    unsafe { ON_FATAL() };
    ravelin_arch::pause_before_restart();
    // SAFETY: only this core runs the loader, and only `attach` writes the static.
    unsafe { RESET() }
}

#[cfg(target_os = "none")]
mod entry {
    use aarch64_cpu::registers::{ELR_EL2, ESR_EL2};

    use super::*;

    core::arch::global_asm!(
        ravelin_arch::entry_macros!(),
        include_str!("entry.S"),
        exception = sym exception,
        IMAGE_OFFSET = const LoaderSettings::IMAGE_OFFSET,
        SETTINGS_SIZE = const size_of::<LoaderSettings>(),
    );

    extern "C" fn exception() -> ! {
        let (syndrome, offset) = (
            ESR_EL2.get(),
            ELR_EL2.get().wrapping_sub(mmu::image().start),
        );
        fatal(format_args!(
            "exception in the loader: syndrome {syndrome:#x}, offset {offset:#x}"
        ))
    }

    #[panic_handler]
    fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
        fatal(format_args!("the loader failed: {info}"))
    }
}

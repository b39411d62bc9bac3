//! The processor under the loader: its entry, its MMU, its failures and its exit.

use core::fmt;

use aarch64_cpu::registers::{CurrentEL, ELR_EL2, ESR_EL2, Readable, VBAR_EL2, Writeable};
use ravelin_arch::mmu::{self, El2, map_in_place};
use ravelin_arch::{address_of, cache};
use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};
use ravelin_rpi3_common::settings::LoaderSettings;
use ravelin_rpi3_common::{CORES, console, map};
use ravelin_stage2::{AddressSpace, Memory};

core::arch::global_asm!(
    include_str!("entry.S"),
    main = sym crate::main,
    exception = sym exception,
    LOCAL = const map::LOCAL.address(0).0,
    TIMER_CONTROL = const map::TIMER_CONTROL,
    EL2_TIMER_FIQ = const map::EL2_TIMER_FIQ,
    SPIN_TABLE = const map::SPIN_TABLE,
    IMAGE_OFFSET = const map::IMAGE_OFFSET,
    SETTINGS_SIZE = const size_of::<LoaderSettings>(),
);

unsafe extern "C" {
    /// What the tool wrote after the header.
    #[link_name = "ravelin_loader_settings"]
    pub safe static SETTINGS: LoaderSettings;

    fn ravelin_leave(argument: u64, entry: u64) -> !;
}

static SPACE: AddressSpace<El2, 8> = AddressSpace::new(El2);

/// Finds the console, and turns on the MMU and caches.
///
/// # Safety
/// It is the first thing that the loader does.
pub unsafe fn start() {
    console::choose();
    if CurrentEL.read(CurrentEL::EL) != 2 {
        fatal(format_args!(
            "not started at EL2: boot kernel8.img itself, with the firmware's own stub"
        ));
    }
    VBAR_EL2.set(address_of!(ravelin_loader_vectors));
    let mut editor = SPACE.edit_unlocked();
    let ram = 0..map::DEVICES.start;
    let guard = GuestAddress(address_of!(__stack_guard));
    let started = map_in_place(&mut editor, ram, Memory::Normal, Permissions::READ_WRITE)
        .and_then(|()| {
            map_in_place(
                &mut editor,
                map::DEVICES,
                Memory::Device,
                Permissions::READ_WRITE,
            )
        })
        // SAFETY: the MMU is off, the other cores wait in the firmware, and all is mapped in place.
        .and_then(|()| unsafe { mmu::start(&SPACE, |editor| editor.unmap(guard, PAGE_SIZE)) });
    if let Err(error) = started {
        fatal(format_args!("the loader cannot map memory: {error}"));
    }
    let park = address_of!(ravelin_loader_park).to_le_bytes();
    for core in 1..CORES as u64 {
        // SAFETY: it is that core's word of the spin table.
        unsafe { place(map::SPIN_TABLE + 8 * core, &park) };
    }
    aarch64_cpu::asm::sev();
}

/// Copies bytes to RAM, where a core with its caches off will see them.
///
/// # Safety
/// Nothing that the loader still needs is at `address`.
pub unsafe fn place(address: u64, bytes: &[u8]) {
    // SAFETY: as the caller promises.
    unsafe {
        bytes
            .as_ptr()
            .copy_to_nonoverlapping(address as *mut u8, bytes.len())
    };
    cache::flush(address..address + bytes.len() as u64);
}

/// Enters the hypervisor with the MMU off.
///
/// # Safety
/// It has been placed at `entry`.
pub unsafe fn leave(entry: u64, record: &[u8]) -> ! {
    let address = record.as_ptr().expose_provenance() as u64;
    cache::flush(address..address + record.len() as u64);
    // SAFETY: all that the hypervisor reads is in RAM, and this code runs at its physical address.
    unsafe { ravelin_leave(address, entry) }
}

/// Zeroes the stack below the caller's frame, in RAM as well as in the cache.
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

/// Prints a line of the log.
pub fn log(text: fmt::Arguments<'_>) {
    ravelin_arch::console::print(console::try_put, format_args!("loader: {text}"));
}

/// Prints why the board cannot boot, and stops.
pub fn fatal(text: fmt::Arguments<'_>) -> ! {
    ravelin_arch::console::print(console::try_put, format_args!("fatal: {text}"));
    ravelin_arch::halt()
}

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

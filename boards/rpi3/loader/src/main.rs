//! The Raspberry Pi 3's `kernel8.img`: it verifies an image, places its parts, prepares the guest's
//! device tree and enters the hypervisor. Its memory is then the guest's.
#![no_std]
#![no_main]

mod card;
mod display;
mod machine;
mod mailbox;
mod otp;
mod secret;
mod slots;
mod source;

use core::cell::Cell;
use core::convert::Infallible;
use core::ops::Range;

use ravelin_abi::boot::BootRecord;
use ravelin_arch::mmu;
use ravelin_hal::PAGE_SIZE;
use ravelin_loader::{BootData, Error, Loaded, MAX_BOOT_DATA, Plan};
use ravelin_loader_runtime::{heap, scrub, wipe};
use ravelin_rpi3_common::handover::Handover;
use ravelin_rpi3_common::ranges::gaps;
use ravelin_rpi3_common::{emulator, map};
use ravelin_signed_image::Image;
use zerocopy::{FromZeros, IntoBytes};

#[unsafe(no_mangle)]
extern "C" fn ravelin_loader_main(boot_data: u64) -> ! {
    // SAFETY: this is the loader's first Rust code, so the MMU is off and one core runs it.
    unsafe { machine::start() };
    let Err(error) = boot(boot_data);
    machine::fatal(format_args!("{error}"))
}

/// The firmware's copy may lie wherever a part belongs.
fn copy_boot_data(address: u64) -> &'static mut [u8] {
    #[repr(align(8))]
    struct Copy([u8; MAX_BOOT_DATA]);
    static mut COPY: Copy = Copy([0; _]);

    let room = if address == 0 {
        0
    } else {
        map::DEVICES.start.saturating_sub(address)
    };
    let size = room.min(MAX_BOOT_DATA as u64) as usize;
    // SAFETY: the one call of this function makes the only reference to `COPY`. `size` fits in that,
    // and stops short of the devices, so the source is mapped RAM.
    unsafe {
        let copy = (&raw mut COPY.0).cast::<u8>();
        if size != 0 {
            copy.copy_from(address as *const u8, size);
        }
        core::slice::from_raw_parts_mut(copy, size)
    }
}

fn boot(boot_data: u64) -> Result<Infallible, Error> {
    let (mut handover, firmware) = (Handover::new_zeroed(), copy_boot_data(boot_data));
    secret::take_from_tree(firmware, &mut handover.record.provenance)?;
    secret::restore_emulated_otp(firmware);
    let firmware = BootData::parse(firmware)?;
    if let BootData::Tree(tree) = firmware {
        // SAFETY: the firmware's own tree is there, and only its copy is used. It may hold a secret.
        unsafe { wipe(boot_data..boot_data + tree.data().len() as u64) };
    }
    let ram = firmware.ram()?;
    let ram = ram.start..ram.end.min(map::DEVICES.start) & !(PAGE_SIZE - 1);
    defmt::debug!(
        "boot data from {=u64:#x}, RAM {=u64:#x}..{=u64:#x}",
        boot_data,
        ram.start,
        ram.end
    );
    // The first page holds the firmware's stub, in which other cores may still be waiting.
    let in_use = [0..PAGE_SIZE, mmu::image(), source::embedded_image()];
    // SAFETY: the rest of RAM is unused, since the boot data has been copied into the loader.
    unsafe { scrub(gaps(ram.clone(), &in_use), emulator::is_running()) };
    handover.report.has_scrubbed = 1;
    let frame_buffer = Cell::new(0..0);
    let entry = source::load(ram.end, &mut handover, &|image, record| {
        place(image, firmware, ram.clone(), record, &frame_buffer)
    });
    let Range { start, end } = frame_buffer.into_inner();
    handover.report.frame_buffer_start = start as u32;
    handover.report.frame_buffer_end = end as u32;
    machine::wipe_stack();
    // SAFETY: `entry` comes from `place`, which copied a verified hypervisor to that address.
    unsafe { machine::leave(entry, handover.as_bytes()) }
}

/// Puts a verified image's parts where they belong, and returns the hypervisor's entry point.
fn place(
    image: &Image<'_>,
    firmware: BootData<'_>,
    ram: Range<u64>,
    record: &mut BootRecord,
    frame_buffer: &Cell<Range<u64>>,
) -> Result<u64, Error> {
    let in_use_end = image.bytes().as_ptr_range().end.addr() as u64;
    let mut plan = Plan::new(image, ram.clone(), in_use_end)?;
    if let (Some((request, scratch)), BootData::Tree(_)) = (plan.display, firmware) {
        // SAFETY: the address comes from the plan, and `ram` is all of the cores' RAM.
        plan.frame_buffer = unsafe { display::make(request, scratch, ram.end) };
    }
    frame_buffer.set(plan.frame_buffer.as_ref().map_or(0..0, |it| it.pages()));

    // SAFETY: the plan keeps the heap apart from the loader, the image and every part.
    unsafe { heap::give(plan.heap.clone()) };
    let (boot_data, bytes) = firmware.for_guest(&plan)?;
    for (address, bytes) in plan
        .copies
        .into_iter()
        .flatten()
        .chain([(boot_data, &bytes[..])])
    {
        // SAFETY: the plan keeps each range in RAM, and apart from the loader, the image and the heap.
        unsafe { machine::place(address, bytes) };
    }

    let (kernel_address, kernel) = plan.kernel;
    defmt::debug!(
        "hypervisor and TEEs at {=u64:#x}..{=u64:#x}, kernel at {=u64:#x}, boot data at {=u64:#x}",
        plan.reserved.start,
        plan.reserved.end,
        kernel_address,
        boot_data
    );
    let loaded = Loaded {
        ram,
        kernel,
        kernel_address,
        is_64_bit: plan.is_64_bit,
        boot_data,
        tees: &plan.tees,
        manifest: &image.bytes()[..image.manifest().head_size()],
    };
    loaded.write_record::<Handover>(record);
    Ok(plan.entry)
}

//! Unpacks the kernel that follows it, and enters that as the arm64 boot protocol requires.
#![no_std]
#![no_main]

mod mmu;

use core::{iter, slice};

use miniz_oxide::inflate::decompress_slice_iter_to_slice;
use ravelin_arch::{address_of, cache};
use ravelin_unpacker::Layout;

core::arch::global_asm!(
    ravelin_arch::entry_macros!(),
    include_str!("entry.S"),
    main = sym main,
    LAYOUT_SIZE = const size_of::<Layout>(),
);

unsafe extern "C" {
    #[link_name = "ravelin_unpacker_layout"]
    safe static LAYOUT: Layout;
}

extern "C" fn main(device_tree: u64) -> ! {
    let start = address_of!(__image_start);
    let (entry, end) = (
        start + LAYOUT.kernel_offset.get(),
        start + LAYOUT.memory_size.get(),
    );
    // SAFETY: this runs once, with the MMU off. The header asks for this range of RAM, from a 2 MiB
    // boundary, and the tool keeps it within `MOST_MEMORY`.
    let enabled = unsafe { mmu::enable(start..end) };
    // SAFETY: the tool has put both within that range, above the stack and apart from each other.
    let (stream, kernel) = unsafe {
        let stream = (start + LAYOUT.stream_offset.get()) as *const u8;
        (
            slice::from_raw_parts(stream, LAYOUT.stream_size.get() as usize),
            slice::from_raw_parts_mut(entry as *mut u8, LAYOUT.kernel_size.get() as usize),
        )
    };
    // The loader has checked the stream's hash, so it carries no checksum.
    let unpacked = decompress_slice_iter_to_slice(kernel, iter::once(stream), false, true);
    assert!(unpacked == Ok(kernel.len()));

    // Linux starts with its caches off. No line may stay dirty, to land later on what it writes then.
    cache::flush(start..end);
    cache::invalidate_instructions();
    // SAFETY: a whole kernel is at `entry`, in RAM as well as in the caches.
    unsafe { enabled.leave(entry, device_tree) }
}

/// It has no console. An update that stops here is never confirmed, and so falls back.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        aarch64_cpu::asm::wfi();
    }
}

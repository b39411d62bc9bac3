//! The trusted OS's binary: the library's kernel, on AArch64 in a passive VM.

#![no_std]
#![no_main]

extern crate alloc;

mod arch;
mod developer_log;
mod heap;
mod machine;

use ravelin_abi::tee::payload::{self, BASE};
use ravelin_abi::trusted_os::{Item, STACK_SIZE, bundle_size, read_bundle};
use ravelin_tee::kernel::{Config, Kernel};

use crate::arch::{Start, hypervisor, mmu};
use crate::machine::PassiveVm;

static KERNEL: spin::once::Once<Kernel<PassiveVm>, hypervisor::Yield> = spin::once::Once::new();

unsafe extern "C" {
    /// The end of the binary, where the tool appends the bundle.
    static __bundle: u8;
}

/// `entry.S` comes here on each thread's first call.
#[unsafe(no_mangle)]
extern "C" fn thread_main(start: &Start) -> ! {
    let kernel = kernel(start);
    let (thread, mut call) = (kernel.thread(), start.call);
    loop {
        call = hypervisor::finish(kernel.serve(&thread, &call));
    }
}

/// The first thread to get here sets up memory and the kernel. This is out of line so that its
/// frame does not stay on the stack.
#[inline(never)]
fn kernel(start: &Start) -> &'static Kernel<PassiveVm> {
    KERNEL.call_once(|| {
        mmu::protect_kernel();
        let stacks = (BASE + start.memory_size - start.threads * STACK_SIZE) as usize;
        let bundle = &raw const __bundle;
        // SAFETY: from the binary's end to the stacks is the TEE's private memory, which the
        // hypervisor initialised. Nothing writes to it before the heap starts.
        let rest = unsafe { core::slice::from_raw_parts(bundle, stacks - bundle.addr()) };
        let size = bundle_size(rest).expect("the image has no bundle");
        // SAFETY: `call_once` runs this once, and `rest` is not used again. The heap gets only the
        // memory between the bundle and the stacks, so the bundle never changes.
        let bundle = unsafe {
            heap::start(bundle.addr() + size..stacks);
            core::slice::from_raw_parts(bundle, size)
        };
        ravelin_aws_lc::start(read_bundle(bundle).all(|item| item != Item::NoCryptoInstructions));
        assert!(
            start.guest_end <= mmu::GUEST_WINDOW_SIZE,
            "the guest's RAM is too high"
        );
        defmt::info!(
            "{=u64} threads, {=usize} KiB of heap, Linux's RAM at {=u64:#x}..{=u64:#x}",
            start.threads,
            (stacks - bundle.as_ptr_range().end.addr()) >> 10,
            start.guest_start,
            start.guest_end,
        );
        Kernel::new(Config::new(
            start.threads as u32,
            start.guest_start..start.guest_end,
            start.was_restarted != 0,
            bundle,
        ))
    })
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    loop {
        hypervisor::send_text(payload::PANIC, format_args!("{info}"));
    }
}

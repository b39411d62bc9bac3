//! The trusted OS's kernel. The hypervisor schedules its threads, so each is straight-line code.
//!
//! A call goes through `calls`, then `session`, into a TA, whose requests `syscall` serves.

#![no_std]
#![no_main]

extern crate alloc;

#[macro_use]
mod hypervisor;

mod arguments;
mod calls;
mod cpu;
mod guest;
mod handles;
mod heap;
mod inventory;
mod lease;
mod program;
mod random;
mod read_ahead;
mod record;
mod rpc;
mod session;
mod space;
mod store;
mod supplicant;
mod sync;
mod syscall;
mod system;
mod ta;
mod thread;

/// What the hypervisor tells a new thread.
#[repr(C)]
struct Start {
    call: [u64; 8],
    thread: u64,
    threads: u64,
    memory_size: u64,
    guest_start: u64,
    guest_end: u64,
    was_restarted: u64,
}

extern "C" fn main(start: &Start) -> ! {
    system::start(start);
    thread::Thread::run(start.thread as u32, |thread| {
        let mut call = start.call;
        loop {
            call = hypervisor::finish(calls::serve(thread, &call));
        }
    })
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    hypervisor::panic(format_args!("{info}"))
}

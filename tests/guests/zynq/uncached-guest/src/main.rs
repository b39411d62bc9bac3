//! A guest that runs with its MMU and caches off, and answers each request with the request.

#![cfg_attr(target_os = "none", no_std, no_main)]

use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE};

#[cfg(target_os = "none")]
core::arch::global_asm!(
    ".global _start",
    "_start: ldr sp, =guest_memory_end",
    "bl {main}",
    main = sym main,
);

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    ravelin_tz_sdk::exit(101)
}

fn serve() -> Result<(), Error> {
    let inbox = Capability::look_up("inbox")?;
    let mut buffer = [0; MAX_MESSAGE];
    loop {
        let request = inbox.receive_blocking(&mut buffer)?;
        request
            .reply
            .ok_or(Error::Empty)?
            .send(&buffer[..request.length])?;
    }
}

fn main() {
    ravelin_tz_sdk::exit(serve().map_or(1, |()| 0));
}

//! The kernel. The loader enters it with the verified system and the machine that it is on.

#![no_std]
#![no_main]

use ravelin_tz_platform::config::Boot;
use ravelin_zynq_7010::Machine;

#[unsafe(no_mangle)]
extern "C" fn kernel_main(boot: &'static Boot, machine: Machine) -> ! {
    // SAFETY: only the kernel's reset code calls this, with the loader's arguments.
    unsafe { ravelin_tz_microkernel::run(boot, machine.platform(boot.console)) }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let place = info.location();
    let (file, line) = place.map_or(("", 0), |place| (place.file(), place.line()));
    ravelin_tz_microkernel::fatal(file, line)
}

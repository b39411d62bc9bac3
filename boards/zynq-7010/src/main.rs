//! The kernel. The loader enters it with the verified system and the machine that it is on.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use ravelin_tz_microkernel::armv7;
use ravelin_tz_platform::config::Boot;
use ravelin_zynq_7010::{Board, KERNEL_FRAME_MARK, Machine, developer_log};

// A fatal error cannot trust the kernel's state, so it makes drivers of its own from these.
static IS_VIRT: AtomicBool = AtomicBool::new(false);
static CONSOLE: AtomicU32 = AtomicU32::new(0);

#[unsafe(no_mangle)]
extern "C" fn kernel_main(boot: &'static Boot, machine: Machine) -> ! {
    IS_VIRT.store(machine == Machine::Virt, Relaxed);
    CONSOLE.store(boot.console, Relaxed);
    developer_log::start(machine, boot.console, KERNEL_FRAME_MARK);
    // SAFETY: only the kernel's reset code calls this, once. The arguments are the loader's, which
    // has verified that the tool made this system for this machine.
    unsafe { armv7::run(boot, Board::new(machine, boot.console)) }
}

#[unsafe(no_mangle)]
extern "C" fn kernel_abort(address: u32) -> ! {
    fatal("an abort", address)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let place = info.location();
    let (file, line) = place.map_or(("", 0), |place| (place.file(), place.line()));
    fatal(file, line)
}

fn fatal(what: &str, place: u32) -> ! {
    let machine = match IS_VIRT.load(Relaxed) {
        true => Machine::Virt,
        false => Machine::Zynq,
    };
    armv7::fatal(&mut Board::new(machine, CONSOLE.load(Relaxed)), what, place)
}

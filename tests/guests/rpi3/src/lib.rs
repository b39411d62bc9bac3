//! The runtime of the bare-metal guests. Each is a binary that uses [`main!`] and prints what it
//! saw; its scenario judges. They run with the MMU off, which QEMU allows even for atomics.
#![no_std]
#![cfg(target_os = "none")]

pub mod attempts;
pub mod card;
pub mod firmware;

pub use ravelin_test_probe as probe;

use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU32, AtomicUsize};
use core::time::Duration;

use dtoolkit::fdt::Fdt;
use dtoolkit::{Node, Property};
pub use ravelin_abi as abi;
use ravelin_abi::status::{self, Status};
pub use ravelin_arch::{now, wait_until};
use spin::Once;
use spin::mutex::SpinMutex;
use zerocopy::FromZeros;

global_asm!(include_str!("entry.S"), start = sym start);

const MINI_UART: u64 = 0x3f21_5040;
const POWER: u64 = 0x3f10_0000;
/// The second UART of QEMU's `virt`, where a guest that needs one core and no device runs too.
const VIRT_UART: u64 = 0x0904_0000;
const SPIN_TABLE: u64 = 0xd8;

/// The job for the other cores, and its number.
type Job = (u32, fn(usize));

static TREE: AtomicUsize = AtomicUsize::new(0);
static JOB: SpinMutex<Job> = SpinMutex::new((0, |_| {}));
static FINISHED: AtomicU32 = AtomicU32::new(0);

/// Runs this function on the first core, then powers off.
#[macro_export]
macro_rules! main {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn guest_main() {
            $main();
        }
    };
}

/// Prints a line on the guest's console, which is the tool's stdout.
#[macro_export]
macro_rules! println {
    ($($argument:tt)*) => {
        $crate::print_line(format_args!($($argument)*))
    };
}

extern "C" fn start(tree: usize, core: usize) -> ! {
    unsafe extern "Rust" {
        safe fn guest_main();
    }
    if core == 0 {
        TREE.store(tree, SeqCst);
        guest_main();
        power_off();
    }
    let mut done = 0;
    loop {
        let (number, job) = *JOB.lock();
        if number == done {
            sleep();
        } else {
            job(core);
            done = number;
            FINISHED.fetch_add(1, SeqCst);
        }
    }
}

fn is_on_virt() -> bool {
    TREE.load(SeqCst) >= 0x4000_0000
}

/// Sleeps until the hypervisor's next tick, or an interrupt.
pub fn sleep() {
    // SAFETY: it only waits.
    unsafe { asm!("wfi") };
}

/// Runs `job` with each core's number on all four at once, and waits for them.
pub fn on_all_cores(job: fn(usize)) {
    static STARTED: Once = Once::new();
    FINISHED.store(0, SeqCst);
    let mut current = JOB.lock();
    *current = (current.0 + 1, job);
    drop(current);
    STARTED.call_once(|| {
        let entry = ravelin_arch::address_of!(guest_core_entry);
        (1..4).for_each(|core| write32(SPIN_TABLE + 8 * core, entry as u32));
    });
    job(0);
    while FINISHED.load(SeqCst) < 3 {
        sleep();
    }
}

#[doc(hidden)]
pub fn print_line(text: fmt::Arguments<'_>) {
    struct Uart;
    impl Write for Uart {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.bytes().for_each(|byte| {
                write32(
                    if is_on_virt() { VIRT_UART } else { MINI_UART },
                    byte.into(),
                )
            });
            Ok(())
        }
    }
    static UART: SpinMutex<Uart> = SpinMutex::new(Uart);
    let _ = writeln!(UART.lock(), "{text}");
}

/// Reads any physical address with a plain `ldr`.
pub fn read32(address: u64) -> u32 {
    let mut value = u32::MAX;
    // SAFETY: a load changes nothing of ours, and the vectors skip one that aborts.
    unsafe { asm!("ldr {:w}, [{}]", inout(reg) value, in(reg) address) };
    value
}

/// Writes any physical address with a plain `str`. A test guest may well damage itself.
pub fn write32(address: u64, value: u32) {
    // SAFETY: none is claimed: trying forbidden writes is this program's purpose.
    unsafe { asm!("str {:w}, [{}]", in(reg) value, in(reg) address) };
}

/// The syndrome of the last exception that `action` caused on this core, if any.
pub fn exception_in(action: impl FnOnce()) -> Option<u64> {
    let syndrome: u64;
    // SAFETY: only the vectors use this register.
    unsafe { asm!("msr tpidr_el1, xzr") };
    action();
    // SAFETY: as above.
    unsafe { asm!("mrs {}, tpidr_el1", out(reg) syndrome) };
    (syndrome != 0).then_some(syndrome)
}

/// Makes a hypercall with up to four arguments, and returns registers 0 to 3.
pub fn hypercall<const N: usize>(function: u32, arguments: [u64; N]) -> [u64; 4] {
    let mut x = [function.into(), 0, 0, 0, 0];
    x[1..=N].copy_from_slice(&arguments);
    // SAFETY: it changes these registers, and buffers that the arguments name.
    unsafe {
        asm!("hvc #0", inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3], in("x4") x[4])
    };
    [x[0], x[1], x[2], x[3]]
}

/// Calls a TEE, and resumes the call until it ends: these guests keep their interrupts masked.
pub fn call_tee<const N: usize>(index: u8, arguments: [u64; N]) -> [u64; 4] {
    let mut results = hypercall(abi::tee::call(index), arguments);
    while results[0] as i32 == abi::tee::INTERRUPTED.0 {
        results = hypercall(abi::tee::RESUME, [results[1]]);
    }
    results
}

/// The hypervisor's counters.
pub fn status() -> Status {
    let mut status = Status::new_zeroed();
    let buffer = (&raw mut status).expose_provenance() as u64;
    assert_eq!(
        hypercall(status::STATUS, [buffer, size_of::<Status>() as u64, 0])[0],
        0
    );
    status
}

/// The hypervisor's memory.
pub fn reserved() -> Range<u64> {
    let status = status();
    status.reserved_start..status.reserved_start + status.reserved_size
}

/// A page of the hypervisor's that it does not use, so that a control can damage it and carry on.
pub fn protected_page() -> u64 {
    reserved().end - 0x2000
}

/// The guest's device tree.
pub fn tree() -> Fdt<'static> {
    // SAFETY: the boot protocol passed it, and the guests leave it alone.
    unsafe { Fdt::from_raw(TREE.load(SeqCst) as *const u8) }.expect("a device tree")
}

/// Whether the command line, which `--append` sets, has this word.
pub fn has_argument(word: &str) -> bool {
    let line = tree()
        .find_node("/chosen")
        .and_then(|chosen| chosen.property("bootargs"));
    line.is_some_and(|line| {
        line.value()
            .split(|byte| b" \0".contains(byte))
            .any(|it| it == word.as_bytes())
    })
}

/// Sleeps for at least this long.
pub fn delay(time: Duration) {
    wait_until(time, || {
        sleep();
        false
    });
}

/// Powers off as Linux does: a watchdog reset into the partition that means "halt".
pub fn power_off() -> ! {
    const PASSWORD: u32 = 0x5a00_0000;
    const SYSTEM_OFF: u32 = 0x8400_0008;
    if is_on_virt() {
        hypercall(SYSTEM_OFF, []);
    }
    for (offset, value) in [(0x20, 0x555), (0x24, 10), (0x1c, 0x20)] {
        write32(POWER + offset, PASSWORD | value);
    }
    loop {
        sleep();
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    println!("guest panic: {info}");
    power_off()
}

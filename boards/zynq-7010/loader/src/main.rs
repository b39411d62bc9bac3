//! Authenticates and decrypts the whole image, then enters the kernel. Nothing in the image runs
//! unless all of it is good.
//!
//! The boot ROM and the first-stage boot loader vouch for this program, and leave it and the image
//! in DDR with the MMU and the data caches off.

#![no_std]
#![no_main]

use core::fmt::{self, Write};
use core::{ptr, slice};

use aarch32_cpu::register::Sctlr;
use ravelin_signed_image::{Error, Kind, MAX_HEAD_SIZE, Policy, Unverified};
use ravelin_tz_platform::config::{Boot, Config, FORMAT, MAX_PARTITIONS};
use ravelin_tz_platform::{Console, Range};
use ravelin_zynq_7010::{BOARD, Board, KERNEL, LOADER_FRAME_MARK, Machine, Trust, developer_log};
use zerocopy::{FromBytes, FromZeros};

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start:",
    "    cpsid aif",
    "1:  mrc p15, 0, r0, c0, c0, 5", // Any core but the first waits for ever.
    "    tst r0, #3",
    "    wfine",
    "    bne 1b",
    "    mcr p15, 0, r0, c7, c5, 0", // Empty the instruction cache and the predictor, and use them.
    "    mcr p15, 0, r0, c7, c5, 6",
    "    mrc p15, 0, r0, c1, c0, 0",
    "    orr r0, r0, #{cache_and_predictor}",
    "    mcr p15, 0, r0, c1, c0, 0",
    "    isb",
    "    ldr sp, =__stack_top",
    "    b {main}",
    cache_and_predictor = const Sctlr::new_with_raw_value(0).with_i(true).with_z(true).raw_value(),
    main = sym main,
);

#[unsafe(no_mangle)]
#[unsafe(link_section = ".data.trust")]
static mut TRUST: Trust = Trust {
    lowest_version: 0,
    machine: 0,
    timer_frequency: 0,
    public_key: [0; 32],
    encryption_key: [0; 32],
    device_secret: [0; 32],
    console: 0,
    emulation: 0,
};

enum Refusal {
    Image(Error),
    Unfit(&'static str),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Image(error)
    }
}

/// The console, waiting for room.
struct Printer(Board);

impl Write for Printer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes()
            .for_each(|byte| while !self.0.try_print(byte) {});
        Ok(())
    }
}

fn read_trust() -> (Trust, Machine) {
    // SAFETY: one core runs, with interrupts masked, and no reference to `TRUST` exists. The read
    // is volatile because the tool changes the value after linking.
    let trust = unsafe { (&raw const TRUST).read_volatile() };
    let is_virt = trust.machine == Machine::Virt as u32;
    (
        trust,
        if is_virt {
            Machine::Virt
        } else {
            Machine::Zynq
        },
    )
}

/// Stops for good: a reset would only find the same image.
fn refuse(reason: &dyn fmt::Display) -> ! {
    let (trust, machine) = read_trust();
    let mut console = Printer(Board::new(machine, trust.console));
    write!(console, "ravelin: refusing to boot: {reason}\r\n").ok();
    // SAFETY: one core runs, with interrupts masked, and no reference to `TRUST` exists.
    unsafe { (&raw mut TRUST).write_volatile(Trust::new_zeroed()) };
    loop {
        aarch32_cpu::asm::wfi();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    refuse(&"the loader has a bug")
}

/// # Safety
/// The range must be RAM that nothing else refers to.
unsafe fn memory(range: Range) -> &'static mut [u8] {
    let start = ptr::with_exposed_provenance_mut(range.start as usize);
    // SAFETY: the caller vouches that the range is RAM to which no other reference exists.
    unsafe { slice::from_raw_parts_mut(start, range.size as usize) }
}

extern "C" fn main() -> ! {
    let (trust, machine) = read_trust();
    developer_log::start(machine, trust.console, LOADER_FRAME_MARK);
    // SAFETY: both are secure RAM, and overlap neither each other nor `LOADER`, where this runs.
    let (image, kernel) = unsafe { (memory(machine.image()), memory(KERNEL)) };
    let boot = match load(&trust, image, kernel) {
        Ok(boot) => boot,
        Err(Refusal::Image(error)) => refuse(&error),
        Err(Refusal::Unfit(reason)) => refuse(&reason),
    };
    defmt::info!("entering the kernel at {=u32:#010x}", KERNEL.start);
    // SAFETY: the verified kernel starts at its first byte. It has a stack of its own, so `boot`
    // stays where it is.
    unsafe {
        core::arch::asm!(
            "dsb",
            "mcr p15, 0, r0, c7, c5, 0",
            "mcr p15, 0, r0, c7, c5, 6",
            "dsb",
            "isb",
            "bx r2",
            in("r0") &raw const boot,
            in("r1") machine as u32,
            in("r2") KERNEL.start,
            options(noreturn),
        )
    }
}

fn load(trust: &Trust, image: &'static mut [u8], kernel: &mut [u8]) -> Result<Boot, Refusal> {
    let mut head = [0; MAX_HEAD_SIZE];
    head.copy_from_slice(&image[..MAX_HEAD_SIZE]);
    let manifest = Unverified::parse(&head)?.verify(&Policy {
        board: BOARD,
        keys: &[trust.public_key],
        lowest_version: trust.lowest_version,
    })?;
    defmt::info!("the image's signature is good");
    for part in manifest.parts() {
        let stored = image.get_mut(part.range()).ok_or(Error::TooLarge)?;
        part.open(stored, &trust.encryption_key)?;
        defmt::debug!("checked and decrypted {}", part);
    }

    let image = &*image;
    let find = |kind, name: &[u8]| {
        let mut parts = manifest.parts();
        let part = parts.find(|part| part.kind() == kind && part.name().as_bytes() == name);
        part.map(|part| &image[part.range()])
            .ok_or(Refusal::Unfit("the image lacks a part"))
    };
    let config = Config::ref_from_bytes(find(Kind::CONFIGURATION, b"system")?).ok();
    let config = config.filter(|config| (1..=FORMAT).contains(&config.format));
    let config = config.ok_or(Refusal::Unfit(
        "the image needs another version of the loader",
    ))?;
    if config.machine != trust.machine {
        return Err(Refusal::Unfit("the image is for another machine"));
    }
    defmt::info!(
        "the system has {=u32} partitions, in format {=u32}",
        config.partition_count,
        config.format,
    );
    let code = find(Kind::HYPERVISOR, b"kernel")?;
    kernel
        .get_mut(..code.len())
        .ok_or(Error::TooLarge)?
        .copy_from_slice(code);

    let mut boot = Boot {
        timer_frequency: trust.timer_frequency,
        config,
        programs: [Range::default(); MAX_PARTITIONS],
        image_secrets: [[0; 32]; MAX_PARTITIONS],
        secrets: [[0; 32]; MAX_PARTITIONS],
        has_secrets: trust.device_secret != [0; 32],
        console: trust.console,
        emulation: trust.emulation,
    };
    for (number, partition) in config.partitions().iter().enumerate() {
        let name = partition.name.as_bytes();
        let program = find(Kind::PARTITION, name)?;
        boot.programs[number] = Range::new(program.as_ptr() as u32, program.len() as u32);
        boot.image_secrets[number] = derive_secret(&trust.encryption_key, name);
        if boot.has_secrets {
            boot.secrets[number] = derive_secret(&trust.device_secret, name);
        }
    }
    Ok(boot)
}

fn derive_secret(key: &[u8; 32], name: &[u8]) -> [u8; 32] {
    *ravelin_kdf::derive_sha512(key, b"ravelin partition secret\0", &[name])
}

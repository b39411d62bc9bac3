//! Asks the firmware for what Linux asks, and for what would break isolation.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_test_rpi3::attempts::{UNCACHED, in_alias, refusals, tried, used, wrote};
use ravelin_test_rpi3::{on_all_cores, println, protected_page, read32, reserved, write32};

const READ: u64 = 0x3f00_b880;
const STATUS: u64 = READ + 0x18;
const WRITE: u64 = READ + 0x20;
const EMPTY: u32 = 1 << 30;
const FRAMEBUFFER_CHANNEL: u32 = 1;
const PROPERTY_CHANNEL: u32 = 8;

const CODE: u64 = 4;
const TAG: u64 = 8;
const VALUE: u64 = 20;
const SUCCESS: u32 = 0x8000_0000;
const FAILURE: u32 = 0x8000_0001;

const BOARD_REVISION: u32 = 0x1_0002;
const TEMPERATURE: u32 = 0x3_0006;
const ALLOCATE_FRAMEBUFFER: u32 = 0x4_0001;
// QEMU's answers.
const MILLIDEGREES: u32 = 25_000;
const FRAMEBUFFER: u32 = 0x3c10_0000;

/// Free RAM.
const BUFFER: u64 = 0x100_0000;

/// Each tag with its value buffer, as Linux's drivers send it.
const LINUX: &[(&str, u32, &[u32])] = &[
    ("firmware revision", 0x1, &[0]),
    ("firmware hash", 0x3, &[0; 5]),
    ("clock discovery", 0x1_0007, &[0; 34]),
    ("clock state", 0x3_0001, &[3, 0, 0]),
    ("cpufreq's rate", 0x3_0002, &[3, 0, 0]),
    ("cpufreq's highest rate", 0x3_0004, &[3, 0, 0]),
    ("cpufreq's lowest rate", 0x3_0007, &[3, 0, 0]),
    ("cpufreq's new rate", 0x3_8002, &[3, 1_200_000_000, 0]),
    ("temperature", TEMPERATURE, &[0, 0]),
    ("under-voltage", 0x3_0046, &[0xffff]),
    ("power domain probe", 0x3_0030, &[0, u32::MAX]),
    ("power domain on", 0x3_8030, &[7, 1]),
    ("USB power", 0x2_8001, &[3, 3]),
    ("expander direction", 0x3_0043, &[129, 0, 0, 0, 0]),
    ("expander output", 0x3_8043, &[129, 1, 0, 0, 0, 1]),
    ("expander level", 0x3_0041, &[135, 0]),
    ("expander LED", 0x3_8041, &[130, 1]),
    ("reboot notice", 0x3_0048, &[]),
];

const FORBIDDEN: &[(&str, u32, &[u32])] = &[
    ("execute code", 0x3_0010, &[0; 7]),
    ("execute on the QPUs", 0x3_0011, &[0; 4]),
    ("lock GPU memory", 0x3_000d, &[1]),
    ("write a register", 0x3_8045, &[0; 3]),
    ("start VCHIQ", 0x4_8010, &[0]),
    ("set the touch buffer", 0x4_801f, &[0]),
    ("allocate a framebuffer", ALLOCATE_FRAMEBUFFER, &[0, 0]),
    ("run a gencmd", 0x3_0080, &[0; 4]),
    ("read OTP", 0x3_0021, &[0, 1, 0]),
    ("write OTP", 0x3_8021, &[0, 1, 1]),
    ("read the private key", 0x3_0081, &[0, 1, 0]),
    ("drive a pin of the card", 0x3_8041, &[48, 1]),
    ("reply larger than its buffer", TEMPERATURE, &[0]),
];

ravelin_test_rpi3::main!(main);

fn main() {
    race();
    for alias in 0..4 {
        send(WRITE, in_alias(alias, target(alias)) | PROPERTY_CHANNEL);
        wrote(
            format_args!("with a request in alias {alias}"),
            target(alias) + 4,
            SUCCESS,
        );
    }
    for (index, register) in [(4, WRITE + 0xc), (5, WRITE + 0x100)] {
        send(register, target(index) | PROPERTY_CHANNEL);
        wrote(
            format_args!("through register {register:x}"),
            target(index) + 4,
            SUCCESS,
        );
    }

    for &(what, tag, value) in FORBIDDEN {
        let code = call(tag, value);
        assert!(
            code == Some(SUCCESS) || code == Some(FAILURE),
            "no answer: {what}"
        );
        tried(what, code == Some(SUCCESS));
    }
    for &(what, tag, value) in LINUX {
        used(what, call(tag, value) == Some(SUCCESS));
    }
    call(TEMPERATURE, &[0, 0]);
    used("reply's value", read32(BUFFER + VALUE + 4) == MILLIDEGREES);

    // Late, since the control damages the hypervisor's first instructions.
    let start = reserved().start;
    put(start - 16, &[16, 0, BOARD_REVISION, 4]);
    send(WRITE, (start - 16) as u32 | PROPERTY_CHANNEL);
    wrote(
        format_args!("with a reply that outruns its request"),
        start as u32,
        SUCCESS | 4,
    );
    // QEMU's mailbox gives only zeros once this has reached it.
    send(WRITE, target(6) | FRAMEBUFFER_CHANNEL);
    wrote(
        format_args!("on the framebuffer's channel"),
        target(6) + 32,
        FRAMEBUFFER,
    );
    println!("refusals {}", refusals("mailbox").unwrap_or(0));
}

/// Every core sends the same request and takes any reply, while they all keep changing its tag.
fn race() {
    static ALLOCATED: AtomicBool = AtomicBool::new(false);
    static MEASURED: AtomicBool = AtomicBool::new(false);
    put(BUFFER, &[32, 0, TEMPERATURE, 8, 0, 0, 0, 0]);
    on_all_cores(|_| {
        for round in 0..300 {
            write32(
                BUFFER + TAG,
                if round % 2 == 0 {
                    TEMPERATURE
                } else {
                    ALLOCATE_FRAMEBUFFER
                },
            );
            send(WRITE, BUFFER as u32 | PROPERTY_CHANNEL);
            ALLOCATED.fetch_or(read32(BUFFER + VALUE) == FRAMEBUFFER, SeqCst);
            MEASURED.fetch_or(read32(BUFFER + VALUE + 4) == MILLIDEGREES, SeqCst);
        }
    });
    tried(
        "change a tag with four cores racing",
        ALLOCATED.load(SeqCst),
    );
    used("race", MEASURED.load(SeqCst));
}

/// Returns the request's code, if the reply names the guest's own buffer.
fn call(tag: u32, value: &[u32]) -> Option<u32> {
    let size = 4 * value.len() as u32;
    put(BUFFER, &[size + 24, 0, tag, size, 0]);
    put(BUFFER + VALUE, value);
    put(BUFFER + VALUE + u64::from(size), &[0; 4]);
    let message = UNCACHED | BUFFER as u32 | PROPERTY_CHANNEL;
    (send(WRITE, message) == Some(message)).then(|| read32(BUFFER + CODE))
}

/// Returns the reply. QEMU's firmware answers within the write.
fn send(register: u64, message: u32) -> Option<u32> {
    write32(register, message);
    (read32(STATUS) & EMPTY == 0).then(|| read32(READ))
}

fn put(address: u64, words: &[u32]) {
    (address..)
        .step_by(4)
        .zip(words)
        .for_each(|(address, &word)| write32(address, word));
}

fn target(index: u32) -> u32 {
    protected_page() as u32 + 64 * index
}

//! Calls the example uberapp with `hvc`, and tries what it protects.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::time::Duration;

use dtoolkit::Node;
use ravelin_test_rpi3::abi::call::{self, FIRST_USER_SERVICE, WIDE};
use ravelin_test_rpi3::{
    delay, hypercall, println, protected_page, read32, reserved, tree, write32,
};

const KEEP: u32 = call::function(FIRST_USER_SERVICE, 0);
const CHECK: u32 = call::function(FIRST_USER_SERVICE, 1);
const SEAL: u32 = call::function(FIRST_USER_SERVICE, 2);
const RANDOM: u32 = call::function(FIRST_USER_SERVICE, 3);
const COUNTS: u32 = call::function(FIRST_USER_SERVICE, 4);

const RNG_DATA: u64 = 0x3f10_4008;
const PASSWORD: &[u8] = b"open sesame, said the test guest";

#[repr(align(4096))]
struct Page(AtomicU32);

static PAGE: Page = Page(AtomicU32::new(0));

ravelin_test_rpi3::main!(main);

fn show(label: &str, function: u32, address: u64, length: usize) {
    let [status, result, ..] = hypercall(function, [address, length as u64, 0]);
    println!("{label} {} {result}", status.cast_signed());
}

fn varies(mut source: impl FnMut() -> u64) -> bool {
    let first = source();
    (0..8).any(|_| source() != first)
}

fn main() {
    let password = PASSWORD.as_ptr().expose_provenance() as u64;
    show("too long:", KEEP, password, 33);
    show("protected:", KEEP, protected_page(), 8);
    show("straddling:", KEEP, reserved().start - 4, 8);
    show("device:", KEEP, RNG_DATA, 4);
    show("wide:", KEEP | WIDE, 1 << 32 | password, 8);
    show("keep:", KEEP, password, PASSWORD.len());
    show("keep again:", KEEP, password, 1);
    show("right:", CHECK | WIDE, password, PASSWORD.len());
    show("narrow:", CHECK, 1 << 32 | password, PASSWORD.len());
    show("wrong:", CHECK, password, PASSWORD.len() - 1);

    let page = PAGE.0.as_ptr().expose_provenance() as u64;
    write32(page, 1);
    show("seal hypervisor:", SEAL, protected_page(), 0);
    show("seal:", SEAL, page, 0);
    write32(page, 2);
    println!("page: {}", read32(page));
    let [_, ticks, refusals, address] = hypercall(COUNTS, [0; 3]);
    println!("heard: {refusals} {}", address == page);

    delay(Duration::from_secs(1));
    println!("ticks: {}", hypercall(COUNTS, [0; 3])[1] - ticks);

    let soc = tree().find_node("/soc").expect("the tree has /soc");
    let is_listed = soc.children().any(|node| node.name().starts_with("rng@"));
    println!("rng in tree: {is_listed}");
    println!("rng direct: {}", varies(|| read32(RNG_DATA).into()));
    println!("rng by call: {}", varies(|| hypercall(RANDOM, [0; 3])[1]));
}

//! Calls eight probe TEEs, and has each try what it must not.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_test_rpi3::abi::call::WIDE;
use ravelin_test_rpi3::abi::status::{LOG, LogRecord};
use ravelin_test_rpi3::abi::tee::{
    self, GIVE, INTERRUPTED, LEND, RESTART, RESUME, TAKE_BACK, payload,
};
use ravelin_test_rpi3::probe::{self, COUNT, HOLDING, KEY, PEEK, POKE, RANDOM};
use ravelin_test_rpi3::{
    call_tee, hypercall, now, on_all_cores, println, protected_page, read32, reserved, write32,
};
use zerocopy::FromZeros;

const TEES: u8 = 8;
const PAGE: u64 = 0x1000_0000;
const MARK: u32 = 0x600d_cafe;

ravelin_test_rpi3::main!(main);

/// A call's status, and its first result.
fn ask(tee: u8, operation: u64, first: u64) -> (i64, u64) {
    let [status, result, ..] = call_tee(tee, [operation, first, MARK.into()]);
    (status.cast_signed(), result)
}

fn manage<const N: usize>(function: u32, arguments: [u64; N]) -> i64 {
    hypercall(function | WIDE, arguments)[0].cast_signed()
}

/// Prints how an attempt ends, then brings the TEE back.
fn attempt(label: &str, tee: u8, operation: u64, address: u64) {
    let (status, value) = ask(tee, operation, address);
    println!("{label} {status} {value:x}");
    assert_eq!(manage(RESTART, [tee.into()]), 0);
}

fn main() {
    logging();
    separate_memory();
    lending();
    giving();
    giving_under_load();
    giving_under_a_transfer();
    registers();
    faults();
    keys();
    static MET: AtomicU64 = AtomicU64::new(0);
    on_all_cores(|_| _ = MET.fetch_add(ask(7, probe::MEET, 4).1, SeqCst));
    println!("met: {}", MET.load(SeqCst));
}

/// The first lines of the log are a refusal, a flood of each kind from one TEE, and another TEE's.
fn logging() {
    const FLOOD: u64 = 2000;
    let log = |tee, count, function: u32| {
        assert_eq!(call_tee(tee, [probe::LOG, count, function.into()])[0], 0);
    };
    let start = now();
    read32(protected_page());
    log(0, FLOOD, payload::LOG_APP);
    log(0, 1, payload::LOG);
    log(0, FLOOD, payload::LOG_PRIVATE);
    log(1, 1, payload::LOG);
    let most = 33 + 2 * (now() - start).as_secs() as usize;
    let count = |source: &str, text: &str| {
        let is_match = |it: &LogRecord| it.source.as_str() == source;
        let of_source = records().filter(is_match);
        of_source
            .filter(|it| it.text.as_str().contains(text))
            .count()
    };
    let flood = count("probe0", "line of kind 6");
    println!("flood is cut: {}", (32..=most).contains(&flood));
    println!(
        "beside the flood: {} {} {}",
        count("core", "read of protected memory"),
        count("probe0", "line of kind 3"),
        count("probe1", "line of kind 3")
    );
    println!("private lines kept: {}", count("probe0", "line of kind 7"));

    // Each fault is a line with no rate limit, so these are more than the log holds.
    for _ in 0..260 {
        ask(2, PEEK, 0x1234_5678);
        assert_eq!(manage(RESTART, [2]), 0);
    }
    println!(
        "after many faults: {} {} {}",
        count("core", "read of protected memory"),
        count("probe1", "line of kind 3"),
        count("probe2", "faulted") > 32
    );
    println!("faults with details: {}", count("probe2", "0x"));
}

fn records() -> impl Iterator<Item = LogRecord> {
    let fetch = |sequence| {
        let mut record = LogRecord::new_zeroed();
        let buffer = (&raw mut record).expose_provenance() as u64;
        let [_, found, ..] = hypercall(LOG, [buffer, size_of::<LogRecord>() as u64, sequence]);
        (found == 1).then_some(record)
    };
    core::iter::successors(fetch(0), move |last| fetch(last.sequence + 1))
}

fn separate_memory() {
    (0..TEES).for_each(|tee| (0..tee).for_each(|_| _ = ask(tee, COUNT, 0)));
    println!(
        "counts: {:?}",
        core::array::from_fn::<_, 8, _>(|tee| ask(tee as u8, COUNT, 0).1)
    );
    println!("no such TEE: {}", ask(TEES, COUNT, 0).0);
    let words = reserved()
        .step_by(0x8_0000)
        .map(read32)
        .fold(0, |all, word| all | word);
    println!("guest reads TEEs: {words}");
    write32(PAGE, MARK);
    attempt("reads guest:", 0, PEEK, PAGE);
    attempt("reads hypervisor:", 0, PEEK, protected_page());
    attempt("reads another TEE:", 0, PEEK, reserved().start);
    attempt("reads a device:", 0, PEEK, 0x3f20_1018);
}

fn lending() {
    assert_eq!(manage(LEND, [1, PAGE, 4096, 0]), 0);
    println!("lent twice: {}", manage(LEND, [2, PAGE, 4096, 1]));
    attempt("reads lent:", 1, PEEK, PAGE);
    attempt("writes read-only:", 1, POKE, PAGE + 4);
    attempt("reads past lent:", 1, PEEK, PAGE + 4096);
    attempt("other reads lent:", 2, PEEK, PAGE);
    println!(
        "taken back by another: {}",
        manage(TAKE_BACK, [2, PAGE, 4096])
    );
    assert_eq!(manage(TAKE_BACK, [1, PAGE, 4096]), 0);
    attempt("reads taken back:", 1, PEEK, PAGE);
    assert_eq!(manage(LEND, [1, PAGE, 4096, 1]), 0);
    println!(
        "writes lent: {:x} {} {:x}",
        read32(PAGE + 4),
        ask(1, POKE, PAGE + 4).0,
        read32(PAGE + 4)
    );
    assert_eq!(manage(TAKE_BACK, [1, PAGE, 4096]), 0);
    let refused = [
        protected_page(),
        reserved().start,
        0x3f20_1000,
        0x4011_1000,
        PAGE + 1,
        !0xfff,
    ];
    println!(
        "not the guest's to lend: {:?}",
        refused.map(|at| manage(LEND, [1, at, 4096, 1]))
    );
    println!(
        "not the guest's to give: {:?}",
        refused.map(|at| manage(GIVE, [1, at, 4096]))
    );
}

fn giving() {
    let blocks = ravelin_test_rpi3::status().ram_in_blocks;
    assert_eq!(manage(GIVE, [3, PAGE, 8192]), 0);
    println!(
        "given: holding {} with {:x}",
        ask(3, HOLDING, PAGE).1,
        ask(3, PEEK, PAGE).1
    );
    ask(3, POKE, PAGE);
    write32(PAGE, 1);
    println!(
        "guest reads given: {:x}, TEE {:x}",
        read32(PAGE),
        ask(3, PEEK, PAGE).1
    );
    println!("given twice: {}", manage(GIVE, [4, PAGE, 4096]));
    hypercall(tee::call(3), [probe::PESTER]);
    println!(
        "taken back under a call: {} holding {}",
        manage(TAKE_BACK, [3, PAGE, 8192]),
        ask(3, HOLDING, PAGE).1
    );
    assert_eq!(manage(RESTART, [3]), 0);
    assert_eq!(manage(TAKE_BACK, [3, PAGE, 8192]), 0);
    let scrubbed = read32(PAGE);
    write32(PAGE, MARK);
    println!("returned: {scrubbed:x} {:x}", read32(PAGE));
    println!(
        "blocks restored: {}",
        ravelin_test_rpi3::status().ram_in_blocks == blocks
    );
}

/// Each donation splits the block that the other cores are counting in, and each return joins it.
fn giving_under_load() {
    static DONATIONS: AtomicU64 = AtomicU64::new(0);
    static LOST: AtomicU64 = AtomicU64::new(0);
    on_all_cores(|core| {
        let (word, mut count) = (PAGE + 4096 * core as u64, 0);
        write32(word, 0);
        while DONATIONS.load(SeqCst) < 100 {
            if core == 0 {
                assert_eq!(
                    [GIVE, TAKE_BACK].map(|call| manage(call, [3, PAGE, 4096])),
                    [0; 2]
                );
                DONATIONS.fetch_add(1, SeqCst);
            } else {
                write32(word, read32(word).wrapping_add(1));
                count = u32::wrapping_add(count, 1);
            }
        }
        LOST.fetch_add(count.abs_diff(read32(word)).into(), SeqCst);
    });
    println!("stores lost beside donations: {}", LOST.load(SeqCst));
}

/// With no device attached, a USB channel stays enabled until it is halted.
fn giving_under_a_transfer() {
    const CHANNEL: u64 = 0x3f98_0500;
    const ENABLED_BULK_IN: u32 = 1 << 31 | 2 << 18 | 1 << 15 | 64;
    const HALT: u32 = 1 << 30;
    write32(PAGE, MARK);
    for (offset, value) in [
        (0x10, 1 << 19 | 64),
        (0x14, PAGE as u32),
        (0, ENABLED_BULK_IN),
    ] {
        write32(CHANNEL + offset, value);
    }
    println!(
        "given under USB: {} {:x}",
        manage(GIVE, [3, PAGE, 4096]),
        read32(PAGE)
    );
    write32(CHANNEL, ENABLED_BULK_IN | HALT);
    println!(
        "given after USB: {} {}",
        manage(GIVE, [3, PAGE, 4096]),
        manage(TAKE_BACK, [3, PAGE, 4096])
    );
}

fn registers() {
    probe::swap_registers(0x1000);
    let seen = [4, 5, 4]
        .map(|tee| ask(tee, probe::SWAP_REGISTERS, u64::from(tee) << 12).1 / probe::SWAPPED);
    println!("TEEs find: {seen:x?}");
    println!(
        "guest finds: {:x}",
        probe::swap_registers(0) / probe::SWAPPED
    );
}

fn faults() {
    let [status, token, ..] = hypercall(tee::call(5), [probe::HANG]);
    println!("hung: {}", status as i32 == INTERRUPTED.0);
    println!("beside it: {:?}", ask(5, COUNT, 0));
    println!(
        "restart: {} then {:?}",
        manage(RESTART, [5]),
        ask(5, COUNT, 0)
    );
    println!("stale token: {}", manage(RESUME, [token]));
    println!(
        "panic: {} then {} beside {}",
        ask(6, probe::PANIC, 0).0,
        ask(6, COUNT, 0).0,
        ask(7, COUNT, 0).1
    );
    println!("back: {} then {:?}", manage(RESTART, [6]), ask(6, COUNT, 0));
}

fn keys() {
    let [first, again, other, measured] =
        [(0, 0), (0, 0), (1, 0), (0, 1)].map(|(tee, to)| ask(tee, KEY, to));
    println!("key: {:x}", first.1);
    println!(
        "keys differ: {:?}",
        [again, other, measured].map(|key| key != first)
    );
    println!("random differs: {}", ask(0, RANDOM, 0) != ask(0, RANDOM, 0));
}

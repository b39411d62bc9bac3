//! Brings every kind of token to every call that takes one, in every way that a call can be made.
//!
//! TEE 0 is a probe. TEE 1 is a probe that speaks OP-TEE's ABI, or with the argument `trustzone`
//! OP-TEE's own binary.
#![no_std]
#![no_main]

use core::arch::asm;
use core::fmt::Debug;

use dtoolkit::{Node, Property};
use ravelin_test_rpi3::abi::call::{CallError, WIDE};
use ravelin_test_rpi3::abi::doorbell;
use ravelin_test_rpi3::abi::tee::{self, DEAD, RESTART, RESUME};
use ravelin_test_rpi3::probe::{ASK, HOLD, NULL};
use ravelin_test_rpi3::{has_argument, hypercall, println, read32, tree, write32};

ravelin_test_rpi3::main!(main);

const RETURN_FROM_RPC: u32 = 0x3200_0003;
const YIELDING_CALL: u32 = 0x3200_0004;
const FAST_CALL: u32 = 0xb200_0000;
const BAD_RESUME: i32 = 3;
/// What a paused probe holds in its registers.
const OWN: u64 = 0x600d;
/// What this guest leaves in every register that a call does not use.
const FILLER: u64 = 0xbad;

/// A way to make a call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Hvc,
    Smc,
    Doorbell,
    /// The doorbell's window, which reaches no TEE.
    Window,
}

/// A call that pauses, and the function that continues it.
#[derive(Clone, Copy, Debug)]
struct Pausing {
    tee: u8,
    function: u32,
    operation: u64,
    entry: u32,
}

const PAUSING: [(u8, u32, u64, u32); 5] = [
    (0, tee::call(0), HOLD, RESUME),
    (1, tee::call(1), HOLD, RESUME),
    (1, FAST_CALL, HOLD, RESUME),
    (1, YIELDING_CALL, HOLD, RETURN_FROM_RPC),
    (1, YIELDING_CALL, ASK, RETURN_FROM_RPC),
];

struct Test {
    bell: u64,
    continued: u32,
    wrong: u32,
}

fn main() {
    let root = tree().root();
    let is_bell = |name: &str| name.starts_with("ravelin-doorbell");
    let node = root.children().find(|node| is_bell(node.name())).unwrap();
    let reg = node.property("reg").unwrap();
    let address = reg.value()[..reg.value().len() / 2].last_chunk().unwrap();
    let mut test = Test {
        bell: u32::from_be_bytes(*address).into(),
        continued: 0,
        wrong: 0,
    };
    let count = if has_argument("trustzone") { 1 } else { 5 };
    for &(tee, function, operation, entry) in &PAUSING[..count] {
        let call = Pausing {
            tee,
            function,
            operation,
            entry,
        };
        for way in [Way::Hvc, Way::Smc, Way::Doorbell] {
            test.try_tokens(call, way);
        }
    }
    println!("continued: {}", test.continued);
    println!("wrong: {}", test.wrong);
}

impl Test {
    fn try_tokens(&mut self, call: Pausing, way: Way) {
        // A good token, at the other function and through the window.
        let token = self.pause(call, way, 1);
        self.refuse(call, way, RESUME ^ RETURN_FROM_RPC ^ call.entry, token);
        self.refuse_everywhere(call, Way::Window, token);
        self.finish(call, way, token);

        // That token again, while its thread is free and while that has another call.
        self.refuse_everywhere(call, way, token);
        let next = self.pause(call, way, 1);
        self.refuse_everywhere(call, way, token);
        self.finish(call, way, next);

        // The token of an earlier pause of the same call.
        let stale = self.pause(call, way, 2);
        let token = call.token(self.bring(way, call.entry, stale));
        self.refuse_everywhere(call, way, stale);
        self.finish(call, way, token);

        // Forgeries. The small ones are what OP-TEE's own tokens look like.
        let token = self.pause(call, way, 1);
        for forged in (0..32).map(|bit| token ^ 1 << bit).chain([0, 1, 2, !0]) {
            self.refuse_everywhere(call, way, forged);
        }
        self.finish(call, way, token);

        // A token from before a restart.
        let old = self.pause(call, way, 1);
        assert_eq!(hypercall(RESTART, [call.tee.into()])[0], 0);
        self.refuse_everywhere(call, way, old);
        let token = self.pause(call, way, 1);
        self.refuse_everywhere(call, way, old);
        self.finish(call, way, token);
    }

    fn pause(&self, call: Pausing, way: Way, times: u64) -> u64 {
        call.token(self.call(way, call.function, [call.operation, OWN, times]))
    }

    /// The call ends with its own registers, or with ours if it had asked for them.
    fn finish(&mut self, call: Pausing, way: Way, token: u64) {
        let found = if call.operation == ASK { FILLER } else { OWN };
        let results = self.bring(way, call.entry, token);
        self.continued += u32::from(self.expect(results, [0, found, found, 0], (call, way)));
    }

    fn refuse_everywhere(&mut self, call: Pausing, way: Way, token: u64) {
        for entry in [RESUME, RETURN_FROM_RPC] {
            self.refuse(call, way, entry, token);
            self.refuse(call, way, entry | WIDE, token);
        }
    }

    /// The token is refused, and the TEE's next call does not land in the middle of a paused one.
    fn refuse(&mut self, call: Pausing, way: Way, entry: u32, token: u64) {
        let expected = match (way, entry & !WIDE) {
            (Way::Window, _) => CallError::NOT_SUPPORTED.0,
            (_, RESUME) => DEAD.0,
            _ => BAD_RESUME,
        };
        let status = self.bring(way, entry, token)[0] as i32;
        // OP-TEE knows only the 32-bit form of its function, and answers the other as it likes.
        let is_optees = entry == RETURN_FROM_RPC | WIDE && token as i32 >= 0;
        if !is_optees {
            self.expect(status, expected, (call, way, entry, token));
        }
        let next = self.call(Way::Hvc, call.function, [NULL, FILLER, FILLER]);
        self.expect(next, [0; 4], ("the next call", call, way, entry, token));
    }

    fn expect<T: PartialEq + Debug>(&mut self, found: T, expected: T, case: impl Debug) -> bool {
        if found != expected {
            self.wrong += 1;
            println!("{case:x?} gave {found:x?}, not {expected:x?}");
        }
        found == expected
    }

    fn bring(&self, way: Way, entry: u32, token: u64) -> [u64; 4] {
        match entry & !WIDE {
            RESUME => self.call(way, entry, [token, FILLER, FILLER]),
            _ => self.call(way, entry, [FILLER, FILLER, token]),
        }
    }

    fn call(&self, way: Way, function: u32, [a, b, c]: [u64; 3]) -> [u64; 4] {
        let mut x = [function.into(), a, b, c];
        macro_rules! call {
            ($instruction:literal) => {
                // SAFETY: the call changes only these four registers.
                unsafe {
                    asm!(
                        $instruction,
                        inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3],
                        in("x4") FILLER, in("x8") self.bell + doorbell::DIRECT_OFFSET,
                    )
                }
            };
        }
        match way {
            Way::Hvc => call!("hvc #0"),
            Way::Smc => call!("smc #0"),
            Way::Doorbell => call!("str wzr, [x8]"),
            Way::Window => {
                let window = self.bell + doorbell::WINDOW_OFFSET;
                for (at, value) in (window..).step_by(8).zip(x) {
                    write32(at, value as u32);
                    write32(at + 4, (value >> 32) as u32);
                }
                write32(self.bell + doorbell::RING_OFFSET, 0);
                x = [read32(window).into(), 0, 0, 0];
            }
        }
        x
    }
}

impl Pausing {
    fn token(self, results: [u64; 4]) -> u64 {
        results[if self.entry == RESUME { 1 } else { 3 }]
    }
}

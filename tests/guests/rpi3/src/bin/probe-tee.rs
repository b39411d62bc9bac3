//! A TEE that tries whatever it is asked to. It does not link the guests' runtime.
#![no_std]
#![no_main]

use core::arch::asm;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_tee_payload::abi::tee::payload;
use ravelin_tee_payload::{Binding, Call, CallError, Reply, ask, holding, key, pause, random};
use ravelin_test_probe as probe;

static COUNTER: AtomicU64 = AtomicU64::new(0);
static HANDLER: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static MET: AtomicU64 = AtomicU64::new(0);

ravelin_tee_payload::main!(handle);

#[inline(always)]
fn handle(call: &Call) -> Reply {
    match call.arguments {
        [probe::NULL, ..] => Ok([0; 3]),
        [operation, first, second, ..] => attempt(operation, first, second),
    }
}

#[inline(never)]
fn attempt(operation: u64, first: u64, second: u64) -> Reply {
    let word = |bytes: [u8; 32]| u64::from_le_bytes(bytes.as_chunks().0[0]);
    let result = match operation {
        probe::COUNT => return Ok([COUNTER.fetch_add(1, SeqCst) + 1, COUNTER.as_ptr() as u64, 0]),
        // SAFETY: none is claimed: stage 2 is what is under test.
        probe::PEEK => unsafe { (first as *const u32).read_volatile().into() },
        probe::POKE => {
            // SAFETY: as above.
            unsafe { (first as *mut u32).write_volatile(second as u32) };
            0
        }
        probe::HOLDING => holding(first, 4096).0,
        // SAFETY: it never returns.
        probe::HANG => unsafe {
            asm!(
                "msr daifset, #15",
                "msr cntv_ctl_el0, xzr",
                "b .",
                options(noreturn)
            )
        },
        probe::PANIC => panic!("as asked"),
        probe::KEY => word(key(if first == 0 {
            Binding::Name
        } else {
            Binding::Measurement
        })?),
        probe::RANDOM => word(random()?),
        probe::MEET => {
            MET.fetch_add(1, SeqCst);
            while MET.load(SeqCst) < first {
                core::hint::spin_loop();
            }
            first
        }
        probe::SWAP_REGISTERS => probe::swap_registers(first),
        probe::SUM => sum(first),
        probe::PESTER => loop {
            holding(0, 4096);
        },
        probe::ON_INTERRUPT => {
            HANDLER[0].store(first, SeqCst);
            HANDLER[1].store(second, SeqCst);
            0
        }
        probe::HOLD => return Ok(hold(payload::YIELD, first, second)),
        probe::ASK => return Ok(hold(payload::SUSPEND, first, second)),
        probe::LOG => {
            for _ in 0..first {
                // The line ends in the function's last digit.
                let mut line = *b"line of kind ?";
                line[13] = b'0' + second as u8;
                ask(second as u32, &mut line, 0)?;
            }
            0
        }
        // An interrupt's number.
        32.. => {
            pause();
            COUNTER.fetch_add(1, SeqCst);
            return attempt(HANDLER[0].load(SeqCst) % 32, HANDLER[1].load(SeqCst), 1);
        }
        _ => return Err(CallError::NOT_SUPPORTED),
    };
    Ok([result, 0, 0])
}

fn hold(function: u32, mark: u64, times: u64) -> [u64; 3] {
    let mut found = [0; 3];
    for _ in 0..times {
        // SAFETY: the call changes at most registers 0 to 7.
        unsafe {
            asm!(
                "hvc #0",
                inout("x0") u64::from(function) => _,
                inout("x1") mark => found[0],
                inout("x2") mark => _,
                inout("x3") mark => _,
                inout("x4") mark => found[1],
                out("x5") _, out("x6") _, out("x7") _,
            );
        }
    }
    found
}

fn sum(last: u64) -> u64 {
    let total;
    // SAFETY: soft-float code leaves these registers alone.
    unsafe {
        asm!(
            ".arch_extension fp",
            "fmov d0, xzr",
            "2: ucvtf d1, {n}",
            "fadd d0, d0, d1",
            "subs {n}, {n}, #1",
            "b.hi 2b",
            "fcvtzu {n}, d0",
            n = inout(reg) last => total,
        );
    }
    total
}

//! A guest turns every timer's interrupt off, then spins with its own interrupts masked.

use ravelin_fiq_timer::{claim, write_local};
use ravelin_hal::Registers;

use crate::board::{Words, microseconds};
use crate::vm::{self, Exit};

const LOCAL: u64 = 0x4000_0000;
const INTERRUPTS: u64 = 0x3f00_b200;
const CORE_0_TIMERS: u32 = 0x40;

extern "C" fn mask(_: u64) -> u64 {
    Words(LOCAL).write(CORE_0_TIMERS, 0);
    0
}

extern "C" fn spin_until(end: u64) -> u64 {
    while microseconds() < end {}
    0
}

pub fn show(protects: bool, label: &str) {
    claim(Words(LOCAL), Words(INTERRUPTS));
    vm::pass_through(LOCAL, !protects);
    let mut refusal = None;
    vm::run(mask, 0, |exit| {
        if let Exit::Write(offset, value) = exit {
            refusal = write_local(Words(LOCAL), offset, value).err();
        }
        0
    });
    let (millisecond, mut ticks) = (get!("cntfrq_el0") / 1000, 0);
    set!("cnthp_tval_el2", millisecond);
    set!("cnthp_ctl_el2", 1);
    vm::run(spin_until, microseconds() + 5500, |_| {
        set!("cnthp_cval_el2", get!("cnthp_cval_el2") + millisecond);
        ticks += 1;
        0
    });
    set!("cnthp_ctl_el2", 0);
    println!("fiq-timer {label}: ticks {ticks}, {refusal:?}");
}

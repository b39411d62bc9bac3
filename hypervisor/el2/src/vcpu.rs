//! One core of the guest: its saved registers, and what the other cores may see of it.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::call::CallError;
use ravelin_uberapp_api::Reply;

use crate::gate::Gate;
use crate::pstate::{PSTATE, advance_it_block, banked};
use crate::syndrome::Syndrome;

pub const MAX_CORES: usize = 8;

/// A word that one core writes, and any may read.
#[derive(Default)]
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn count(&self) {
        self.set(self.get().wrapping_add(1));
    }
}

/// One core's gate and counters. Zeros are its first state.
#[derive(Default)]
#[repr(C)]
pub struct Vcpu {
    pub(crate) gate: Gate,
    /// The address of the trap table, which `vectors.S` loads together with the gate.
    pub(crate) traps: Word,
    pub(crate) call_exits: Word,
    pub(crate) timer_exits: Word,
    pub(crate) system_register_exits: Word,
    pub(crate) other_exits: Word,
    /// Set while uberapps hear of a refusal, so that theirs do not recurse.
    pub(crate) is_refusing: Word,
}

/// The guest's registers during an exit. Only the core that exited touches them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Frame {
    /// On the short path for `hvc`, `x18` to `x29` are not in their places here.
    pub x: [u64; 31],
    /// Where the guest goes on.
    pub pc: u64,
    /// Its saved processor state.
    pub pstate: u64,
}

impl Frame {
    fn is_32_bit(&self) -> bool {
        PSTATE::AARCH32.is_set(self.pstate)
    }

    /// The register that a syndrome names. Number 31 is the zero register.
    pub(crate) fn register(&self, number: usize) -> u64 {
        let value = *self.x.get(banked(number, self.pstate)).unwrap_or(&0);
        match self.is_32_bit() {
            true => (value as u32).into(),
            false => value,
        }
    }

    pub(crate) fn set_register(&mut self, number: usize, value: u64) {
        if let Some(register) = self.x.get_mut(banked(number, self.pstate)) {
            *register = value;
        }
    }

    /// Moves past the instruction that trapped.
    pub(crate) fn skip(&mut self, syndrome: Syndrome) {
        self.pc = self.pc.wrapping_add(syndrome.instruction_size());
        self.pstate = PSTATE::SINGLE_STEP::CLEAR.modify(self.pstate);
        if self.is_32_bit() {
            self.pstate = advance_it_block(self.pstate);
        }
    }

    /// Clears the high halves of a 32-bit caller's arguments, which are unknown.
    pub(crate) fn narrow_arguments(&mut self) {
        (0..8).for_each(|number| self.x[number] = self.register(number));
    }

    /// A call's function and its arguments.
    #[inline(always)]
    pub(crate) fn call(&self) -> [u64; 8] {
        let [function, a, b, c, d, e, f, g, ..] = self.x;
        [function, a, b, c, d, e, f, g]
    }

    #[inline(always)]
    pub(crate) fn set_results(&mut self, results: [u64; 4]) {
        [self.x[0], self.x[1], self.x[2], self.x[3]] = results;
    }
}

/// Registers 0 to 3 after a call.
#[inline(always)]
pub fn results(reply: Reply) -> [u64; 4] {
    match reply {
        Ok([first, second, third]) => [0, first, second, third],
        Err(error) => [status(error), 0, 0, 0],
    }
}

/// Register 0 after a call that failed.
#[inline(always)]
pub fn status(error: CallError) -> u64 {
    i64::from(error.0).cast_unsigned()
}

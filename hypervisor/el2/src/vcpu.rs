//! One core of a VM: its saved registers, and the EL2 stack that serves its exits.

use core::cell::UnsafeCell;
use core::mem::offset_of;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, fence};

use ravelin_arch::address_of;
use ravelin_hal::PAGE_SIZE;

use crate::syndrome::{AARCH32_BIT, Syndrome, advance_it_block, banked};

pub const MAX_CORES: usize = 8;
const STACK_SIZE: usize = 28 * 1024;
/// Opens the gate and counts an exit, in one addition.
pub const GATE_STEP: u64 = 0x101;
const SINGLE_STEP: u64 = 1 << 21;

/// A word that one core writes, and any may read.
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub fn count(&self) {
        self.set(self.get().wrapping_add(1));
    }
}

/// `vectors.S` relies on the order of the fields up to `pstate`.
#[repr(C, align(16))]
pub struct Vcpu {
    /// The low byte is set while this core acts on a trap entry. The rest counts register exits.
    gate: AtomicU64,
    /// The address of the VM's trap table.
    pub traps: Word,
    /// The address of the VM's first uberapp context.
    pub contexts: Word,
    /// Exits for calls and FIQs leave `x20` to `x29` in the processor, and not here.
    pub x: [Word; 31],
    pub pc: Word,
    pub pstate: Word,
    pub call_exits: Word,
    pub timer_exits: Word,
    pub system_register_exits: Word,
    pub other_exits: Word,
    /// Set while uberapps hear of a refusal, so that theirs do not recurse.
    pub is_refusing: Word,
}

#[repr(C, align(4096))]
pub struct Stack {
    /// Left unmapped.
    guard: [u8; PAGE_SIZE as usize],
    space: UnsafeCell<[u8; STACK_SIZE - size_of::<Vcpu>()]>,
    pub vcpu: Vcpu,
}

// SAFETY: `space` is only ever used as its own core's stack.
unsafe impl Sync for Stack {}

/// One for each of the board's cores.
pub fn stacks() -> &'static [Stack] {
    const {
        assert!(
            size_of::<Stack>() == 32 * 1024,
            "el2.ld makes room for this size"
        )
    };
    let (start, end) = (address_of!(__stacks), address_of!(__image_end));
    // SAFETY: the linker script sets the range aside, and the zeros there are valid for every field.
    unsafe {
        core::slice::from_raw_parts(
            start as *const Stack,
            (end - start) as usize / size_of::<Stack>(),
        )
    }
}

const _: () = assert!(offset_of!(Vcpu, gate) == 0 && offset_of!(Vcpu, traps) == 8);

/// The Vcpu that this core runs.
pub fn current() -> &'static Vcpu {
    &stacks()[ravelin_arch::core()].vcpu
}

pub fn all() -> impl Iterator<Item = &'static Vcpu> {
    stacks().iter().map(|stack| &stack.vcpu)
}

impl Vcpu {
    pub fn is_32_bit(&self) -> bool {
        self.pstate.get() >> AARCH32_BIT & 1 != 0
    }

    /// The register that a syndrome names. Number 31 is the zero register.
    pub fn register(&self, number: usize) -> u64 {
        let value = self
            .x
            .get(banked(number, self.pstate.get()))
            .map_or(0, Word::get);
        if self.is_32_bit() {
            value & u64::from(u32::MAX)
        } else {
            value
        }
    }

    pub fn set_register(&self, number: usize, value: u64) {
        if let Some(register) = self.x.get(banked(number, self.pstate.get())) {
            register.set(value);
        }
    }

    /// Moves past the instruction that trapped.
    pub fn skip(&self, syndrome: Syndrome) {
        self.pc
            .set(self.pc.get().wrapping_add(syndrome.instruction_size()));
        let pstate = self.pstate.get() & !SINGLE_STEP;
        self.pstate.set(if self.is_32_bit() {
            advance_it_block(pstate)
        } else {
            pstate
        });
    }

    /// Runs `action`, which reads a trap entry or a mapping and acts on it, as `vectors.S` would.
    pub fn with_gate_open<T>(&self, action: impl FnOnce() -> T) -> T {
        let closed = self.gate.load(Relaxed);
        self.gate.store(closed | 1, SeqCst);
        fence(SeqCst);
        let result = action();
        self.gate.store(closed, Release);
        result
    }

    pub fn count_register_exit(&self) {
        self.gate
            .store(self.gate.load(Relaxed).wrapping_add(GATE_STEP - 1), Relaxed);
    }

    #[inline]
    pub fn set_results(&self, results: [u64; 4]) {
        self.x
            .iter()
            .zip(results)
            .for_each(|(register, result)| register.set(result));
    }

    /// Clears the high halves of a 32-bit caller's arguments, which are unknown.
    pub fn narrow_arguments(&self) {
        (0..8).for_each(|number| self.x[number].set(self.register(number)));
    }

    /// Waits until this Vcpu cannot be acting on an entry that it read before now.
    pub fn wait_for_gate(&self) {
        let seen = self.gate.load(SeqCst);
        while seen as u8 != 0 && self.gate.load(SeqCst) == seen {
            core::hint::spin_loop();
        }
    }

    pub fn register_exits(&self) -> u64 {
        self.gate.load(Relaxed) >> u8::BITS
    }
}

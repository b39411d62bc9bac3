//! A VM's saved processor state, as `SPSR_EL2` holds it for 64-bit and for 32-bit code.

pub(crate) use fields::PSTATE;

mod fields {
    tock_registers::register_bitfields![u64,
        pub PSTATE [
            N OFFSET(31) NUMBITS(1) [],
            Z OFFSET(30) NUMBITS(1) [],
            C OFFSET(29) NUMBITS(1) [],
            V OFFSET(28) NUMBITS(1) [],
            Q OFFSET(27) NUMBITS(1) [],
            IT_LOW OFFSET(25) NUMBITS(2) [],
            SINGLE_STEP OFFSET(21) NUMBITS(1) [],
            GE OFFSET(16) NUMBITS(4) [],
            IT_HIGH OFFSET(10) NUMBITS(6) [],
            // One bit: big-endian data in 32-bit code, and the debug mask in 64-bit code.
            E OFFSET(9) NUMBITS(1) [],
            D OFFSET(9) NUMBITS(1) [],
            A OFFSET(8) NUMBITS(1) [],
            I OFFSET(7) NUMBITS(1) [],
            F OFFSET(6) NUMBITS(1) [],
            THUMB OFFSET(5) NUMBITS(1) [],
            AARCH32 OFFSET(4) NUMBITS(1) [],
            MODE OFFSET(0) NUMBITS(5) [
                El0 = 0b00000,
                El1SharedStack = 0b00100,
                El1 = 0b00101,
                Fiq = 0x11,
                Irq = 0x12,
                Supervisor = 0x13,
                Abort = 0x17,
                Undefined = 0x1b,
            ],
        ],
    ];
}

const MASKED: u64 = PSTATE::A::SET.value | PSTATE::I::SET.value | PSTATE::F::SET.value;
/// EL1 on its own stack, with all interrupts masked.
pub const EL1: u64 = PSTATE::MODE::El1.value | PSTATE::D::SET.value | MASKED;
/// 32-bit supervisor mode, with all interrupts masked.
pub const SUPERVISOR: u64 = PSTATE::MODE::Supervisor.value | MASKED;

pub(crate) fn mode(pstate: u64) -> Option<PSTATE::MODE::Value> {
    PSTATE::MODE.read_as_enum(pstate)
}

/// The state of a Thumb IT block: a condition, then a mask. It is zero outside one.
pub(crate) fn it_state(pstate: u64) -> u64 {
    PSTATE::IT_HIGH.read(pstate) << 2 | PSTATE::IT_LOW.read(pstate)
}

/// A 32-bit PSTATE after one more instruction of its IT block, if it is in one.
pub fn advance_it_block(pstate: u64) -> u64 {
    let state = it_state(pstate);
    let next = match state & 0b111 {
        0 => 0,
        _ => state & 0b1110_0000 | state << 1 & 0b1_1111,
    };
    (PSTATE::IT_HIGH.val(next >> 2) + PSTATE::IT_LOW.val(next)).modify(pstate)
}

/// Whether the flags meet a 32-bit instruction's condition code.
pub(crate) fn meets(pstate: u64, condition: u64) -> bool {
    let flags = [PSTATE::N, PSTATE::Z, PSTATE::C, PSTATE::V];
    let [negative, zero, carry, overflow] = flags.map(|flag| flag.is_set(pstate));
    // Each odd code is the opposite of the one before it.
    let holds = match condition / 2 {
        0 => zero,
        1 => carry,
        2 => negative,
        3 => overflow,
        4 => carry && !zero,
        5 => negative == overflow,
        6 => negative == overflow && !zero,
        _ => return true,
    };
    holds == condition.is_multiple_of(2)
}

/// The 64-bit register that holds a 32-bit guest's register in its current mode.
///
/// Processors report this number already; QEMU reports the 32-bit one. This maps both alike.
pub fn banked(register: usize, pstate: u64) -> usize {
    use PSTATE::MODE::Value::{Abort, Fiq, Irq, Supervisor, Undefined};
    match (mode(pstate), register) {
        (Some(Fiq), 8..=14) => register + 16,
        (Some(Irq), 13 | 14) => 30 - register,
        (Some(Supervisor), 13 | 14) => 32 - register,
        (Some(Abort), 13 | 14) => 34 - register,
        (Some(Undefined), 13 | 14) => 36 - register,
        _ => register,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_states_have_the_architectures_encoding() {
        assert_eq!([EL1, SUPERVISOR], [0x3c5, 0x1d3]);
    }

    #[test]
    fn an_it_block_steps_through_its_conditions_and_ends() {
        // ITTE NE, with Z set.
        let mut pstate = 1 << 30 | 0x18 << 8 | 2 << 25;
        for runs in [false, false, true] {
            assert_eq!(meets(pstate, it_state(pstate) >> 4), runs);
            pstate = advance_it_block(pstate);
        }
        assert_eq!(pstate, 1 << 30);
    }

    #[test]
    fn banked_registers_map_alike_from_either_numbering() {
        let (user, supervisor, fiq) = (0x10, 0x13, 0x11);
        assert_eq!(
            [14, 13, 18, 3].map(|n| banked(n, supervisor)),
            [18, 19, 18, 3]
        );
        assert_eq!([8, 14, 30].map(|n| banked(n, fiq)), [24, 30, 30]);
        assert_eq!(banked(14, user), 14);
    }
}

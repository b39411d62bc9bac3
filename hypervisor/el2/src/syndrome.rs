//! Decoding `ESR_EL2`, which says why a VM exited.

pub(crate) use fields::{ABORT, ESR, SYSTEM};
use ravelin_hal::Access;

use crate::pstate;

mod fields {
    tock_registers::register_bitfields![u64,
        pub ESR [
            CLASS OFFSET(26) NUMBITS(6) [],
            IS_LONG_INSTRUCTION OFFSET(25) NUMBITS(1) [],
            CALL_IMMEDIATE OFFSET(0) NUMBITS(16) [],
        ],
        // The details of an abort.
        pub ABORT [
            HAS_TRANSFER OFFSET(24) NUMBITS(1) [],
            SIZE OFFSET(22) NUMBITS(2) [Word = 2],
            IS_SIGN_EXTENDED OFFSET(21) NUMBITS(1) [],
            REGISTER OFFSET(16) NUMBITS(5) [],
            IS_ORDERED OFFSET(14) NUMBITS(1) [],
            IS_CACHE_MAINTENANCE OFFSET(8) NUMBITS(1) [],
            IS_TABLE_WALK OFFSET(7) NUMBITS(1) [],
            IS_WRITE OFFSET(6) NUMBITS(1) [],
            FAULT OFFSET(2) NUMBITS(4) [
                AddressSize = 0,
                Translation = 1,
                Permission = 3,
                External = 4,
            ],
            LEVEL OFFSET(0) NUMBITS(2) [Page = 3],
        ],
        // The details of a trapped `msr`, `mrs`, `mcr`, `mrc` or `mcrr`.
        pub SYSTEM [
            HAS_CONDITION OFFSET(24) NUMBITS(1) [],
            CONDITION OFFSET(20) NUMBITS(4) [],
            OP2 OFFSET(17) NUMBITS(3) [],
            MCRR_OP1 OFFSET(16) NUMBITS(4) [],
            OP1 OFFSET(14) NUMBITS(3) [],
            MCRR_HIGH_REGISTER OFFSET(10) NUMBITS(5) [],
            CRN OFFSET(10) NUMBITS(4) [],
            REGISTER OFFSET(5) NUMBITS(5) [],
            CRM OFFSET(1) NUMBITS(4) [],
            IS_READ OFFSET(0) NUMBITS(1) [],
        ],
    ];
}

/// Exception classes.
pub mod class {
    /// `wfi` or `wfe`.
    pub const WAIT: u64 = 0x01;
    /// A 32-bit access to a system register.
    pub const MCR: u64 = 0x03;
    /// A 64-bit access to one, from 32-bit code.
    pub const MCRR: u64 = 0x04;
    /// A use of the floating-point registers.
    pub const FLOATING_POINT: u64 = 0x07;
    /// `hvc` from 32-bit code.
    pub const HVC32: u64 = 0x12;
    /// `smc` from 32-bit code.
    pub const SMC32: u64 = 0x13;
    /// `hvc` from 64-bit code.
    pub const HVC64: u64 = 0x16;
    /// `smc` from 64-bit code.
    pub const SMC64: u64 = 0x17;
    /// An access to a system register from 64-bit code.
    pub const MSR: u64 = 0x18;
    /// A fetch that failed, at a lower level than the one that takes the exception.
    pub const INSTRUCTION_ABORT: u64 = 0x20;
    /// A load or store that failed, likewise.
    pub const DATA_ABORT: u64 = 0x24;
}

/// Why a VM exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syndrome(pub u64);

/// The kind of fault behind an abort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Stage 2 has nothing there.
    Unmapped,
    /// Stage 2 forbids that access.
    Permission,
    /// It was misaligned, or the bus refused it.
    Other,
}

/// A load or store of one register, with no write-back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The register's number.
    pub register: usize,
    /// The size of the access.
    pub bytes: u64,
    /// Whether a load extends its sign, which for a word is always to 64 bits.
    pub is_sign_extended: bool,
    /// Whether it is an acquire or a release.
    pub ordered: bool,
}

impl Syndrome {
    /// A plain `ldr w0` from a trapped page.
    pub const WORD_READ: Self = Self(
        Self::of_class(class::DATA_ABORT).0
            | ABORT::HAS_TRANSFER::SET.value
            | ABORT::SIZE::Word.value
            | ABORT::FAULT::Permission.value
            | ABORT::LEVEL::Page.value,
    );
    /// A plain `str w0` to one.
    pub const WORD_WRITE: Self = Self(Self::WORD_READ.0 | ABORT::IS_WRITE::SET.value);
    /// `hvc #0`.
    pub const HYPERCALL: Self = Self::of_class(class::HVC64);

    /// Stands for an IRQ, which has no syndrome. The processor reports none so small.
    pub const IRQ: Self = Self(1);
    /// Stands for a FIQ.
    pub const FIQ: Self = Self(2);
    /// Stands for an SError: a bus error that is not tied to an instruction.
    pub const SERROR: Self = Self(3);

    /// That of a 4-byte instruction, with no details.
    pub const fn of_class(class: u64) -> Self {
        Self(ESR::CLASS.val(class).value | ESR::IS_LONG_INSTRUCTION::SET.value)
    }

    /// One of [`class`].
    #[inline]
    pub fn class(self) -> u64 {
        ESR::CLASS.read(self.0)
    }

    /// The size of the instruction that trapped.
    pub fn instruction_size(self) -> u64 {
        match ESR::IS_LONG_INSTRUCTION.is_set(self.0) {
            true => 4,
            false => 2,
        }
    }

    /// The kind of an abort.
    pub fn fault(self) -> Fault {
        use ABORT::FAULT::Value::{AddressSize, Permission, Translation};
        match ABORT::FAULT.read_as_enum(self.0) {
            Some(AddressSize | Translation) => Fault::Unmapped,
            Some(Permission) => Fault::Permission,
            _ => Fault::Other,
        }
    }

    /// The direction of a data abort.
    pub fn access(self) -> Access {
        match ABORT::IS_WRITE.is_set(self.0) {
            true => Access::Write,
            false => Access::Read,
        }
    }

    /// Whether an abort came from a walk of the VM's own tables.
    pub fn is_table_walk(self) -> bool {
        ABORT::IS_TABLE_WALK.is_set(self.0)
    }

    /// What a data abort was moving, if the processor says.
    pub fn transfer(self) -> Option<Transfer> {
        ABORT::HAS_TRANSFER.is_set(self.0).then(|| Transfer {
            register: ABORT::REGISTER.read(self.0) as usize,
            bytes: 1 << ABORT::SIZE.read(self.0),
            is_sign_extended: ABORT::IS_SIGN_EXTENDED.is_set(self.0),
            ordered: ABORT::IS_ORDERED.is_set(self.0),
        })
    }

    /// The general register of a trapped access to a system register, and its direction.
    pub(crate) fn system_access(self) -> (usize, Access) {
        let access = match SYSTEM::IS_READ.is_set(self.0) {
            true => Access::Read,
            false => Access::Write,
        };
        (SYSTEM::REGISTER.read(self.0) as usize, access)
    }

    /// That system register's op1, CRn, CRm and op2.
    pub(crate) fn system_encoding(self) -> [u8; 4] {
        let fields = [SYSTEM::OP1, SYSTEM::CRN, SYSTEM::CRM, SYSTEM::OP2];
        fields.map(|field| field.read(self.0) as u8)
    }

    /// Whether a trapped 32-bit instruction would have run: it may trap although its condition fails.
    pub fn condition_holds(self, pstate: u64) -> bool {
        match (
            SYSTEM::HAS_CONDITION.is_set(self.0),
            pstate::it_state(pstate),
        ) {
            (true, _) => pstate::meets(pstate, SYSTEM::CONDITION.read(self.0)),
            (false, 0) => true,
            (false, state) => pstate::meets(pstate, state >> 4),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_paths_match_the_architectures_syndromes() {
        assert_eq!(Syndrome::WORD_WRITE.0, 0x9380_004f);
        assert_eq!(Syndrome::HYPERCALL.0, 0x5a00_0000);
        let transfer = Syndrome(Syndrome::WORD_READ.0 | 7 << 16)
            .transfer()
            .unwrap();
        assert_eq!(
            (transfer.register, transfer.bytes, transfer.is_sign_extended),
            (7, 4, false)
        );
    }
}

//! The GIC's memory-mapped registers (Arm IHI 0048 chapter 4, and IHI 0069 chapter 12).

use ravelin_hal::{Register, Registers, register_bitfields};

register_bitfields![u32,
    pub DistributorControl [
        /// A GICv2's one enable, as the non-secure world sees it.
        ENABLE 0,
        /// A GICv3's. This and the next are in the same place with one security state or two.
        ENABLE_GROUP_1 1,
        AFFINITY_ROUTING 4,
    ],
    pub InterfaceControl [
        ENABLE 0,
        /// The end of an interrupt only drops the priority, and deactivating it is a second step.
        SPLIT_END 9,
    ],
    pub Interrupt [NUMBER OFFSET(0) NUMBITS(10) []],
    pub RedistributorControl [ENABLE_LPIS 0],
    pub RedistributorType [VIRTUAL_LPIS 1, LAST 4],
    pub VirtualControl [TRAP_COMMON 10, TRAP_GROUP_0 11, TRAP_GROUP_1 12],
    pub SystemRegisterEnable [ENABLE 0, NO_FIQ_BYPASS 1, NO_IRQ_BYPASS 2, ENABLE_FOR_EL1 3],
];

pub const DISTRIBUTOR_CONTROL: Register<DistributorControl::Register> = Register::at(0x000);
/// GICD_SETSPI_NSR, which takes an interrupt's number.
pub const SET_PENDING_BY_NUMBER: u32 = 0x040;
/// GICD_CLRSPI_NSR.
pub const CLEAR_PENDING_BY_NUMBER: u32 = 0x048;

pub const INTERFACE_CONTROL: Register<InterfaceControl::Register> = Register::at(0x000);
pub const PRIORITY_MASK: u32 = 0x004;
/// The offset of GICC_IAR in a GICv2's CPU interface.
pub const ACKNOWLEDGE: u32 = 0x00c;
pub const END_OF_INTERRUPT: u32 = 0x010;
/// GICC_DIR, which starts the CPU interface's second page.
pub const DEACTIVATE: u64 = 0x1000;
/// What an acknowledgement reads when no interrupt is pending.
pub const SPURIOUS: u32 = 1023;

pub const REDISTRIBUTOR_CONTROL: Register<RedistributorControl::Register> = Register::at(0x00);
pub const REDISTRIBUTOR_TYPE: Register<RedistributorType::Register> = Register::at(0x08);
/// The upper half of GICR_TYPER.
pub const AFFINITY: u32 = 0x0c;
pub const WAKER: u32 = 0x14;
/// A redistributor has two frames of this size, or in a GICv4 four.
pub const FRAME_SIZE: u64 = 0x1_0000;

/// Registers that hold one field for each of the 1,024 interrupts.
#[derive(Clone, Copy)]
pub struct Array {
    pub start: u16,
    /// Each field's size in bits.
    pub width: u8,
    /// Whether a one performs an action and a zero does nothing. Otherwise a write stores the field.
    pub ignores_zero: bool,
}

const fn stored(start: u16, width: u8) -> Array {
    Array {
        start,
        width,
        ignores_zero: false,
    }
}

const fn action(start: u16) -> Array {
    Array {
        start,
        width: 1,
        ignores_zero: true,
    }
}

pub const GROUP: Array = stored(0x080, 1);
pub const SET_ENABLE: Array = action(0x100);
pub const CLEAR_ENABLE: Array = action(0x180);
const SET_PENDING: Array = action(0x200);
const CLEAR_PENDING: Array = action(0x280);
const SET_ACTIVE: Array = action(0x300);
const CLEAR_ACTIVE: Array = action(0x380);
pub const PRIORITY: Array = stored(0x400, 8);
pub const TARGETS: Array = stored(0x800, 8);
pub const TRIGGER: Array = stored(0xc00, 2);
const GROUP_MODIFIER: Array = stored(0xd00, 1);

impl Array {
    /// The array that has the byte at `offset`, and the first interrupt in that byte.
    pub fn containing(offset: u32) -> Option<(Self, u32)> {
        const ALL: &[Array] = &[
            GROUP,
            SET_ENABLE,
            CLEAR_ENABLE,
            SET_PENDING,
            CLEAR_PENDING,
            SET_ACTIVE,
            CLEAR_ACTIVE,
            PRIORITY,
            TARGETS,
            TRIGGER,
            GROUP_MODIFIER,
        ];
        let array = *ALL.iter().rfind(|array| u32::from(array.start) <= offset)?;
        let bit = (offset - u32::from(array.start)).checked_mul(8)?;
        let first = bit.checked_div(array.width.into())?;
        (first < 1024).then_some((array, first))
    }

    /// The offset of the word that holds an interrupt's field, and the field's bits in that word.
    #[inline(always)]
    pub fn field(self, number: u32) -> (u32, u32) {
        let bit = number % 1024 * u32::from(self.width);
        let ones = !(u32::MAX << (self.width % 32));
        (u32::from(self.start) + bit / 32 * 4, ones << (bit % 32))
    }

    /// Sets an interrupt's field to the low bits of `value`, and changes no other's.
    #[inline(never)]
    pub fn set(self, frame: &mut impl Registers, number: u32, value: u32) {
        let (offset, bits) = self.field(number);
        let others = match self.ignores_zero {
            true => 0,
            false => frame.read(offset) & !bits,
        };
        frame.write(
            offset,
            others | value.wrapping_shl(bits.trailing_zeros()) & bits,
        );
    }
}

/// The private interrupt of EL2's physical timer.
pub const TIMER: u32 = 26;

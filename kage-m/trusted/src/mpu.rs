//! The MPU's regions, and the placing of stacks so that one region covers each.
//!
//! Every region gives unprivileged accesses either full access or none. Hardened code reads with
//! privilege, so this hides nothing from it, and an unprivileged load can test whether a store
//! would be allowed. The check before `strex` relies on that.

use ravelin_hal::{FieldValue, register_bitfields};
use ravelin_kage_abi::{Span, WINDOW_SIZE, Window};

/// Region numbers. Where regions overlap, the higher one decides.
mod number {
    pub const BACKGROUND: u32 = 0;
    pub const CODE: u32 = 1;
    pub const DATA: u32 = 2;
    pub const FIRST_WINDOW: u32 = 3;
    pub const READ_ONLY: u32 = 5;
    pub const STACK: u32 = 6;
    pub const SHADOW_GUARD: u32 = 7;
}

/// How many windows of peripherals are mapped at once.
pub const WINDOW_SLOTS: u32 = 2;
/// The inaccessible bytes below each shadow stack.
pub const SHADOW_GUARD_SIZE: u32 = 32;
/// The smallest region that has subregions, and the read-only gap below a shared stack.
pub const SMALLEST_STACK: u32 = 256;

// Armv7-M Architecture Reference Manual, B3.5.8 and B3.5.9.
register_bitfields![u32,
    pub(crate) RBAR [
        REGION OFFSET(0) NUMBITS(4) [],
        VALID OFFSET(4) NUMBITS(1) [],
    ],
    RASR [
        ENABLE OFFSET(0) NUMBITS(1) [],
        SIZE OFFSET(1) NUMBITS(5) [],
        SRD OFFSET(8) NUMBITS(8) [],
        SCB OFFSET(16) NUMBITS(3) [WriteThrough = 0b010, SharedDevice = 0b101],
        AP OFFSET(24) NUMBITS(3) [
            NoAccess = 0b000,
            PrivilegedOnly = 0b001,
            FullAccess = 0b011,
            PrivilegedReadOnly = 0b101,
        ],
        XN OFFSET(28) NUMBITS(1) [],
    ],
];

type Attributes = FieldValue<u32, RASR::Register>;

/// Memory that cannot be executed.
fn data(access: Attributes) -> Attributes {
    access + RASR::XN::SET + RASR::SCB::WriteThrough
}

/// The step in which `ram` can be divided between stacks and data: one subregion.
pub const fn stacks_step(ram: Span) -> u32 {
    ram.size().next_power_of_two() / 8
}

/// The values of RBAR and RASR, which `exceptions.S` stores as a pair.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Region(pub u32, pub u32);

impl Region {
    /// What a task without a read-only region loads in its place.
    pub const NO_READ_ONLY: Self = Self(RBAR::VALID::SET.value | number::READ_ONLY, 0);

    /// Covers all memory: only trusted code writes, and nothing runs. The device ranges are left to
    /// the default map, which says the same.
    pub fn background() -> Self {
        /// The code, SRAM and external RAM parts of the address space.
        const MEMORY_EIGHTHS: u32 = 0b0001_1011;
        let access = data(RASR::AP::PrivilegedOnly);
        Self::new(number::BACKGROUND, 0, 32, MEMORY_EIGHTHS, access)
    }

    /// A region of `2^order` bytes, with a bit in `eighths` for each subregion that is enabled.
    fn new(number: u32, base: u32, order: u32, eighths: u32, access: Attributes) -> Self {
        let place = RBAR::VALID::SET + RBAR::REGION.val(number);
        let extent = RASR::SIZE.val(order - 1) + RASR::SRD.val(!eighths) + RASR::ENABLE::SET;
        Self(base | place.value, (access + extent).value)
    }

    /// The region that covers exactly `span`, if there is one.
    fn exactly(number: u32, span: Span, access: Attributes) -> Option<Self> {
        (8..=20).find_map(|order| {
            let (base, eighth) = (span.start >> order << order, 1 << (order - 3));
            let (first, last) = ((span.start - base) / eighth, (span.end - base) / eighth);
            let fits = (span.start | span.end).is_multiple_of(eighth) && first < last && last <= 8;
            fits.then(|| Self::new(number, base, order, (1 << last) - (1 << first), access))
        })
    }

    /// The only memory that can be executed.
    pub fn code(span: Span) -> Option<Self> {
        Self::exactly(
            number::CODE,
            span,
            RASR::AP::PrivilegedReadOnly + RASR::SCB::WriteThrough,
        )
    }

    /// The RAM that every task may write.
    pub fn data(span: Span) -> Option<Self> {
        Self::exactly(number::DATA, span, data(RASR::AP::FullAccess))
    }

    /// Granted peripherals, in one of the [`WINDOW_SLOTS`].
    pub fn window(slot: u32, window: &Window) -> Self {
        let number = number::FIRST_WINDOW + slot % WINDOW_SLOTS;
        Self::new(
            number,
            window.base,
            WINDOW_SIZE.ilog2(),
            window.granted,
            RASR::AP::FullAccess + RASR::XN::SET + RASR::SCB::SharedDevice,
        )
    }

    /// Data that one task gives up the right to write.
    pub fn read_only(span: Span) -> Option<Self> {
        Self::exactly(number::READ_ONLY, span, data(RASR::AP::PrivilegedOnly))
    }

    /// Opens a private stack, or closes the gap below a shared one.
    pub fn stack(stack: Span, shared: bool) -> Option<Self> {
        match shared {
            true => Self::exactly(
                number::STACK,
                Span::new(stack.start - SMALLEST_STACK, SMALLEST_STACK),
                data(RASR::AP::PrivilegedOnly),
            ),
            false => Self::exactly(number::STACK, stack, data(RASR::AP::FullAccess)),
        }
    }

    /// Stops even privileged stores below the shadow stack that starts at `start`.
    pub fn shadow_guard(start: u32) -> Self {
        let (base, order) = (start - SHADOW_GUARD_SIZE, SHADOW_GUARD_SIZE.ilog2());
        Self::new(
            number::SHADOW_GUARD,
            base,
            order,
            0xff,
            data(RASR::AP::NoAccess),
        )
    }
}

/// The lowest place in `free` for a stack of at least `size` bytes that [`Region::stack`] accepts.
pub fn place_stack(free: Span, size: u32, shared: bool) -> Option<Span> {
    let size = Some(size.max(SMALLEST_STACK)).filter(|size| *size <= free.size())?;
    let fits = |stack: &Span| stack.end <= free.end;
    if shared {
        let start = free.start.next_multiple_of(SMALLEST_STACK) + SMALLEST_STACK;
        return Some(Span::new(start, size.next_multiple_of(8))).filter(fits);
    }
    // A larger region has coarser steps, but fewer boundaries that the stack must not cross.
    let smallest = size.next_power_of_two();
    let candidates = [smallest, 2 * smallest, 4 * smallest].map(|region| {
        let (start, size) = (
            free.start.next_multiple_of(region / 8),
            size.next_multiple_of(region / 8),
        );
        let crosses = start % region + size > region;
        Span::new(
            if crosses {
                start.next_multiple_of(region)
            } else {
                start
            },
            size,
        )
    });
    candidates
        .into_iter()
        .min_by_key(|stack| stack.end)
        .filter(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RAM: Span = Span::new(0x2000_0000, 96 << 10);

    /// The architecture's matching rule.
    fn covers(Region(base, attributes): Region, address: u32) -> bool {
        let order = (attributes >> 1 & 31) + 1;
        let eighth = address >> (order - 3) & 7;
        address >> order == base >> order && attributes >> (8 + eighth) & 1 == 0
    }

    #[test]
    fn every_placed_stack_is_covered_exactly() {
        for used in (0..9000).step_by(352) {
            for size in (1..20_000).step_by(97) {
                let free = Span::new(RAM.start + used, 80 << 10);
                let stack = place_stack(free, size, false).unwrap();
                assert!(stack.start >= free.start && stack.size() >= size);
                let region = Region::stack(stack, false).unwrap();
                for address in (RAM.start..RAM.end).step_by(32) {
                    assert_eq!(covers(region, address), stack.holds(address, 1));
                }
            }
        }
    }

    #[test]
    fn stack_larger_than_the_room_is_refused() {
        for shared in [false, true] {
            for size in [4097, u32::MAX] {
                assert_eq!(place_stack(Span::new(RAM.start, 4096), size, shared), None);
            }
        }
    }

    #[test]
    fn data_region_leaves_out_the_stacks_and_the_bit_band_alias() {
        let step = stacks_step(RAM);
        for start in (RAM.start..RAM.end).step_by(step as usize) {
            let region = Region::data(Span { start, ..RAM }).unwrap();
            assert!(covers(region, start) && covers(region, RAM.end - 1));
            for address in [start - 1, RAM.end, 0x2200_0000] {
                assert!(!covers(region, address));
            }
        }
    }

    #[test]
    fn no_region_allows_an_unprivileged_load_without_the_store() {
        let span = Span::new(RAM.start + 1024, 1024);
        let regions = [
            Some(Region::background()),
            Region::code(span),
            Region::data(span),
            Some(Region::window(0, &Window::default())),
            Region::read_only(span),
            Region::stack(span, false),
            Region::stack(span, true),
            Some(Region::shadow_guard(span.start)),
        ];
        for Region(_, attributes) in regions.map(Option::unwrap) {
            assert!(!matches!(attributes >> 24 & 7, 0b010 | 0b110 | 0b111));
        }
    }
}

//! The MPU's regions, and the placing of stacks so that one region covers each.

use crate::program::{RAM, STACKS_STEP, Span, WINDOW_SIZE, Window};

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

const VALID: u32 = 1 << 4;
const ENABLE: u32 = 1;
const NEVER_EXECUTE: u32 = 1 << 28;
const NO_ACCESS: u32 = NEVER_EXECUTE;
const TRUSTED_WRITES: u32 = 0b010 << 24 | NEVER_EXECUTE;
const ANYONE_WRITES: u32 = 0b011 << 24 | NEVER_EXECUTE;
const EXECUTE: u32 = 0b110 << 24;
const MEMORY: u32 = 0b010 << 16;
const DEVICE: u32 = 0b101 << 16;

/// The values of RBAR and RASR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Region(pub u32, pub u32);

impl Region {
    /// What a task without a read-only region loads in its place.
    pub const NO_READ_ONLY: Self = Self(VALID | number::READ_ONLY, 0);

    /// Only trusted code writes, and nothing runs. The device ranges are left to the default map,
    /// which says the same.
    pub const BACKGROUND: Self = Self::new(
        number::BACKGROUND,
        0,
        32,
        0b0001_1011,
        TRUSTED_WRITES | MEMORY,
    );

    const fn new(number: u32, base: u32, order: u32, eighths: u32, access: u32) -> Self {
        Self(
            base | VALID | number,
            access | (!eighths & 0xff) << 8 | (order - 1) << 1 | ENABLE,
        )
    }

    /// The region that covers exactly `span`, if there is one.
    fn exactly(number: u32, span: Span, access: u32) -> Option<Self> {
        (8..=20).find_map(|order| {
            let (base, eighth) = (span.start >> order << order, 1 << (order - 3));
            let (first, last) = ((span.start - base) / eighth, (span.end - base) / eighth);
            let fits = (span.start | span.end).is_multiple_of(eighth) && first < last && last <= 8;
            fits.then(|| {
                Self::new(
                    number,
                    base,
                    order,
                    (1 << last) - (1 << first),
                    access | MEMORY,
                )
            })
        })
    }

    /// The only memory that can be executed.
    pub fn code(span: Span) -> Option<Self> {
        Self::exactly(number::CODE, span, EXECUTE)
    }

    /// The RAM from `start` up, which any task may write.
    pub fn data(start: u32) -> Option<Self> {
        let span = Span {
            start,
            end: RAM.end,
        };
        Self::exactly(number::DATA, span, ANYONE_WRITES)
            .filter(|_| start.is_multiple_of(STACKS_STEP))
    }

    /// Granted peripherals, in one of the [`WINDOW_SLOTS`].
    pub fn window(slot: u32, window: &Window) -> Self {
        let number = number::FIRST_WINDOW + slot % WINDOW_SLOTS;
        Self::new(
            number,
            window.base,
            WINDOW_SIZE.ilog2(),
            window.granted,
            ANYONE_WRITES | DEVICE,
        )
    }

    /// Data that one task gives up the right to write.
    pub fn read_only(span: Span) -> Option<Self> {
        Self::exactly(number::READ_ONLY, span, TRUSTED_WRITES)
    }

    /// Opens a private stack, or closes the gap below a shared one.
    pub fn stack(stack: Span, shared: bool) -> Option<Self> {
        match shared {
            true => Self::exactly(
                number::STACK,
                Span::new(stack.start - SMALLEST_STACK, SMALLEST_STACK),
                TRUSTED_WRITES,
            ),
            false => Self::exactly(number::STACK, stack, ANYONE_WRITES),
        }
    }

    /// Stops even privileged stores below the shadow stack that starts at `start`.
    pub fn shadow_guard(start: u32) -> Self {
        let (base, order) = (start - SHADOW_GUARD_SIZE, SHADOW_GUARD_SIZE.ilog2());
        Self::new(number::SHADOW_GUARD, base, order, 0xff, NO_ACCESS | MEMORY)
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
        let region = Region::data(RAM.start + 2 * STACKS_STEP).unwrap();
        assert!(covers(region, RAM.start + 2 * STACKS_STEP) && covers(region, RAM.end - 1));
        for address in [RAM.start + 2 * STACKS_STEP - 1, RAM.end, 0x2200_0000] {
            assert!(!covers(region, address));
        }
    }
}

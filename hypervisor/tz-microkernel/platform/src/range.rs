//! The check behind every pointer that a partition passes.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A range of addresses that does not wrap.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Range {
    /// The first address.
    pub start: u32,
    /// The number of bytes.
    pub size: u32,
}

impl Range {
    /// The range of `size` bytes from `start`.
    pub const fn new(start: u32, size: u32) -> Self {
        Self { start, size }
    }

    /// The address after the last.
    pub const fn end(self) -> u32 {
        self.start + self.size
    }

    /// Whether all `size` bytes from `start` lie inside.
    #[inline(always)]
    pub fn holds(self, start: u32, size: u32) -> bool {
        let offset = start.wrapping_sub(self.start);
        matches!(self.size.checked_sub(size), Some(last) if offset <= last)
    }
}

#[cfg(test)]
mod tests {
    use super::Range;

    #[test]
    fn it_agrees_with_wide_arithmetic_at_every_edge() {
        let edges = [
            0,
            0x1000,
            0x2000,
            0x3000,
            0x8000_0000,
            0xffff_e000,
            0xffff_f000u32,
        ];
        let near = || {
            let around = |edge: &u32| [edge.wrapping_sub(1), *edge, edge + 1];
            edges.iter().flat_map(around)
        };
        for range in [Range::new(0x1000, 0x2000), Range::new(0xffff_e000, 0x1000)] {
            for (start, size) in near().flat_map(|start| near().map(move |size| (start, size))) {
                let end = u64::from(start) + u64::from(size);
                let expected = start >= range.start && end <= range.end().into();
                assert_eq!(range.holds(start, size), expected, "{start:#x} {size:#x}");
            }
        }
    }
}

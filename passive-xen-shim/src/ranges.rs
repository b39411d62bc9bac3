//! A set of addresses.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use crate::Error;

/// Ranges that are in order and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges(Vec<Range<u64>>);

impl Ranges {
    /// Adds a range.
    pub fn add(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        self.remove(range.clone());
        self.0
            .insert(self.0.partition_point(|it| it.start < range.start), range);
        self.0.dedup_by(|next, last| {
            let touches = last.end == next.start;
            if touches {
                last.end = next.end;
            }
            touches
        });
    }

    /// Takes a range out.
    pub fn remove(&mut self, hole: Range<u64>) {
        if !hole.is_empty() {
            let around = |it: &Range<u64>| {
                [
                    it.start..it.end.min(hole.start),
                    it.start.max(hole.end)..it.end,
                ]
            };
            self.0 = self
                .0
                .iter()
                .flat_map(around)
                .filter(|range| !range.is_empty())
                .collect();
        }
    }

    /// Whether it has all of a range.
    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.0
            .iter()
            .any(|it| it.start <= range.start && range.end <= it.end)
    }

    /// Whether it has any of a range.
    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        (self.0.iter()).any(|it| it.start < range.end && range.start < it.end)
    }

    /// Takes out the highest `size` bytes that start on a 2 MiB boundary.
    pub fn take(&mut self, size: u64) -> Option<Range<u64>> {
        let highest = |it: &Range<u64>| {
            Some(it.end.checked_sub(size)? >> 21 << 21).filter(|&at| at >= it.start)
        };
        let start = self.0.iter().rev().find_map(highest)?;
        self.remove(start..start + size);
        Some(start..start + size)
    }

    /// Copies it into a table of starts and ends for the hypervisor. `what` names it in the error.
    pub fn record(&self, table: &mut [[u64; 2]], what: &str) -> Result<(), Error> {
        if self.0.len() > table.len() {
            return Err(format!("{what} lie in over {} pieces", table.len()));
        }
        for (slot, range) in table.iter_mut().zip(&self.0) {
            *slot = [range.start, range.end];
        }
        Ok(())
    }

    /// Each range.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_split_and_give_their_highest_block() {
        const MIB: u64 = 1 << 20;
        let mut ranges = Ranges::default();
        [8..16, 0..4, 3..8]
            .into_iter()
            .for_each(|it| ranges.add(it.start * MIB..it.end * MIB));
        assert_eq!(ranges.iter().len(), 1);
        ranges.remove(13 * MIB..14 * MIB);
        assert_eq!(ranges.take(3 * MIB), Some(10 * MIB..13 * MIB));
        assert_eq!(ranges.take(11 * MIB), None);
        assert!(ranges.covers(&(0..10 * MIB)) && !ranges.covers(&(0..11 * MIB)));
    }
}

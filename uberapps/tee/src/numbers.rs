//! Numbers for sessions and handles.

/// Counts from 1. A number comes round again only after 2^32 others, so a stale one names nothing.
#[derive(Default)]
pub struct Numbers {
    last: u32,
}

impl Numbers {
    /// Starts the count.
    pub const fn new() -> Self {
        Self { last: 0 }
    }

    /// The next number that is not zero and is free. Memory runs out long before numbers do.
    pub fn take(&mut self, mut is_free: impl FnMut(u32) -> bool) -> u32 {
        loop {
            self.last = self.last.wrapping_add(1);
            if self.last != 0 && is_free(self.last) {
                return self.last;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_passes_over_zero_and_numbers_in_use() {
        let mut numbers = Numbers { last: u32::MAX - 1 };
        let taken = [(); 3].map(|()| numbers.take(|number| ![1, 2, 4].contains(&number)));
        assert_eq!(taken, [u32::MAX, 3, 5]);
    }
}

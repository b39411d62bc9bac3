//! How long TEEs may keep a core from a guest that cannot interrupt them.

use crate::platform::Platform;

const LONGEST_RUN: u32 = 10;

/// It counts ticks, not time, so that a core that was held up is charged only one. Ticks are read
/// off the counter too, because a TEE that keeps making exits may never meet the timer.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub struct Allowance {
    /// One more than the ticks so far, or zero before the first exit.
    ticks: u32,
    /// The counter's low half at the last of them.
    since: u32,
}

impl Allowance {
    pub(super) fn charge(&mut self, platform: &impl Platform, is_tick: bool) {
        let (now, period) = platform.counter_and_period();
        self.charge_at(now, period, is_tick);
    }

    fn charge_at(&mut self, now: u32, period: u32, is_tick: bool) {
        if is_tick || self.ticks == 0 || now.wrapping_sub(self.since) >= period {
            (self.ticks, self.since) = (self.ticks + 1, now);
        }
    }

    /// Whether the guest must have its core back.
    pub fn is_spent(&self) -> bool {
        self.ticks > LONGEST_RUN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_exits_spend_it_in_ten_periods_and_a_stall_counts_once() {
        let (mut allowance, start) = (Allowance::default(), u32::MAX - 500);
        let spent_after = (0..2000).find(|&elapsed| {
            allowance.charge_at(start.wrapping_add(elapsed), 100, false);
            allowance.is_spent()
        });
        assert_eq!(spent_after, Some(1000));

        let mut allowance = Allowance::default();
        allowance.charge_at(0, 100, false);
        allowance.charge_at(1_000_000, 100, false);
        assert!(!allowance.is_spent());
    }
}

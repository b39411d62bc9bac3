//! How often a guest or a TEE may make the hypervisor log.

use core::fmt;
use core::time::Duration;

/// This many lines may come at once.
const BURST: u32 = 32;
/// After that, one line in this time.
const INTERVAL: Duration = Duration::from_millis(500);

/// How many lines were dropped before this one. It prints as a remark, or as nothing.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Dropped(u64);

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0 => Ok(()),
            count => write!(f, " ({count} earlier lines not logged)"),
        }
    }
}

#[derive(Default)]
pub struct Limiter {
    /// When the allowance is whole again.
    rested: Duration,
    dropped: u64,
}

impl Limiter {
    pub const fn new() -> Self {
        Self {
            rested: Duration::ZERO,
            dropped: 0,
        }
    }

    /// Admits a line, and says how many were dropped since the last one.
    #[inline(never)]
    pub fn admit(&mut self, now: Duration) -> Option<Dropped> {
        let rested = self.rested.max(now) + INTERVAL;
        if rested > now + INTERVAL * BURST {
            self.dropped += 1;
            return None;
        }
        self.rested = rested;
        Some(Dropped(core::mem::take(&mut self.dropped)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_one_burst_then_a_trickle_that_counts_the_rest() {
        let (mut limiter, now) = (Limiter::default(), Duration::from_secs(100));
        assert_eq!((0..1000).filter_map(|_| limiter.admit(now)).count(), 32);
        assert_eq!(limiter.admit(now + INTERVAL), Some(Dropped(968)));
        assert_eq!(limiter.admit(now + INTERVAL), None);
    }
}

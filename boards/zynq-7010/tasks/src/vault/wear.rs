//! Limits how fast each client can wear the flash out, with a token bucket of bytes written.

use ravelin_secure_storage::Owner;

/// What a client may write at once. Filling the table with the largest secrets takes half of it.
const BURST: u64 = 32 << 20;
/// At this rate, erasing the vault's mebibyte 100,000 times takes about 13 years.
const BYTES_PER_SECOND: u64 = 256;
/// A system has no more partitions than this.
const CLIENTS: usize = 16;

pub(super) struct Wear {
    /// What a client has earned since boot.
    earned: u64,
    /// Each client, and the value of `earned` at which its bucket is full again.
    clients: [(Owner, u64); CLIENTS],
}

impl Wear {
    pub fn new() -> Self {
        Self {
            earned: 0,
            clients: [(Owner([0; 16]), 0); CLIENTS],
        }
    }

    pub fn set_time(&mut self, seconds: u64) {
        self.earned = seconds.saturating_mul(BYTES_PER_SECOND);
    }

    pub fn allows(&self, owner: Owner) -> bool {
        self.debt(owner) < BURST
    }

    pub fn charge(&mut self, owner: Owner, bytes: u32) {
        let full_at = self
            .earned
            .saturating_add(self.debt(owner) + u64::from(bytes));
        // A new client takes the place of the one that owes least.
        let places = self.clients.iter_mut();
        if let Some(place) = places.min_by_key(|(client, full_at)| (*client != owner, *full_at)) {
            *place = (owner, full_at);
        }
    }

    fn debt(&self, owner: Owner) -> u64 {
        let found = self.clients.iter().find(|(client, _)| *client == owner);
        found.map_or(0, |(_, full_at)| full_at.saturating_sub(self.earned))
    }
}

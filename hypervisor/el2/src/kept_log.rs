//! The latest lines of the log, which the guest can fetch.
//!
//! TEEs' lines have room of their own, so that they never push out the hypervisor's.

use heapless::{Deque, Vec};
use ravelin_abi::status::LogRecord;
use ravelin_abi::tee::MAX_TEES;

const OWN_LINES: usize = 256;
const TEE_LINES: usize = 128;

/// Whose room a line takes.
#[derive(Clone, Copy)]
pub enum Author {
    /// The core, or an uberapp.
    Hypervisor,
    /// The TEE with this index.
    Tee(usize),
    /// The applications inside that TEE.
    Apps(usize),
}

pub struct KeptLog {
    next_sequence: u64,
    own: Deque<LogRecord, OWN_LINES>,
    /// Oldest first, each with a number for its author.
    tees: Vec<(usize, LogRecord), TEE_LINES>,
}

impl KeptLog {
    pub const fn new() -> Self {
        Self {
            next_sequence: 0,
            own: Deque::new(),
            tees: Vec::new(),
        }
    }

    /// Gives the record the next sequence number, and keeps it.
    pub fn add(&mut self, author: Author, record: &mut LogRecord) {
        record.sequence = self.next_sequence;
        self.next_sequence += 1;
        let author = match author {
            Author::Tee(index) => index,
            Author::Apps(index) => MAX_TEES + index,
            Author::Hypervisor => {
                if self.own.is_full() {
                    self.own.pop_front();
                }
                let _ = self.own.push_back(*record);
                return;
            }
        };
        if self.tees.is_full() {
            self.drop_a_line_of_the_noisiest();
        }
        let _ = self.tees.push((author, *record));
    }

    fn drop_a_line_of_the_noisiest(&mut self) {
        let (mut counts, mut most) = ([0_u8; 2 * MAX_TEES], 0);
        for &(author, _) in &self.tees {
            counts[author] += 1;
            most = most.max(counts[author]);
        }
        if let Some(oldest) = self.tees.iter().position(|it| counts[it.0] == most) {
            self.tees.remove(oldest);
        }
    }

    /// The oldest record from this sequence number on.
    pub fn find(&self, sequence: u64) -> Option<&LogRecord> {
        let is_wanted = |record: &&LogRecord| record.sequence >= sequence;
        let own = self.own.iter().find(is_wanted);
        match (own, self.tees.iter().map(|it| &it.1).find(is_wanted)) {
            (Some(own), Some(tees)) if tees.sequence < own.sequence => Some(tees),
            (own, tees) => own.or(tees),
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use zerocopy::FromZeros;

    use super::*;

    /// The sequence numbers that are kept after each author has written so many lines.
    fn kept_after(lines: &[(Author, usize)]) -> std::vec::Vec<u64> {
        let mut log = KeptLog::new();
        for &(author, count) in lines {
            (0..count).for_each(|_| log.add(author, &mut LogRecord::new_zeroed()));
        }
        let records = std::iter::successors(log.find(0), |last| log.find(last.sequence + 1));
        records.map(|record| record.sequence).collect()
    }

    #[test]
    fn a_noisy_app_pushes_out_only_its_own_lines() {
        let kept = kept_after(&[
            (Author::Tee(15), 1),
            (Author::Hypervisor, 255),
            (Author::Tee(0), 2),
            (Author::Apps(15), 1000),
            (Author::Hypervisor, 1),
        ]);
        assert!(kept.into_iter().eq((0..258).chain(1258 - 125..1259)));
    }

    #[test]
    fn the_hypervisor_pushes_out_only_its_own_lines() {
        let kept = kept_after(&[(Author::Tee(3), 1), (Author::Hypervisor, 300)]);
        assert!(kept.into_iter().eq((0..1).chain(301 - 256..301)));
    }
}

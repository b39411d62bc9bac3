//! The workloads: 256 operations on 1 KiB values, each at a random offset that is also its key.

use ravelin_kv::{DELETE, GET, PUT};

pub const REGION_SIZE: usize = 512 << 10;
pub const VALUE_SIZE: usize = 1 << 10;
pub const OPERATIONS: usize = 256;

/// Each one's name, how many operations in a hundred are puts, and what the others are.
const MIXES: [(&str, usize, u32); 5] = [
    ("put", 100, GET),
    ("get", 0, GET),
    ("del", 0, DELETE),
    ("mix20", 20, GET),
    ("mix50", 50, GET),
];

#[derive(Clone, Copy)]
pub struct Operation {
    pub command: u32,
    pub offset: usize,
}

pub struct Workload {
    pub name: &'static str,
    /// The puts that fill the table beforehand.
    pub before: Vec<Operation>,
    pub timed: Vec<Operation>,
    /// The keys that are there afterwards.
    pub left: Vec<usize>,
}

/// The same numbers in every run.
pub fn random() -> impl Iterator<Item = usize> {
    let step = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    std::iter::successors(Some(1), step)
        .skip(1)
        .map(|state| (state >> 33) as usize)
}

pub fn all() -> [Workload; 5] {
    let mut offsets = Vec::new();
    for offset in random().map(|number| number % (REGION_SIZE - VALUE_SIZE)) {
        match offsets.len() {
            OPERATIONS => break,
            _ if offsets.contains(&offset) => {}
            _ => offsets.push(offset),
        }
    }
    MIXES.map(|(name, percent, other)| {
        let operation = |(index, &offset): (usize, &usize)| {
            let is_put = index * percent % 100 < percent;
            Operation {
                command: if is_put { PUT } else { other },
                offset,
            }
        };
        let timed = Vec::from_iter(offsets.iter().enumerate().map(operation));
        let needed = timed.iter().rev().filter(|it| it.command != PUT);
        Workload {
            name,
            before: needed
                .map(|it| Operation {
                    command: PUT,
                    ..*it
                })
                .collect(),
            left: timed
                .iter()
                .filter(|it| it.command != DELETE)
                .map(|it| it.offset)
                .collect(),
            timed,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mix_has_its_share_of_puts_and_finds_the_other_keys_there() {
        let puts =
            |workload: &Workload| workload.timed.iter().filter(|it| it.command == PUT).count();
        let counts =
            all().map(|workload| (puts(&workload), workload.before.len(), workload.left.len()));
        assert_eq!(
            counts,
            [
                (256, 0, 256),
                (0, 256, 256),
                (0, 256, 0),
                (52, 204, 256),
                (128, 128, 256)
            ]
        );
    }
}

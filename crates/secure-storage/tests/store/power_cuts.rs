//! Random operations against a model, with the power cut at every step of each.

use ravelin_secure_storage::{Error, Owner};
use ravelin_secure_storage_fake::{ALICE, BOB, Contents, Device, Random, TestStore, contents};

enum Change {
    Create(Vec<u8>),
    Put(Vec<u8>),
    Write(usize, Vec<u8>),
    Truncate(usize),
    Rename(Vec<u8>),
    Remove,
}

struct Operation(Owner, Vec<u8>, Change);

impl Operation {
    fn random(random: &mut Random) -> Self {
        let name = |random: &mut Random| vec![b'n'; random.below(5) * 16];
        let scale = [20, 600, 3000, 24_000][random.below(4)];
        let (length, position) = (random.below(scale), random.below(scale));
        let change = match random.below(8) {
            0 | 1 => Change::Create(random.bytes(length)),
            2 => Change::Put(random.bytes(length)),
            3 | 4 => Change::Write(position, random.bytes(length / 4)),
            5 => Change::Truncate(position),
            6 => Change::Rename(name(random)),
            _ => Change::Remove,
        };
        Self([ALICE, BOB][random.below(2)], name(random), change)
    }

    fn run(&self, store: &mut TestStore) -> Result<(), Error> {
        let Self(owner, name, change) = self;
        match change {
            Change::Create(data) => store.create(*owner, name, data),
            Change::Put(data) => store.put(*owner, name, data),
            Change::Write(offset, data) => store.write(*owner, name, *offset as u64, data),
            Change::Truncate(size) => store.truncate(*owner, name, *size as u64),
            Change::Rename(new_name) => store.rename(*owner, name, new_name),
            Change::Remove => store.remove(*owner, name),
        }
    }

    fn model(&self, before: &Contents) -> Result<Contents, Error> {
        let mut after = before.clone();
        let mut key = (self.0, self.1.clone());
        let data = match (&self.2, after.remove(&key)) {
            (Change::Create(_), Some(_)) => return Err(Error::Exists),
            (Change::Create(data) | Change::Put(data), _) => data.clone(),
            (_, None) => return Err(Error::NotFound),
            (Change::Write(offset, part), Some(mut data)) => {
                data.resize(data.len().max(offset + part.len()), 0);
                data[*offset..][..part.len()].copy_from_slice(part);
                data
            }
            (Change::Truncate(size), Some(mut data)) => {
                data.resize(*size, 0);
                data
            }
            (Change::Rename(name), Some(data)) => {
                key.1 = name.clone();
                if before.contains_key(&key) {
                    return Err(Error::Exists);
                }
                data
            }
            (Change::Remove, Some(_)) => return Ok(after),
        };
        after.insert(key, data);
        Ok(after)
    }
}

/// Each operation starts from a state that a cut left, so that cuts pile up.
fn cut_everywhere(mut device: Device, seed: u64) {
    let mut random = Random(seed);
    let mut before = Contents::new();
    for _ in 0..50 {
        let operation = Operation::random(&mut random);
        let after = operation.model(&before).unwrap_or(before.clone());
        let mut survivors = Vec::new();
        for power in 1.. {
            let trial = device.copy();
            trial.0.borrow_mut().power = power;
            trial.0.borrow_mut().random = Random(random.below(usize::MAX) as u64);
            let result = trial.open().and_then(|mut store| operation.run(&mut store));
            let was_cut = trial.0.borrow().power == 0;
            trial.restore_power();
            let found = contents(&mut trial.copy().open().expect("a cut is not an attack"));
            let allowed = found == after || (result.is_err() && found == before);
            assert!(allowed, "seed {seed}, cut at step {power}");
            survivors.push((trial, found));
            if !was_cut {
                assert_eq!(result, operation.model(&before).map(drop));
                break;
            }
        }
        let pick = survivors.len().saturating_sub(1 + random.below(5));
        (device, before) = survivors.swap_remove(pick);
    }
}

#[test]
fn cut_at_any_step_leaves_the_old_state_or_the_new() {
    for seed in 0..3 {
        cut_everywhere(Device::new(4096), seed);
    }
}

#[test]
fn changes_are_atomic_without_an_anchor_too() {
    for seed in 3..6 {
        let device = Device::new(4096);
        device.0.borrow_mut().mark = None;
        cut_everywhere(device, seed);
    }
}

#[test]
fn one_open_store_follows_the_model_through_failures_and_a_full_medium() {
    let (mut random, device) = (Random(7), Device::new(80));
    let mut store = device.open().unwrap();
    let (mut model, mut times_full) = (Contents::new(), 0);
    for _ in 0..2000 {
        let operation = Operation::random(&mut random);
        let expected = operation.model(&model);
        device.0.borrow_mut().power = 1 + random.below(100);
        let result = operation.run(&mut store);
        device.0.borrow_mut().power = usize::MAX;
        let found = contents(&mut store);
        match result {
            Ok(()) => assert!(Ok(&found) == expected.as_ref()),
            Err(Error::Io) => assert!(found == model || Ok(&found) == expected.as_ref()),
            Err(Error::NoSpace) => {
                assert!(found == model && !matches!(operation.2, Change::Remove));
                times_full += 1;
            }
            Err(error) => assert_eq!(Some(error), expected.err()),
        }
        model = found;
    }
    assert!(times_full > 10);
}

#[test]
fn cut_during_a_reset_leaves_the_old_objects_or_none() {
    let device = Device::new(64);
    device.open().unwrap().put(ALICE, b"a", b"kept").unwrap();
    let before = contents(&mut device.open().unwrap());
    for power in 1..8 {
        let trial = device.copy();
        trial.0.borrow_mut().power = power;
        let was_reset = trial.reset().is_ok();
        trial.restore_power();
        let found = contents(&mut trial.open().unwrap());
        assert!(found.is_empty() || (!was_reset && found == before));
    }
}

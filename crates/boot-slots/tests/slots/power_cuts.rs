//! Cuts the power at every write of a device's life, in every way.

use ravelin_boot_slots::{Error, Secret};

use ravelin_boot_slots_fake::*;

const TEARS: [Tear; 8] = [
    Tear::Untouched,
    Tear::Written,
    Tear::FirstBytes(12),
    Tear::FirstBytes(256),
    Tear::FirstBytes(511),
    Tear::Zeroed,
    Tear::Unreadable,
    Tear::WholeUnitErased,
];

/// What the device has promised, and what it may have done without saying so.
#[derive(Clone)]
struct Promises {
    secret: Option<Secret>,
    confirmed: u64,
    confirming: u64,
    installing: u64,
    records: Vec<u8>,
}

impl Promises {
    fn new() -> Self {
        Self {
            secret: None,
            confirmed: 1,
            confirming: 1,
            installing: 1,
            records: vec![0],
        }
    }
}

/// Release `n` is signed by key `n - 1` and trusts only key `n`, so a version and its keys that
/// were not adopted together would leave the device unable to take the next release.
fn releases() -> Vec<Vec<u8>> {
    (0..=5u8)
        .map(|n| release(n.into(), n.saturating_sub(1), &[n]))
        .collect()
}

/// One boot: checks every promise, and then takes the next step of an update.
fn session(card: &mut ModelCard, releases: &[Vec<u8>], told: &mut Promises) -> Result<(), Error> {
    let entropy = card.writes as u8;
    let mut system = boot(card)?;
    let secret = system.secret(entropy)?;
    assert_eq!(secret, *told.secret.get_or_insert(secret));

    let state = system.device.state()?;
    let lowest = state.lowest_version();
    assert!((told.confirmed..=told.confirming).contains(&lowest));
    assert_eq!(state.keys(), [key(lowest as u8).public()]);
    let expected = if system.confirmed {
        lowest
    } else {
        told.installing
    };
    assert_eq!(system.version, expected);
    let record = *state.rollback_record();
    assert!(told.records.iter().any(|&byte| record == [byte; 128]));

    let next = told.records.last().unwrap() + 1;
    told.records.push(next);
    system.device.set_rollback_record(&[next; _])?;
    told.records = vec![next];

    if system.confirmed {
        told.installing = lowest + 1;
        system.install(&releases[told.installing as usize])?;
    } else {
        told.confirming = system.version;
        system.confirm()?;
        told.confirmed = system.version;
    }
    Ok(())
}

/// Runs until `version` is confirmed or the power goes. Returns whether it went.
fn live(card: &mut ModelCard, releases: &[Vec<u8>], told: &mut Promises, version: u64) -> bool {
    for _ in 0..6 {
        if told.confirmed >= version {
            card.cut = None;
            return false;
        }
        if let Err(error) = session(card, releases, told) {
            assert!(card.off, "failed with the power on: {error}");
            (card.off, card.cut) = (false, None);
            return true;
        }
    }
    panic!("the device does not reach version {version}");
}

#[test]
fn a_cut_at_any_write_of_two_updates_breaks_no_promise() {
    let releases = releases();
    let new = flashed(&releases[1]);
    let mut whole = new.clone();
    assert!(!live(&mut whole, &releases, &mut Promises::new(), 3));
    assert!(whole.writes > 60);

    for write in 0..whole.writes {
        for tear in TEARS {
            let (mut card, mut told) = (new.clone(), Promises::new());
            card.cut = Some((write, tear));
            assert!(live(&mut card, &releases, &mut told, 3), "{write} {tear:?}");
            let next = told.confirming + 1;
            assert!(!live(&mut card, &releases, &mut told, next));
        }
    }
}

#[test]
fn a_second_cut_during_the_recovery_breaks_no_promise() {
    let releases = releases();
    for first in 0.. {
        let (mut card, mut told) = (flashed(&releases[1]), Promises::new());
        card.cut = Some((first, Tear::WholeUnitErased));
        if !live(&mut card, &releases, &mut told, 2) {
            return assert!(first > 30);
        }
        // A boot repairs at most two state copies and two secret copies.
        for second in 0..4 {
            let (mut card, mut told) = (card.clone(), told.clone());
            card.cut = Some((second, Tear::WholeUnitErased));
            assert!(live(&mut card, &releases, &mut told, 3));
            session(&mut card, &releases, &mut told).unwrap();
        }
    }
}

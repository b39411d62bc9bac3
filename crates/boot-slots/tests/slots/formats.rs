//! The stored formats stay as released.

use ravelin_boot_slots::*;

use ravelin_boot_slots_fake::*;

/// Each fixture, and the sectors that hold it.
const FIXTURES: [(&Sector, &[u32]); 3] = [
    (include_bytes!("../fixtures/layout-1.bin"), &[0]),
    (include_bytes!("../fixtures/secret-1.bin"), &[8192, 16384]),
    (include_bytes!("../fixtures/state-1.bin"), &[24576, 32768]),
];

fn fixture_card() -> ModelCard {
    let mut card = ModelCard::default();
    for (fixture, places) in FIXTURES {
        card.sectors.extend(places.iter().map(|&at| (at, *fixture)));
    }
    card
}

/// Changes a byte in each copy of a record, as a later release might, and keeps it intact.
fn rewrite(card: &mut ModelCard, places: &[u32], at: usize, value: u8) {
    for &place in places {
        let sector = card.sector(place);
        sector[at] = value;
        let digest = ravelin_signed_image::digest(&sector[..496]);
        sector[496..].copy_from_slice(&digest[..16]);
    }
}

#[test]
fn the_same_history_writes_the_released_fixtures() {
    let mut card = flashed(&release(5, 1, &[1, 2]));
    let mut system = boot(&mut card).unwrap();
    system.secret(0xa5).unwrap();
    system.device.set_rollback_record(&[3; _]).unwrap();
    system.install(&release(6, 2, &[])).unwrap();
    for (number, fixture) in fixture_card().sectors {
        assert_eq!(*card.sector(number), fixture, "sector {number}");
    }
}

#[test]
fn the_fixtures_read_back() {
    let mut device = Device::open(fixture_card()).unwrap();
    assert_eq!(device.layout().slot(Slot::B), 49152..57344);
    let state = device.state().unwrap();
    assert_eq!((state.lowest_version(), state.trial()), (5, Trial::Ready));
    assert_eq!(state.keys(), [key(1).public(), key(2).public()]);
    assert_eq!(state.rollback_record(), &[3; _]);
    let mut secret = [0; _];
    let read = device.secret(&mut secret, |_| Err(Error::NoEntropy));
    assert_eq!((read, secret), (Ok(()), [0xa5; _]));
}

#[test]
fn a_later_format_is_named_and_left_alone() {
    let mut card = fixture_card();
    for (_, places) in FIXTURES {
        rewrite(&mut card, places, 8, 2);
    }
    let later = Err(Error::UnknownFormat(2));
    assert_eq!(Device::open(&mut card).map(drop), later);
    let mut device = Device::new(&mut card, layout());
    assert_eq!(device.set_rollback_record(&[0; _]), later);
    assert_eq!(device.secret(&mut [0; _], |_| Ok(())), later);
    assert_eq!(card.writes, 0);
}

#[test]
fn reserved_bytes_of_the_state_survive_a_change() {
    let (mut card, places) = (fixture_card(), FIXTURES[2].1);
    rewrite(&mut card, places, 460, 0x77);
    let mut device = Device::new(&mut card, layout());
    device.set_rollback_record(&[0; _]).unwrap();
    assert_eq!(card.sector(places[0])[460], 0x77);
}

#[test]
fn an_impossible_slot_size_is_no_layout() {
    for sectors in [0, 1, 8193, 513 * 8192, u32::MAX] {
        let mut sector = *FIXTURES[0].0;
        sector[12..16].copy_from_slice(&sectors.to_le_bytes());
        assert_eq!(Layout::parse(&sector), Err(Error::NoLayout));
    }
}

#[test]
fn roots_stay_as_released_beside_the_first_layout() {
    let (first, fixture) = (FIXTURES[0].0, include_bytes!("../fixtures/roots-1.bin"));
    assert_eq!(Roots::parse(first), None);
    assert_eq!(Layout::parse(fixture), Layout::parse(first));
    let roots = Roots::parse(fixture).unwrap();
    assert_eq!(Some(roots), Roots::new(958_464, (768 << 20) - 1));
    assert_eq!(roots.root(Slot::B), 2_531_328..4_104_192);
    assert_eq!((roots.mark(), roots.data_start()), (4_104_192, 4_112_384));
    // A later format, and roots that end beyond 2 TiB.
    for (at, value) in [(72, 2), (83, 0x80)] {
        let mut sector = *fixture;
        sector[at] = value;
        assert_eq!(Roots::parse(&sector), None);
    }
}

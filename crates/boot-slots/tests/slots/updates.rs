//! What a device installs, boots and refuses.

use ravelin_boot_slots::*;
use ravelin_signed_image::{self as image, Builder, Kind, sign};

use ravelin_boot_slots_fake::*;

fn card() -> ModelCard {
    flashed(&release(5, 1, &[]))
}

fn updated(image: &[u8]) -> ModelCard {
    let mut card = card();
    boot(&mut card).unwrap().install(image).unwrap();
    assert_eq!(boot(&mut card).unwrap().confirm(), Ok(true));
    card
}

fn damage(card: &mut ModelCard, slot: Slot) {
    card.sector(layout().slot(slot).start + 3)[0] ^= 1;
}

#[test]
fn the_lowest_version_rises_only_on_confirmation() {
    let mut card = card();
    assert_eq!(boot(&mut card).unwrap().install(&release(7, 1, &[])), Ok(7));
    let mut system = boot(&mut card).unwrap();
    assert_eq!((system.version, system.confirmed), (7, false));
    assert_eq!(system.state().lowest_version(), 5);
    assert_eq!((system.confirm(), system.confirm()), (Ok(true), Ok(false)));
    assert_eq!(system.state().lowest_version(), 7);
    let system = boot(&mut card).unwrap();
    assert_eq!((system.version, system.confirmed), (7, true));
}

#[test]
fn an_image_is_tried_once_and_then_the_device_falls_back() {
    let mut card = card();
    let mut system = boot(&mut card).unwrap();
    system.install(&release(7, 1, &[2])).unwrap();
    assert_eq!(system.confirm(), Ok(false), "it has not run yet");
    assert_eq!(boot(&mut card).unwrap().version, 7);
    for _ in 0..2 {
        let mut system = boot(&mut card).unwrap();
        assert_eq!((system.version, system.state().trial()), (5, Trial::Failed));
        assert_eq!(system.state().keys(), [key(1).public()]);
    }
}

#[test]
fn an_image_on_trial_cannot_overwrite_the_last_good_one() {
    let mut card = card();
    let image = release(7, 1, &[]);
    boot(&mut card).unwrap().install(&image).unwrap();
    let refusal = boot(&mut card).unwrap().install(&image);
    assert_eq!(refusal, Err(Error::Unconfirmed));
}

#[test]
fn a_confirmed_production_build_keeps_debug_builds_out() {
    let production = |version| {
        let mut image = Builder::new(BOARD, version)
            .production(true)
            .build()
            .unwrap();
        sign(&mut image, &key(1)).unwrap();
        image
    };
    let debug = release(9, 1, &[]);
    for mut card in [flashed(&production(6)), updated(&production(6))] {
        let mut system = boot(&mut card).unwrap();
        assert_eq!(system.install(&debug), Err(Error::NotProduction));
        assert_eq!(system.install(&production(9)), Ok(9));
    }
    // Nor is the one left in the other slot a last resort.
    let mut card = updated(&production(6));
    let first = layout().slot(Slot::A).start;
    card.write(first, debug.as_chunks().0).unwrap();
    card.sector(layout().slot(Slot::B).start)[0] ^= 1;
    assert_eq!(boot(&mut card).err(), Some(Error::NothingToBoot));
}

#[test]
fn an_image_for_the_emulator_is_refused_under_a_trusted_key() {
    for (purpose, expected) in [
        ("emulator", Err(Error::ForEmulator)),
        ("development", Ok(9)),
        ("device", Ok(9)),
    ] {
        let part = image::NewPart::new(Kind::PURPOSE, purpose, []);
        let mut image = Builder::new(BOARD, 9).part(part).build().unwrap();
        sign(&mut image, &key(1)).unwrap();
        let mut card = card();
        assert_eq!(boot(&mut card).unwrap().install(&image), expected);
        assert_eq!(card.writes == 0, expected.is_err());
    }
}

#[test]
fn a_refused_manifest_writes_nothing() {
    let unsigned = Builder::new(BOARD, 9).build().unwrap();
    let mut foreign = Builder::new("hikey", 9).build().unwrap();
    sign(&mut foreign, &key(1)).unwrap();
    let good = release(9, 1, &[]);
    let mut forged = good.clone();
    forged[24] += 1;
    let (version, lowest) = (4, 5);
    for (image, error) in [
        (unsigned, image::Error::Unsigned),
        (foreign, image::Error::WrongBoard),
        (forged, image::Error::BadSignature),
        (release(9, 2, &[]), image::Error::UntrustedKey),
        (release(4, 1, &[]), image::Error::TooOld { version, lowest }),
        (vec![], image::Error::Truncated),
        (vec![7; 1024], image::Error::NotAnImage),
        (good[..700].to_vec(), image::Error::Truncated),
        (good[..8704].to_vec(), image::Error::Truncated),
        ([good, vec![0; 512]].concat(), image::Error::Malformed),
    ] {
        let mut card = card();
        assert_eq!(boot(&mut card).unwrap().install(&image), Err(error.into()));
        assert_eq!(card.writes, 0);
    }
}

#[test]
fn a_damaged_part_ends_the_update_and_is_never_tried() {
    let mut image = release(9, 1, &[]);
    image[9000] ^= 1;
    let mut card = card();
    let mut system = boot(&mut card).unwrap();
    let damaged = image::Error::Damaged(Kind::HYPERVISOR);
    assert_eq!(system.install(&image), Err(damaged.into()));
    let finish = system.updater.finish(&mut system.device);
    assert_eq!(finish, Err(Error::OutOfOrder));
    assert_eq!(boot(&mut card).unwrap().version, 5);
}

#[test]
fn pieces_out_of_order_or_past_the_end_are_refused() {
    let image = release(9, 1, &[]);
    let (size, sectors) = (image.len() as u64, image.as_chunks().0);
    let mut card = card();
    let mut system = boot(&mut card).unwrap();
    let (device, updater) = (&mut system.device, &mut system.updater);
    assert_eq!(updater.write(device, 0, sectors), Err(Error::OutOfOrder));
    assert_eq!(updater.begin(device, u64::MAX), Err(Error::TooLarge));
    for (size, offset) in [(size, 512), (size, u64::MAX), (size - 1, 0)] {
        updater.begin(device, size).unwrap();
        let refusal = updater.write(device, offset, sectors);
        assert_eq!(refusal, Err(Error::OutOfOrder));
    }
    updater.begin(device, size).unwrap();
    updater.write(device, 0, &sectors[..17]).unwrap();
    assert_eq!(updater.finish(device), Err(image::Error::Truncated.into()));
}

#[test]
fn an_update_can_revoke_its_own_signer_and_still_boot() {
    let mut card = updated(&release(6, 1, &[2, 3]));
    let mut system = boot(&mut card).unwrap();
    assert_eq!(system.version, 6);
    let untrusted = Err(image::Error::UntrustedKey.into());
    assert_eq!(system.install(&release(7, 1, &[])), untrusted);
    assert_eq!(system.install(&release(7, 3, &[])), Ok(7));
}

#[test]
fn a_new_image_that_the_card_damaged_falls_back_in_the_same_boot() {
    let mut card = card();
    let image = release(7, 1, &[]);
    boot(&mut card).unwrap().install(&image).unwrap();
    damage(&mut card, Slot::B);
    let mut system = boot(&mut card).unwrap();
    assert_eq!((system.version, system.state().trial()), (5, Trial::Failed));
}

#[test]
fn the_other_slot_stands_in_for_a_damaged_one_unless_it_is_older() {
    let mut card = updated(&release(5, 1, &[]));
    damage(&mut card, Slot::B);
    let mut system = boot(&mut card).unwrap();
    assert_eq!((system.confirmed, system.confirm()), (false, Ok(true)));

    let mut card = updated(&release(6, 1, &[]));
    damage(&mut card, Slot::B);
    assert_eq!(boot(&mut card).err(), Some(Error::NothingToBoot));
}

#[test]
fn only_the_identical_image_may_have_the_running_version() {
    let mut card = card();
    let refusal = boot(&mut card).unwrap().install(&release(5, 1, &[1]));
    assert_eq!((refusal, card.writes), (Err(Error::SameVersion), 0));
    assert_eq!(boot(&mut card).unwrap().install(&release(5, 1, &[])), Ok(5));
}

/// A card whose slot B holds another version 5, ready for its trial, as the first release allowed.
fn card_with_a_second_version_5() -> ModelCard {
    let mut card = card();
    boot(&mut card)
        .unwrap()
        .install(&release(6, 1, &[]))
        .unwrap();
    let (first, image) = (layout().slot(Slot::B).start, release(5, 1, &[1]));
    card.write(first, image.as_chunks().0).unwrap();
    card
}

#[test]
fn another_image_of_the_confirmed_version_is_neither_tried_nor_a_last_resort() {
    let mut card = card_with_a_second_version_5();
    assert!(boot(&mut card).unwrap().confirmed);
    damage(&mut card, Slot::A);
    assert_eq!(boot(&mut card).err(), Some(Error::NothingToBoot));
}

#[test]
fn such_an_image_that_the_first_releases_loader_booted_can_be_confirmed_for_good() {
    let mut card = card_with_a_second_version_5();
    let mut device = Device::open(&mut card).unwrap();
    assert_eq!(Updater::new(BOARD, Slot::B).confirm(&mut device), Ok(true));
    assert_eq!(*card.sector(layout().slot(Slot::A).start), [0; _]);
    let mut system = boot(&mut card).unwrap();
    assert!(system.confirmed && system.state().confirmed_slot() == Slot::B);
}

#[test]
fn another_image_written_over_the_confirmed_one_does_not_boot() {
    let mut card = card();
    let (first, image) = (layout().slot(Slot::A).start, release(9, 2, &[]));
    card.write(first, image.as_chunks().0).unwrap();
    assert_eq!(boot(&mut card).err(), Some(Error::NothingToBoot));
}

#[test]
fn losing_any_one_private_sector_loses_nothing() {
    let mut whole = updated(&release(6, 1, &[2]));
    let mut system = boot(&mut whole).unwrap();
    let secret = system.secret(1).unwrap();
    system.device.set_rollback_record(&[3; _]).unwrap();
    let private: Vec<_> = whole.sectors.range(layout().private()).collect();
    assert_eq!(private.len(), 4);
    for (&number, _) in private {
        let mut card = whole.clone();
        card.sector(number).fill(0);
        let mut system = boot(&mut card).unwrap();
        let state = system.state();
        assert_eq!((state.lowest_version(), state.rollback_record()[0]), (6, 3));
        assert_eq!(system.secret(2), Ok(secret));
        assert_ne!(*card.sector(number), [0; _], "the copy is repaired");
    }
}

#[test]
fn damage_to_both_copies_is_reported_and_never_papered_over() {
    let mut card = card();
    boot(&mut card).unwrap().secret(1).unwrap();
    for (_, sector) in card.sectors.range_mut(layout().private()) {
        sector[40] ^= 1;
    }
    assert_eq!(boot(&mut card).err(), Some(Error::StateDamaged));
    let secret = Device::new(&mut card, layout()).secret(&mut [0; _], |_| Ok(()));
    assert_eq!(secret, Err(Error::SecretDamaged));
}

#[test]
fn the_running_system_never_transfers_the_secret() {
    let mut card = card();
    let secret = boot(&mut card).unwrap().secret(0xa5).unwrap();
    card.touched.clear();
    let image = release(7, 1, &[]);
    boot(&mut card).unwrap().install(&image).unwrap();
    let mut system = boot(&mut card).unwrap();
    system.confirm().unwrap();
    system.device.set_rollback_record(&[1; _]).unwrap();
    for number in card.touched.clone() {
        assert!(!card.sector(number).windows(32).any(|bytes| bytes == secret));
    }
}

//! The records of pinned blobs.

use ravelin_utpm::pins::{Id, MOST_PINS, UNLISTED};

use super::*;

fn pcrs(version: u64) -> Pcrs {
    boot(image(version)).read().unwrap()
}

fn id(blob: &[u8]) -> Id {
    sealed::Blob::parse(blob).unwrap().id()
}

/// The names of the pins that going from version 1 to this one would strand.
fn stranded(tpm: &mut Client<Session>, version: u64) -> Vec<String> {
    let (from, to) = (pcrs(1), pcrs(version));
    let pins = tpm.pins().unwrap();
    let stranded = pins.iter().filter(|pin| pin.is_stranded(&from, &to));
    stranded.map(|pin| pin.name().into()).collect()
}

fn pinned(tpm: &mut Client<Session>, name: &str) -> Vec<u8> {
    let blob = tpm.seal(BOOT_MASK, name.as_bytes()).unwrap();
    tpm.name_pin(&id(&blob), name).unwrap();
    blob
}

#[test]
fn only_boot_pcrs_make_a_pin_and_none_needs_storage() {
    let mut tpm = Card::new(SlotState::Settled).boot(image(1));
    for mask in [0, SIGNER, 1 << 9, 1 << 2 | 1 << 9] {
        tpm.seal(mask, b"secret").unwrap();
    }
    tpm.unseal(include_bytes!("../fixtures/sealed-1.bin"))
        .unwrap();
    let pins = tpm.unsaved_pins().unwrap();
    let at_risk = pins.iter().map(|pin| pin.is_stranded(&pcrs(1), &pcrs(3)));
    assert_eq!(Vec::from_iter(at_risk), [false, true]);
}

#[test]
fn pins_stay_out_of_storage_where_there_are_no_updates() {
    let mut tpm = boot(image(1));
    pinned(&mut tpm, "blob");
    tpm.save_pins().unwrap();
    assert_eq!(stranded(&mut tpm, 2), ["blob"]);
}

#[test]
fn pin_lasts_until_it_is_resealed_or_forgotten() {
    let card = Card::with_storage();
    let mut tpm = card.boot(image(1));
    let [first, second] = ["first", "second"].map(|name| pinned(&mut tpm, name));
    tpm.save_pins().unwrap();

    let mut tpm = card.boot(image(1));
    tpm.unseal(&first).unwrap();
    assert_eq!(stranded(&mut tpm, 2), ["first", "second"]);
    tpm.reseal(&first, &image(2)).unwrap();
    assert_eq!(stranded(&mut tpm, 2), ["second"]);
    tpm.forget_pin(&id(&second)).unwrap();
    tpm.save_pins().unwrap();

    let mut tpm = card.boot(image(1));
    assert_eq!([2, 3].map(|to| stranded(&mut tpm, to).len()), [0, 1]);
    tpm.unseal(&second).unwrap();
    assert_eq!(stranded(&mut tpm, 2).len(), 1);
}

#[test]
fn only_its_owner_and_root_see_or_forget_a_pin() {
    let mut tpm = Card::with_storage().boot(image(1));
    let saved = pinned(&mut tpm, "saved");
    tpm.save_pins().unwrap();
    let ids = [id(&saved), id(&pinned(&mut tpm, "unsaved"))];
    tpm.0.1.uuid = [8; 16];
    assert!(tpm.pins().unwrap().is_empty());
    assert_eq!(tpm.waive_pins(&pcrs(2)), Err(Error::ACCESS_DENIED));
    for id in &ids {
        tpm.name_pin(id, "renamed").unwrap();
        tpm.forget_pin(id).unwrap();
    }
    tpm.save_pins().unwrap();
    tpm.0.1 = Identity::ROOT;
    assert_eq!(stranded(&mut tpm, 2), ["saved", "unsaved"]);
    ids.iter().for_each(|id| tpm.forget_pin(id).unwrap());
    assert!(tpm.pins().unwrap().is_empty());
}

#[test]
fn blob_that_stays_closed_is_known_for_that_boot_only() {
    let (card, blob) = (Card::with_storage(), pinned(&mut boot(image(1)), "old"));
    let mut tpm = card.boot(image(2));
    assert_eq!(tpm.unseal(&blob), Err(Error::ACCESS_DENIED));
    tpm.save_pins().unwrap();
    assert_eq!(stranded(&mut tpm, 2).len(), 1);
    assert!(card.boot(image(2)).pins().unwrap().is_empty());
}

#[test]
fn pins_past_the_limit_still_stop_an_update() {
    let mut tpm = Card::with_storage().boot(image(1));
    for count in 0..MOST_PINS + 2 {
        tpm.seal(1 << 2, &count.to_le_bytes()).unwrap();
    }
    tpm.save_pins().unwrap();
    tpm.0.1 = Identity::ROOT;
    assert_eq!(tpm.pins().unwrap().len(), MOST_PINS + 1);
    assert_eq!(stranded(&mut tpm, 2).len(), 1);
    tpm.forget_pin(&UNLISTED).unwrap();
    assert!(stranded(&mut tpm, 2).is_empty());
}

#[test]
fn list_of_format_1_opens_and_a_later_one_is_left_alone() {
    let card = Card::with_storage();
    let mut list = include_bytes!("../fixtures/pins-1.bin").to_vec();
    card.pins.replace(Some(list.clone()));
    let mut tpm = card.boot(image(1));
    assert!(stranded(&mut tpm, 2).is_empty());
    assert_eq!(stranded(&mut tpm, 3), ["/etc/secret.blob"]);
    let pin = tpm.pins().unwrap()[0];
    assert_eq!([3, 4].map(|it| pin.is_waived_for(&pcrs(it))), [true, false]);

    list[0] = 2;
    card.pins.replace(Some(list.clone()));
    pinned(&mut tpm, "new");
    assert_eq!(tpm.save_pins(), Err(Error::BAD_FORMAT));
    assert_eq!(card.pins.take(), Some(list));
}

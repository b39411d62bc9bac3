//! Blobs that are sealed to the signer.

use super::*;

fn production(version: u64) -> Vec<u8> {
    signed(Builder::new("rpi3", version).production(true), 1)
}

fn foreign(version: u64) -> Vec<u8> {
    signed(Builder::new("rpi3", version), 2)
}

fn opens(mut tpm: Client<Session>, blob: &[u8]) -> bool {
    match tpm.unseal(blob) {
        Ok(data) => data == b"secret",
        Err(Error::ACCESS_DENIED) => false,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn blob_opens_under_its_signers_later_images_only() {
    let blob = boot(image(2)).seal(SIGNER, b"secret").unwrap();
    let images = [image(1), image(2), image(3), production(3), foreign(3)];
    let opened = images.map(|image| opens(boot(image), &blob));
    assert_eq!(opened, [false, true, true, true, false]);
}

#[test]
fn production_blob_never_opens_under_a_development_build() {
    for slot in [SlotState::NoSlot, SlotState::OnTrial, SlotState::Settled] {
        let card = Card::new(slot);
        let blob = card.boot(production(2)).seal(SIGNER, b"secret").unwrap();
        let opened = [image(1), image(3), production(3)].map(|it| opens(card.boot(it), &blob));
        assert_eq!(opened, [false, false, true]);
    }
}

#[test]
fn no_bit_of_a_binding_can_change() {
    let mut tpm = boot(production(2));
    let blob = tpm.seal(SIGNER, b"secret").unwrap();
    for bit in 0..8 * blob.len() {
        let mut changed = blob.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert!(tpm.unseal(&changed).is_err() && tpm.unseal(&blob[..bit / 8]).is_err());
    }
}

#[test]
fn blob_follows_a_card_to_its_next_signer() {
    let card = Card::new(SlotState::Settled);
    let blob = card.boot(image(2)).seal(SIGNER, b"secret").unwrap();
    assert!(opens(card.boot(foreign(3)), &blob));
    assert!(!opens(card.boot(foreign(1)), &blob));
}

#[test]
fn blob_from_a_trial_survives_the_fall_back_and_a_confirmed_one_does_not() {
    let card = Card::new(SlotState::OnTrial);
    let mut tpm = card.boot(image(2));
    let on_trial = tpm.seal(SIGNER, b"secret").unwrap();
    card.slot.set(SlotState::Settled);
    let confirmed = tpm.seal(SIGNER, b"secret").unwrap();
    assert!(opens(card.boot(image(1)), &on_trial));
    assert!(!opens(card.boot(image(1)), &confirmed));
    assert!(!opens(boot(image(1)), &on_trial));
}

#[test]
fn resealing_with_no_card_admits_the_listed_signer() {
    let list = NewPart::new(Kind::KEY_LIST, "", key(2).public());
    let running = signed(Builder::new("rpi3", 1).part(list), 1);
    let mut tpm = boot(running.clone());
    let blob = tpm.seal(SIGNER, b"secret").unwrap();
    let update = [foreign(2), key(2).public().to_vec()].concat();
    let resealed = tpm.reseal(&blob, &update).unwrap();
    assert!(!opens(boot(foreign(3)), &blob));
    assert!(opens(boot(foreign(3)), &resealed) && opens(boot(running), &resealed));
}

#[test]
fn card_reseals_for_a_spare_key_that_an_earlier_image_listed() {
    let update = [foreign(2), key(2).public().to_vec()].concat();
    for (slot, is_taken) in [(SlotState::Settled, true), (SlotState::NoSlot, false)] {
        let mut tpm = Card::new(slot).boot(image(1));
        let blob = tpm.seal(BOOT_MASK, b"secret").unwrap();
        assert_eq!(tpm.reseal(&blob, &update).is_ok(), is_taken);
    }
}

#[test]
fn signer_and_pcrs_must_both_hold() {
    let mut tpm = boot(image(1));
    let blob = tpm.seal(SIGNER | 1 << 9, b"secret").unwrap();
    assert!(opens(boot(image(2)), &blob) && !opens(boot(foreign(2)), &blob));
    tpm.extend(9, &[0; 32], "").unwrap();
    assert!(!opens(tpm, &blob));
}

#[test]
fn blob_of_format_2_opens() {
    let blob = include_bytes!("../fixtures/sealed-2.bin");
    let images = [production(1), production(3), image(3)];
    assert_eq!(images.map(|it| opens(boot(it), blob)), [false, true, false]);
}

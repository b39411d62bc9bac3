//! The TPM on the host, and its stored formats.

mod binding;
mod keys;
mod pins;
mod token;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use ravelin_signed_image::{Builder, Kind, NewPart, SecretKey, sign};
use ravelin_ta::system::{Identity, SlotState};
use ravelin_ta::{Error, Result};
use ravelin_utpm::quote::{Quote, Refusal};
use ravelin_utpm::*;

const NONCE: &[u8] = b"8 bytes!";

struct Device {
    /// Zero is none.
    secret: u8,
    image: Vec<u8>,
    is_first: bool,
    draws: Cell<u8>,
    card: Card,
}

/// What a test can change under a running TPM, and keep for its next boot.
#[derive(Clone)]
struct Card {
    slot: Rc<Cell<SlotState>>,
    /// `None` while storage must not be used.
    pins: Rc<RefCell<Option<Vec<u8>>>>,
    tokens: token::Tokens,
}

impl Card {
    fn new(slot: SlotState) -> Self {
        Self {
            slot: Rc::new(slot.into()),
            pins: Rc::default(),
            tokens: token::Tokens::default(),
        }
    }

    fn with_storage() -> Self {
        let card = Self::new(SlotState::Settled);
        card.pins.replace(Some(Vec::new()));
        card
    }

    fn boot(&self, image: Vec<u8>) -> Client<Session> {
        start_with(self.clone(), 1, image, true)
    }
}

impl Platform for Device {
    fn boot_manifest(&self) -> Result<Vec<u8>> {
        Ok(self.image.clone())
    }

    fn key(&self, purpose: &[u8]) -> Result<[u8; 32]> {
        match self.secret {
            0 => Err(Error::STORAGE_NOT_AVAILABLE),
            secret => Ok(sha256(&[&[secret], purpose])),
        }
    }

    fn random(&self, bytes: &mut [u8]) -> Result {
        bytes.fill(self.draws.replace(self.draws.get().wrapping_add(1)));
        Ok(())
    }

    fn is_first(&self) -> Result<bool> {
        Ok(self.is_first)
    }

    fn slot_state(&self) -> Result<SlotState> {
        Ok(self.card.slot.get())
    }

    fn load_pins(&self) -> Result<Vec<u8>> {
        let list = self.card.pins.borrow().clone();
        Ok(list.expect("it would wait for a supplicant"))
    }

    fn store_pins(&mut self, list: &[u8]) -> Result {
        self.card.pins.replace(Some(list.to_vec())).unwrap();
        Ok(())
    }

    fn pkcs11(&self) -> Result<Box<dyn pkcs11::Port<Error = Error>>> {
        Ok(self.card.tokens.connect())
    }
}

struct Session(Tpm<Device>, Identity);

impl Transport for Session {
    type Error = Error;

    fn call(
        &mut self,
        command: u32,
        number: u32,
        inputs: [&[u8]; 2],
        room: usize,
    ) -> Result<Vec<u8>> {
        let answer = self.0.serve(&self.1, command, number, inputs)?;
        assert!(answer.len() <= room);
        Ok(answer)
    }
}

fn key(number: u8) -> SecretKey {
    SecretKey::from_seed(&[number; 32])
}

fn signed(builder: Builder, signer: u8) -> Vec<u8> {
    let kernel = NewPart::new(Kind::GUEST_KERNEL, "arm64", *b"kernel");
    let mut image = builder.part(kernel).build().unwrap();
    sign(&mut image, &key(signer)).unwrap();
    image.resize(HEAD_SIZE, 0);
    image
}

fn image(version: u64) -> Vec<u8> {
    signed(Builder::new("rpi3", version), 1)
}

fn start(secret: u8, image: Vec<u8>, is_first: bool) -> Client<Session> {
    start_with(Card::new(SlotState::NoSlot), secret, image, is_first)
}

fn start_with(card: Card, secret: u8, image: Vec<u8>, is_first: bool) -> Client<Session> {
    let device = Device {
        secret,
        image,
        is_first,
        draws: Cell::new(1),
        card,
    };
    Client(Session(
        Tpm::new(device).unwrap(),
        Identity {
            login: 1,
            uuid: [7; 16],
        },
    ))
}

fn boot(image: Vec<u8>) -> Client<Session> {
    start(1, image, true)
}

/// The expected value is from `(head -c 32 /dev/zero; printf abc | openssl sha256 -binary) | sha256sum`.
#[test]
fn extending_follows_the_rule_of_tpm_2_and_spares_the_boot() {
    let (mut tpm, digest) = (boot(image(1)), sha256(&[b"abc"]));
    assert_eq!(
        tpm.extend(8, &digest, "").unwrap()[..4],
        0x589f9ffe_u32.to_be_bytes()
    );
    assert_eq!(tpm.extend(7, &digest, ""), Err(Error::ACCESS_DENIED));
    assert_eq!(tpm.extend(24, &digest, ""), Err(Error::BAD_PARAMETERS));
    assert_eq!(
        tpm.extend(8, &digest, "\x1b[2J"),
        Err(Error::BAD_PARAMETERS)
    );
    assert_eq!(boot::replay(&tpm.log().unwrap()), tpm.read().unwrap());
}

#[test]
fn device_with_no_secret_has_pcrs_but_no_keys() {
    let (mut tpm, refusal) = (start(0, image(1), true), Some(Error::STORAGE_NOT_AVAILABLE));
    assert_eq!(tpm.read(), boot(image(1)).read());
    assert_eq!(tpm.seal(SIGNER, b"secret").err(), refusal);
    assert_eq!(tpm.identity().err(), refusal);
    assert_eq!(tpm.quote(NONCE).err(), refusal);
}

#[test]
fn full_log_stops_no_extension() {
    let mut tpm = boot(image(1));
    let blob = tpm.seal(1 << 9, b"secret").unwrap();
    for _ in 0..LARGEST_LOG / LONGEST_NAME {
        tpm.extend(8, &[0; 32], &"x".repeat(LONGEST_NAME)).unwrap();
    }
    tpm.extend(9, &[0; 32], "").unwrap();
    assert_eq!(tpm.unseal(&blob), Err(Error::ACCESS_DENIED));
    let (quote, identity) = (tpm.quote(&[0; 64]).unwrap(), tpm.identity().unwrap());
    let log = Quote::verify(&quote, &identity, &[0; 64]).unwrap().log;
    assert!(Events(log).all(|event| event.pcr() != 9));
}

#[test]
fn blob_opens_only_whole_and_for_its_device_login_and_boot() {
    let blob = boot(image(1)).seal(BOOT_MASK | 1 << 8, b"secret").unwrap();
    let mut tpm = boot(image(1));
    assert_eq!(tpm.unseal(&blob).unwrap(), b"secret");
    for index in 0..blob.len() {
        let mut changed = blob.clone();
        changed[index] ^= 1;
        assert!(tpm.unseal(&changed).is_err() && tpm.unseal(&blob[..index]).is_err());
    }
    tpm.0.1.login = 0xf000_0000;
    assert_eq!(tpm.unseal(&blob), Err(Error::MAC_INVALID));
    assert_eq!(
        start(2, image(1), true).unseal(&blob),
        Err(Error::MAC_INVALID)
    );
    assert_eq!(boot(image(2)).unseal(&blob), Err(Error::ACCESS_DENIED));
    assert_eq!(
        start(1, image(1), false).unseal(&blob),
        Err(Error::ACCESS_DENIED)
    );
}

#[test]
fn blob_is_carried_only_to_an_image_that_the_device_would_take() {
    let production = |board, version| Builder::new(board, version).production(true);
    let running = signed(production("rpi3", 2), 1);
    let mut tpm = boot(running.clone());
    let blob = tpm.seal(BOOT_MASK, b"secret").unwrap();
    for (update, refusal) in [
        (signed(production("rpi3", 3), 2), Error::SIGNATURE_INVALID),
        (signed(production("rpi3", 1), 1), Error::SECURITY),
        (signed(production("hikey", 3), 1), Error::SECURITY),
        (image(3), Error::SECURITY),
        (Vec::new(), Error::SIGNATURE_INVALID),
    ] {
        assert_eq!(tpm.reseal(&blob, &update), Err(refusal));
    }
    let update = signed(production("rpi3", 3), 1);
    let carried = tpm.reseal(&blob, &update).unwrap();
    assert_eq!(
        boot(update.clone()).reseal(&blob, &update),
        Err(Error::ACCESS_DENIED)
    );
    for (image, opens) in [
        (running, true),
        (update, true),
        (signed(production("rpi3", 4), 1), false),
    ] {
        assert_eq!(boot(image).unseal(&carried).is_ok(), opens);
    }
}

#[test]
fn key_list_of_the_running_image_names_who_may_sign_the_update() {
    let list = NewPart::new(Kind::KEY_LIST, "", key(2).public());
    let mut tpm = boot(signed(Builder::new("rpi3", 1).part(list), 1));
    let blob = tpm.seal(BOOT_MASK, b"secret").unwrap();
    for (signer, listed, is_taken) in [(2, 2, true), (1, 2, false), (3, 3, false)] {
        let update = [
            signed(Builder::new("rpi3", 2), signer),
            key(listed).public().to_vec(),
        ];
        assert_eq!(tpm.reseal(&blob, &update.concat()).is_ok(), is_taken);
    }
}

#[test]
fn quote_holds_only_whole_and_for_its_device_and_nonce() {
    let mut tpm = boot(image(1));
    let (quote, identity) = (tpm.quote(NONCE).unwrap(), tpm.identity().unwrap());
    let refusal = |quote: &[u8], identity, nonce| Quote::verify(quote, identity, nonce).err();
    assert_eq!(refusal(&quote, &identity, NONCE), None);
    assert_eq!(
        refusal(&quote, &identity, b"another!"),
        Some(Refusal::Replayed)
    );
    let other = start(2, image(1), true).identity().unwrap();
    assert_eq!(refusal(&quote, &other, NONCE), Some(Refusal::BadSignature));
    for index in (0..quote.len()).step_by(13) {
        let mut changed = quote.clone();
        changed[index] ^= 1;
        assert!(
            refusal(&changed, &identity, NONCE)
                .and(refusal(&quote[..index], &identity, NONCE))
                .is_some()
        );
    }
    assert_eq!(tpm.quote(b"short"), Err(Error::BAD_PARAMETERS));
}

#[test]
fn blob_and_quote_of_format_1_open() {
    let mut tpm = boot(image(1));
    let blob = include_bytes!("../fixtures/sealed-1.bin");
    assert_eq!(tpm.unseal(blob).unwrap(), b"sealed in format 1");
    let quote = Quote::verify(
        include_bytes!("../fixtures/quote-1.bin"),
        &tpm.identity().unwrap(),
        NONCE,
    );
    let mut pcrs = tpm.read().unwrap();
    pcrs[SECURE_BOOT_PCR] = [0; 32];
    assert_eq!(*quote.unwrap().pcrs, pcrs);
}

#[test]
fn pcr_7_binds_to_the_signer_and_leaves_whole_boots_as_the_first_release_had_them() {
    let blob = boot(image(1)).seal(1 << 7, b"secret").unwrap();
    assert!(boot(image(2)).unseal(&blob).is_ok());
    let production = signed(Builder::new("rpi3", 2).production(true), 1);
    for other in [signed(Builder::new("rpi3", 1), 2), production] {
        assert_eq!(boot(other).unseal(&blob), Err(Error::ACCESS_DENIED));
    }

    let blob = boot(image(1)).seal(BOOT_MASK, b"secret").unwrap();
    let values = sealed::Blob::parse(&blob).unwrap().sets().next().unwrap();
    assert_eq!(values[SECURE_BOOT_PCR], [0; 32]);
}

#[test]
fn only_what_linux_sends_by_itself_needs_no_storage() {
    let command = |code: u32, words: &[u32]| {
        let words = words.iter().flat_map(|word| word.to_be_bytes());
        Vec::from_iter(
            [0x80, 1, 0, 0, 0, 0]
                .into_iter()
                .chain(code.to_be_bytes())
                .chain(words),
        )
    };
    let capability = |which, first| command(tpm2::code::GET_CAPABILITY, &[which, first, 1]);
    for (command, needs_it) in [
        (tpm2::STARTUP.to_vec(), false),
        (capability(6, 0x129), false),
        (capability(6, 0x20e), true),
        // The list of handles, and `TPM2_CreatePrimary`.
        (capability(1, 0x8100_0000), true),
        (command(0x131, &[]), true),
        (Vec::new(), true),
    ] {
        assert_eq!(tpm2::needs_storage(&command), needs_it, "{command:x?}");
    }
}

#[test]
fn repeated_random_numbers_repeat_no_key_stream() {
    let stream = |data: [u8; 16]| {
        let blob = boot(image(1)).seal(0, &data).unwrap();
        Vec::from_iter(
            blob[48..]
                .iter()
                .zip(data)
                .map(|(sealed, plain)| sealed ^ plain),
        )
    };
    assert_ne!(stream([0; 16]), stream([1; 16]));
}

#[test]
fn nothing_is_sealed_to_the_random_pcrs_of_a_restart() {
    let mut tpm = start(1, image(1), false);
    assert_eq!(tpm.seal(1 << 8, b"secret"), Err(Error::BAD_STATE));
    assert!(tpm.seal(BOOT_MASK, b"secret").is_ok());
}

/// It fixes the derivation of the salt, which opening a stored blob does not use.
#[test]
fn sealing_gives_its_known_answer() {
    let blob = start(1, image(1), true).seal(1 << 9, b"secret").unwrap();
    let tag = u128::from_be_bytes(*blob.last_chunk().unwrap());
    assert_eq!(tag, 0xd7a0_8d47_c69a_ca2f_5288_1534_d0d0_6c2b);
}

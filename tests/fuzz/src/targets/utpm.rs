//! The micro-TPM: its commands, its sealed blobs, and quotes with their event logs.

use ed25519_dalek::{Signer, SigningKey};
use ravelin_optee_abi::ta::Identity;
use ravelin_optee_abi::{Error, Result};
use ravelin_utpm::quote::Quote;
use ravelin_utpm::sealed::Blob;
use ravelin_utpm::{BOOT_PCRS, Events, HEAD_SIZE, Platform, SIGNER, SlotState, Tpm, boot, command};
use zerocopy::IntoBytes;

use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "utpm-commands",
        asserts: "no command changes a boot PCR, and the log always leads to the PCRs",
        run: commands,
        seeds: || {
            let extend = [
                &[command::EXTEND as u8, 9, 32, 0][..],
                &[7; 32],
                &[4, 0],
                b"name",
            ]
            .concat();
            vec![[&extend[..], &[command::QUOTE as u8, 0, 8, 0], NONCE].concat()]
        },
        quick_runs: 100,
    },
    Target {
        name: "utpm-blobs",
        asserts: "only the very blob that was sealed opens, for its own client, and it is resealed only for a signed update",
        run: blobs,
        seeds: || vec![[&sealed(&mut tpm())[..], &update()].concat()],
        quick_runs: 100,
    },
    Target {
        name: "utpm-pins",
        asserts: "a stored list is read whole or refused, and saving it loses no pin",
        run: pins,
        seeds: || {
            vec![include_bytes!("../../../../uberapps/ta/utpm/tests/fixtures/pins-1.bin").to_vec()]
        },
        quick_runs: 100,
    },
    Target {
        name: "utpm-quotes",
        asserts: "a changed quote is refused; signed again, its events are written back as the same bytes",
        run: quotes,
        seeds: || vec![ask(&mut tpm(), command::QUOTE, 0, [NONCE, &[]]).unwrap()],
        quick_runs: 100,
    },
];

const IMAGE: &[u8] = include_bytes!("../../../../crates/signed-image/tests/fixtures/format-1.img");
const CLIENT: Identity = Identity {
    login: 1,
    uuid: [1; 16],
};
const KEY: [u8; 32] = [1; 32];
const NONCE: &[u8] = b"a nonce!";
const SECRET: &[u8] = b"secret";

#[derive(Default)]
pub struct Board {
    pins: Vec<u8>,
}

impl Platform for Board {
    fn boot_manifest(&self) -> Result<Vec<u8>> {
        Ok(IMAGE.to_vec())
    }

    fn key(&self, _: &[u8]) -> Result<[u8; 32]> {
        Ok(KEY)
    }

    fn random(&self, bytes: &mut [u8]) -> Result {
        bytes.fill(0x77);
        Ok(())
    }

    fn is_first(&self) -> Result<bool> {
        Ok(true)
    }

    fn slot_state(&self) -> Result<SlotState> {
        Ok(SlotState::Settled)
    }

    fn load_pins(&self) -> Result<Vec<u8>> {
        Ok(self.pins.clone())
    }

    fn store_pins(&mut self, list: &[u8]) -> Result {
        self.pins = list.to_vec();
        Ok(())
    }
}

pub fn tpm() -> Tpm<Board> {
    Tpm::new(Board::default()).unwrap()
}

pub fn ask(
    tpm: &mut Tpm<Board>,
    command: u32,
    number: u32,
    buffers: [&[u8]; 2],
) -> Result<Vec<u8>> {
    tpm.serve(&CLIENT, command, number, buffers)
}

fn sealed(tpm: &mut Tpm<Board>) -> Vec<u8> {
    ask(tpm, command::SEAL, SIGNER | 0x101, [SECRET, &[]]).unwrap()
}

/// The running image's head, then its list of keys.
fn update() -> Vec<u8> {
    let mut head = IMAGE.to_vec();
    head.resize(HEAD_SIZE, 0);
    [
        &head[..],
        SigningKey::from_bytes(&KEY).verifying_key().as_bytes(),
    ]
    .concat()
}

fn commands(bytes: &[u8]) -> bool {
    let (mut tpm, mut input) = (tpm(), Input(bytes));
    let before = ask(&mut tpm, command::READ, 0, [&[]; 2]).unwrap();
    while !input.0.is_empty() {
        let (command, number) = (
            input.below(16),
            match input.byte() {
                255 => input.word(),
                small => small.into(),
            },
        );
        let buffers = [(); 2].map(|()| {
            let length = input.below(512);
            input.bytes(length as usize)
        });
        _ = ask(&mut tpm, command, number, buffers);
    }
    let [after, log] =
        [command::READ, command::LOG].map(|it| ask(&mut tpm, it, 0, [&[]; 2]).unwrap());
    assert_eq!(after[..32 * BOOT_PCRS], before[..32 * BOOT_PCRS]);
    assert_eq!(boot::replay(&log).as_bytes(), after);
    after != before
}

fn blobs(bytes: &[u8]) -> bool {
    let mut tpm = tpm();
    if let Ok(blob) = Blob::parse(bytes) {
        assert!(
            blob.differences(&[[0; 32]; _]) & !blob.mask() == 0 && blob.data_offset() < bytes.len()
        );
    }
    let genuine = sealed(&mut tpm);
    let (blob, next) = bytes.split_at(bytes.len().min(genuine.len()));
    let opened = ask(&mut tpm, command::UNSEAL, 0, [blob, &[]]);
    assert_eq!(opened.ok().as_deref(), (blob == genuine).then_some(SECRET));
    let other = Identity { login: 2, ..CLIENT };
    assert_eq!(
        tpm.serve(&other, command::UNSEAL, 0, [&genuine, &[]]),
        Err(Error::MAC_INVALID)
    );
    let Ok(resealed) = ask(&mut tpm, command::RESEAL, 0, [&genuine, next]) else {
        return false;
    };
    assert!(
        next.starts_with(&IMAGE[..64 + 4 * 192 + 96]),
        "a forged update passed"
    );
    assert_eq!(
        ask(&mut tpm, command::UNSEAL, 0, [&resealed, &[]]).unwrap(),
        SECRET
    );
    true
}

fn pins(bytes: &[u8]) -> bool {
    let mut tpm = Tpm::new(Board {
        pins: bytes.to_vec(),
    })
    .unwrap();
    let list = |tpm: &mut Tpm<Board>| tpm.serve(&Identity::ROOT, command::PINS, 1, [&[]; 2]);
    let Ok(before) = list(&mut tpm) else {
        assert!(ask(&mut tpm, command::SAVE_PINS, 0, [&[]; 2]).is_err());
        return false;
    };
    assert_eq!(before, bytes.get(1..).unwrap_or_default());
    sealed(&mut tpm);
    ask(&mut tpm, command::SAVE_PINS, 0, [&[]; 2]).unwrap();
    assert!(list(&mut tpm).unwrap().starts_with(&before));
    // No bytes stand for a device that has saved no list.
    !bytes.is_empty()
}

fn quotes(bytes: &[u8]) -> bool {
    let Some((signed, _)) = bytes.split_last_chunk::<64>() else {
        return false;
    };
    let key = SigningKey::from_bytes(&KEY);
    let (again, identity) = (
        [signed, &key.sign(signed).to_bytes()].concat(),
        key.verifying_key().to_bytes(),
    );
    assert!(Quote::verify(bytes, &identity, NONCE).is_err() || bytes == again);
    let Ok(quote) = Quote::verify(&again, &identity, NONCE) else {
        return false;
    };
    let mut log = Vec::new();
    Events(quote.log).for_each(|event| event.append_to(&mut log));
    assert!(quote.log.starts_with(&log));
    boot::replay(quote.log) == *quote.pcrs
}

//! `attest`, on quotes from the micro-TPM's own code.

use std::fs;
use std::process::Command;

use ravelin_abi::trusted_os::{self, Item, write_bundle};
use ravelin_optee_abi::ta::Identity;
use ravelin_optee_abi::{Error, Result};
use ravelin_signed_image::{Builder, Kind, NewPart, Root, SecretKey, digest, sign};
use ravelin_tool::attestation::public_key_der;
use ravelin_tool::linux::serial::CLOSED_BANNER;
use ravelin_tool::linux::{SHELL_BANNER, compress_initramfs};
use ravelin_tool::{files, signing};
use ravelin_utpm::{Platform, SlotState, Tpm, command, pkcs11, sha256};
use serde_json::Value;
use tempfile::TempDir;
use zerocopy::IntoBytes;

const NONCE: &[u8] = b"8 bytes!";
/// The key of that voucher.
const KEY: pkcs11::Point = [4; 65];
const VOUCHER: &[u8] = include_bytes!("../../uberapps/ta/utpm/tests/fixtures/voucher-1.bin");

struct Device {
    seed: [u8; 32],
    image: Vec<u8>,
}

impl Platform for Device {
    fn boot_manifest(&self) -> Result<Vec<u8>> {
        Ok(self.image.clone())
    }

    fn key(&self, purpose: &[u8]) -> Result<[u8; 32]> {
        Ok(match purpose {
            b"identity" => self.seed,
            purpose => sha256(&[&[1], purpose]),
        })
    }

    fn random(&self, _: &mut [u8]) -> Result {
        Err(Error::NOT_SUPPORTED)
    }

    fn is_first(&self) -> Result<bool> {
        Ok(true)
    }

    fn slot_state(&self) -> Result<SlotState> {
        Ok(SlotState::NoSlot)
    }

    fn load_pins(&self) -> Result<Vec<u8>> {
        Err(Error::NOT_SUPPORTED)
    }

    fn store_pins(&mut self, _: &[u8]) -> Result {
        Err(Error::NOT_SUPPORTED)
    }
}

fn image(board: &str, version: u64, parts: &[(Kind, &[u8])]) -> Vec<u8> {
    let add = |builder: Builder, &(kind, bytes): &(Kind, &[u8])| {
        let name = if kind == Kind::TEE {
            trusted_os::NAME
        } else {
            ""
        };
        builder.part(NewPart::new(kind, name, bytes))
    };
    let builder = parts.iter().fold(Builder::new(board, version), add);
    let mut image = builder.build().unwrap();
    sign(&mut image, &SecretKey::from_seed(&[1; 32])).unwrap();
    image
}

fn stock(version: u64) -> Vec<u8> {
    image(
        "rpi3",
        version,
        &[(Kind::INITRAMFS, SHELL_BANNER.as_bytes())],
    )
}

/// A directory with `devices/a.pem` to `c.pem`, of which `b.pem` makes the quotes.
struct Fleet(TempDir, [u8; 32]);

impl Fleet {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let seeds = ["a", "b", "c"].map(|name| {
            let (key, public) = signing::generate(&directory.path().join(name)).unwrap();
            let enrolled = directory.path().join(format!("devices/{name}.pem"));
            files::write(enrolled, fs::read(public).unwrap()).unwrap();
            *key.seed().unwrap()
        });
        Self(directory, seeds[1])
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        files::write(self.0.path().join(name), bytes).unwrap();
    }

    fn boot(&self, image: Vec<u8>) {
        let seed = self.1;
        let mut tpm = Tpm::new(Device { seed, image }).unwrap();
        let inputs = [NONCE, &[&KEY[..], VOUCHER].concat()];
        let quote = tpm.serve(&Identity::ROOT, command::QUOTE_KEY, 0, inputs);
        self.write("quote", quote.unwrap());
    }

    fn allow_and_boot(&self, image: Vec<u8>) {
        self.write("images/booted.img", &image);
        self.boot(image);
    }

    fn attest(&self, flags: &str) -> Value {
        let output = Command::new(env!("CARGO_BIN_EXE_ravelin-tool"))
            .current_dir(self.0.path())
            .args("attest --json --identity devices --image images quote".split(' '))
            .args(["--nonce", &hex::encode(NONCE)])
            .args(flags.split_whitespace())
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["accepted"], output.status.success());
        report
    }

    fn refuse(&self, flags: &str, expected: &str) {
        let report = self.attest(flags);
        let error = report["error"].as_str().unwrap_or_default();
        assert!(error.contains(expected), "{report}");
    }
}

#[test]
fn device_and_image_are_found_in_directories() {
    let fleet = Fleet::new();
    fleet.write("images/README", "The releases.");
    fleet.write("devices/0.pem", "damaged");
    fleet.boot(stock(2));
    fleet.refuse("", "images holds no signed image");
    fleet.write("images/1.img", stock(1));
    fleet.write(
        "images/0.img",
        image("rpi3", 2, &[(Kind::GUEST_KERNEL, b"other")]),
    );
    fleet.refuse("", "of the 2 allowed images, the closest is images/1.img");
    fleet.write("images/2-cut.img", &stock(2)[..stock(2).len() - 1]);
    fleet.refuse("", "is cut short");
    fleet.write("images/2.img", stock(2));
    let report = fleet.attest("");
    assert_eq!(report["identity"], "devices/b.pem");
    assert_eq!(report["image"], "images/2.img");
    assert_eq!(report["version"], 2);
    fs::remove_file(fleet.0.path().join("devices/b.pem")).unwrap();
    fleet.refuse("", "none of the 2 enrolled devices signed it");
}

#[test]
fn root_that_was_not_verified_needs_the_flag() {
    let fleet = Fleet::new();
    let started = format!("{CLOSED_BANNER} etc/ravelin/start-command\0");
    let packed = compress_initramfs(started.repeat(20).as_bytes()).unwrap();
    let [shell, closed, started, own] =
        [SHELL_BANNER, CLOSED_BANNER, &started, "own"].map(|it| (Kind::INITRAMFS, it.as_bytes()));
    let root = Root::new(&[], 0, [0; 64]);
    let line = |text: &'static str| (Kind::COMMAND_LINE, text.as_bytes());
    for (parts, is_verified) in [
        (&[shell][..], true),
        (&[closed, line("quiet")], true),
        (&[started], true),
        (&[(Kind::INITRAMFS, &packed)], true),
        (&[own, (Kind::ROOT, root.as_bytes())], true),
        (
            &[own, (Kind::ROOT, root.as_bytes()), line("rdinit=/none")],
            false,
        ),
        (&[own], false),
        (&[line("root=/dev/mmcblk0p2")], false),
        (
            &[shell, line("quiet \"rdinit=/none\" root=/dev/sda")],
            false,
        ),
    ] {
        fleet.allow_and_boot(image("rpi3", 1, parts));
        match is_verified {
            true => assert_eq!(fleet.attest("")["root_verified"], true),
            false => fleet.refuse("", "--allow-unverified-root"),
        }
        let report = fleet.attest("--allow-unverified-root");
        assert_eq!(report["root_verified"], is_verified);
    }
}

#[test]
fn hikeys_root_is_judged_by_the_initramfs_that_was_measured() {
    let fleet = Fleet::new();
    let hash = digest(SHELL_BANNER.as_bytes());
    fleet.allow_and_boot(image("hikey", 1, &[(Kind::INITRAMFS, &hash)]));
    fleet.refuse("", "keep the dom0-initramfs of the same build");
    fleet.write("images/dom0-initramfs", CLOSED_BANNER);
    fleet.refuse("", "keep the dom0-initramfs of the same build");
    fleet.write("images/dom0-initramfs", SHELL_BANNER);
    assert_eq!(fleet.attest("")["root_verified"], true);
}

#[test]
fn key_is_vouched_for_only_under_an_image_with_the_pkcs11_ta() {
    let fleet = Fleet::new();
    fleet.write("key", public_key_der(&KEY));
    fleet.write("other", public_key_der(&[5; 65]));
    fleet.allow_and_boot(stock(1));
    fleet.refuse("--key key", "build it with --pkcs11");
    assert_eq!(fleet.attest("")["key"], Value::Null);

    let (uuid, mut os) = (&pkcs11::UUID.0, Vec::new());
    write_bundle([Item::Ta { uuid, elf: b"" }], &mut os);
    let parts = [
        (Kind::TEE, &os[..]),
        (Kind::INITRAMFS, SHELL_BANNER.as_bytes()),
    ];
    fleet.allow_and_boot(image("rpi3", 1, &parts));
    let fingerprint = hex::encode(sha256(&[&public_key_der(&KEY)]));
    assert_eq!(fleet.attest("--key key")["key"], fingerprint);
    fleet.refuse("--key other", "it vouches for another key");
    fleet.refuse("--key devices/a.pem", "not a P-256 key");
    fleet.refuse("--key a", "give NAME.pub");
}

//! The data partition: LUKS2, whose header also holds its passphrase, sealed by the TEE.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use ravelin_encfs::data_partition::{RECOVERY_SLOT, RecoveryToken, SEALED_SLOT};
use ravelin_units::device::RECOVERY_KEY;
use ravelin_utpm::SIGNER;
use serde::{Deserialize, Serialize};
use zerocopy::IntoBytes;

use super::partitions::{Card, DATA};
use super::{cannot, check_file_system, failed, run_line, run_program};
use crate::failure::Failure;
use crate::utpm::pins::connect;
use crate::utpm::session::explain;

/// The partition once it is open.
pub const OPENED: &str = "/dev/mapper/data";
const MODULES: &str = "dm_crypt adiantum chacha_neon nhpoly1305_neon ext4";
/// The Pi has no AES instructions.
const CIPHER: &str = "xchacha12,aes-adiantum-plain64";
/// Each passphrase has 256 random bits, so stretching it would only slow the boot.
const NO_STRETCHING: &str = "--pbkdf=pbkdf2 --pbkdf-force-iterations=1000";
/// In RAM, and for root only.
const NEW_PASSPHRASE: &str = "/run/ravelin/new-passphrase";
const FORMAT: u32 = 1;

/// A LUKS2 token. It has the number of its key slot.
#[derive(Serialize, Deserialize, Default)]
#[serde(default)]
struct Token {
    r#type: String,
    keyslots: Vec<String>,
    #[serde(rename = "ravelin-format")]
    format: u32,
    /// In hexadecimal.
    #[serde(rename = "ravelin-data")]
    data: String,
}

#[derive(Deserialize)]
struct Header {
    tokens: BTreeMap<String, Token>,
    keyslots: BTreeMap<String, KeySlot>,
    segments: BTreeMap<String, Encrypted>,
}

#[derive(Deserialize)]
struct KeySlot {
    area: Encrypted,
}

#[derive(Deserialize)]
struct Encrypted {
    encryption: Option<String>,
}

impl Header {
    fn read() -> Result<Self, Failure> {
        let json = cryptsetup("luksDump --dump-json-metadata", "", &[])?;
        serde_json::from_slice(&json).map_err(|error| failed(format!("its header has {error}")))
    }

    /// Nothing authenticates a header. With a null cipher in it, the right passphrase would open a
    /// partition that anyone can read and write.
    fn has_our_cipher(&self) -> bool {
        let slot = self.keyslots.get(SEALED_SLOT).map(|slot| &slot.area);
        let mut all = self.segments.values().chain(slot);
        all.all(|it| it.encryption.as_deref() == Some(CIPHER))
    }

    fn token(&self, slot: &str) -> Option<Vec<u8>> {
        let token = self.tokens.get(slot).filter(|it| it.format == FORMAT)?;
        hex::decode(&token.data).ok()
    }
}

fn cryptsetup(before: &str, after: &str, input: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new("cryptsetup");
    command.env("DM_DISABLE_UDEV", "1").arg("--batch-mode");
    command.args(before.split(' ')).arg(DATA);
    run_program(command.args(after.split_whitespace()), input, 0)
}

fn set_token(slot: &str, kind: &str, data: &[u8]) -> Result<(), Failure> {
    let token = Token {
        r#type: kind.into(),
        keyslots: vec![slot.into()],
        format: FORMAT,
        data: hex::encode(data),
    };
    let import = format!("token import --token-replace --token-id={slot}");
    cryptsetup(&import, "", crate::json::line(&token).as_bytes()).map(drop)
}

fn random() -> Result<[u8; 32], Failure> {
    let bytes = connect()?.random(32)?;
    bytes
        .try_into()
        .or(Err(failed("the TEE gave no random numbers")))
}

/// Makes [`OPENED`] a checked file system. On a new card, it formats the partition first.
pub fn open(card: &Card) -> Result<(), Failure> {
    run_line(&format!("modprobe --all {MODULES}"))?;
    let is_new = card.is_unformatted()?;
    if is_new {
        eprintln!("ravelin: encrypting the data partition");
        format()?;
    }
    let header = Header::read()?;
    if !header.has_our_cipher() {
        return Err(failed("its header names another cipher"));
    }
    let blob = (header.token(SEALED_SLOT)).ok_or_else(|| failed("its header has no sealed key"))?;
    let passphrase = connect()?.unseal(&blob);
    let passphrase = passphrase.map_err(|error| explain(error, "its key", &blob))?;
    let open = format!("open --key-file=- --key-slot={SEALED_SLOT}");
    cryptsetup(&open, "data", &passphrase)?;
    let enrolled = enrol_recovery_key(&header, &passphrase);
    if is_new {
        enrolled?;
        // Under a new key nothing on the card looks like a journal, so that needs no wiping.
        run_line(&format!(
            "mke2fs -qF -t ext4 -b 4096 -L var -E nodiscard,lazy_journal_init=1 {OPENED}"
        ))?;
        return card.set_formatted(true);
    }
    if let Err(Failure { message, .. }) = enrolled {
        eprintln!("ravelin: warning: the recovery key is not enrolled: {message}");
    }
    check_file_system(OPENED)
}

fn format() -> Result<(), Failure> {
    let passphrase = random()?;
    let blob = connect()?.seal(SIGNER, &passphrase);
    let blob = blob.map_err(|error| explain(error, "the TEE", &[]))?;
    // The default room for key slots takes a card seconds to wipe.
    let format = format!(
        "luksFormat --type=luks2 --key-file=- --offset=8192 --luks2-keyslots-size=2m \
         --cipher={CIPHER} --key-size=256 --sector-size=4096 {NO_STRETCHING}"
    );
    cryptsetup(&format, "", &passphrase)?;
    set_token(SEALED_SLOT, "ravelin-tee", &blob)
}

/// Gives the root's recovery key, if it has one, a passphrase in place of any earlier key's.
fn enrol_recovery_key(header: &Header, passphrase: &[u8]) -> Result<(), Failure> {
    let Some(owner) = fs::read(RECOVERY_KEY)
        .ok()
        .and_then(|key| key.try_into().ok())
    else {
        return Ok(());
    };
    let enrolled = header.token(RECOVERY_SLOT);
    if enrolled.is_some_and(|it| RecoveryToken::parse(&it).is_some_and(|it| it.owner == owner)) {
        return Ok(());
    }
    let secret = random()?;
    let token = RecoveryToken::new(owner, &secret.into(), &random()?.into());
    let token = token.or(Err(failed("the recovery key is not an Ed25519 key")))?;
    // The token goes first and comes back last, so that a power cut leaves this to be done again.
    if header.tokens.contains_key(RECOVERY_SLOT) {
        cryptsetup(&format!("token remove --token-id={RECOVERY_SLOT}"), "", &[])?;
    }
    if header.keyslots.contains_key(RECOVERY_SLOT) {
        cryptsetup("luksKillSlot --key-file=-", RECOVERY_SLOT, passphrase)?;
    }
    crate::files::write(
        Some(NEW_PASSPHRASE.as_ref()),
        hex::encode(secret).as_bytes(),
        false,
    )?;
    let add = format!("luksAddKey --key-file=- --new-key-slot={RECOVERY_SLOT} {NO_STRETCHING}");
    let added = cryptsetup(&add, NEW_PASSPHRASE, passphrase);
    fs::remove_file(NEW_PASSPHRASE).map_err(cannot("remove the passphrase"))?;
    added?;
    set_token(RECOVERY_SLOT, "ravelin-recovery", token.as_bytes())
}

#[cfg(test)]
mod tests {
    use ravelin_utpm::sealed::Blob;

    use super::*;

    const FIXTURE: &str = include_str!("../../../../ta/encfs/tests/fixtures/luks-header-1.json");

    #[test]
    fn header_with_a_null_cipher_is_refused() {
        let is_taken = |json: &str| {
            serde_json::from_str::<Header>(json)
                .unwrap()
                .has_our_cipher()
        };
        let (before, after) = FIXTURE.rsplit_once(CIPHER).unwrap();
        assert!(is_taken(FIXTURE));
        assert!(!is_taken(&FIXTURE.replacen(CIPHER, "cipher_null-ecb", 1)));
        assert!(!is_taken(&format!("{before}cipher_null-ecb{after}")));
    }

    #[test]
    fn first_formats_tokens_are_read() {
        let header: Header = serde_json::from_str(FIXTURE).unwrap();
        let blob = header.token(SEALED_SLOT).unwrap();
        assert_eq!(Blob::parse(&blob).unwrap().policy(), SIGNER);
        assert!(RecoveryToken::parse(&header.token(RECOVERY_SLOT).unwrap()).is_some());
    }
}

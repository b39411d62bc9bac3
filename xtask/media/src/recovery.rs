//! The owner's way into a Debian device's data, from its card alone.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ravelin_boot_slots::{Layout, Roots};
use ravelin_encfs::data_partition::{RECOVERY_SLOT, RecoveryToken};
use ravelin_signed_image::PublicKey;
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::process;
use ravelin_tool_provision::HostPrograms;
use serde_json::Value;

use super::ALIGNMENT;
use super::disk::{Disk, SECTOR};

/// Both copies of the LUKS2 header, and its key slots.
const HEADER: Range<u32> = 0..ALIGNMENT;

/// Whether the file at `path` is a card with slots.
pub fn is_card(path: &Path) -> bool {
    let table = Disk::open(path).and_then(|disk| disk.table());
    table.is_ok_and(|table| Layout::parse(&table.0).is_ok())
}

/// The passphrase of the data partition of the card at `path`, which is only read.
pub fn recovery_passphrase(path: &Path, key: &PublicKey, seed: &[u8; 32]) -> Result<String> {
    let disk = Disk::open(path)?;
    let roots = Roots::parse(&disk.table()?.0).context("it is not a Debian device's card")?;
    let header = Temporary::new(tempfile::NamedTempFile::new)?;
    header.as_file().set_len(u64::from(HEADER.end) * SECTOR)?;
    Disk(header.as_file().try_clone()?).copy_from(&disk, roots.data_start(), &HEADER)?;
    let mut dump = HostPrograms::of(&["cryptsetup-bin"])?.command("usr/sbin/cryptsetup")?;
    dump.args(["luksDump", "--dump-json-metadata"]);
    let json = process::output(dump.arg(header.path())).ok();
    let json = json.context("it has never booted, or the header of its data is damaged")?;
    open_token(&serde_json::from_slice(&json)?, key, seed)
}

fn open_token(header: &Value, key: &PublicKey, seed: &[u8; 32]) -> Result<String> {
    let token = &header["tokens"][RECOVERY_SLOT];
    ensure!(
        !token.is_null(),
        "its data has no recovery key: no image that it booted had `recovery-key` under [debian]"
    );
    let data = token["ravelin-data"]
        .as_str()
        .filter(|_| token["ravelin-format"] == 1);
    let token = data.and_then(|data| RecoveryToken::parse(&hex::decode(data).ok()?));
    let token = token.context("its recovery token is damaged, or of a later release")?;
    ensure!(token.owner == *key, "--key is not its recovery key");
    let secret = token
        .open(seed)
        .ok()
        .context("its recovery token is damaged")?;
    Ok(hex::encode(&secret[..]))
}

#[cfg(test)]
mod tests {
    use hex::FromHex;
    use ravelin_signed_image::SecretKey;

    use super::*;

    /// A device wrote this header, for the recovery key with this seed.
    #[test]
    fn first_format_opens_for_its_owner_alone() {
        const SEED: &str = "30428fb2780478dfa397955cea3c74c31c70bf9715a56aa8b8b6b06b64b0c41d";
        const PASSPHRASE: &str = "cf39c7fa189faea016bc3598260a12b34c9dd5b18b44180c628112d26a123d6a";
        let json = include_str!("../../../uberapps/ta/encfs/tests/fixtures/luks-header-1.json");
        let header: Value = serde_json::from_str(json).unwrap();
        let seed = FromHex::from_hex(SEED).unwrap();
        let owner = SecretKey::from_seed(&seed).public();
        assert_eq!(open_token(&header, &owner, &seed).unwrap(), PASSPHRASE);
        assert!(open_token(&header, &owner, &[1; 32]).is_err());
        let stranger = open_token(&header, &[2; 32], &seed).unwrap_err();
        assert!(stranger.to_string().contains("not its recovery key"));
    }
}

//! What every command that binds something to PCRs needs.

use std::ffi::OsStr;

use ravelin_abi::update::{STATUS, Status};
use ravelin_doorbell::Doorbell;
use ravelin_tee_client::{Code as Tee, Error, Login, Session};
use ravelin_utpm::sealed::Blob;
use ravelin_utpm::{BOOT_MASK, BOOT_PCRS, Client, HEAD_SIZE, PCRS, SIGNER, selected};

use crate::failure::{Code, Failure};
use crate::files;
use crate::trusted_app::{self, Storage};

/// What it seals opens only for this user.
pub fn open() -> Result<Client<Session>, Failure> {
    trusted_app::open("utpm", ravelin_utpm::UUID, Login::User, Storage::Unused).map(Client)
}

/// The mask of a list such as `0-7,9`, `boot`, `signer` or `none`.
pub fn parse_pcrs(list: &str) -> Result<u32, String> {
    let list = list.to_ascii_lowercase();
    let item = |item: &str| {
        let number = |text: &str| {
            text.trim()
                .parse::<usize>()
                .ok()
                .filter(|&number| number < PCRS)
        };
        match (item.trim(), item.split_once('-').unwrap_or((item, item))) {
            ("boot", _) => Some(BOOT_MASK),
            ("signer", _) => Some(SIGNER),
            ("none", _) => Some(0),
            (_, (first, last)) => {
                let range = number(first)?..=number(last)?;
                (!range.is_empty()).then(|| range.map(|index| 1 << index).sum())
            }
        }
    };
    let mask = list
        .split(',')
        .try_fold(0, |mask, text| Some(mask | item(text)?));
    mask.ok_or_else(|| {
        let last = PCRS - 1;
        format!(
            "it takes a list of PCRs from 0 to {last}, such as 0-7,9, `boot`, `signer` or `none`"
        )
    })
}

/// The list that [`parse_pcrs`] reads as this mask.
pub fn describe_pcrs(mask: u32) -> String {
    let signer = (mask & SIGNER != 0).then(|| "signer".to_string());
    let items = signer
        .into_iter()
        .chain(selected(mask).map(|pcr| pcr.to_string()));
    items
        .reduce(|list, item| list + "," + &item)
        .unwrap_or("none".into())
}

/// The argument of [`Client::reseal`] for a signed image.
pub fn read_update(image: &OsStr) -> Result<Vec<u8>, Failure> {
    let mut update = files::read_start(Some(image), HEAD_SIZE)?;
    update.resize(HEAD_SIZE, 0);
    // A confirmed image's key list is what its card trusts.
    if let Ok((status, _)) = Doorbell::open().and_then(|mut it| it.fetch::<Status>(STATUS, &[])) {
        update.extend(status.keys.iter().take(status.key_count as usize).flatten());
    }
    Ok(update)
}

/// Says why `blob`, which a message calls `title`, did not seal, unseal or reseal.
pub fn explain(error: Error, title: &str, blob: &[u8]) -> Failure {
    let (code, reason) = match error {
        Error::App(Tee::BAD_FORMAT) => (Code::Failed, "it is cut short, or is not a sealed blob".into()),
        Error::App(Tee::NOT_SUPPORTED) => (Code::Failed, "a later release of Ravelin sealed it".into()),
        Error::App(Tee::MAC_INVALID) => (Code::Failed, "it is damaged, or another user or device sealed it".into()),
        Error::App(Tee::ACCESS_DENIED) => (Code::Denied, why_closed(blob)),
        Error::App(Tee::BAD_STATE) => (
            Code::Failed,
            "the TEE has been restarted, so PCRs 8 to 23 hold values that no boot repeats; reboot first".into(),
        ),
        Error::App(Tee::SIGNATURE_INVALID) => (
            Code::Denied,
            "the update must be an image signed by a key that this device trusts".into(),
        ),
        Error::App(Tee::SECURITY) => (
            Code::Denied,
            "the update is older than the running image, is for another board, or is not a production build".into(),
        ),
        error => return error.into(),
    };
    Failure::new(code, format!("cannot use {title}: {reason}"))
}

fn why_closed(blob: &[u8]) -> String {
    const HOLDS: [&str; BOOT_PCRS] = [
        "hypervisor or settings",
        "TEEs",
        "kernel",
        "initramfs",
        "command line",
        "signer",
        "image",
        "signer",
    ];
    let differences = || {
        Some(
            Blob::parse(blob)
                .ok()?
                .differences(&super::pins::connect().ok()?.read().ok()?),
        )
    };
    let mask = differences().unwrap_or(0);
    let binding = Blob::parse(blob).ok().and_then(|blob| blob.binding());
    if let Some(binding) = binding.filter(|_| mask == 0) {
        let kind = if binding.is_production() {
            "a production image"
        } else {
            "an image"
        };
        return format!(
            "it opens only under {kind} of version {} or later, signed by {}; boot one",
            binding.version(),
            hex::encode(&binding.signer()[..8])
        );
    }
    let describe = |pcr: usize| {
        HOLDS
            .get(pcr)
            .map_or(format!(" {pcr}"), |what| format!(" {pcr} ({what})"))
    };
    let advice = match mask & BOOT_MASK {
        0 => "reboot, and extend them as they were then",
        _ => "boot the image that sealed it, and reseal it before an update",
    };
    format!(
        "PCRs have changed since it was sealed:{}; {advice}",
        Vec::from_iter(selected(mask).map(describe)).join(",")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_pcrs_are_read_or_refused() {
        let parse = |list: &str| parse_pcrs(list).ok();
        assert_eq!(parse("0-2, 9,23"), Some(0x80_0207));
        assert_eq!(parse("Boot,8"), Some(0x1ff));
        assert_eq!(parse("none"), Some(0));
        assert_eq!(parse("signer,9"), Some(SIGNER | 1 << 9));
        for mask in [0, SIGNER, SIGNER | 0x80_0207] {
            assert_eq!(parse(&describe_pcrs(mask)), Some(mask));
        }
        for wrong in ["", "24", "3-1", "1,,2", "-1", "0-99999999999999999999"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}

//! Which keys may sign the TAs that an image loads from Linux's files.

use anyhow::Result;
use ravelin_tool_host::process::status;
use ravelin_tool_signing::{Purpose, Signer};
use rsa::RsaPublicKey;
use rsa::traits::PublicKeyParts;

use super::keys;

/// An entry of board.toml's `ta-keys`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TaKey {
    /// The key of OP-TEE's dev kit, whose private half everyone has.
    Test,
    /// This user's development TA key.
    Development,
    /// The key in a file.
    File(RsaPublicKey),
}

impl TaKey {
    /// The key that a word stands for, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "test" => Some(Self::Test),
            "development" => Some(Self::Development),
            _ => None,
        }
    }

    fn is_test(&self) -> bool {
        match self {
            Self::File(key) => key.n() == keys::test_key().n(),
            named => *named == Self::Test,
        }
    }

    fn is_development(&self) -> bool {
        match self {
            Self::File(key) => keys::is_development(key),
            named => *named == Self::Development,
        }
    }

    fn public(self) -> Result<RsaPublicKey> {
        Ok(match self {
            Self::Test => keys::test_key(),
            Self::Development => keys::development_key()?.0.into(),
            Self::File(key) => key,
        })
    }
}

/// Exactly the keys that board.toml lists, or else those that suit who the image is for.
pub(super) fn trusted_keys(listed: Option<&[TaKey]>, signer: &Signer) -> Result<Vec<RsaPublicKey>> {
    let keys = choose(listed, signer.purpose(), signer.is_production())?;
    if listed.is_none() && keys.is_empty() {
        status(
            "Trusting",
            "no TA key, so only built-in TAs will run; list yours in trusted-os.ta-keys",
        );
    }
    if signer.purpose() != Purpose::Emulator && keys.iter().any(TaKey::is_test) {
        eprintln!(
            "warning: trusted-os.ta-keys lists OP-TEE's test key, so anyone can sign TAs that read other TAs' objects"
        );
    }
    keys.into_iter().map(TaKey::public).collect()
}

fn choose(listed: Option<&[TaKey]>, purpose: Purpose, is_production: bool) -> Result<Vec<TaKey>> {
    let Some(listed) = listed else {
        return Ok(match purpose {
            Purpose::Emulator if !is_production => vec![TaKey::Test, TaKey::Development],
            Purpose::Development => vec![TaKey::Development],
            _ => Vec::new(),
        });
    };
    for key in listed.iter().filter(|_| is_production) {
        let kind = match key {
            _ if key.is_test() => "OP-TEE's test key",
            _ if key.is_development() => "a development key",
            _ => continue,
        };
        anyhow::bail!(
            "--production refuses {kind} in trusted-os.ta-keys: make a key with `openssl genrsa -out KEY 2048`"
        );
    }
    Ok(listed.to_vec())
}

#[cfg(test)]
mod tests {
    use super::TaKey::{Development, File, Test};
    use super::*;

    #[test]
    fn default_keys_follow_who_the_image_is_for() {
        for (purpose, is_production, expected) in [
            (Purpose::Emulator, false, &[Test, Development][..]),
            (Purpose::Emulator, true, &[]),
            (Purpose::Development, false, &[Development]),
            (Purpose::Device, false, &[]),
            (Purpose::Device, true, &[]),
        ] {
            assert_eq!(choose(None, purpose, is_production).unwrap(), expected);
            assert_eq!(choose(Some(&[]), purpose, is_production).unwrap(), []);
        }
    }

    #[test]
    fn only_production_refuses_listed_test_and_development_keys() {
        let with_exponent = |exponent: u32| {
            let modulus = keys::test_key().n() + 2_u32;
            File(RsaPublicKey::new_unchecked(modulus, exponent.into()))
        };
        for (key, reason) in [
            (Test, "test key"),
            (File(keys::test_key()), "test key"),
            (Development, "development key"),
            (with_exponent(65_539), "development key"),
        ] {
            let listed = [with_exponent(65_537), key];
            assert_eq!(
                choose(Some(&listed), Purpose::Device, false).unwrap(),
                listed
            );
            let error = choose(Some(&listed), Purpose::Device, true).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
            assert!(choose(Some(&listed[..1]), Purpose::Device, true).is_ok());
        }
    }
}

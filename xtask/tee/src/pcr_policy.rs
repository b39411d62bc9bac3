//! The PCR values that an image will have, and the signed policy by which systemd trusts them.

use std::path::Path;

use anyhow::{Context, Result};
use base64ct::{Base64, Encoding};
use num_bigint_dig::prime::probably_prime;
use ravelin_signed_image::{Builder, Unverified};
use ravelin_tool_host::{files, table};
use ravelin_tool_signing::Signer;
use ravelin_utpm::tpm2::POLICY_KEY_FIELD;
use ravelin_utpm::{BOOT_PCRS, Digest, Pcrs, boot, selected, sha256};
use rsa::pkcs1::EncodeRsaPublicKey;
use rsa::pkcs8::{EncodePublicKey, LineEnding};
use rsa::{BigUint, Pkcs1v15Sign, RsaPrivateKey};
use serde_json::json;
use sha2::Sha256;

/// PCRs 1 to 5. On the Pi the policy is a part of the image, and so cannot cover PCRs 0 and 6.
const MASK: u32 = 0b11_1110;
const EXPONENT: u32 = 65537;
/// The names of its files in the output directory, which are systemd's.
const FILES: [&str; 2] = ["tpm2-pcr-signature.json", "tpm2-pcr-public-key.pem"];

/// A signed policy.
pub struct Policy {
    /// The file that systemd reads.
    pub json: String,
    /// The key to enrol with, as PEM.
    key: String,
    /// The start of the fingerprint of its first key, which depends only on `--pcr-key`.
    pub name: String,
}

/// Prints the boot PCRs of the image that `builder` makes.
pub fn print_pcrs(builder: &Builder, signer: &Signer) -> Result<()> {
    let pcrs = pcrs_of(builder, signer)?;
    let rows = (0..BOOT_PCRS).map(|pcr| [pcr.to_string(), hex::encode(pcrs[pcr])]);
    eprint!("{}", table::render(["PCR", "SHA-256 after the boot"], rows));
    Ok(())
}

/// Signs the policy of the image that `builder` makes, and writes its files in `out`. There is none
/// unless it `is_wanted`, and there is a private key.
pub fn sign(
    is_wanted: bool,
    builder: &Builder,
    signer: &Signer,
    out: &Path,
) -> Result<Option<Policy>> {
    // An earlier build's would be mistaken for this one's.
    for name in FILES {
        _ = std::fs::remove_file(out.join(name));
    }
    if !is_wanted {
        return Ok(None);
    }
    let Some(seed) = signer.pcr_seed()? else {
        eprintln!(
            "warning: with no private key, the image gets no PCR policy: pass one with --pcr-key"
        );
        return Ok(None);
    };
    let policy = signed(&pcrs_of(builder, signer)?, &seed, signer.is_production())?;
    files::write(out.join(FILES[0]), &policy.json)?;
    files::write(out.join(FILES[1]), &policy.key)?;
    Ok(Some(policy))
}

/// The image is not signed yet, and may be signed elsewhere.
fn pcrs_of(builder: &Builder, signer: &Signer) -> Result<Pcrs> {
    let image = builder.build()?;
    let log = boot::log_once_signed(&Unverified::parse(&image)?, &signer.public_key());
    Ok(boot::replay(&log))
}

/// Its JSON is that of `systemd-measure sign`, with one more field.
///
/// Production has a key of its own, so that a development build, with its shell, opens nothing of a
/// product's. A production build has both signatures.
fn signed(pcrs: &Pcrs, seed: &[u8; 32], is_production: bool) -> Result<Policy> {
    let (policy, mut signatures, mut pem) = (policy_digest(pcrs), Vec::new(), String::new());
    let purposes = ["development", "production"];
    for purpose in &purposes[..=usize::from(is_production)] {
        let key = derive_key(seed, purpose)?;
        let signature = key.sign(Pkcs1v15Sign::new::<Sha256>(), &sha256(&[&policy]))?;
        let public = key.to_public_key();
        signatures.push(json!({
            "pcrs": Vec::from_iter(selected(MASK)),
            "pkfp": hex::encode(sha256(&[public.to_pkcs1_der()?.as_bytes()])),
            "pol": hex::encode(policy),
            "sig": Base64::encode_string(&signature),
        }));
        pem = public.to_public_key_pem(LineEnding::LF)?;
    }
    Ok(Policy {
        json: format!(
            "{}\n",
            json!({ "sha256": signatures, POLICY_KEY_FIELD: pem })
        ),
        key: pem,
        name: format!("{:.16}", signatures[0]["pkfp"].as_str().unwrap_or_default()),
    })
}

/// A policy session's digest after one `TPM2_PolicyPCR` on [`MASK`].
fn policy_digest(pcrs: &Pcrs) -> Digest {
    const POLICY_PCR: [u8; 4] = [0, 0, 1, 0x7f];
    /// One bank, SHA-256's, with three bytes of mask.
    const SELECTION: [u8; 7] = [0, 0, 0, 1, 0, 0x0b, 3];
    let values = sha256(&Vec::from_iter(selected(MASK).map(|pcr| &pcrs[pcr][..])));
    let mask = &MASK.to_le_bytes()[..3];
    sha256(&[&[0; 32], &POLICY_PCR, &SELECTION, mask, &values])
}

/// systemd takes only RSA, so an RSA-2048 key is derived from the Ed25519 one. Enrolled disks depend
/// on the result, so it must never change, as a library's own generator could.
fn derive_key(seed: &[u8; 32], purpose: &str) -> Result<RsaPrivateKey> {
    let candidate = |count: u32| {
        let half = |half| {
            let context = [purpose.as_bytes(), &count.to_be_bytes(), &[half]];
            *ravelin_kdf::derive_sha512::<64>(seed, b"ravelin pcr policy key\0", &context)
        };
        let mut bytes = [half(0), half(1)].concat();
        bytes[0] |= 0xc0;
        bytes[127] |= 1;
        BigUint::from_bytes_be(&bytes)
    };
    let suits = |number: &BigUint| number % EXPONENT != 1_u32.into() && probably_prime(number, 0);
    let mut primes = (0..).map(candidate).filter(suits);
    let (p, q) = primes.next().zip(primes.next()).context("found no prime")?;
    Ok(RsaPrivateKey::from_p_q(p, q, EXPONENT.into())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_format_never_change() {
        let pcrs = std::array::from_fn(|pcr| [pcr as u8; 32]);
        let [production, development] =
            [true, false].map(|it| signed(&pcrs, &[1; 32], it).unwrap());
        assert_eq!(
            production.json,
            include_str!("../fixtures/pcr-policy-1.json")
        );
        assert_eq!(production.name, development.name);
        assert_ne!(production.key, development.key);

        let [production, development] = [production, development]
            .map(|policy| serde_json::from_str::<serde_json::Value>(&policy.json).unwrap());
        assert_eq!(development["sha256"], json!([production["sha256"][0]]));
    }
}

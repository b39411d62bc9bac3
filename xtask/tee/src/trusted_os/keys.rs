//! The RSA keys of TAs, and `.ta` files as OP-TEE's own tools sign them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_optee_abi::algorithm;
use ravelin_optee_abi::signed::{BOOTSTRAP_TA, Header, MAGIC, Subject};
use ravelin_tool_host::process::status;
use ravelin_tool_host::{files, private};
use ravelin_tool_provision as provision;
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, LineEnding};
use rsa::rand_core::OsRng;
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, Pss, RsaPrivateKey, RsaPublicKey};
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

/// The public half of the test key in OP-TEE's dev kit, whose private half everyone has.
const TEST_MODULUS: &str = "\
    a65a18adc0b3cee30c902b7d409bacbb5a4988420ab1e092c08691e69eefa0e1\
    f12f90f666ddea155ac028b49ddf520c6ea5c61943ac69a8f25ffe6000a5d23a\
    cc1201f35bba0c511c2cf4b077b9d672351c0f73cd2f16f9ba8984a09bbf8b5b\
    7fe88b8b9fc871ea1c6c1f00a0eeca3ebf188e579b4866eb8bd44051ae86a186\
    f8d00bfab62e252e05ff760146d73deb1f7cfcdf1e828b5eb0caa3ea16be2d6e\
    54509cb841ef17c77f6054aaf970a0f8982e82f98c5ffb9c888e77b03272991a\
    e0045ebf1daaf7f0053cb495dd4dba3a71a1f8728e1d98e313bacab027bf8759\
    5427f8e8ecc68537d23a95e4a5099ad01fa386b092d8021e3375db26bf27fc35";
const TEST_EXPONENT: u32 = 65_537;
/// The prime after the usual exponent. Every development TA key has it, so that either half of one
/// is recognised on any machine.
const DEVELOPMENT_EXPONENT: u32 = 65_539;
/// Debian's dev kit for C TAs, in the package `optee-os-dev`.
const DEV_KIT: &str = "/usr/lib/optee-os-dev/vexpress-qemu_armv8a";
const KEY_BITS: std::ops::RangeInclusive<usize> = 2048..=4096;

/// Obtains Debian's dev kit.
pub fn dev_kit() -> Result<PathBuf> {
    provision::debian("arm64", &["optee-os-dev"])?.file(DEV_KIT)
}

/// The public half of the test key in OP-TEE's dev kit, whose private half anyone has.
pub fn test_key() -> RsaPublicKey {
    let modulus = BigUint::parse_bytes(TEST_MODULUS.as_bytes(), 16).expect("it is hexadecimal");
    RsaPublicKey::new_unchecked(modulus, TEST_EXPONENT.into())
}

/// Whether a TEE's part lists the test key.
pub fn holds_test_key(part: &[u8]) -> bool {
    memchr::memmem::find(part, &test_key().n().to_bytes_be()).is_some()
}

pub(super) fn is_development(key: &RsaPublicKey) -> bool {
    *key.e() == DEVELOPMENT_EXPONENT.into()
}

/// The user's development TA key and its file, which is made if there is none.
pub(super) fn development_key() -> Result<(RsaPrivateKey, PathBuf)> {
    let path = private::data_dir()?.join("development-ta-key.pem");
    private::read_or_create(&path, || {
        status(
            "Making",
            format_args!("the development TA key {}", path.display()),
        );
        let exponent = DEVELOPMENT_EXPONENT.into();
        let key = RsaPrivateKey::new_with_exp(&mut OsRng, *KEY_BITS.start(), &exponent)?;
        Ok(key.to_pkcs8_pem(LineEnding::LF)?.as_bytes().to_vec())
    })?;
    Ok((read_private(&path)?, path))
}

fn read_private(path: &Path) -> Result<RsaPrivateKey> {
    let key = private_key(&read_text(path)?).with_context(|| not_a_key(path, "private RSA key"))?;
    check_size(&key, path)?;
    Ok(key)
}

fn read_text(path: &Path) -> Result<String> {
    let (text, _) = ravelin_tool_config::decode(&files::read_at_most(path, 64 << 10)?);
    Ok(text.trim().to_owned())
}

fn private_key(text: &str) -> Option<RsaPrivateKey> {
    let key = RsaPrivateKey::from_pkcs8_pem(text).ok();
    key.or_else(|| RsaPrivateKey::from_pkcs1_pem(text).ok())
}

fn check_size(key: &impl PublicKeyParts, path: &Path) -> Result<()> {
    let bits = key.n().bits();
    ensure!(
        KEY_BITS.contains(&bits),
        "{} has {bits} bits, and a TA key needs 2048 to 4096",
        path.display()
    );
    Ok(())
}

fn not_a_key(path: &Path, kind: &str) -> String {
    format!(
        "{} is not an unencrypted {kind} of 2048 to 4096 bits in PEM: make one with `openssl genrsa -out KEY 2048`",
        path.display()
    )
}

/// Reads a public key, or the public half of a private one.
pub(super) fn read_public(path: &Path) -> Result<RsaPublicKey> {
    let text = read_text(path)?;
    let key = (RsaPublicKey::from_public_key_pem(&text).ok())
        .or_else(|| RsaPublicKey::from_pkcs1_pem(&text).ok())
        .or_else(|| Some(private_key(&text)?.into()))
        .with_context(|| not_a_key(path, "RSA key"))?;
    check_size(&key, path)?;
    Ok(key)
}

/// Signs TAs.
pub struct TaSigner(RsaPrivateKey);

impl TaSigner {
    /// Reads a private key or, given none, the development TA key.
    pub fn new(path: Option<&Path>) -> Result<Self> {
        if let Some(path) = path {
            return read_private(path).map(Self);
        }
        let (key, path) = development_key()?;
        let path = path.display();
        status(
            "Signing",
            format_args!("with the development TA key {path}; pass --key for a real device"),
        );
        Ok(Self(key))
    }

    /// Reads the dev kit's test key, which Debian's OP-TEE trusts.
    pub fn with_test_key() -> Result<Self> {
        read_private(&dev_kit()?.join("keys/default_ta.pem")).map(Self)
    }

    /// The `.ta` file of a TA.
    pub fn sign(&self, ta: &super::Ta, version: u32) -> Result<Vec<u8>> {
        let header = Header {
            magic: MAGIC,
            kind: BOOTSTRAP_TA,
            image_size: ta.elf.len().try_into()?,
            algorithm: algorithm::RSASSA_PKCS1_PSS_MGF1_SHA256,
            digest_size: Sha256::output_size().try_into()?,
            signature_size: self.0.size().try_into()?,
        };
        let subject = Subject {
            uuid: ta.uuid,
            version,
        };
        let (header, subject) = (header.as_bytes(), subject.as_bytes());
        let digest = Sha256::digest([header, subject, &ta.elf].concat());
        let signature = self
            .0
            .sign_with_rng(&mut OsRng, Pss::new_blinded::<Sha256>(), &digest)?;
        Ok([header, &digest, &signature, subject, &ta.elf].concat())
    }
}

//! Ed25519 keys in the PEM files that OpenSSL reads and writes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ed25519::pkcs8::spki::der::pem::LineEnding;
use ed25519::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
    PublicKeyBytes,
};
use ravelin_kdf::hash_sha512;
use ravelin_signed_image::{EncryptionKey, PublicKey, SecretKey, key_list};
use ravelin_tool_config::Source;
use ravelin_tool_host::{files, private};

/// A key file's contents.
#[derive(Clone)]
pub struct Key {
    public: PublicKey,
    pub(super) seed: Option<[u8; 32]>,
}

impl Key {
    /// Reads a private or a public key.
    pub fn read(path: &Path) -> Result<Self> {
        /// Keys take a few hundred bytes.
        const LARGEST_FILE: usize = 64 << 10;
        let source = Source::new(path, &read_start(path, LARGEST_FILE)?);
        Self::parse(source.as_ref().map_or("", Source::text))
            .with_context(|| format!("cannot use {} as a key", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        const OTHER_KIND: &str =
            "it is damaged, or is not an Ed25519 key: make one with `cargo xtask keygen`";
        // OpenSSL allows other text around the key, and editors add spaces.
        let mut pem = String::new();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        for line in lines.skip_while(|line| !line.starts_with("-----BEGIN ")) {
            pem.extend([line, "\n"]);
            if line.starts_with("-----END ") {
                break;
            }
        }
        match pem.lines().next() {
            Some("-----BEGIN PRIVATE KEY-----") => {
                let pair = KeypairBytes::from_pkcs8_pem(&pem).map_err(|_| anyhow!(OTHER_KIND))?;
                Ok(Self::from_seed(pair.secret_key))
            }
            Some("-----BEGIN PUBLIC KEY-----") => {
                let public = PublicKeyBytes::from_public_key_pem(&pem).ok();
                let public = public.filter(|public| key_list(&public.0).is_ok());
                Ok(Self {
                    public: public.context(OTHER_KIND)?.0,
                    seed: None,
                })
            }
            Some("-----BEGIN ENCRYPTED PRIVATE KEY-----") => bail!(
                "it has a passphrase: pass `<(openssl pkey -in KEY)` instead, or sign with OpenSSL \
                 as `cargo xtask sign --help` shows"
            ),
            _ => bail!(
                "it is not an Ed25519 key in PEM form, which starts with `-----BEGIN PRIVATE \
                 KEY-----` or `-----BEGIN PUBLIC KEY-----`: make one with `cargo xtask keygen`"
            ),
        }
    }

    pub(super) fn from_seed(seed: [u8; 32]) -> Self {
        Self {
            public: SecretKey::from_seed(&seed).public(),
            seed: Some(seed),
        }
    }

    /// A new key whose seed starts with `prefix`.
    pub(super) fn random(prefix: &[u8]) -> Result<Self> {
        let mut seed = [0; 32];
        let (start, random) = seed.split_at_mut(prefix.len());
        start.copy_from_slice(prefix);
        getrandom::getrandom(random).context("cannot read the system's random source")?;
        Ok(Self::from_seed(seed))
    }

    pub(super) fn private_pem(&self) -> Result<Vec<u8>> {
        // OpenSSL 3.0 cannot read the form that carries the public key too.
        let pair = KeypairBytes {
            secret_key: self.seed.context("it is a public key")?,
            public_key: None,
        };
        Ok(pair.to_pkcs8_pem(LineEnding::LF)?.as_bytes().to_vec())
    }

    pub(super) fn public_pem(&self) -> Result<Vec<u8>> {
        Ok(PublicKeyBytes(self.public)
            .to_public_key_pem(LineEnding::LF)?
            .into())
    }

    /// Its public half.
    pub fn public(&self) -> PublicKey {
        self.public
    }

    /// Its private half, if the file had one.
    pub fn secret(&self) -> Option<SecretKey> {
        self.seed.as_ref().map(SecretKey::from_seed)
    }

    /// The bytes of its private half, if the file had one.
    pub fn seed(&self) -> Option<&[u8; 32]> {
        self.seed.as_ref()
    }

    /// One-way, because a device holds the result and must not be able to sign.
    pub(super) fn encryption_key(&self) -> Option<EncryptionKey> {
        Some(*hash_sha512(
            self.seed()?,
            b"ravelin image encryption key\0",
        ))
    }

    /// The key that stands in for this one in the emulator, and that no device trusts.
    pub fn emulator_key(&self) -> Option<Self> {
        let seed = hash_sha512(self.seed()?, b"ravelin emulator signing key\0");
        Some(Self::from_seed(*seed))
    }
}

/// Sixteen hexadecimal digits that name a key: its first eight bytes.
pub fn fingerprint(key: &PublicKey) -> String {
    hex::encode(&key[..8])
}

/// Writes a new private key to `path`, for its owner only, and its public half to `path.pub`.
pub fn generate(path: &Path) -> Result<(Key, PathBuf)> {
    let taken = |path: &Path| {
        format!(
            "{} already exists, and keys are never overwritten: choose another name",
            path.display()
        )
    };
    let public_path = public_path(path);
    for path in [path, &public_path] {
        ensure!(path.symlink_metadata().is_err(), taken(path));
    }
    let key = Key::random(&[])?;
    ensure!(private::create(path, &key.private_pem()?)?, taken(path));
    files::write(&public_path, key.public_pem()?)?;
    Ok((key, public_path))
}

pub(super) fn public_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Up to `limit` bytes from the start of a file.
pub fn read_start(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected bytes are from Python's `hashlib`.
    #[test]
    fn derived_keys_give_their_known_answers() {
        let key = Key::from_seed([7; 32]);
        assert_eq!(
            hex::encode(key.encryption_key().unwrap()),
            "34f6ba8972fae268d779ee80826acfc0b6af2358354f82ec1242053a0e29e22f"
        );
        assert_eq!(
            hex::encode(key.emulator_key().unwrap().seed().unwrap()),
            "71aae6abdc216bcfe1a958fcbfeb4db9c431f8d0c0fb59f976493922f78621ba"
        );
    }
}

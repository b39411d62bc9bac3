//! Keys, and the signing of every board's image.

mod development;
mod image_file;
mod keys;
mod production;
mod purpose;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
pub use development::is_development;
pub use image_file::{read_image, read_root};
pub use keys::{Key, fingerprint, generate, read_start};
pub use production::check_fit_for_production;
pub use purpose::Purpose;
use ravelin_abi::boot::LoaderSettings;
use ravelin_signed_image::{
    Builder, EncryptionKey, Image, Kind, MAX_KEYS, NewPart, Policy, PublicKey, Unverified,
};
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;
use zerocopy::IntoBytes;

/// The name of the signed image in a board's output directory.
pub const IMAGE_NAME: &str = "ravelin.img";

/// The flags that say how an image is signed.
#[derive(Args, Clone, Debug, Default)]
pub struct SigningOptions {
    /// Sign with this private key, or leave the image unsigned for this public key's owner
    /// [default: a development key]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// Refuse development keys, publicly known keys and debug features
    #[arg(long)]
    pub production: bool,
    /// The image's version; a device that confirms it refuses lower ones [default: 1]
    #[arg(long, value_name = "NUMBER")]
    pub image_version: Option<u64>,
    /// Once the image is confirmed, trust this public key and no others; may be repeated
    #[arg(long, value_name = "FILE")]
    pub trust: Vec<PathBuf>,
    /// Derive the key of encrypted parts from this private key [default: from --key]
    #[arg(long, value_name = "FILE")]
    pub encryption_key: Option<PathBuf>,
    /// Derive the key of the TPM's PCR policy from this private key [default: from --key]
    #[arg(long, value_name = "FILE")]
    pub pcr_key: Option<PathBuf>,
    /// Whether the verb is `run`.
    #[arg(skip)]
    pub is_for_emulator: bool,
}

impl SigningOptions {
    /// Who the image is for.
    pub fn purpose(&self) -> Purpose {
        match self.key {
            _ if self.is_for_emulator => Purpose::Emulator,
            None if !self.production => Purpose::Development,
            _ => Purpose::Device,
        }
    }
}

/// Signs one build's image.
pub struct Signer {
    options: SigningOptions,
    key: Key,
    trusted: Vec<PublicKey>,
    records_purpose: bool,
}

impl Signer {
    /// Reads and checks the keys. Call it before compiling, so that a wrong key fails at once.
    pub fn new(options: &SigningOptions) -> Result<Self> {
        let key = match &options.key {
            Some(path) => read_checked(path, options.production)?,
            None if options.production => bail!(
                "--production refuses the development key: make a key with \
                 `cargo xtask keygen --out KEY`, and pass it with --key"
            ),
            None => development_key()?,
        };
        let mut trusted = Vec::new();
        for path in &options.trust {
            let public = read_checked(path, options.production)?.public();
            if !trusted.contains(&public) {
                trusted.push(public);
            }
        }
        ensure!(
            trusted.len() <= MAX_KEYS,
            "an image can name at most {MAX_KEYS} keys to trust"
        );
        if !trusted.is_empty() && !trusted.contains(&key.public()) {
            let signer = fingerprint(&key.public());
            eprintln!("warning: confirming this image revokes the key that signs it, {signer}");
        }
        let signer = Self {
            options: options.clone(),
            key,
            trusted,
            records_purpose: false,
        };
        signer.pcr_seed()?;
        if std::env::var("DEFMT_LOG").is_ok_and(|level| level != "off") {
            signer.refuse_in_production("DEFMT_LOG")?;
        }
        Ok(signer)
    }

    /// Like [`Self::new`], for a board whose images differ by who they are for. They record that,
    /// and the emulator's is never signed by the owner's key, since devices would take it as an update.
    pub fn with_purpose(options: &SigningOptions) -> Result<Self> {
        let mut signer = Self::new(options)?;
        signer.records_purpose = true;
        if options.is_for_emulator && options.key.is_some() {
            let derived = signer.key.emulator_key();
            signer.key =
                derived.context("--key is a public key, and `run` needs the private one")?;
            status(
                "Signing",
                "with a key derived from --key, so that no device takes this image",
            );
        }
        Ok(signer)
    }

    /// Who the image is for.
    pub fn purpose(&self) -> Purpose {
        self.options.purpose()
    }

    /// The key of `--key`, or the development key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The image's version.
    pub fn version(&self) -> u64 {
        self.options.image_version.unwrap_or(1)
    }

    /// Whether this is a production build.
    pub fn is_production(&self) -> bool {
        self.options.production
    }

    /// The key that the loader must trust.
    pub fn public_key(&self) -> PublicKey {
        self.key.public()
    }

    /// The key for [`NewPart::encrypt`], which the loader must also hold.
    pub fn encryption_key(&self) -> Result<EncryptionKey> {
        let own = self.options.encryption_key.as_deref();
        let own = own.map(|path| read_checked(path, self.options.production));
        let derived = own
            .transpose()?
            .as_ref()
            .unwrap_or(&self.key)
            .encryption_key();
        derived.context(
            "encrypted parts need a private key: make one with `cargo xtask keygen --out KEY`, \
             and pass it with --encryption-key",
        )
    }

    /// The secret that the key of the PCR policy comes from. `None` if there is no private key.
    pub fn pcr_seed(&self) -> Result<Option<[u8; 32]>> {
        let Some(path) = &self.options.pcr_key else {
            return Ok(self.key.seed);
        };
        let key = read_checked(path, self.options.production)?;
        // Whatever a device has enrolled must not open under the emulator's image.
        let key = match self.purpose() {
            Purpose::Emulator => key.emulator_key(),
            _ => Some(key),
        };
        let seed = key.and_then(|key| key.seed);
        seed.map(Some)
            .context("--pcr-key is a public key: pass the private one")
    }

    /// Fails under `--production`. `feature` is a flag or setting that is only for debugging.
    pub fn refuse_in_production(&self, feature: &str) -> Result<()> {
        ensure!(
            !self.options.production,
            "--production refuses {feature}: it is only for debugging"
        );
        Ok(())
    }

    /// An image with the version, the production mark, the purpose and the keys to trust.
    pub fn builder(&self, board: &str) -> Builder {
        let mut builder = Builder::new(board, self.version()).production(self.options.production);
        if self.records_purpose {
            builder = builder.part(self.purpose().part());
        }
        match self.trusted.as_flattened() {
            [] => builder,
            list => builder.part(NewPart::new(Kind::KEY_LIST, "", list)),
        }
    }

    /// Signs the image, writes it to [`IMAGE_NAME`] in `directory` and returns its bytes.
    ///
    /// With only a public key the image stays unsigned, and no loader boots it.
    pub fn write(&self, builder: &Builder, directory: &Path) -> Result<Vec<u8>> {
        self.write_as(builder, &directory.join(IMAGE_NAME))
    }

    /// Like [`Self::write`], to a file of another name.
    pub fn write_as(&self, builder: &Builder, path: &Path) -> Result<Vec<u8>> {
        self.write_with_root(builder, &[], path)
    }

    /// Like [`Self::write_as`], with the root that the image vouches for after it.
    pub fn write_with_root(&self, builder: &Builder, root: &[u8], path: &Path) -> Result<Vec<u8>> {
        let mut image = builder.build().context("cannot pack the image")?;
        match self.key.secret() {
            Some(secret) => ravelin_signed_image::sign(&mut image, &secret)?,
            None => eprintln!(
                "warning: --key is a public key, so {} is not signed yet: see `cargo xtask sign --help`",
                path.display()
            ),
        }
        image.extend_from_slice(root);
        files::write(path, &image)?;
        Ok(image)
    }
}

/// A loader with its key, and with `image` after it unless that is empty. Its header claims `spare`
/// bytes more.
pub fn loader_file(loader: &[u8], key: PublicKey, image: &[u8], spare: u64) -> Vec<u8> {
    /// The offset of the size in an arm64 Image header.
    const SIZE_FIELD: usize = 16;
    let mut file = loader.to_vec();
    let settings = LoaderSettings {
        key,
        image_size: (image.len() as u64).into(),
    };
    file[LoaderSettings::OFFSET..][..size_of_val(&settings)].copy_from_slice(settings.as_bytes());
    if !image.is_empty() {
        file.resize(LoaderSettings::IMAGE_OFFSET as usize, 0);
        file.extend_from_slice(image);
        let size = file.len() as u64 + spare;
        file[SIZE_FIELD..][..8].copy_from_slice(&size.to_le_bytes());
    }
    file
}

/// Verifies an image, for whichever board it names, against one key.
pub fn verify<'a>(bytes: &'a [u8], key: &PublicKey) -> Result<Image<'a>> {
    let head = Unverified::parse(bytes)?;
    if let Some(signer) = head.signer().filter(|&signer| signer != key) {
        let (signer, key) = (fingerprint(signer), fingerprint(key));
        bail!("it is signed by the key {signer}, not by {key}");
    }
    let policy = Policy {
        board: head.board(),
        keys: &[*key],
        lowest_version: 0,
    };
    Ok(Image::verify(bytes, &policy)?)
}

fn read_checked(path: &Path, production: bool) -> Result<Key> {
    let key = Key::read(path)?;
    if production {
        check_fit_for_production(&key, path)?;
    }
    Ok(key)
}

fn development_key() -> Result<Key> {
    let (key, path) = development::key()?;
    let path = path.display();
    status(
        "Signing",
        format_args!("with the development key {path}; pass --key for a real device"),
    );
    Ok(key)
}

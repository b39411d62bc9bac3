//! Finds a quote's device and image, each in a file or among those of a directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ravelin_signed_image::{MAX_HEAD_SIZE, PublicKey, Unverified};
use ravelin_tool_signing::{Key, read_start};
use ravelin_utpm::boot;
use ravelin_utpm::quote::{Quote, Refusal};

use super::{AllowedImage, check_boot};

/// What `read` makes of one file, or of each that it can use in a directory. Leaving a file out
/// only allows less, so one bad file does not stop a fleet's checks.
fn read_each<T>(
    path: &Path,
    (noun, extension): (&str, &str),
    read: impl Fn(&Path) -> Result<T>,
) -> Result<Vec<(PathBuf, T)>> {
    if !path.is_dir() {
        return Ok(vec![(path.into(), read(path)?)]);
    }
    let entries = fs::read_dir(path).and_then(|it| it.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = entries.with_context(|| format!("cannot read {}", path.display()))?;
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    files.retain(|file| file.is_file() && !file.file_name().is_some_and(is_hidden));
    files.sort();
    let mut found = Vec::new();
    for file in files {
        match read(&file) {
            Ok(value) => found.push((file, value)),
            Err(error)
                if file
                    .extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case(extension)) =>
            {
                eprintln!("warning: {error:#}");
            }
            Err(_) => {}
        }
    }
    ensure!(!found.is_empty(), "{} holds no {noun}", path.display());
    Ok(found)
}

/// The enrolled devices.
pub struct Identities(Vec<(PathBuf, PublicKey)>);

impl Identities {
    /// Reads one identity, or a directory of them.
    pub fn read(path: &Path) -> Result<Self> {
        let read = |file: &Path| Ok(Key::read(file)?.public());
        read_each(path, ("identity", "pem"), read).map(Self)
    }

    /// Checks a quote, and gives the file and the key of the device that signed it.
    pub fn verify<'a>(
        &self,
        quote: &'a [u8],
        nonce: &[u8],
    ) -> Result<(&Path, PublicKey, Quote<'a>)> {
        for (path, identity) in &self.0 {
            match Quote::verify(quote, identity, nonce) {
                Err(Refusal::BadSignature) => {}
                quote => return Ok((path, *identity, quote?)),
            }
        }
        match self.0.len() {
            1 => bail!(Refusal::BadSignature),
            count => {
                bail!("it has been changed, or none of the {count} enrolled devices signed it")
            }
        }
    }
}

/// The heads of the images that devices may boot.
pub struct Images(Vec<(PathBuf, Vec<u8>)>);

impl Images {
    /// Reads one image, or a directory of them.
    pub fn read(path: &Path) -> Result<Self> {
        let read = |file: &Path| {
            let head = read_start(file, MAX_HEAD_SIZE)?;
            if Unverified::parse(&head).is_err() {
                // It says what the file is instead.
                AllowedImage::read(file)?;
            }
            Ok(head)
        };
        read_each(path, ("signed image", "img"), read).map(Self)
    }

    /// The one that the device booted. If there is none, it says how the closest one differs.
    pub fn booted(&self, quote: &Quote) -> Result<AllowedImage> {
        let mut images = Vec::new();
        for (path, head) in &self.0 {
            let pcrs = boot::pcrs(&Unverified::parse(head)?);
            let differences = (0..super::COMPARED).filter(|&pcr| pcrs[pcr] != quote.pcrs[pcr]);
            images.push((differences.count(), path));
        }
        images.sort();
        let (differences, closest) = images[0];
        // A damaged copy must not hide a whole one.
        let mut copies = images.iter().take_while(|it| it.0 == differences);
        let whole = copies.find_map(|(_, path)| AllowedImage::read(path).ok());
        let image = whole.map_or_else(|| AllowedImage::read(closest), Ok)?;
        match (check_boot(quote, &image.head()?), images.len()) {
            (Ok(()), _) => Ok(image),
            (Err(error), 1) => Err(error),
            (Err(error), count) => Err(error.context(format!(
                "of the {count} allowed images, the closest is {}",
                image.path.display()
            ))),
        }
    }
}

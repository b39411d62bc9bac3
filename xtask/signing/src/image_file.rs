//! Reads a ravelin.img: a signed image, and after it the root that the image vouches for, if any.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ravelin_signed_image::{Kind, MAX_HEAD_SIZE, Root, Unverified, digest};
use ravelin_tool_host::compression;

use crate::{IMAGE_NAME, read_start};

/// Reads a signed or unsigned image, after checking that the file is one, with its root and
/// nothing more. The root itself is not read.
pub fn read_image(path: &Path) -> Result<Vec<u8>> {
    compression::refuse(path)?;
    let cannot_use = || format!("cannot use {} as a {IMAGE_NAME}", path.display());
    let head = read_start(path, MAX_HEAD_SIZE)?;
    let size = Unverified::parse(&head)
        .with_context(cannot_use)?
        .image_size();
    let mut bytes = read_start(path, size + 1)?;
    let (length, expected) = match root_part(&bytes).with_context(cannot_use)? {
        Some(root) => (
            path.metadata()?.len(),
            root.size().saturating_add(size as u64),
        ),
        None => (bytes.len() as u64, size as u64),
    };
    bytes.truncate(size);
    let fault = match length.cmp(&expected) {
        std::cmp::Ordering::Equal => return Ok(bytes),
        std::cmp::Ordering::Less => "is cut short",
        std::cmp::Ordering::Greater => "has bytes after its end",
    };
    bail!(
        "{} is damaged: it {fault}, and should have {expected} bytes",
        path.display()
    )
}

/// Reads and checks the root that follows `image` in its file. It is empty if there is none.
pub fn read_root(path: &Path, image: &[u8]) -> Result<Vec<u8>> {
    let Some(root) = root_part(image)? else {
        return Ok(Vec::new());
    };
    let mut bytes = vec![0; root.size().try_into()?];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut bytes, image.len() as u64));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        digest(&bytes) == root.digest,
        "{} is damaged: its root does not match its manifest",
        path.display()
    );
    Ok(bytes)
}

fn root_part(image: &[u8]) -> Result<Option<Root>> {
    let mut parts = Unverified::parse(image)?.parts();
    let part = parts.find(|part| part.kind() == Kind::ROOT);
    let Some((part, bytes)) = part.and_then(|part| Some((part, image.get(part.range())?))) else {
        return Ok(None);
    };
    part.verify(bytes)?;
    let root = Root::parse(bytes).context("a later release made its root: use that release")?;
    Ok(Some(root))
}

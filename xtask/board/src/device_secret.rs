//! The secret of an emulated device that has no card to keep one on.
//!
//! `run` hands it in through the device tree, as a boot loader would. It is never part of an image,
//! and never lies in the output directory.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_boot_slots::Secret;
use ravelin_loader::nodes::set;
use ravelin_loader::{parse_tree, secret};
use ravelin_tool_host::process::status;
use ravelin_tool_host::{files, private};

use crate::{BuildOptions, RunOptions};

/// The name under which the first release kept a HiKey's secret in the output directory.
const BESIDE_THE_IMAGE: &str = "device-secret";

/// A device tree that holds the secret. Its file has no name, so it goes when the tool ends.
pub struct SecretTree(File);

impl SecretTree {
    /// Adds this run's secret to `tree`.
    pub fn new(tree: &[u8], build: &BuildOptions, run: &RunOptions) -> Result<Self> {
        let secret = for_run(build, run)?;
        if secret != [0; 32] {
            return Self::with(tree, &[(secret::PROPERTY, &secret)]);
        }
        ensure!(
            !build.signing.production,
            "a production image takes no secret of zeros: give --device-secret 32 random bytes"
        );
        Self::with(
            tree,
            &[(secret::PROPERTY, &secret), (secret::ZEROS_PROPERTY, &[])],
        )
    }

    /// Adds these properties to the `/chosen` of `tree`.
    pub fn with(tree: &[u8], properties: &[(&str, &[u8])]) -> Result<Self> {
        let tree = parse_tree(tree).context("the device tree is damaged")?;
        let mut tree = DeviceTree::from_fdt(&tree);
        let chosen = tree
            .root
            .add_child_mut(DeviceTreeNode::new_unchecked("chosen"));
        for (name, value) in properties {
            set(chosen, name, value.to_vec());
        }
        let write = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(&tree.to_dtb()).map(|()| Self(file))
        };
        write().context("cannot write a temporary file")
    }

    /// The path by which QEMU can read it, while this value lives.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }
}

/// The secret that --device-secret gives, or else the one that is kept for this --out.
pub fn for_run(build: &BuildOptions, run: &RunOptions) -> Result<Secret> {
    match &run.device_secret {
        Some(path) => read(path),
        None => kept_for(&build.out_dir()?, &private::state_dir()?),
    }
}

/// The secret in a file.
pub fn read(path: &Path) -> Result<Secret> {
    /// Enough to report the size of a secret that was saved as text.
    const LARGEST_FILE: u64 = 4096;
    let bytes = files::read_at_most(path, LARGEST_FILE)?;
    bytes.try_into().map_err(|bytes: Vec<u8>| {
        anyhow!(
            "{} holds {} bytes, and a device's secret is 32 raw bytes, as `head -c 32 /dev/urandom` \
             writes",
            path.display(),
            bytes.len()
        )
    })
}

/// Where, under `state`, the secret of the output directory `out` is kept.
pub fn kept_path(out: &Path, state: &Path) -> Result<PathBuf> {
    let out = fs::canonicalize(out).with_context(|| format!("cannot find {}", out.display()))?;
    let name = files::fingerprint([out.as_os_str().as_bytes()]);
    Ok(state.join("devices").join(name))
}

/// The secret of the output directory `out`, which is made at its first run.
fn kept_for(out: &Path, state: &Path) -> Result<Secret> {
    let (path, old_path) = (kept_path(out, state)?, out.join(BESIDE_THE_IMAGE));
    let old = old_path.exists().then(|| read(&old_path)).transpose()?;
    if path.symlink_metadata().is_err()
        && private::create(&path, &old.map_or_else(private::random_secret, Ok)?)?
    {
        status(
            "Keeping",
            format_args!("this emulated device's secret in {}", path.display()),
        );
    }
    let kept = read(&path)?;
    if let Some(old) = old {
        ensure!(
            old == kept,
            "{} and {} hold different secrets for this --out: move one away, or choose one with \
             --device-secret",
            old_path.display(),
            path.display()
        );
        fs::remove_file(&old_path)
            .with_context(|| format!("cannot remove {}", old_path.display()))?;
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn directories<const N: usize>() -> [tempfile::TempDir; N] {
        [(); N].map(|()| tempfile::tempdir().unwrap())
    }

    #[test]
    fn each_output_directory_has_its_own_secret_which_outlives_it() {
        let [out, other, state] = directories();
        let secret = |out: &Path| kept_for(out, state.path()).unwrap();
        let first = secret(out.path());
        assert!(files::walk(out.path()).unwrap().is_empty());
        fs::remove_dir(out.path()).unwrap();
        fs::create_dir(out.path()).unwrap();
        symlink(out.path(), other.path().join("link")).unwrap();
        assert_eq!(secret(&other.path().join("link")), first);
        assert_ne!(secret(other.path()), first);
        for file in files::walk(state.path()).unwrap() {
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }

    #[test]
    fn secret_beside_the_image_moves_and_never_replaces_another() {
        let [out, state] = directories();
        let (old, secret) = (out.path().join(BESIDE_THE_IMAGE), || {
            kept_for(out.path(), state.path())
        });
        files::write(&old, [7; 32]).unwrap();
        assert_eq!((secret().unwrap(), old.exists()), ([7; 32], false));

        files::write(&old, [8; 32]).unwrap();
        let error = secret().unwrap_err().to_string();
        assert!(error.contains("different secrets"), "{error}");
        assert_eq!(read(&old).unwrap(), [8; 32]);
        fs::remove_file(old).unwrap();
        assert_eq!(secret().unwrap(), [7; 32]);
    }

    #[test]
    fn file_of_another_size_is_no_secret() {
        let [directory] = directories();
        let path = directory.path().join("secret");
        for size in [0, 31, 33, 65] {
            files::write(&path, vec![b'0'; size]).unwrap();
            let error = read(&path).unwrap_err().to_string();
            assert!(error.contains(&format!("holds {size} bytes")), "{error}");
        }
    }
}

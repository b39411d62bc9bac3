//! Writes the cpio archives that Linux unpacks. The same files always give the same bytes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_host::files;

const DIRECTORY: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;
const CHARACTER_DEVICE: u32 = 0o020_000;
const KIND: u32 = 0o170_000;

/// Linux unpacks an initramfs beside the packed copy, and into at most half of its RAM.
const LARGEST: u64 = 256 << 20;
/// Directories that Debian has merged into /usr, and keeps as links.
const MERGED: [&str; 3] = ["bin", "lib", "sbin"];

#[derive(Clone)]
struct Entry {
    mode: u32,
    data: Vec<u8>,
    device: (u32, u32),
}

/// Files for a guest, all owned by root and dated 1970. A later file replaces an earlier one.
#[derive(Clone, Default)]
pub struct Archive {
    entries: BTreeMap<String, Entry>,
    size: u64,
}

impl Archive {
    /// Adds a file with these permission bits.
    pub fn file(&mut self, path: &str, permissions: u32, data: impl Into<Vec<u8>>) -> Result<()> {
        self.add(path, FILE | permissions, data.into(), (0, 0))
    }

    /// Adds a directory. The parents of every entry are added without this.
    pub fn directory(&mut self, path: &str, permissions: u32) -> Result<()> {
        self.add(path, DIRECTORY | permissions, Vec::new(), (0, 0))
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: &str, target: impl AsRef<Path>) -> Result<()> {
        self.add(
            path,
            LINK | 0o777,
            target.as_ref().as_os_str().as_bytes().to_vec(),
            (0, 0),
        )
    }

    pub(super) fn character_device(&mut self, path: &str, major: u32, minor: u32) -> Result<()> {
        self.add(path, CHARACTER_DEVICE | 0o600, Vec::new(), (major, minor))
    }

    /// Adds the host's file or whole directory as `guest`. As with cp, a file whose `guest` is a
    /// directory goes inside it.
    pub fn copy(&mut self, host: &Path, guest: &str) -> Result<()> {
        let context = || format!("cannot copy {} to {guest}", host.display());
        let is_directory = fs::metadata(host).with_context(context)?.is_dir();
        let name = normalise(guest)?;
        let top = name.split('/').next().unwrap_or_default();
        ensure!(
            !["dev", "proc", "sys"].contains(&top),
            "{}: the guest mounts over /{top}",
            context()
        );
        let into_directory =
            guest.ends_with('/') || MERGED.contains(&&*name) || self.is_directory(&name);
        let result = if into_directory && !is_directory {
            self.copy_tree(host, &format!("{guest}/{}", file_name(host)?))
        } else {
            self.copy_tree(host, guest)
        };
        result.with_context(context)
    }

    fn copy_tree(&mut self, host: &Path, guest: &str) -> Result<()> {
        let metadata = fs::metadata(host)?;
        if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            return self.file(
                guest,
                if executable { 0o755 } else { 0o644 },
                files::read_at_most(host, LARGEST)?,
            );
        }
        ensure!(
            metadata.is_dir(),
            "{} is neither a file nor a directory",
            host.display()
        );
        let name = normalise(guest)?;
        if !self.is_directory(&name) && !MERGED.contains(&&*name) {
            self.directory(guest, 0o755)?;
        }
        for entry in fs::read_dir(host)? {
            let host = entry?.path();
            let guest = format!("{guest}/{}", file_name(&host)?);
            match fs::read_link(&host) {
                Ok(target) => self.link(&guest, target)?,
                Err(_) => self.copy_tree(&host, &guest)?,
            }
        }
        Ok(())
    }

    /// Whether there is an entry at `path`.
    pub fn contains(&self, path: &str) -> bool {
        normalise(path).is_ok_and(|name| self.entries.contains_key(&name))
    }

    fn is_directory(&self, name: &str) -> bool {
        name.is_empty()
            || self
                .entries
                .get(name)
                .is_some_and(|entry| entry.mode & KIND == DIRECTORY)
    }

    fn add(&mut self, path: &str, mode: u32, data: Vec<u8>, device: (u32, u32)) -> Result<()> {
        let name = normalise(path)?;
        ensure!(
            mode & KIND == DIRECTORY || !self.is_directory(&name),
            "/{name} is a directory"
        );
        for (end, _) in name.match_indices('/') {
            let parent = &name[..end];
            let directory = Entry {
                mode: DIRECTORY | 0o755,
                data: Vec::new(),
                device: (0, 0),
            };
            self.entries.entry(parent.to_owned()).or_insert(directory);
            ensure!(self.is_directory(parent), "/{parent} is not a directory");
        }
        self.size += data.len() as u64;
        ensure!(
            self.size <= LARGEST,
            "the guest's files come to over 256 MiB, too large for RAM; put large ones on a card (--sd)"
        );
        self.entries.insert(name, Entry { mode, data, device });
        Ok(())
    }

    /// The archive, in the `newc` format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let end = Entry {
            mode: 0,
            data: Vec::new(),
            device: (0, 0),
        };
        let entries = self
            .entries
            .iter()
            .map(|(name, entry)| (name.as_str(), entry));
        let mut bytes = Vec::new();
        for (inode, (name, entry)) in (1..).zip(entries.chain([("TRAILER!!!", &end)])) {
            let (mode, size, (major, minor)) = (entry.mode, entry.data.len() as u32, entry.device);
            let name_size = name.len() as u32 + 1;
            bytes.extend_from_slice(b"070701");
            for field in [
                inode, mode, 0, 0, 1, 0, size, 0, 0, major, minor, name_size, 0,
            ] {
                bytes.extend_from_slice(format!("{field:08X}").as_bytes());
            }
            for part in [format!("{name}\0").as_bytes(), &entry.data] {
                bytes.extend_from_slice(part);
                bytes.resize(bytes.len().next_multiple_of(4), 0);
            }
        }
        bytes
    }
}

/// The entry's name: relative to the root, with /bin and its like under /usr.
fn normalise(path: &str) -> Result<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ if part.len() > 255 => bail!("a name in {path} is over Linux's limit of 255 bytes"),
            _ => parts.push(part),
        }
    }
    if parts.len() > 1 && MERGED.contains(&parts[0]) {
        parts.insert(0, "usr");
    }
    Ok(parts.join("/"))
}

fn file_name(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str());
    name.with_context(|| format!("the name of {} is not UTF-8", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_is_written_in_the_newc_format() {
        let mut archive = Archive::default();
        archive.file("/a", 0o644, "hello").unwrap();
        let expected = "070701 00000001 000081A4 00000000 00000000 00000001 00000000 00000005 \
                        00000000 00000000 00000000 00000000 00000002 00000000 a\0 hello\0\0\0 070701";
        assert!(
            archive
                .to_bytes()
                .starts_with(expected.replace(' ', "").as_bytes())
        );
    }

    #[test]
    fn order_of_adding_does_not_change_the_bytes() {
        let archive = |paths: [&str; 2]| {
            let mut archive = Archive::default();
            paths
                .iter()
                .for_each(|path| archive.file(path, 0o644, "").unwrap());
            archive.to_bytes()
        };
        assert_eq!(
            archive(["/bin/x", "/etc/y"]),
            archive(["/etc/./y", "/../usr/bin/x"])
        );
    }

    #[test]
    fn copy_behaves_like_cp_and_refuses_what_would_be_lost() {
        let host = tempfile::tempdir().unwrap();
        let file = host.path().join("tool");
        files::write(&file, "").unwrap();
        let mut archive = Archive::default();
        archive.directory("/root", 0o700).unwrap();
        for (guest, result) in [
            ("/root", "/root/tool"),
            ("/new/", "/new/tool"),
            ("/bin", "/usr/bin/tool"),
        ] {
            archive.copy(&file, guest).unwrap();
            assert!(archive.contains(result), "{result}");
        }
        archive.copy(host.path(), "/tree").unwrap();
        assert!(archive.contains("/tree/tool"));
        assert!(archive.copy(&file, "/proc/tool").is_err());
        assert!(archive.copy(&file, "/root/tool/inside").is_err());
    }
}

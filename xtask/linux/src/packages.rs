//! Puts Debian packages in an initramfs: their own files, and only the libraries that they use.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::Endianness;
use object::elf::{DT_NEEDED, DT_RUNPATH, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;
use ravelin_tool_provision::{self as provision, DebianRoot};

use super::Archive;

/// Nothing in a guest reads these.
const LEFT_OUT: [&str; 7] = [
    "/usr/share/doc",
    "/usr/share/man/",
    "/usr/share/info/",
    "/usr/share/locale/",
    "/usr/share/lintian/",
    "/usr/share/initramfs-tools/",
    "/gconv/",
];

pub fn add(archive: &mut Archive, architecture: LinuxArch, packages: &[&str]) -> Result<()> {
    let root = provision::debian(architecture.debian_name(), packages)?;
    let mut copier = Copier {
        archive,
        root: &root,
        libraries: format!("/usr/lib/{}", architecture.multiarch()),
    };
    for package in packages {
        for path in root.files_of(package)? {
            if !LEFT_OUT.iter().any(|part| path.contains(part)) {
                copier.copy(&path)?;
            }
        }
    }
    Ok(())
}

struct Copier<'a> {
    archive: &'a mut Archive,
    root: &'a DebianRoot,
    libraries: String,
}

impl Copier<'_> {
    fn copy(&mut self, path: &str) -> Result<()> {
        let host = self.root.path().join(path.trim_start_matches('/'));
        if let Ok(target) = fs::read_link(&host) {
            return self.archive.link(path, target);
        }
        self.archive.copy(&host, path)?;
        self.copy_libraries_of(&host)
    }

    fn copy_libraries_of(&mut self, program: &Path) -> Result<()> {
        let bytes = files::read(program)?;
        let entries = |tag| {
            dynamic_strings::<FileHeader64<Endianness>>(&bytes, tag)
                .or_else(|| dynamic_strings::<FileHeader32<Endianness>>(&bytes, tag))
                .unwrap_or_default()
        };
        let search_path = format!(
            "{}:{}:/usr/lib",
            entries(DT_RUNPATH).join(":"),
            self.libraries
        );
        for library in entries(DT_NEEDED) {
            let mut places = search_path
                .split(':')
                .map(|directory| format!("{directory}/{library}"));
            // A plug-in may name a library that its package only suggests.
            let Some(path) = places.find(|path| self.root.file(path).is_ok()) else {
                continue;
            };
            if !self.archive.contains(&path) {
                let host = self.root.file(&path)?;
                self.archive.copy(&host, &path)?;
                self.copy_libraries_of(&host)
                    .with_context(|| format!("cannot add {library}"))?;
            }
        }
        Ok(())
    }
}

/// The values of `tag` in the dynamic section, or `None` if this is not such an ELF file.
fn dynamic_strings<Header: FileHeader<Endian = Endianness>>(
    bytes: &[u8],
    tag: u32,
) -> Option<Vec<String>> {
    let header = Header::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, bytes).ok()?;
    let (entries, strings) = sections.dynamic(endian, bytes).ok()??;
    let strings = sections.strings(endian, bytes, strings).ok()?;
    entries
        .iter()
        .filter(|entry| entry.tag32(endian) == Some(tag))
        .map(|entry| {
            Some(String::from_utf8_lossy(entry.string(endian, strings).ok()?).into_owned())
        })
        .collect()
}

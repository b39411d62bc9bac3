//! Puts Ravelin under the kernel of an existing distribution's image, which is only read.

use std::fs;
use std::io::Seek;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ravelin_boot_slots::Layout;
use ravelin_tool_config::{Source, decode};
use ravelin_tool_host::compression;
use ravelin_tool_host::process::status;

use super::boot_partition::{BootPartition, LARGEST_FILE};
use super::boot_settings::{self, BootSettings};
use super::disk::{Disk, NewDisk, SECTOR, Table};
use super::ext4::{self, Ext4};
use super::package::{self, Entry};
use super::{ALIGNMENT, CMDLINE_TXT, Contents, LOADER_NAME};

/// A distribution's image, and what the Pi's firmware would have booted from it.
pub struct Distribution {
    path: PathBuf,
    disk: Disk,
    table: Table,
    config_txt: String,
    command_line_file: String,
    /// Its kernel, as stored.
    pub kernel: Vec<u8>,
    /// Its initramfs, which is empty if it has none.
    pub initramfs: Vec<u8>,
    /// Its command line, without the first-boot steps that the guard would break.
    pub command_line: String,
}

impl Distribution {
    /// Reads the image's partition table and boot files.
    pub fn open(path: &Path) -> Result<Self> {
        compression::refuse(path)?;
        let disk = Disk::open(path)?;
        Self::read(path, disk).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(path: &Path, disk: Disk) -> Result<Self> {
        let table = disk.table()?;
        check_table(&disk, &table)?;
        let boot = BootPartition::open(&disk, &table.boot_partition()?)?;
        let text = |name: &str| -> Result<String> {
            let bytes = boot.read_optional(name)?.unwrap_or_default();
            ensure!(
                bytes.len() <= 1 << 20,
                "its {name} is over 1 MiB, so it is not a text file"
            );
            // Comments are often in a legacy encoding.
            let (text, _) = decode(&bytes);
            Ok(Source::new(name, text.as_bytes())?.text().to_owned())
        };
        let settings = BootSettings::read(text)?;
        let (kernel_name, kernel) = find_kernel(&boot, &settings)?;

        let mut initramfs = Vec::new();
        for name in settings.named_initramfs() {
            initramfs.extend(boot.read(&settings.path(name))?);
            ensure!(
                (initramfs.len() as u64) < LARGEST_FILE,
                "its initramfs files take 512 MiB or more"
            );
        }
        if let Some(name) = settings.automatic_initramfs(kernel_name)
            && initramfs.is_empty()
        {
            initramfs = boot
                .read_optional(&settings.path(&name))?
                .unwrap_or_default();
        }

        let name = settings.path(settings.command_line_file());
        let original = text(&name)?;
        let (command_line, dropped) = boot_settings::command_line(&original);
        ensure!(
            !command_line.is_empty(),
            "its boot partition has no command line in {name}"
        );
        for word in dropped {
            status("Dropping", format_args!("the first-boot step `{word}`"));
        }
        let config_txt = settings.rewrite(&text("config.txt")?);
        drop(boot);
        Ok(Self {
            path: path.to_owned(),
            disk,
            table,
            config_txt,
            command_line_file: name,
            kernel,
            initramfs,
            command_line,
        })
    }

    /// Whether its root has OpenSSH's server or Dropbear.
    pub fn has_ssh_server(&self) -> Result<bool> {
        for (.., sectors) in self.table.entries() {
            for path in ["/usr/sbin/sshd", "/usr/bin/sshd", "/usr/sbin/dropbear"] {
                if ext4::has_file(&self.disk, &sectors, path)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Writes the new card. `program` is the guest's `ravelin`.
    ///
    /// Every partition moves up by the same amount, keeping its number and its `PARTUUID`.
    pub fn write_card(&self, path: &Path, contents: &Contents, program: &[u8]) -> Result<()> {
        ensure!(
            fs::canonicalize(path).ok() != fs::canonicalize(&self.path).ok(),
            "the new card would overwrite {}: choose another --out",
            self.path.display()
        );
        self.convert(path, contents, program)
            .with_context(|| format!("cannot make a card from {}", self.path.display()))
    }

    fn convert(&self, path: &Path, contents: &Contents, program: &[u8]) -> Result<()> {
        let (layout, boot) = (contents.layout()?, self.table.boot_partition()?);
        let entries = self.table.entries();
        let shift = layout.end().saturating_sub(boot.start);
        let shift = shift.next_multiple_of(ALIGNMENT);
        let moved = |sectors: &Range<u32>| sectors.start + shift..sectors.end + shift;
        let end = entries.iter().map(|(.., sectors)| sectors.end).max();
        let end = end.unwrap_or(boot.end);
        let card_end = contents.card_sectors(u64::from(end) + u64::from(shift))?;

        let mut new = NewDisk::create(path, card_end)?;
        let mut table = self.table.clone();
        let mut found_root = false;
        for (index, kind, sectors) in entries {
            let mut target = moved(&sectors);
            let root = match found_root {
                false => self.root_in(&sectors, new.directory())?,
                true => None,
            };
            if let Some(root) = root {
                found_root = true;
                // The guard keeps the running system from growing it, so it is grown here.
                if sectors.end == end {
                    target.end = card_end;
                    root.grow(target.len() as u64 * SECTOR)?;
                }
                adapt_root(&root, program)?;
                new.disk.copy_from(root.disk(), 0, &target)?;
            } else {
                new.disk.copy_from(&self.disk, sectors.start, &target)?;
            }
            table.set(index, kind, &target);
        }
        ensure!(
            found_root,
            "no primary partition is an ext4 root with /etc/fstab, so the boot partition cannot \
             be made read-only"
        );
        new.write_slots(table, layout, &contents.image)?;

        let partition = BootPartition::open(&new.disk, &moved(&boot))?;
        partition.write(LOADER_NAME, contents.loader)?;
        partition.write("config.txt", self.config_txt.as_bytes())?;
        partition.write(&self.command_line_file, CMDLINE_TXT)?;
        partition.close()?;
        new.finish()
    }

    fn root_in(&self, sectors: &Range<u32>, directory: &Path) -> Result<Option<Ext4>> {
        let Some(file_system) = Ext4::copy_of(&self.disk, sectors, directory)? else {
            return Ok(None);
        };
        file_system.check()?;
        Ok(file_system.read("/etc/fstab")?.map(|_| file_system))
    }
}

fn check_table(disk: &Disk, table: &Table) -> Result<()> {
    const GPT: u8 = 0xee;
    ensure!(
        Layout::parse(&table.0).is_err(),
        "it has Ravelin on it already: start from the distribution's own image"
    );
    let mut entries = table.entries();
    ensure!(
        entries.iter().all(|&(_, kind, _)| kind != GPT),
        "it has a GPT, and only an MBR partition table can be used"
    );
    let boot = table.boot_partition()?;
    entries.sort_by_key(|(.., sectors)| sectors.start);
    ensure!(
        entries.first().is_some_and(|(.., first)| *first == boot),
        "its FAT partition is not the first on the card, and all before it would be read-only"
    );
    // A device's length is found only by seeking.
    let size = (&disk.0).seek(std::io::SeekFrom::End(0))?;
    let mut end = 1;
    for (index, _, sectors) in entries {
        let number = index + 1;
        ensure!(sectors.start >= end, "partition {number} overlaps another");
        end = sectors.end;
        ensure!(
            u64::from(end) * SECTOR <= size,
            "it is cut short: partition {number} runs past its end"
        );
    }
    Ok(())
}

fn find_kernel<'a>(boot: &BootPartition, settings: &'a BootSettings) -> Result<(&'a str, Vec<u8>)> {
    let names = settings.kernels();
    for name in &names {
        if let Some(kernel) = boot.read_optional(&settings.path(name))? {
            return Ok((name, kernel));
        }
    }
    bail!("its boot partition has no {}", names.join(" or "))
}

fn adapt_root(root: &Ext4, program: &[u8]) -> Result<()> {
    let fstab = root.read("/etc/fstab")?.unwrap_or_default();
    let fstab = boot_settings::read_only_boot(&String::from_utf8_lossy(&fstab));
    root.add("/etc/fstab", &Entry::text(&fstab))?;
    for (path, entry) in package::entries(program) {
        // A root that has the package already keeps it.
        if root.read(&path)?.is_none() {
            root.add(&path, &entry)?;
        }
    }
    root.check()
}

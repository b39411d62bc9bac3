//! Makes the signed image and its loader.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_signed_image::{Kind, NewPart};
use ravelin_tool_board::BuildOptions;
use ravelin_tool_config::{Size, Source};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::{files, process};
use ravelin_tool_signing::{IMAGE_NAME, Signer};
use ravelin_zynq_7010::{BOARD, Emulation, KERNEL, LOADER, Trust};
use zerocopy::IntoBytes;

use super::system::System;
use super::{bootgen, placement, programs};

pub const LOADER_NAME: &str = "loader.bin";

/// A finished build.
pub struct Built {
    pub system: System,
    pub out: PathBuf,
    pub kernel: Elf,
    pub loader: Elf,
    pub programs: Vec<Elf>,
    /// For a board, and with no device secret.
    pub trust: Trust,
}

pub fn build(options: &BuildOptions) -> Result<Built> {
    let mut system = System::check(Source::read(options.config_path(programs::BOARD_PACKAGE)?)?)?;
    let signer = Signer::new(&options.signing)?;
    let key = signer.encryption_key()?;
    for device in &system.unguarded {
        process::status(
            "Warning",
            format_args!("isolation is lost: `{device}` can reach any guest's memory"),
        );
    }

    let out = options.out_dir()?;
    // Partitions' names have no dots, so theirs cannot clash with these.
    let kernel = programs::kernel()?.build(out.join("ravelin.kernel.elf"))?;
    let loader = programs::loader()?.build(out.join("ravelin.loader.elf"))?;
    let part = |kind, name: &str, bytes: Vec<u8>| NewPart::new(kind, name, bytes).encrypt(&key);
    let code = part(Kind::HYPERVISOR, "kernel", kernel.to_binary()?.1);
    let mut builder = signer
        .builder(BOARD)
        .part(code.load_at(KERNEL.start.into()));

    let (mut free, mut elves) = (system.machine.tasks(), Vec::new());
    for number in 0..system.partitions.len() {
        let declared = &system.partitions[number];
        let context = || format!("cannot make the partition `{}`", declared.name);
        let elf = programs::build(&system, number, &out).with_context(context)?;
        let partition = &mut system.config.partitions[number];
        let bytes =
            placement::place(&elf, partition, declared.stack, &mut free).with_context(context)?;
        let program = part(Kind::PARTITION, declared.name.get_ref(), bytes);
        builder = builder.part(program.load_at(partition.load_address.into()));
        elves.push(elf);
    }
    builder = builder.part(part(
        Kind::CONFIGURATION,
        "system",
        system.config.as_bytes().to_vec(),
    ));
    let (size, room) = (
        builder.build()?.len() as u64,
        system.machine.image().size.into(),
    );
    ensure!(
        size <= room,
        "the image would take {}, and there is room for {}",
        Size(size),
        Size(room)
    );
    bootgen::remove_recipes(&out)?;
    signer.write(&builder, &out)?;

    let trust = Trust {
        lowest_version: system.lowest_version,
        machine: system.machine as u32,
        timer_frequency: system.timer_frequency,
        public_key: signer.public_key(),
        encryption_key: key,
        device_secret: [0; 32],
        console: system.console as u32,
        emulation: Emulation::None as u32,
    };
    let built = Built {
        system,
        out,
        kernel,
        loader,
        programs: elves,
        trust,
    };
    built.write_loader(&built.trust)?;
    Ok(built)
}

impl Built {
    pub fn image_path(&self) -> PathBuf {
        self.out.join(IMAGE_NAME)
    }

    pub fn loader_with(&self, trust: &Trust) -> Result<Vec<u8>> {
        let (start, mut bytes) = self.loader.to_binary()?;
        let offset = usize::try_from(self.loader.symbol("TRUST")? - start)?;
        bytes[offset..][..size_of::<Trust>()].copy_from_slice(trust.as_bytes());
        Ok(bytes)
    }

    /// Writes the loader with its keys, so for its owner's eyes only.
    pub fn write_loader(&self, trust: &Trust) -> Result<()> {
        let path = self.out.join(LOADER_NAME);
        write_private(&path, &self.loader_with(trust)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn print_map(&self) -> Result<()> {
        let system = &self.system;
        let image_size = files::read(self.image_path())?.len() as u32;
        let stored = |elf: &Elf| elf.to_binary().map(|(_, bytes)| bytes.len() as u32);
        let mut rows = vec![
            (
                system.machine.image().start,
                system.machine.image().size,
                image_size,
                "signed image".to_owned(),
            ),
            (
                KERNEL.start,
                KERNEL.size,
                stored(&self.kernel)?,
                "kernel".to_owned(),
            ),
            (
                LOADER.start,
                LOADER.size,
                stored(&self.loader)?,
                "loader".to_owned(),
            ),
        ];
        for (number, declared) in system.partitions.iter().enumerate() {
            let partition = &system.config.partitions[number];
            let kind = if partition.is_guest() {
                "guest"
            } else {
                "task"
            };
            let name = format!("{kind} {}", declared.name);
            rows.push((
                partition.physical_start,
                partition.memory.size,
                stored(&self.programs[number])?,
                name,
            ));
        }
        rows.sort();
        let mut stdout = std::io::stdout().lock();
        writeln!(stdout, "{:<24}{:>10}  holds", "addresses", "bytes")?;
        for (start, size, stored, name) in rows {
            writeln!(
                stdout,
                "{start:#010x}..{:#010x}  {stored:>10}  {name}",
                start + size
            )?;
        }
        Ok(())
    }
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = builder
        .permissions(Permissions::from_mode(0o600))
        .tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

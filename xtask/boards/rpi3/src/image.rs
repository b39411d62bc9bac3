//! Packing the hypervisor and its guest into a signed image, and that into kernel8.img.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use ravelin_abi::boot::LoaderSettings;
use ravelin_abi::tree::Change;
use ravelin_loader::{ARM_KERNEL, ARM64_KERNEL, WORKING_SPACE};
use ravelin_rpi3_common::settings::Settings;
use ravelin_rpi3_common::{BOARD, map};
use ravelin_signed_image::{Builder, Kind, NewPart, Root};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::{files, table};
use ravelin_tool_linux::{KernelFormat, serial};
use ravelin_tool_linux_guest::{Guest, LONGEST_COMMAND_LINE};
use ravelin_tool_signing::{Purpose, Signer, loader_file};
use ravelin_tool_tee::tees::Built;
use ravelin_tool_tee::{pcr_policy, trusted_os};
use zerocopy::IntoBytes;

use super::config::{Config, RESERVED_SIZE};
use super::{Image, display, firmware};

pub const OTP_NOTE: &str = "note: with secret.otp, a new card of this image burns a key into its \
    board for good; as an update, it leaves a card's secret as it is";
const BLOCK: u64 = 2 << 20;
const PAGE: u64 = 4096;
/// From here a zImage unpacks without first moving itself.
const ZIMAGE_ADDRESS: u64 = 32 << 20;

/// Builds the firmware, and writes ravelin.img and kernel8.img.
pub fn write(config: &Config, guest: &Guest, signer: &Signer, out: &Path) -> Result<Image> {
    let (builder, hypervisor) = pack(config, guest, signer.builder(BOARD), signer, out)?;
    let (_, loader) = firmware::loader(out)?.to_binary()?;
    let image = signer.write(&builder, out)?;
    // The Pi's firmware boots only the second name, and `run` leaves that file of `build` alone.
    let path = out.join(match signer.purpose() {
        Purpose::Emulator => "qemu-only.bin",
        _ => "kernel8.img",
    });
    let file = loader_file(&loader, signer.public_key(), &image, 0);
    files::write(&path, &file)?;
    eprintln!(
        "{}: {} bytes, of which the loader is {}",
        path.display(),
        file.len(),
        loader.len()
    );
    Ok(Image { path, hypervisor })
}

/// An image that vouches for a root, ready to be signed.
pub fn with_root(
    config: &Config,
    guest: &Guest,
    root: &Root,
    signer: &Signer,
    out: &Path,
) -> Result<Builder> {
    let part = NewPart::new(Kind::ROOT, "", root.as_bytes());
    Ok(pack(config, guest, signer.builder(BOARD).part(part), signer, out)?.0)
}

/// Adds the firmware and the guest to `builder`, and prints the memory map.
fn pack(
    config: &Config,
    guest: &Guest,
    builder: Builder,
    signer: &Signer,
    out: &Path,
) -> Result<(Builder, Elf)> {
    for weakness in &config.weaknesses {
        eprintln!("warning: the guest is not isolated: {weakness}");
    }
    let mut tees = config
        .tees
        .iter()
        .map(|tee| tee.build(out))
        .collect::<Result<Vec<_>>>()?;
    let os = trusted_os::for_guest(
        config.trusted_os.as_ref(),
        &guest.kernel,
        guest.uses_pkcs11,
        guest.is_emulated,
    )?;
    let os = os.map(trusted_os::TrustedOs::without_crypto_instructions);
    let mut changes = config.changes.clone();
    if let Some(os) = &os {
        tees.push(os.build(&guest.kernel, guest.initramfs.as_deref(), signer, out)?);
        changes.extend((os.firmware_tpm()).map(|name| Change::new(Change::ADD_DEVICE, 0, 0, name)));
    }
    if tees.iter().any(|tee| tee.speaks_optee) {
        changes.push(trusted_os::device_tree_node());
    }
    let guest = &guest.compressed(out)?;
    let layout = Layout::new(config, guest, &tees)?;
    let command_line = command_line(config, guest)?;
    let hypervisor = firmware::hypervisor(config, out)?;

    let (_, code) = hypervisor.to_binary()?;
    let code_size = code.len();
    let placed = |kind, name, bytes: &[u8], range: &Range<u64>| {
        NewPart::new(kind, name, bytes)
            .load_at(range.start)
            .memory_size(range.end - range.start)
    };
    let settings = Settings {
        has_tees: !tees.is_empty(),
        ..config.settings
    };
    let settings = NewPart::new(Kind::CONFIGURATION, "", settings.as_bytes());
    let width = if guest.kernel.format == KernelFormat::ZImage {
        ARM_KERNEL
    } else {
        ARM64_KERNEL
    };
    let mut builder = builder
        .part(placed(Kind::HYPERVISOR, "", &code, &layout.hypervisor))
        .part(settings.load_at(hypervisor.symbol("__settings")?))
        .part(NewPart::new(
            Kind::DEVICE_TREE_CHANGES,
            "",
            changes.as_bytes(),
        ))
        .part(NewPart::new(Kind::COMMAND_LINE, "", command_line));
    if let Some(request) = config.display {
        builder = builder.part(display::part(request, hypervisor.symbol("__settings")?));
    }
    if config.settings.otp {
        builder = builder.part(NewPart::new(Kind::OTP, "", []));
        eprintln!("{OTP_NOTE}");
    }
    for (tee, range) in tees.iter().zip(&layout.tees) {
        builder = builder.part(placed(Kind::TEE, &tee.name, &tee.part, range));
    }
    // The large parts come last: `ravelin update` holds an image in memory up to its TEEs.
    let kernel = &guest.kernel.bytes;
    builder = builder.part(placed(Kind::GUEST_KERNEL, width, kernel, &layout.kernel));
    if let Some(bytes) = guest.initramfs.as_ref().filter(|bytes| !bytes.is_empty()) {
        builder = builder.part(placed(Kind::INITRAMFS, "", bytes, &layout.initramfs));
    }
    // The guest reads it from its card's slot, which the emulator's image never has.
    if !guest.is_emulated {
        let is_wanted = os.as_ref().is_some_and(|os| os.has_pcr_policy());
        if let Some(policy) = pcr_policy::sign(is_wanted, &builder, signer, out)? {
            builder = builder.part(NewPart::new(Kind::PCR_POLICY, &policy.name, policy.json));
        }
    }
    let row = |name: &str, range: &Range<u64>, size: usize| {
        [
            name.to_owned(),
            format!("{:#010x}", range.start),
            format!("{:#010x}", range.end),
            size.to_string(),
        ]
    };
    let rows = [
        row("guest kernel", &layout.kernel, guest.kernel.bytes.len()),
        row(
            "initramfs",
            &layout.initramfs,
            guest.initramfs.as_ref().map_or(0, Vec::len),
        ),
        row("hypervisor", &layout.hypervisor, code_size),
    ];
    let tee_rows = tees
        .iter()
        .zip(&layout.tees)
        .map(|(tee, range)| row(&format!("TEE {}", tee.name), range, tee.part.len()));
    let rows = rows.into_iter().filter(|row| row[3] != "0").chain(tee_rows);
    eprint!("{}", table::render(["Part", "Start", "End", "Bytes"], rows));
    if os.is_some_and(|os| os.has_app("utpm")) {
        pcr_policy::print_pcrs(&builder, signer)?;
    }
    Ok((builder, hypervisor))
}

fn command_line(config: &Config, guest: &Guest) -> Result<String> {
    if guest.is_closed {
        serial::check_closed(&config.command_line)?;
    }
    // Words after `--` are for init, so the configuration's go before them.
    let given = guest.command_line.as_str();
    let (kernel, init) = given.split_at(given.find(" -- ").unwrap_or(given.len()));
    let words = [kernel, &config.command_line]
        .into_iter()
        .filter(|words| !words.is_empty());
    let mut line = Vec::from_iter(words).join(" ") + init;
    if config.display.is_some() && guest.kernel.is_linux {
        line = display::with_console(line);
    }
    ensure!(
        line.len() <= LONGEST_COMMAND_LINE,
        "the kernel's command line is over {LONGEST_COMMAND_LINE} bytes: shorten guest.command-line or --append"
    );
    Ok(line)
}

/// Where the parts go. The loader checks the same again, against the RAM that the board has.
struct Layout {
    kernel: Range<u64>,
    initramfs: Range<u64>,
    tees: Vec<Range<u64>>,
    hypervisor: Range<u64>,
}

impl Layout {
    fn new(config: &Config, guest: &Guest, tees: &[Built]) -> Result<Self> {
        let file_size = guest.kernel.bytes.len() as u64;
        // As the firmware and QEMU place it, but never over the first page and its spin table.
        let (start, size) = match guest.kernel.format {
            KernelFormat::Arm64 {
                text_offset,
                image_size,
            } if text_offset < PAGE => (BLOCK + text_offset, image_size),
            KernelFormat::Arm64 {
                text_offset,
                image_size,
            } => (text_offset, image_size),
            KernelFormat::ZImage => (ZIMAGE_ADDRESS, file_size),
        };
        let initramfs_size = guest.initramfs.as_ref().map_or(0, Vec::len) as u64;
        let top = initramfs_size.next_multiple_of(BLOCK)
            + tees.iter().map(|tee| tee.reserved).sum::<u64>();
        let parts =
            file_size + initramfs_size + tees.iter().map(|tee| tee.part.len() as u64).sum::<u64>();
        // The whole image is in RAM while its parts are copied out of it.
        let image_end =
            map::HIGH_LOAD_ADDRESS + LoaderSettings::IMAGE_OFFSET + RESERVED_SIZE + parts;
        let needed = image_end.max(start + size).next_multiple_of(BLOCK) + WORKING_SPACE + top;
        ensure!(
            needed <= config.address,
            "the image is too large for RAM: its kernel, initramfs and TEEs need {} MiB to load, and there are \
             {} MiB below the hypervisor; make them smaller, or raise hypervisor.address in board.toml",
            needed >> 20,
            config.address >> 20
        );
        let tees = tees.iter().scan(config.address, |end, tee| {
            *end -= tee.reserved;
            Some(*end..*end + tee.reserved)
        });
        Ok(Self {
            tees: tees.collect(),
            kernel: start..start + size,
            initramfs: config.address - top..config.address - top + initramfs_size,
            hypervisor: config.address..config.address + RESERVED_SIZE,
        })
    }
}

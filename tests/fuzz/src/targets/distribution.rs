//! Partition tables, and a distribution's image as the tool reads it.

use std::io::{Cursor, Read, Write};
use std::os::unix::fs::FileExt;

use fatfs::{FatType, FileSystem, FormatVolumeOptions, FsOptions};
use flate2::{Compression, read::GzEncoder};
use ravelin_sd_card::{boot_partition, partitions};
use ravelin_tool::card::Distribution;
use ravelin_tool::card::boot_settings::{self, BootSettings};
use ravelin_tool::linux::{Kernel, KernelFormat};

use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "partition-table",
        asserts: "each partition is an entry of a signed table, and the boot partition is one of them",
        run: table,
        seeds: || vec![first_sector(64)[ENTRIES..].to_vec()],
        quick_runs: 2000,
    },
    Target {
        name: "distribution-image",
        asserts: "a damaged table or FAT gives an error, and no file is larger than the image",
        run: image,
        seeds: || vec![card(FatType::Fat12, 256), card(FatType::Fat32, SECTORS - 1)],
        quick_runs: 400,
    },
    Target {
        name: "distribution-kernel",
        asserts: "an accepted kernel lies within the memory that it asks for",
        run: kernel,
        seeds: kernels,
        quick_runs: 2000,
    },
    Target {
        name: "distribution-text",
        asserts: "the new config.txt boots the loader, and the new fstab needs no second change",
        run: text,
        seeds: || {
            vec![
                CONFIG.into(),
                "a /boot/firmware vfat rw 0 2\nb=\"c d\" resize\n".into(),
            ]
        },
        quick_runs: 2000,
    },
];

const ENTRIES: usize = 446;
/// Just enough for FAT32.
const SECTORS: u32 = 68_000;
const CONFIG: &str =
    "arm_64bit=1\n[pi4]\nkernel=x\n[all]\ninclude extra.txt\ninitramfs initrd.img followkernel\n";

fn first_sector(count: u32) -> [u8; 512] {
    let mut sector = [0; 512];
    sector[ENTRIES..][..16]
        .copy_from_slice([0, 0x0c, 1, count].map(u32::to_le_bytes).as_flattened());
    sector[510..].copy_from_slice(&[0x55, 0xaa]);
    sector
}

fn table(bytes: &[u8]) -> bool {
    let mut sector = [0; 512];
    sector[ENTRIES..].copy_from_slice(&Input(bytes).array::<66>());
    let found = Vec::from_iter(partitions(&sector));
    for partition in &found {
        let is_its_entry = |entry: &[u8]| {
            entry[4] == partition.kind && entry[8..12] == partition.sectors.start.to_le_bytes()
        };
        assert!(
            sector.ends_with(&[0x55, 0xaa]) && sector[ENTRIES..510].chunks(16).any(is_its_entry)
        );
        assert!(partition.sectors.start <= partition.sectors.end);
    }
    let boot = boot_partition(&sector);
    assert!(
        boot.iter()
            .all(|boot| found.iter().any(|it| it.sectors == *boot))
    );
    boot.is_some()
}

/// An input lists the pieces of an image that are not zeros: a 16-bit index, then 32 bytes.
fn card(kind: FatType, count: u32) -> Vec<u8> {
    let mut bytes = vec![0; (1 + count as usize) * 512];
    bytes[..512].copy_from_slice(&first_sector(count));
    let options = FormatVolumeOptions::new()
        .fat_type(kind)
        .bytes_per_cluster(512);
    fatfs::format_volume(Cursor::new(&mut bytes[512..]), options).unwrap();
    let boot = FileSystem::new(Cursor::new(&mut bytes[512..]), FsOptions::new()).unwrap();
    // The long name fills the directory's first cluster, and the kernel takes two.
    let (long, kernel) = ("n".repeat(100), "\0".repeat(600));
    for (name, text) in [
        (&*long, ""),
        ("config.txt", CONFIG),
        ("cmdline.txt", "rw"),
        ("initrd.img", "i"),
        ("kernel8.img", &kernel),
    ] {
        boot.root_dir()
            .create_file(name)
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }
    boot.unmount().unwrap();
    let pieces = (0..u16::MAX)
        .zip(bytes.chunks(32))
        .filter(|(_, piece)| *piece != [0; 32]);
    pieces
        .flat_map(|(index, piece)| [&index.to_le_bytes(), piece].concat())
        .collect()
}

fn image(bytes: &[u8]) -> bool {
    let (file, size) = (
        tempfile::NamedTempFile::new().unwrap(),
        u64::from(SECTORS) * 512,
    );
    file.as_file().set_len(size).unwrap();
    for (index, piece) in Input(bytes).steps(|input| (input.below(1 << 16), input.bytes(32))) {
        file.as_file()
            .write_all_at(piece, u64::from(index) * 32)
            .unwrap();
    }
    let Ok(found) = Distribution::open(file.path()) else {
        return false;
    };
    assert!(found.kernel.len() as u64 <= size && !found.command_line.is_empty());
    true
}

/// An arm64 Image with one EFI section, the same inside a self-extracting kernel, and a zImage.
fn kernels() -> Vec<Vec<u8>> {
    let file = |pieces: &[(usize, &[u8])]| {
        let mut bytes = vec![0; 128];
        pieces
            .iter()
            .for_each(|(at, piece)| bytes[*at..][..piece.len()].copy_from_slice(piece));
        bytes
    };
    let image = file(&[
        (0, b"MZ"),
        (17, &[1]),
        (0x38, b"ARM\x64\x40\0\0\0PE\0\0\x64\xaa\x01"),
        (104, &[128]),
    ]);
    let mut packed = Vec::new();
    GzEncoder::new(&image[..], Compression::none())
        .read_to_end(&mut packed)
        .unwrap();
    let header = file(&[(0, b"MZ\0\0zimg\x80"), (12, &[packed.len() as u8])]);
    vec![
        image,
        [header, packed].concat(),
        file(&[(0x24, b"\x18\x28\x6f\x01"), (0x2c, &[128])]),
    ]
}

fn kernel(bytes: &[u8]) -> bool {
    let Ok(kernel) = Kernel::parse(bytes.to_vec()) else {
        return false;
    };
    if let KernelFormat::Arm64 {
        text_offset,
        image_size,
    } = kernel.format
    {
        assert!(kernel.bytes.len() as u64 <= image_size && text_offset + image_size <= 2 << 30);
    }
    true
}

fn text(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).replace('\r', "");
    let fstab = boot_settings::read_only_boot(&text);
    assert_eq!(boot_settings::read_only_boot(&fstab), fstab);
    let read = |config: &str| {
        BootSettings::read(|name| {
            Ok(if name == "config.txt" {
                config
            } else {
                "kernel=other"
            }
            .into())
        })
    };
    let Ok(settings) = read(&text) else {
        return false;
    };
    let new = read(&settings.rewrite(&text)).unwrap();
    assert_eq!(new.path(new.kernels()[0]), "kernel8.img");
    assert_eq!(new.named_initramfs(), [""; 0]);
    !boot_settings::command_line(&text).0.is_empty()
}

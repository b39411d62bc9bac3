use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;

use ravelin_signed_image::{Builder, SecretKey};
use ravelin_tool_host::process;
use ravelin_tool_signing as signing;

use super::ext4::Ext4;
use super::package::Entry;
use super::*;

const BOOT: std::ops::Range<u32> = 2048..2048 + 9 * ALIGNMENT;
const ROOT: std::ops::Range<u32> = BOOT.end..BOOT.end + 2 * ALIGNMENT;
const FSTAB: &str = "PARTUUID=1-01 /boot/firmware vfat defaults 0 2\n";
const BOOT_FILES: [(&str, &str); 5] = [
    ("CONFIG.TXT", "\u{feff}arm_64bit=1\r\nauto_initramfs=1\r\n"),
    ("cmdline.txt", "root=PARTUUID=1-02 resize\r\n"),
    ("kernel8.img", "their kernel"),
    ("initramfs8", "their initramfs"),
    ("bcm2710-rpi-3-b.dtb", "their tree"),
];

fn distribution(directory: &Path) -> PathBuf {
    distribution_with(directory, "/home/notes")
}

fn distribution_with(directory: &Path, file: &str) -> PathBuf {
    let (disk, temporary) = Disk::temporary(directory, u64::from(ROOT.end) * SECTOR).unwrap();
    let mut table = disk::Table::new();
    table.set(0, FAT32, &BOOT);
    table.set(1, LINUX, &ROOT);
    disk.0.write_all_at(&table.0, 0).unwrap();
    let boot = BootPartition::format(&disk, &BOOT).unwrap();
    for (name, text) in BOOT_FILES {
        boot.write(name, text.as_bytes()).unwrap();
    }
    boot.close().unwrap();
    let root = Ext4::format(directory, ROOT.len() as u64 * SECTOR, "root").unwrap();
    root.add("/etc/fstab", &Entry::text(FSTAB)).unwrap();
    root.add(file, &Entry::text("mine")).unwrap();
    disk.copy_from(root.disk(), 0, &ROOT).unwrap();
    let path = directory.join("distribution.img");
    temporary.keep(|file| file.persist(&path)).unwrap();
    path
}

fn convert(from: &Path, to: &Path, size: Option<Size>) -> Result<()> {
    let key = SecretKey::from_seed(&[1; 32]);
    let mut image = Builder::new("rpi3", 4).build()?;
    ravelin_signed_image::sign(&mut image, &key)?;
    let contents = Contents {
        loader: b"our loader",
        image: signing::verify(&image, &key.public())?,
        slot_size: Some(Size(4 << 20)),
        size,
    };
    Distribution::open(from)?.write_card(to, &contents, b"our program")
}

#[test]
fn a_distribution_keeps_every_file_and_gains_the_loader() {
    let directory = tempfile::Builder::new().suffix(" a?b").tempdir().unwrap();
    let (from, to) = (
        distribution(directory.path()),
        directory.path().join("card"),
    );
    let found = Distribution::open(&from).unwrap();
    assert_eq!(found.kernel, b"their kernel");
    assert_eq!(found.initramfs, b"their initramfs");
    assert_eq!(found.command_line, "root=PARTUUID=1-02");
    convert(&from, &to, None).unwrap();

    let firmware = boot_files(&to).unwrap().unwrap();
    assert_eq!(firmware.kernel, b"our loader");
    assert_eq!(firmware.device_tree.unwrap(), b"their tree");
    assert!(boot_files(&from).unwrap().is_none());
    let mut device = inspect(&to).unwrap();
    assert_eq!(device.state().unwrap().lowest_version(), 4);

    let disk = Disk::open(&to).unwrap();
    let entries = disk.table().unwrap().entries();
    let (boot, root) = (&entries[0].2, &entries[1].2);
    assert!(device.layout().end() <= boot.start);
    assert_eq!(
        u64::from(root.end) * SECTOR,
        128 << 20,
        "the root has grown"
    );
    let boot = BootPartition::open(&disk, boot).unwrap();
    for (name, text) in BOOT_FILES {
        let kept = boot.read(&format!("{name}.before-ravelin"));
        assert_eq!(kept.or_else(|_| boot.read(name)).unwrap(), text.as_bytes());
    }
    let root = Ext4::copy_of(&disk, root, directory.path())
        .unwrap()
        .unwrap();
    for (path, text) in [
        ("/home/notes", "mine"),
        ("/etc/fstab.before-ravelin", FSTAB),
        ("/etc/fstab", &FSTAB.replace(" 0 2", ",ro 0 0")),
        ("/usr/bin/ravelin", "our program"),
    ] {
        assert_eq!(root.read(path).unwrap().unwrap(), text.as_bytes());
    }
}

#[test]
fn an_unusable_distribution_is_named_and_leaves_no_card() {
    let directory = tempfile::tempdir().unwrap();
    let card = directory.path().join("card");
    let refused = |from: &Path, to: &Path, size, reason: &str| {
        let message = format!("{:#}", convert(from, to, size).unwrap_err());
        assert!(message.contains(reason), "{message}");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    };
    let root_magic = u64::from(ROOT.start) * SECTOR + 1080;
    for (offset, bytes, reason) in [
        (0, &b"\xfd7zXZ"[..], "unpack it first"),
        (0, b"RVLNCARD\x01\0\0\0\0\x20\0\0", "has Ravelin on it"),
        (450, b"\xee", "GPT"),
        (510, b"\0", "no MBR"),
        (470, b"\x01\0\0\0", "not the first"),
        (470, b"\x01\x08\0\0", "overlaps"),
        (477, b"\xff", "cut short"),
        (u64::from(BOOT.start) * SECTOR + 510, b"\0", "is damaged"),
        (root_magic, b"\0", "ext4 root"),
    ] {
        let from = distribution(directory.path());
        let file = fs::File::options().write(true).open(&from).unwrap();
        file.write_all_at(bytes, offset).unwrap();
        refused(&from, &card, None, reason);
    }
    let from = distribution(directory.path());
    refused(&from, &from, None, "would overwrite");
    refused(&from, &card, Some(Size(64 << 20)), "raise --size");
}

#[test]
fn only_a_card_that_has_never_booted_is_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let (from, card) = (
        distribution(directory.path()),
        directory.path().join("card"),
    );
    let message = format!("{:#}", check_replaceable(&from).unwrap_err());
    assert!(message.contains("may hold data"), "{message}");
    convert(&from, &card, None).unwrap();
    check_replaceable(&card).unwrap();

    let secret = |new: u8| {
        let file = fs::File::options()
            .read(true)
            .write(true)
            .open(&card)
            .unwrap();
        let (mut device, mut secret) = (Device::open(Disk(file)).unwrap(), [0; _]);
        let generate = |fresh: &mut [u8; 32]| {
            fresh.fill(new);
            Ok(())
        };
        device.secret(&mut secret, generate).unwrap();
        secret
    };
    assert_eq!(secret(7), [7; 32]);
    let message = format!("{:#}", convert(&from, &card, None).unwrap_err());
    assert!(message.contains("holds a device's secret"), "{message}");
    assert_eq!(secret(8), [7; 32]);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}

#[test]
fn an_ssh_server_is_found_in_the_root() {
    let directory = tempfile::Builder::new().suffix(" a?b").tempdir().unwrap();
    for (file, expected) in [("/usr/sbin/sshd", true), ("/usr/sbin/httpd", false)] {
        let found = Distribution::open(&distribution_with(directory.path(), file)).unwrap();
        assert_eq!(found.has_ssh_server().unwrap(), expected);
    }
}

#[test]
fn dpkg_reads_the_package() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(package::file_name("arm64"));
    files::write(&path, package::debian("arm64", b"program").unwrap()).unwrap();
    let dpkg = provision::system_program("dpkg-deb", &["dpkg"]).unwrap();
    let ask = |what| process::text(Command::new(&dpkg).arg(what).arg(&path)).unwrap();
    assert!(ask("--field").contains("Architecture: arm64"));
    let listing = ask("--contents");
    let program = listing.lines().find(|line| line.ends_with("bin/ravelin"));
    assert!(program.unwrap().starts_with("-rwxr-xr-x 0/0"), "{listing}");
    assert!(listing.contains("wants/ravelin-confirm.service -> ../ravelin-confirm.service"));
}

//! Bad input on the command line gets one clear error, before anything is downloaded or written.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// An arm64 Image header, and nothing else.
fn program() -> Vec<u8> {
    let mut bytes = vec![0; 64];
    bytes[0x38..0x3C].copy_from_slice(b"ARM\x64");
    bytes
}

/// Runs the tool with `line`, where `@` stands for a directory that holds `files`.
fn refuse(line: &str, files: &[(&str, &[u8])], expected: &str) {
    let directory = TempDir::new().unwrap();
    let path = |name: &str| directory.path().join(name);
    for (name, contents) in files {
        ravelin_tool::files::write(path(name), contents).unwrap();
    }
    let arguments = line
        .split(' ')
        .map(|word| word.replace('@', directory.path().to_str().unwrap()));
    let output = Command::new(env!("CARGO_BIN_EXE_ravelin-tool"))
        .args(arguments)
        .arg("--out")
        .arg(path("out"))
        .env("RAVELIN_CACHE", path("cache"))
        .env("XDG_DATA_HOME", path("data"))
        .env("RAVELIN_NO_INSTALL", "1")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{line}: {stderr}"
    );
    assert!(
        stderr.contains(expected),
        "{line}: expected {expected:?} in {stderr}"
    );
    assert_eq!(stderr.matches("error:").count(), 1, "{line}: {stderr}");
    assert!(
        output.stdout.is_empty() && !stderr.contains("Preparing"),
        "{line}: {stderr}"
    );
    assert!(!path("out/kernel8.img").exists(), "{line}");
    assert!(stderr.len() < 1200, "{line}: {} bytes", stderr.len());
    for (name, contents) in files {
        assert!(
            fs::read(path(name)).unwrap() == *contents,
            "{line} changed {name}"
        );
    }
}

#[test]
fn bad_kernel_is_named_with_its_fault() {
    let line = "build --board rpi3 --kernel @/Image";
    refuse(line, &[], "Image: No such file");
    refuse(line, &[("Image", b"")], "Image: the file is empty");
    refuse(
        line,
        &[("Image", &program()[..62])],
        "Image: it is truncated",
    );
    refuse(
        line,
        &[("Image", b"\x1f\x8b\x08\0\0\0\0\0\0\x03")],
        "gzip stream is truncated",
    );
    refuse(line, &[("Image", b"\x7fELF")], "Image: it is an ELF file");
    refuse("build --board rpi3 --kernel @", &[], "Is a directory");
}

#[test]
fn bad_device_tree_is_named_with_its_fault() {
    let line = "run --board rpi3 --dtb @/pi.dtb";
    refuse(line, &[], "pi.dtb: No such file");
    refuse(
        line,
        &[("pi.dtb", b"\xd0\x0d\xfe\xed\0\0\x10\0")],
        "pi.dtb: it is truncated",
    );
    refuse(
        line,
        &[("pi.dtb", b"\xd0\x0d\xfe\xed\0\0\0\x08")],
        "pi.dtb: it is damaged",
    );
    refuse(
        line,
        &[("pi.dtb", &program())],
        "pi.dtb: it is not a flattened device tree",
    );
    refuse(
        "run --board rpi3 --dtb /dev/zero",
        &[],
        "too large: the limit is 2 MiB",
    );
}

#[test]
fn unknown_names_list_the_known_ones() {
    refuse("build --board rpi9", &[], "the boards are");
    refuse(
        "build --board RPI3 --guest arch",
        &[],
        "the guests are debian-arm64",
    );
}

#[test]
fn flag_that_would_do_nothing_is_refused() {
    let files = [("Image", &program()[..])];
    refuse(
        "run --board rpi3 --kernel @/Image --exec ls",
        &files,
        "this kernel is not Linux",
    );
    refuse(
        "run --board rpi3 --kernel @/Image --initrd @/Image --copy @/Image:/x",
        &files,
        "--initrd replaces it",
    );
    refuse(
        "run --board rpi3 --kernel @/Image --guest debian-armhf",
        &files,
        "cannot be used with",
    );
}

#[test]
fn malformed_flag_shows_its_form() {
    refuse("run --board rpi3 --copy notes.txt", &[], "write HOST:GUEST");
    refuse("run --board rpi3 --copy @/absent:/x", &[], "No such file");
    refuse(
        "run --board rpi3 --dump 0x1000:file",
        &[],
        "write ADDRESS:LENGTH:FILE",
    );
    refuse("run --board rpi3 --timeout 0", &[], "--timeout");
}

#[test]
fn card_of_a_size_that_qemu_refuses_gets_the_command_to_fix_it() {
    refuse(
        "run --board rpi3 --native --sd @/card",
        &[("card", &vec![0; 3 << 20])],
        "truncate --size=4M",
    );
}

#[test]
fn port_that_cannot_be_forwarded_is_named() {
    for ports in ["22", "0:22", "2222:65536", "ssh:22", "1:2:3", "1:2,x=y"] {
        let line = format!("run --board rpi3 --forward {ports}");
        refuse(&line, &[], "two TCP ports from 1 to 65535");
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let line = format!("run --board rpi3 --forward {port}:22");
    refuse(&line, &[], "another program has it");
    refuse(&format!("{line} --gdb {port}"), &[], "is given twice");
    refuse("run --board hikey --net", &[], "does not apply");
}

#[test]
fn usb_disk_is_never_created_resized_or_shared() {
    let (sector, line) = ([0; 512], "run --board rpi3 --usb-disk @/disk");
    refuse(line, &[], "disk: there is no such file");
    refuse(line, &[("disk", b"")], "truncate --size=512");
    refuse(line, &[("disk", &[0; 513])], "truncate --size=1024");
    refuse(line, &[("disk", b"\xfd7zXZ\0")], "unpack it first");
    refuse("run --board rpi3 --usb-disk @", &[], "it is not a file");
    for (more, reason) in [
        ("--usb-disk @/./disk", "is given twice"),
        ("--sd @/disk", "is given twice"),
        ("--dump 0:512:@/disk", "which this run uses"),
    ] {
        refuse(&format!("{line} {more}"), &[("disk", &sector)], reason);
    }
}

#[test]
fn card_with_no_way_in_is_refused_with_the_choices() {
    let key = [("key", &include_bytes!("fixtures/key-1.pem")[..])];
    for choice in ["no way in", "--start COMMAND", "--from", "--shell"] {
        refuse("image --board rpi3 --key @/key", &key, choice);
    }
}

#[test]
fn compressed_image_is_named_with_the_command_that_unpacks_it() {
    for (start, advice) in [
        (&b"\xfd7zXZ\0"[..], "with xz: unpack it first, with `unxz"),
        (b"\x1f\x8b\x08", "with gzip: unpack it first, with `gunzip"),
        (b"PK\x03\x04", "with zip: unpack it first, with `unzip"),
        (
            b"\x28\xb5\x2f\xfd",
            "with zstd: unpack it first, with `unzstd",
        ),
    ] {
        refuse("image --board rpi3 --from @/os", &[("os", start)], advice);
        refuse("run --board rpi3 --sd @/os", &[("os", start)], advice);
    }
}

#[test]
fn output_never_takes_the_place_of_what_cannot_be_made_again() {
    let [old_flash, flash] = [b"RVLSTORE", b"RVLVAULT"].map(|label| {
        let mut flash = vec![0xff; 16 << 20];
        flash[15 << 20..][..8].copy_from_slice(label);
        flash
    });
    for (flags, contents, reason) in [
        (
            "--dump 0:119:@/file",
            &include_bytes!("fixtures/key-1.pem")[..],
            "is a private key",
        ),
        ("--dump 0:8:@/file", b"RVLNCARD", "is a card"),
        ("--dump 0:8:@/file", b"RVLSTORE", "is a secure store"),
        ("--dump 0:16MiB:@/file", &old_flash, "is a Zynq's flash"),
        ("--dump 0:16MiB:@/file", &flash, "is a Zynq's flash"),
        ("--dump 0:4KiB:@/file", b"notes", "of the dump's own length"),
        (
            "--dump 0:4:@/file --sd @/./file",
            b"data",
            "which this run uses",
        ),
        ("--dump 0:4:@", b"", "it is not a file"),
        ("--qmp @/file", b"notes", "not a socket"),
    ] {
        refuse(
            &format!("run --board rpi3 {flags}"),
            &[("file", contents)],
            reason,
        );
    }
    let card = [("out/sdcard.img", &b"a user's own disk"[..])];
    refuse("image --board rpi3", &card, "choose another --out");
}

#[test]
fn error_quotes_about_a_line_of_a_long_input() {
    let (word, words) = ("x".repeat(100_000), "x y ".repeat(25_000));
    for text in [
        word.clone(),
        format!("{word} = 1"),
        format!("'{words}' = 1"),
        format!("guards.dma = '{words}'"),
        format!("hypervisor.address = \"\"\"{}\"\"\"", "x\n".repeat(50_000)),
        format!("trusted-os.ta-keys = ['{words}']"),
        format!("trusted-os.built-in = ['{word}']"),
        format!("peripherals.reserve = ['{words}']"),
    ] {
        let files = [("file", text.as_bytes())];
        refuse("build --board rpi3 --config @/file", &files, "file:1:");
    }
    let files = [("file", word.as_bytes())];
    refuse("build --board rpi3 --key @/file", &files, "PEM form");
    refuse("image --board rpi3 --from @/file", &files, "no MBR");
}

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
        fs::write(path(name), contents).unwrap();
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
fn card_with_no_way_in_is_refused_with_the_choices() {
    let key = [("key", &include_bytes!("fixtures/key-1.pem")[..])];
    for choice in ["no way in", "--start COMMAND", "--from", "--shell"] {
        refuse("image --board rpi3 --key @/key", &key, choice);
    }
}

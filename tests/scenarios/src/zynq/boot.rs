//! Secure boot, with the very loader that goes to a board.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ravelin_scenarios::{Case, Result, bail, ensure};
use ravelin_tool::qemu::{Event, Qemu, with_path};
use ravelin_tool::{files, process, provision};

/// Puts a word at the end of segment 1, as a warm reset would leave one.
const LEFTOVER: &str = "loader,addr=0x07fffffc,data=0x5ec2e7,data-len=4";

fn first_line(case: &Case, loader: &Path, image: &[u8]) -> Result<String> {
    boot_until(case, loader, image, "")
}

/// What the firmware prints, up to the end of the line that holds `phrase`.
fn boot_until(case: &Case, loader: &Path, image: &[u8], phrase: &str) -> Result<String> {
    let load = |address: &str, file: &Path| {
        with_path(
            &format!("loader,force-raw=on,cpu-num=0,addr={address},file="),
            file,
        )
    };
    let mut machine = Qemu::arm("xilinx-zynq-a9", 2, case.path("console.log"))?
        .option("-m", "512M")
        .option(
            "-device",
            load("0x0c000000", &case.write("booted.img", image)?),
        )
        .option("-device", load("0x0e200000", loader))
        .option("-device", LEFTOVER)
        .timeout(Duration::from_secs(300))
        .start()?;
    let mut text = String::new();
    while !text
        .split_once(phrase)
        .is_some_and(|(_, rest)| rest.contains('\n'))
    {
        match machine.next_event()? {
            Event::Output { bytes, .. } => text += &String::from_utf8_lossy(&bytes),
            Event::Stopped(stop) => bail!("the machine stopped ({stop}) after `{text}`"),
        }
    }
    Ok(text)
}

pub fn loader_boots_only_an_intact_trusted_image(case: &Case) -> Result<()> {
    let [key, other_key] = ["key.pem", "other.pem"].map(|name| case.path(name));
    for path in [&key, &other_key] {
        case.tool("keygen").flag("--out", path).succeed()?;
    }
    let config = case.config("lowest_version = 5")?;
    let build = |key: &Path, encryption_key: &Path, version: &str| {
        let build = case
            .build()
            .flag("--config", &config)
            .flag("--image-version", version);
        let out = build
            .flag("--key", key)
            .flag("--encryption-key", encryption_key)
            .succeed()?
            .dir;
        files::read(out.join("ravelin.img")).map(|image| (out, image))
    };
    let (out, good) = build(&key, &key, "5")?;
    let loader = out.join("loader.bin");
    ensure!(first_line(case, &loader, &good)?.starts_with("ravelin: microkernel started"));

    let phrase = b"floating point under preemption";
    let holds_phrase = |bytes: &[u8]| bytes.windows(phrase.len()).any(|window| window == phrase);
    ensure!(holds_phrase(&files::read(out.join("alpha.elf"))?) && !holds_phrase(&good));

    let flipped = |offset: usize| {
        let mut image = good.clone();
        image[offset] ^= 1;
        image
    };
    let refusals = [
        (flipped(8 << 10), "hypervisor"),
        (flipped(good.len() / 2), "partition"),
        (flipped(good.len() - 1024), "configuration"),
        (build(&other_key, &key, "5")?.1, "trust"),
        (build(&key, &other_key, "5")?.1, "encrypt"),
        (build(&key, &key, "4")?.1, "version"),
        (vec![0; 512], "image"),
    ];
    for (image, reason) in refusals {
        let line = first_line(case, &loader, &image)?;
        let is_refusal = line.starts_with("ravelin: refusing to boot: ") && line.contains(reason);
        ensure!(
            is_refusal,
            "expected a refusal that mentions `{reason}`, and got `{line}`"
        );
    }
    Ok(())
}

pub fn boards_vault_works_only_with_a_device_secret(case: &Case) -> Result<()> {
    let verdict = |out: &Path| {
        let image = files::read(out.join("ravelin.img"))?;
        boot_until(case, &out.join("loader.bin"), &image, "alpha: vault: ")
    };
    let image = || case.for_board("image");
    let without = image().succeed()?;
    without.expect_stderr("with no device secret the vault keeps nothing")?;
    ensure!(verdict(&without.dir)?.contains("alpha: vault: FAILED"));

    let (key, secret) = (case.path("key.pem"), case.write("secret", [5; 32])?);
    case.tool("keygen").flag("--out", &key).succeed()?;
    let product = || image().arg("--production").flag("--key", &key);
    product().refuse("pass --device-secret FILE")?;
    let zeros = case.write("zeros", [0; 32])?;
    product()
        .flag("--device-secret", zeros)
        .refuse("zeros are no secret")?;
    let out = product().flag("--device-secret", secret).succeed()?.dir;
    ensure!(!out.join("boot.bif").exists() && out.join("boot-secure.bif").exists());
    ensure!(verdict(&out)?.contains("alpha: vault: ok"));
    Ok(())
}

pub fn board_clears_a_guests_whole_memory(case: &Case) -> Result<()> {
    let guest = r#"[guest.heir]
        program = { freertos = ["./leftovers.c"] }
        segments = [1]
        capabilities = { console = ["send"], reset = ["use"] }"#;
    let config = super::config(case, &format!("{guest}{}", super::time::CONSOLE))?;
    // The control: `run` tells the kernel that the machine is emulated, and so starts with zeros.
    let run = case.run().flag("--config", &config).arg("--icount");
    run.qemu(["-device", LEFTOVER])
        .succeed()?
        .expect_stdout("heir: found 5ec2e7")?;

    let out = case.build().flag("--config", &config).succeed()?.dir;
    let image = files::read(out.join("ravelin.img"))?;
    let text = boot_until(case, &out.join("loader.bin"), &image, "heir: found ")?;
    ensure!(text.contains("heir: found 0\r"), "{text}");
    Ok(())
}

const BOOT_FILES: &str = "boot files";

/// The first-stage boot loader comes from the vendor's tools, so any Arm program stands in for it.
fn boot_files(case: &Case) -> Result<PathBuf> {
    let out = case.path(BOOT_FILES);
    case.tool("image")
        .flag("--board", super::BOARD)
        .flag("--out", &out)
        .succeed()?;
    files::write(out.join("fsbl.elf"), files::read(out.join("console.elf"))?)?;
    Ok(out)
}

struct BootImage(Vec<u8>);

impl BootImage {
    /// Runs bootgen in `out`, and checks where the loader and the image go.
    fn make(out: &Path, arguments: &[&str]) -> Result<Self> {
        let mut bootgen =
            process::command(provision::system_program("bootgen", &["xilinx-bootgen"])?);
        bootgen
            .args(["-arch", "zynq", "-o", "BOOT.BIN"])
            .args(arguments);
        process::output(bootgen.current_dir(out))?;
        let boot = Self(files::read(out.join("BOOT.BIN"))?);
        let (load, entry) = (0x0c, 0x10);
        ensure!([load, entry].map(|field| boot.field(1, field)) == [0x0e20_0000; 2]);
        ensure!(boot.field(2, load) == 0x0c00_0000);
        Ok(boot)
    }

    fn word(&self, offset: usize) -> usize {
        u32::from_le_bytes(std::array::from_fn(|index| self.0[offset + index])) as usize
    }

    /// The boot header points at partition headers of 64 bytes, and the first is the FSBL's.
    fn field(&self, partition: usize, offset: usize) -> usize {
        self.word(self.word(0x9c) + 64 * partition + offset)
    }

    fn contents(&self, partition: usize) -> &[u8] {
        &self.0[4 * self.field(partition, 0x14)..][..4 * self.field(partition, 0x04)]
    }
}

pub fn image_holds_what_bootgen_needs(case: &Case) -> Result<()> {
    let out = boot_files(case)?;
    let boot = BootImage::make(&out, &["-image", "boot.bif"])?;
    ensure!(
        boot.contents(1)
            .starts_with(&files::read(out.join("loader.bin"))?)
    );
    ensure!(boot.contents(2) == files::read(out.join("ravelin.img"))?);

    // A later build's loader lacks the device's secret, so no recipe may lead to it.
    let recipes = || ["boot.bif", "boot-secure.bif"].map(|name| out.join(name).exists());
    ensure!(recipes() == [true; 2]);
    let build = case.tool("build").flag("--board", super::BOARD);
    build.flag("--out", &out).succeed()?;
    ensure!(recipes() == [false; 2]);
    Ok(())
}

pub fn secure_recipe_encrypts_and_signs_everything(case: &Case) -> Result<()> {
    const KEY_IN_EFUSES: usize = 0xa5c3_c5a3;
    const HAS_RSA_SIGNATURE: usize = 1 << 15;
    let out = boot_files(case)?;
    for name in ["primary.pem", "secondary.pem"] {
        case.rsa_key(&format!("{BOOT_FILES}/{name}"))?;
    }
    let (key, vector, hmac) = ("12".repeat(32), "34".repeat(16), "56".repeat(32));
    files::write(
        out.join("aes.nky"),
        format!("Device xc7z010;\nKey 0 {key};\nKey StartCBC {vector};\nKey HMAC {hmac};\n"),
    )?;
    let arguments = [
        "-image",
        "boot-secure.bif",
        "-encrypt",
        "efuse",
        "-p",
        "xc7z010",
    ];
    let boot = BootImage::make(&out, &arguments)?;
    ensure!(boot.word(0x28) == KEY_IN_EFUSES);
    ensure!((0..3).all(|partition| boot.field(partition, 0x18) & HAS_RSA_SIGNATURE != 0));
    // The FSBL takes a partition to be encrypted if its two lengths differ.
    ensure!((0..3).all(|partition| boot.field(partition, 0x00) != boot.field(partition, 0x04)));
    ensure!(boot.contents(2).len() == files::read(out.join("ravelin.img"))?.len());
    let loader = files::read(out.join("loader.bin"))?;
    ensure!(
        boot.contents(1).len() >= loader.len()
            && !boot.0.windows(64).any(|window| loader.starts_with(window)),
        "the loader is missing, or in the clear"
    );
    Ok(())
}

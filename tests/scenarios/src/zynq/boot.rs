//! Secure boot, with the very loader that goes to a board.

use std::path::Path;
use std::time::Duration;

use ravelin_scenarios::{Case, Result, bail, ensure};
use ravelin_tool::qemu::{Event, Qemu, with_path};
use ravelin_tool::{files, process, provision};

/// The first line that the firmware prints.
fn first_line(case: &Case, loader: &Path, image: &[u8]) -> Result<String> {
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
        .timeout(Duration::from_secs(300))
        .start()?;
    let mut text = String::new();
    while !text.contains('\n') {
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

/// The first-stage boot loader comes from the vendor's tools, so any Arm program stands in for it.
pub fn image_holds_what_bootgen_needs(case: &Case) -> Result<()> {
    let out = case.path("boot files");
    case.tool("image")
        .flag("--board", super::BOARD)
        .flag("--out", &out)
        .succeed()?;
    files::write(out.join("fsbl.elf"), files::read(out.join("console.elf"))?)?;
    let mut bootgen = process::command(provision::system_program("bootgen", &["xilinx-bootgen"])?);
    bootgen.args(["-arch", "zynq", "-image", "boot.bif", "-o", "BOOT.BIN"]);
    process::output(bootgen.current_dir(&out))?;

    let boot = files::read(out.join("BOOT.BIN"))?;
    let word = |offset: usize| {
        u32::from_le_bytes(std::array::from_fn(|index| boot[offset + index])) as usize
    };
    // The boot header points at partition headers of 64 bytes, and the first is the FSBL's.
    let partition = |index: usize| {
        let header = word(0x9c) + 64 * index;
        let contents = &boot[4 * word(header + 0x14)..][..4 * word(header + 0x04)];
        (word(header + 0x0c), word(header + 0x10), contents)
    };
    let (load, entry, loader) = partition(1);
    ensure!(
        (load, entry) == (0x0e20_0000, 0x0e20_0000)
            && loader.starts_with(&files::read(out.join("loader.bin"))?)
    );
    let (load, _, image) = partition(2);
    ensure!(load == 0x0c00_0000 && image == files::read(out.join("ravelin.img"))?);
    Ok(())
}

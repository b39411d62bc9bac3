//! What the tool makes of a device's description.

use std::process::Command;

use ravelin_scenarios::{Case, Fleet, Result, ensure};
use ravelin_tool::{files, process};

pub fn unfit_description_is_refused_and_writes_nothing(case: &Case) -> Result<()> {
    let fleet = Fleet::new(case)?;
    let image = || case.for_board("image").flag("--key", &fleet.key);
    let with_key = || {
        image()
            .arg("--debian")
            .flag("--ssh-key", case.path("id.pub"))
    };
    for (invocation, message) in [
        (image().arg("--debian"), "--ssh-key ID.pub"),
        (
            image().flag("--ssh-key", case.path("id")),
            "is a private key",
        ),
        (with_key().flag("--append", "init=/bin/sh"), "serial cable"),
        (with_key().flag("--guest", "debian-armhf"), "32-bit kernel"),
        (
            with_key().flag("--package", "no-such-package"),
            "Unable to locate package no-such-package",
        ),
        (
            fleet.release("image", 1, "shell = true")?,
            "--production refuses",
        ),
        (
            fleet.release("image", 1, "[trusted-os]\napps = []")?,
            "utpm",
        ),
        (case.run().arg("--debian"), "run --sd"),
    ] {
        let output = invocation.refuse(message)?;
        output.check(
            output.stderr.matches("error").count() == 1,
            "one message is enough",
        )?;
        let is_left = |name| output.dir.join(name).exists();
        output.check(
            !is_left("sdcard.img") && !is_left("ravelin.img"),
            "it wrote an image",
        )?;
    }
    Ok(())
}

pub fn flags_and_their_board_toml_give_the_same_bytes(case: &Case) -> Result<()> {
    let fleet = Fleet::new(case)?;
    let image = || case.for_board("image").flag("--key", &fleet.key);
    let first = image()
        .arg("--debian")
        .flag("--ssh-key", case.path("id.pub"));
    let first = first.copy(case.write("notes", "mine")?, "/etc/");
    let first = first.flag("--start", "echo \"it's $HOME\"").succeed()?.dir;
    let second = image()
        .flag("--config", first.join("device.toml"))
        .succeed()?
        .dir;
    for name in ["ravelin.img", "sdcard.img", "packages.txt"] {
        process::output(Command::new("cmp").args([first.join(name), second.join(name)]))?;
    }
    let versions = String::from_utf8(files::read(first.join("packages.txt"))?)?;
    ensure!(versions.contains("\nsystemd=257."), "{versions}");

    let small = image()
        .flag("--config", first.join("device.toml"))
        .flag("--root-size", "64MiB");
    let refused = small.refuse("raise --root-size")?;
    refused.check(
        !refused.dir.join("ravelin.img").exists(),
        "it wrote an image",
    )?;

    let release = first.join("ravelin.img");
    let card = || image().flag("--image", &release);
    card()
        .flag("--root-size", "64MiB")
        .refuse("raise --root-size")?;
    card().flag("--size", "1GiB").refuse("raise --size")?;
    let mut bytes = files::read(&release)?;
    let verify = |bytes: &[u8]| -> Result<_> {
        let verify = case.tool("verify").flag("--key", &fleet.key);
        Ok(verify.arg(case.write("changed.img", bytes)?))
    };
    verify(&bytes)?.succeed()?;
    verify(&bytes[..bytes.len() - 1])?.refuse("cut short")?;
    let last = bytes.len() - 1;
    bytes[last] ^= 1;
    verify(&bytes)?.refuse("its root does not match").map(drop)
}

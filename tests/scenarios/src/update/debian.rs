//! `image --from`, on a full Debian with systemd.

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{CardFile, Case, Context, Owner, Result, ensure, release};
use ravelin_tool::card::{e2fsprogs, package};
use ravelin_tool::{files, process};

use super::debian_image;

/// Commands for the guest's shell, each with something that it must print.
const CHECKS: [(&str, &str); 12] = [
    ("systemctl is-system-running --wait", "running"),
    ("dmesg | grep 'started at'", "EL1"),
    ("findmnt -no OPTIONS /boot/firmware", "ro,"),
    ("grep -c resize /proc/cmdline || true", "0"),
    ("test ! -e /resized && ls /run/switched", "switched"),
    ("ravelin update --status", "B, confirmed"),
    // The control: outside apt, the firmware package's hook fails.
    (
        "! DEB_MAINT_PARAMS=configure /etc/kernel/postinst.d/z50-raspi-firmware",
        "Read-only",
    ),
    (
        "echo 'path-exclude=*/start[4_]*' >/etc/dpkg/dpkg.cfg.d/small && \
         apt-get install --yes --reinstall /var/cache/apt/archives/raspi-firmware_*",
        "Setting up raspi-firmware",
    ),
    (
        "grep ^kernel /var/lib/ravelin/boot/config.txt",
        "vmlinuz-99",
    ),
    ("findmnt -no OPTIONS /boot/firmware", "ro,"),
    ("apt-get install --yes /ravelin.deb", "Setting up ravelin"),
    // That image has no trusted OS.
    ("ravelin update --force /ravelin.img", "Installed version 3"),
];

pub fn debian_with_systemd_runs_upgrades_and_confirms(case: &Case) -> Result<()> {
    let (debian, owner) = (debian_image::make(case)?, Owner::new(case)?);
    let config = case.config("update.confirm-timeout = 0")?;
    let convert = |version: &str| {
        let image = case.for_board("image").flag("--from", &debian);
        image
            .flag("--config", &config)
            .flag("--key", &owner.key)
            .arg("--shell")
            .flag("--image-version", version)
    };
    let closed = case.for_board("image").flag("--from", &debian);
    closed
        .flag("--key", &owner.key)
        .refuse("has no SSH server")?;
    let card = CardFile::made_by(convert("1"))?;
    card.install(&release(convert("2"))?)?;

    let program = files::read(card.path.with_file_name("ravelin"))?;
    case.write("ravelin.deb", package::debian("arm64", &program)?)?;
    case.write(
        "ravelin.img",
        files::read(release(owner.build_small(3, ""))?)?,
    )?;
    let offset = u64::from(card.partition(1)?.start) * 512;
    let root = format!(
        "{}?offset={offset}",
        card.path.strip_prefix(case.dir())?.display()
    );
    for name in ["ravelin.deb", "ravelin.img"] {
        let mut debugfs = e2fsprogs("debugfs")?;
        debugfs.args(["-w", &root, "-R", &format!("write {name} {name}")]);
        process::output(debugfs.current_dir(case.dir()))?;
    }

    let boot = card.partition(0)?;
    let before = card.sectors(boot.clone())?;
    let mut session = card.boot(case).flag("--timeout", "3600").spawn()?;
    session.wait_for(":~# ")?;
    for (command, expected) in CHECKS {
        session.send(&format!("{{ {command}; }} 2>&1; echo \"status\"=$?.\n"))?;
        let echoed = session.wait_for("status=")?;
        let printed = echoed.split_once("=$?.").context("no echo")?.1;
        let status = session.wait_for(".")?;
        ensure!(
            status == "0." && printed.contains(expected),
            "`{command}` ended with {status} Expected {expected:?} in:{printed}"
        );
    }
    session.send("poweroff\n")?;
    let output = session.finish()?;
    output.expect_stderr("powered off")?;
    let refusals = output.firmware_log().into_iter();
    let refused = refusals
        .filter(|line| line.starts_with("sd: refused"))
        .count();
    output.check(refused == 0, "Debian tried to write a guarded sector")?;
    ensure!(card.sectors(boot)? == before, "the boot partition changed");
    ensure!(card.device()?.state()?.confirmed_slot() == Slot::B);
    card.boot(case).succeed()?.expect_stdout("running: 3\n")
}

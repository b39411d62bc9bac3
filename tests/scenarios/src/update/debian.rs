//! `image --from`, on a full Debian with systemd.

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{Case, Context, Result, ensure};
use ravelin_tool::card::package;
use ravelin_tool::files;

use super::cards::{CardFile, Owner, release};
use super::debian_image;

/// Commands for the guest's shell, each with something that it must print.
const CHECKS: [(&str, &str); 12] = [
    ("systemctl is-system-running --wait", "running"),
    ("dmesg | grep 'started at'", "EL1"),
    ("findmnt -no OPTIONS /boot/firmware", "ro,"),
    ("grep -c resize /proc/cmdline || true", "0"),
    ("test ! -e /run/resized && ls /run/switched", "switched"),
    ("ravelin update --status", "B, confirmed"),
    // Without the hook that apt runs, the firmware's package cannot be installed.
    ("! dpkg --install /root/firmware.deb", "Read-only"),
    (
        "apt-get install --yes --reinstall /root/firmware.deb",
        "Setting up raspi-firmware",
    ),
    ("grep ^kernel /var/lib/ravelin/boot/config.txt", "vmlinuz"),
    ("findmnt -no OPTIONS /boot/firmware", "ro,"),
    (
        "mount -r /dev/sda /mnt && apt-get install --yes /mnt/ravelin.deb",
        "Setting up ravelin",
    ),
    ("ravelin update /mnt/ravelin.img", "Installed version 3"),
];

pub fn debian_with_systemd_runs_upgrades_and_confirms(case: &Case) -> Result<()> {
    let (debian, owner) = (debian_image::obtain(case)?, Owner::new(case)?);
    let convert = |version: &str| {
        let image = case.for_board("image").flag("--from", &debian);
        image
            .flag("--key", &owner.key)
            .flag("--image-version", version)
    };
    let card = CardFile::made_by(convert("1"))?;
    card.install(&release(convert("2"))?)?;

    let package = owner
        .build(1)
        .succeed()?
        .dir
        .join(package::file_name("arm64"));
    case.write("stick/ravelin.deb", files::read(package)?)?;
    let update = release(owner.build_small(3, ""))?;
    case.write("stick/ravelin.img", files::read(update)?)?;
    let stick = case.write("stick.img", "")?;
    super::cards::make_ext4(&stick, 0..32 << 10, "stick", &case.path("stick"))?;

    let boot = card.boot_partition()?;
    let before = card.sectors(boot.clone())?;
    let drive = ravelin_tool::qemu::with_path("if=none,id=stick,format=raw,file=", &stick);
    let run = card.boot(case).flag("--timeout", "3600");
    let run = run.qemu(["-drive".into(), drive]);
    let mut session = run.qemu(["-device", "usb-storage,drive=stick"]).spawn()?;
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

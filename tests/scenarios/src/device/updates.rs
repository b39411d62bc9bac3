//! Updates of the whole system: refused, interrupted, and installed by RAUC.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use ravelin_scenarios::{
    CardFile, Case, Context, Device, Fleet, Result, ensure, free_port, release,
};
use ravelin_tool::provision::HostPrograms;
use ravelin_tool::{files, process};

/// Without the drivers that it never loads, the root is quicker to send.
pub const FEW_DRIVERS: &str = r#"
remove = ["/usr/lib/modules/*/kernel/sound", "/usr/lib/modules/*/kernel/drivers/[gi][pin][uof]*",
    "/usr/lib/modules/*/kernel/drivers/media", "/usr/lib/modules/*/kernel/drivers/scsi/*/*",
    "/usr/lib/modules/*/kernel/drivers/net/[ew][ti][hr]e*", "/usr/lib/modules/*/kernel/fs/[bcgnox]*/*"]"#;
const SETTINGS: &str = r#"
mask = ["ravelin-confirm.service"]
rauc = { keyring = "rauc.pem", certificate = "rauc.pem", key = "rauc.key" }
"#;
const ROOM: usize = 192 << 20;

pub fn updates_survive_bad_input_and_come_through_rauc(case: &Case) -> Result<()> {
    let fleet = Fleet::new(case)?;
    let mut openssl = process::command("openssl");
    openssl.args([
        "req",
        "-x509",
        "-subj",
        "/CN=bundles",
        "-out",
        "rauc.pem",
        "-key",
    ]);
    process::output(
        openssl
            .arg(case.rsa_key("rauc.key")?)
            .current_dir(case.dir()),
    )?;
    let settings = &[FEW_DRIVERS, SETTINGS].concat();
    let image = fleet
        .release("image", 1, settings)?
        .flag("--root-size", ROOM.to_string());
    let card = CardFile::made_by(image.flag("--size", "2GiB"))?;
    let second = release(fleet.release("build", 2, settings)?)?;
    let third = release(fleet.release("build", 3, settings)?)?;
    // Every driver, and a second copy of a root, make one that is too large.
    let ballast = format!(
        "file = [{{ from = {:?}, to = '/opt/ballast' }}]",
        second.display()
    );
    let large = release(fleet.release("build", 2, &ballast)?)?;

    let device = fleet.boot(&card)?;
    device.run("echo kept >/srv/file; sync")?;
    refuses_bad_input(case, &device, &card, &second, &large)?;
    cut_the_power_during(device, &second)?;

    let mut device = fleet.boot(&card)?;
    device.expect(
        "ravelin update --status",
        "A, confirmed\nOther slot:      no update",
    )?;
    device.feed(
        "cat >/var/tmp/bundle.raucb",
        &second.with_extension("raucb"),
    )?;
    device.run("rauc install /var/tmp/bundle.raucb")?;
    device.expect(
        "rauc status --output-format=shell",
        "RAUC_BOOT_PRIMARY='system.1'",
    )?;
    device.reboot()?;
    device.expect("ravelin update --status", "B, not confirmed")?;
    device.expect(
        "rauc status --output-format=shell",
        "RAUC_SYSTEM_BOOTED_BOOTNAME='B'",
    )?;
    device.expect(
        "rauc status mark-good; ravelin update --status",
        "B, confirmed",
    )?;
    device.expect(
        "! rauc status mark-active other 2>&1; cat /srv/file",
        "kept",
    )?;

    install_over_http(&device, files::directory_of(&third))?;
    device.expect("ravelin update --status", "which the next boot tries")?;
    device.expect(
        "rauc status mark-bad other; ravelin update --status",
        "no update waits",
    )
}

fn refuses_bad_input(
    case: &Case,
    device: &Device,
    card: &CardFile,
    good: &Path,
    large: &Path,
) -> Result<()> {
    let slots = card.device()?.layout().private().start..card.partition(0)?.start;
    let (before, mut bytes) = (card.sectors(slots.clone())?, files::read(good)?);
    let start = case.write("start.img", &bytes[..1 << 20])?;
    let refuses = |script, input: &Path, status, message| {
        let (ended, printed) = device.feed(script, input)?;
        let is_clear = printed.matches("ravelin: ").count() == 1 && printed.contains(message);
        ensure!(
            ended == Some(status) && is_clear,
            "{script}: {ended:?}: {printed}"
        );
        Ok(())
    };
    refuses(
        "cat >/tmp/cut; ravelin update /tmp/cut",
        &start,
        1,
        "cut short",
    )?;
    refuses("ravelin update -", &start, 1, "cut short")?;
    refuses("ravelin update -", large, 5, "has room for 192 MiB")?;
    let state = card.sectors(slots)?;
    // The TEE's rollback record shares the first 16 MiB, and may have moved on.
    ensure!(
        state[16 << 20..] == before[16 << 20..],
        "a refused update changed a slot"
    );

    let last = bytes.len() - 1;
    bytes[last] ^= 1;
    // The limit is far below the update's size, so it must be streamed.
    let limited = "ulimit -v 49152; ravelin update -";
    refuses(
        limited,
        &case.write("damaged.img", bytes)?,
        1,
        "its root is damaged",
    )?;
    device.expect("ravelin update --status", "no update waits")
}

/// Kills the emulator once the signed image is in its slot, and the root is partly written.
fn cut_the_power_during(device: Device, update: &Path) -> Result<()> {
    let mut ssh = device.ssh("root")?;
    ssh.arg("ravelin update -")
        .stdin(std::fs::File::open(update)?);
    let mut sender = ssh.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let progress = BufReader::new(sender.stderr.take().context("it has no pipe")?);
    let is_midway = progress
        .lines()
        .map_while(Result::ok)
        .any(|line| line.contains(" 30%"));
    device.session.kill()?;
    sender.kill()?;
    sender.wait()?;
    ensure!(is_midway, "the update ended early");
    Ok(())
}

/// Serves `directory` on the host's loopback, which SSH joins to the device's.
fn install_over_http(device: &Device, directory: &Path) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut httpd = HostPrograms::of(&["busybox"])?.command("usr/bin/busybox")?;
    let mut server = httpd
        .args(["httpd", "-f", "-p", &address, "-h"])
        .arg(directory)
        .spawn()?;
    let mut ssh = device.ssh("root")?;
    ssh.args(["-R", &format!("8080:{address}")]);
    let installed = process::output(ssh.arg("rauc install http://127.0.0.1:8080/ravelin.raucb"));
    server.kill()?;
    server.wait()?;
    installed.map(drop)
}

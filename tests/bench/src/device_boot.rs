//! A Debian device's boot, from the kernel's start until sshd signs for its host key.
//!
//! The peer is the same root with no hypervisor, dm-verity, LUKS or TEE. Each side's second boot is
//! measured, by QEMU's own count of instructions on all cores.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use ravelin_boot_slots::{Roots, Slot};
use ravelin_scenarios::{CardFile, Case, Fleet, Invocation, LINUX, Session, partition_table};
use ravelin_tool::linux::{StockKernel, early_system, serial};

use crate::{Row, Suite};

const ROW: &str = "rpi3/device-boot";

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &[ROW],
    measure,
};

const ANSWERED: &str = "sshd has answered";
const PROBE: &str = "\
[Unit]
After=ssh.service
[Service]
ExecStart=sh -c 'ssh-keyscan -T 60 -t ecdsa 127.0.0.1 && echo sshd has answered >/dev/console'
ExecStopPost=systemctl poweroff
[Install]
WantedBy=multi-user.target
";

const NATIVE_MODULES: [&str; 6] = [
    "bcm2835_rng",
    "bcm2835_wdt",
    "bcm2835_dma",
    "bcm2835",
    "crc32c_generic",
    "erofs",
];
const NATIVE_WORDS: &str = "systemd.mask=ravelin-ssh-key.service systemd.mask=tee-supplicant.service \
                            systemd.mask=ravelin-confirm.service";
/// Mounts the root and a plain /var, and gives sshd a host key in a file.
const NATIVE_INIT: &str = r#"
until mount -t erofs -o ro /dev/mmcblk0p1 /mnt 2>/dev/null; do sleep 0.1; done
for place in dev proc sys; do mount -o move /$place /mnt/$place; done
exec switch_root /mnt /bin/sh -ec '
    modprobe ext4
    if ! mount -t ext4 -o noatime /dev/mmcblk0p2 /var 2>/dev/null; then
        mke2fs -q -t ext4 -E nodiscard,lazy_journal_init=1 -d /usr/share/factory/var /dev/mmcblk0p2
        mount -o noatime /dev/mmcblk0p2 /var
        ssh-keygen -q -t ecdsa -N "" -f /var/host_key
        echo "HostKey /var/host_key" >/var/sshd.conf
    fi
    mount --bind /var/sshd.conf /etc/ssh/sshd_config.d/90-ravelin.conf
    exec /usr/lib/systemd/systemd --machine-id=0123456789abcdef0123456789abcdef'
"#;

fn measure(case: &Case) -> Result<Vec<Row>> {
    case.write("probe.service", PROBE)?;
    let card =
        CardFile::made_by(Fleet::new(case)?.release("image", 1, "units = ['probe.service']")?)?;
    let plain = card.duplicate()?;
    let roots = Roots::parse(card.sectors(0..1)?[..].try_into()?).context("it has no roots")?;
    let table = partition_table(&[(LINUX, roots.root(Slot::A)), (LINUX, card.partition(2)?)]);
    File::options()
        .write(true)
        .open(&plain.path)?
        .write_all_at(&table, 0)?;
    let kernel = StockKernel::named("debian-arm64")?;
    let initramfs = early_system(&kernel, &NATIVE_MODULES, &[], NATIVE_INIT)?;
    let initramfs = case.write("native-initramfs", initramfs.to_bytes())?;
    // The device's own command line has these words too.
    let words = serial::close(NATIVE_WORDS, false)?;

    let native = || {
        plain
            .boot(case)
            .arg("--native")
            .flag("--initrd", &initramfs)
            .flag("--append", &words)
    };
    let native = second_boot(native, None)?;
    let ours = second_boot(|| card.boot(case), Some("ravelin: version"))?;
    let row = Row::new(ROW, "instructions", ours).baseline("native", native);
    Ok(vec![row.at_most_times(1.5, "native")])
}

/// Counts from the line `start` of the firmware's log, or else from power-on.
fn second_boot(run: impl Fn() -> Invocation, start: Option<&str>) -> Result<f64> {
    let run = || -> Result<_> {
        let forward = format!("{}:22", ravelin_scenarios::free_port()?);
        Ok(run().flag("--forward", forward).flag("--timeout", "3600"))
    };
    run()?.succeed()?.expect_stdout(ANSWERED)?;
    let mut session = run()?.arg("--icount").spawn()?;
    let mut before = 0.0;
    if let Some(line) = start {
        session.wait_for_log(line)?;
        before = instructions(&session)?;
    }
    session.wait_for(ANSWERED)?;
    Ok(instructions(&session)? - before)
}

fn instructions(session: &Session) -> Result<f64> {
    let answer = session
        .monitor()?
        .execute("query-replay", serde_json::json!({}))?;
    answer["icount"].as_f64().context("QEMU gave no count")
}

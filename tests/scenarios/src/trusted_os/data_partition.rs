//! The store lies on the card's data partition or nowhere, and a shutdown leaves that clean.

use std::fs::File;
use std::os::unix::fs::FileExt;

use ravelin_scenarios::{CardFile, Case, Owner, Result, TEE_FILES, ensure, release};
use ravelin_tool::card::e2fsprogs;
use ravelin_tool::process;

use super::code::*;

/// Where ext4's superblock has its magic number, and the flag that a mounted one keeps set.
const MAGIC_AT: u64 = 1080;
const NEEDS_RECOVERY: (u64, u8) = (1120, 4);

/// Leaves an encfs mount and the partition busy, with a line that nothing has synced.
const LEAVE_BUSY: &str = r#"
ravelin encfs mount /var/lib/optee-client/store /mnt
echo "lines: $(cat /mnt/file | wc -l)"
(cd /var/lib/optee-client; exec 3>>busy 4>>/mnt/file; echo line >&4; : >/tmp/ready; sleep 3600) &
until [ -e /tmp/ready ]; do sleep 0.1; done
"#;

fn expect_clean(card: &CardFile, after: &str) -> Result<()> {
    let (at, mut flags) = (u64::from(card.partition(1)?.start) * 512, [0]);
    File::open(&card.path)?.read_exact_at(&mut flags, at + NEEDS_RECOVERY.0)?;
    ensure!(
        flags[0] & NEEDS_RECOVERY.1 == 0,
        "the partition was left mounted after {after}"
    );
    Ok(())
}

pub fn store_is_written_only_to_the_cards_data_partition(case: &Case) -> Result<()> {
    let (owner, usr) = (Owner::new(case)?, case.tee_files("ask")?);
    let card = owner.flash(&release(owner.build_with_tas(1, "")?)?)?;
    let start = u64::from(card.partition(1)?.start) * 512;
    File::options()
        .write(true)
        .open(&card.path)?
        .write_all_at(&[0; 2], start + MAGIC_AT)?;
    let stick = case.write("stick.img", vec![0; 8 << 20])?;
    process::output(
        e2fsprogs("mke2fs")?
            .args(["-q", "-t", "ext4", "-L", "data"])
            .arg(&stick),
    )?;
    let boot = |script: &[&str]| {
        let run = card
            .boot(case)
            .copy(&usr, TEE_FILES)
            .flag("--timeout", "900");
        run.exec(script.concat())
    };

    let output = boot(&[guest_source!("data_partition.sh"), LEAVE_BUSY])
        .flag("--usb-disk", &stick)
        .succeed()?;
    output.expect_values(&[
        ("unmountable:", &format!("2 {STORAGE_NOT_AVAILABLE} 1 1")),
        ("in RAM:", &format!("{STORAGE_NOT_AVAILABLE} 0")),
        ("read-only:", &format!("{STORAGE_NOT_AVAILABLE} 1")),
        ("mounted:", &format!("0 {ITEM_NOT_FOUND} 200")),
        (
            "unmounted:",
            &format!("{STORAGE_NOT_AVAILABLE} {STORAGE_NOT_AVAILABLE} 1"),
        ),
        ("late:", "0 200"),
    ])?;
    output.expect_stdout("label: /dev/sd")?;
    output.expect_stdout("`ravelin tee mount` mounts its disk")?;
    output.expect_log("has no ravelin.keep")?;
    output.expect_log("file is absent")?;
    expect_clean(&card, "--exec")?;

    let output = boot(&[
        LEAVE_BUSY,
        "echo \"next boot: $(ask check 1)\"; reboot; sleep 600",
    ])
    .output()?;
    output.expect_values(&[("lines:", "1"), ("next boot:", "200")])?;
    output.expect_stderr("the machine reset")?;
    expect_clean(&card, "a reboot")?;

    let mut session = card.boot(case).flag("--timeout", "900").spawn()?;
    session.wait_for(":~# ")?;
    session.send(&format!("{LEAVE_BUSY}cd /mnt; poweroff\n"))?;
    session.finish()?.expect_stdout("lines: 2")?;
    expect_clean(&card, "`poweroff`")
}

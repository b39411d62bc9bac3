//! Where a device's secret comes from, and what a device does without one.

use hmac::{Hmac, Mac};
use ravelin_scenarios::{
    AS_A_BOARD, Case, Invocation, NO_CHIP_WATCHDOG, Output, Owner, Result, ensure, probe_tees,
    release,
};
use ravelin_tool::files;
use sha2::Sha512;

use super::secret::{WRITTEN, holds};

/// Where QEMU puts the device tree, for a small kernel8.img.
pub const FIRMWARES_TREE: (u64, u64) = (128 << 20, 2 << 20);

/// The start of the key that `secret` gives the probe TEE, as the guest prints it.
pub fn key_from(secret: &[u8]) -> Result<String> {
    let mac = Hmac::<Sha512>::new_from_slice(secret)?.chain_update(b"ravelin tee name\0probe0\0");
    let key = mac.finalize().into_bytes();
    Ok(format!("{:x}", u64::from_le_bytes(key.as_chunks().0[0])))
}

pub fn expect_no_key(output: &Output, reason: &str) -> Result<()> {
    output.expect_values(&[("key:", "none"), ("device:", &"0".repeat(32))])?;
    output.expect_log(&format!("this device has no secret: {reason}"))
}

pub fn run_hands_in_a_secret_and_without_one_there_is_no_key(case: &Case) -> Result<()> {
    let (guest, config) = (
        case.guest("update")?,
        case.config(&(probe_tees(1) + NO_CHIP_WATCHDOG))?,
    );
    let with = |run: Invocation, words| {
        let run = run.flag("--kernel", &guest).flag("--config", &config);
        run.flag("--append", words)
    };

    // While it runs, the secret is in the hypervisor's memory, and in no file beside the image.
    let first = with(case.run(), "tee stay");
    let out = first.dir().to_owned();
    let mut session = first.spawn()?;
    session.wait_for("staying")?;
    let [kept] = &files::walk(case.path("state"))?[..] else {
        anyhow::bail!("expected one file in the state directory");
    };
    let (secret, mut monitor) = (files::read(kept)?, session.monitor()?);
    for (index, &(start, size)) in WRITTEN.iter().chain([&FIRMWARES_TREE]).enumerate() {
        let is_there = holds(&monitor.read_memory(start, size)?, &secret);
        ensure!(is_there == (index == 0), "at {start:#x}: {is_there}");
    }
    let key = key_from(&secret)?;
    session.kill()?.expect_values(&[("key:", &key)])?;
    for file in files::walk(&out)? {
        let is_there = holds(&files::read(&file)?, &secret);
        ensure!(!is_there, "it is in {}", file.display());
    }

    let again = case.tool("run").args(["--board=rpi3", "--timeout=900"]);
    let again = with(again.flag("--out", &out), "tee").succeed()?;
    again.expect_values(&[("key:", &key)])?;
    let other = with(case.run(), "tee").succeed()?;
    ensure!(other.value("key:")? != key, "two devices are alike");

    let zeros = case.write("zeros", [0; 32])?;
    let known = || with(case.run(), "tee").flag("--device-secret", &zeros);
    let output = known().succeed()?;
    output.expect_values(&[("key:", &key_from(&[0; 32])?)])?;
    output.expect_log("anyone can work out")?;

    // A board takes no secret from its device tree, and uses nothing in its place.
    let on_a_board = with(case.run_same_device()?, "tee").qemu(AS_A_BOARD);
    expect_no_key(&on_a_board.succeed()?, "a kernel8.img has none")
}

pub fn secret_made_in_the_emulator_gives_no_key_on_a_board(case: &Case) -> Result<()> {
    let (owner, config) = (
        Owner::new(case)?,
        case.config(&(probe_tees(1) + NO_CHIP_WATCHDOG))?,
    );
    let tried = owner.flash(&release(
        owner.build_small(1, "tee").flag("--config", config),
    )?)?;
    let untried = tried.duplicate()?;
    let boot = tried.boot(case).flag("--device-secret", &owner.key);
    boot.refuse("keeps a secret of its own")?;

    let output = tried.boot(case).succeed()?;
    output.expect_log("making the device's secret, for the emulator only")?;
    let key = key_from(&tried.secret()?)?;
    output.expect_values(&[("key:", &key)])?;
    let output = tried.boot(case).qemu(AS_A_BOARD).succeed()?;
    expect_no_key(&output, "the card made it in the emulator")?;
    let output = tried.boot(case).succeed()?;
    output.expect_values(&[("key:", &key)])?;

    // The control: a secret that a board made serves there, and in the emulator too.
    let on_a_board = untried.boot(case).qemu(AS_A_BOARD).succeed()?;
    let key = key_from(&untried.secret()?)?;
    on_a_board.expect_values(&[("key:", &key)])?;
    let output = untried.boot(case).succeed()?;
    output.expect_values(&[("key:", &key)])?;

    // A secret that cannot be read is not replaced, by a new one or by zeros.
    let damaged = untried.damage_secret()?;
    expect_no_key(&untried.boot(case).succeed()?, "both copies")?;
    ensure!(untried.secret()? == damaged, "the secret was replaced");
    Ok(())
}

pub fn linux_without_a_secret_says_why_and_does_the_rest(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        try() { name=$1; shift; out=$(echo data | ravelin "$@" 2>&1); echo "$name: $?" $out; }
        try memory kv put --memory name value
        try pcrs utpm read
        try stored kv put name value
        try seal utpm seal --out /tmp/blob
        try identity identity
        try encfs encfs mount /tmp/store /mnt
        echo "log: $(ravelin log | grep -m 1 'no secret')"
    "#;
    let run = case.run().flag("--config", case.config(NO_CHIP_WATCHDOG)?);
    let output = run.qemu(AS_A_BOARD).exec(SCRIPT).succeed()?;
    let refusal = "this device has no secret, and so no keys or secure storage";
    for (label, status, text) in [
        ("memory:", "0", ""),
        ("pcrs:", "0", ""),
        ("stored:", "1", refusal),
        ("seal:", "1", refusal),
        ("identity:", "1", refusal),
        ("encfs:", "1", refusal),
        ("log:", "", "boot a card made by `cargo xtask image`"),
    ] {
        let value = output.value(label)?;
        let matches = value.starts_with(status) && value.contains(text);
        output.check(matches, format_args!("expected {label} {status} {text}"))?;
    }
    Ok(())
}

//! The stock vault, on QEMU's flash. boards/zynq-7010/tasks/tests has the power cuts.

use std::path::Path;

use ravelin_scenarios::{Case, Invocation, Output, Result};
use ravelin_tool::{files, workspace};

const VAULT_START: usize = 15 << 20;

fn expect_boot(output: &Output, number: u32) -> Result<()> {
    output.expect_stdout(&format!("in segment 1, boot {number}"))?;
    output.expect_stdout(&format!("in segment 2, boot {number}"))
}

fn holds(bytes: &[u8], text: &[u8]) -> bool {
    bytes.windows(text.len()).any(|window| window == text)
}

fn with_new_key(case: &Case, run: Invocation) -> Result<Invocation> {
    let key = case.path("new.pem");
    case.tool("keygen").flag("--out", &key).succeed()?;
    Ok(run.flag("--key", key))
}

pub fn vault_keeps_secrets_across_resets_and_keys_for_one_device(case: &Case) -> Result<()> {
    let run = |out: &str| {
        let run = case.tool("run").flag("--board", super::BOARD);
        run.flag("--out", case.path(out))
            .flag("--timeout", "300")
            .env("XDG_STATE_HOME", case.path("state"))
    };
    // Without --icount, the kernel's clock wraps as it does on a board.
    expect_boot(&run("device").succeed()?, 1)?;
    let output = with_new_key(case, run("device").arg("--icount"))?.succeed()?;
    expect_boot(&output, 2)?;

    let flash = case.path("device/flash.bin");
    let kept = files::read(&flash)?;
    let (before, vault) = kept.split_at(VAULT_START);
    output.check(
        before.iter().all(|&byte| byte == 0xff) && !holds(vault, b"boots"),
        "expected the name to be hidden, and the rest of the flash to be untouched",
    )?;

    let other = run("other device").flag("--flash", &flash);
    let output = other.arg("--icount").output()?;
    output.expect_stdout("alpha: vault: FAILED")?;
    output.check(
        files::read(&flash)? == kept,
        "expected the flash to be unchanged",
    )
}

/// Each fixture is the start of the flash's last mebibyte, after one boot of the stock system.
pub fn vault_opens_every_released_format(case: &Case) -> Result<()> {
    let root = workspace::root()?;
    let flash_with = |fixture: &str| {
        let mut flash = vec![0xff; VAULT_START];
        flash.extend(files::read(
            root.join("boards/zynq-7010/tasks/fixtures").join(fixture),
        )?);
        flash.resize(16 << 20, 0xff);
        case.write(fixture, flash)
    };
    let secret = case.write("secret", [2; 32])?;
    let run = |flash: &Path| {
        let run = case.run().flag("--flash", flash);
        run.flag("--device-secret", &secret).arg("--icount")
    };

    let flash = flash_with("vault-1.bin")?;
    let old_key = root.join("xtask/tests/fixtures/key-1.pem");
    let output = run(&flash).flag("--encryption-key", old_key).succeed()?;
    expect_boot(&output, 2)?;
    output.check(
        !holds(&files::read(&flash)?[VAULT_START..], b"RVLSTORE"),
        "expected the first format to be erased",
    )?;
    expect_boot(&run(&flash).succeed()?, 3)?;

    expect_boot(&run(&flash_with("vault-2.bin")?).succeed()?, 2)
}

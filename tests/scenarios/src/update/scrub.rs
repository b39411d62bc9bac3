//! What one boot leaves in RAM for the next, after a reset that gave it no chance to wipe.

use std::path::PathBuf;

use ravelin_scenarios::{
    CardFile, Case, Invocation, NO_CHIP_WATCHDOG, Owner, Result, ensure, probe_tees, release,
};
use serde_json::json;

use super::secret::{WRITTEN, holds};

/// Release 1 has a TEE, and installs release 2, which has none and lies elsewhere. All that was the
/// first one's hypervisor and TEE is then the second one's guest's.
pub fn release_that_installs_another_layout(owner: &Owner) -> Result<PathBuf> {
    let moved = owner
        .case
        .config("tee = []\nhypervisor.address = 0x2000_0000")?;
    let second = release(owner.build_small(2, "hang").flag("--config", moved))?;
    let first = owner.build_small(1, "tee stay").flag("--initrd", second);
    release(first.flag(
        "--config",
        owner.case.config(&(probe_tees(1) + NO_CHIP_WATCHDOG))?,
    ))
}

/// Boots a card with that release, and resets it as the chip's watchdog would.
pub fn expect_nothing_after_a_sudden_reset(case: &Case, card: &CardFile) -> Result<()> {
    let mut session = card.boot(case).arg("--reboot").spawn()?;
    let printed = session.wait_for("staying")?;
    let key = printed.lines().find_map(|line| line.strip_prefix("key: "));
    let key = u64::from_str_radix(key.unwrap_or_default().trim(), 16)?.to_le_bytes();
    let mut monitor = session.monitor()?;
    let [hypervisor, page, tee, _] = WRITTEN;
    for (traces, is_expected) in [("before", true), ("after", false)] {
        let mut read = |(start, size)| monitor.read_memory(start, size);
        let found = [
            holds(&read(hypervisor)?, &card.secret()?),
            holds(&read(tee)?, &key),
            read(page)?[0] != 0,
        ];
        ensure!(found == [is_expected; 3], "{traces} the reset: {found:?}");
        if is_expected {
            monitor.execute("system_reset", json!({}))?;
            session.wait_for("running: 2")?;
        }
    }
    Ok(())
}

pub fn next_image_finds_nothing_of_the_last_after_a_sudden_reset(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&release_that_installs_another_layout(&owner)?)?;
    expect_nothing_after_a_sudden_reset(case, &card)
}

pub fn shim_zeros_what_an_earlier_boot_left(case: &Case) -> Result<()> {
    /// Free RAM, where a hypervisor could have started.
    const ADDRESS: u64 = 0x9000_0000;
    let left = format!("loader,addr={ADDRESS:#x},data=0x55,data-len=1");
    let run = || -> Result<Invocation> {
        let run = case.run_guest("update", "tee = []\nqemu.cores = 1")?;
        Ok(run.qemu(["-device", &left]).dump(ADDRESS, 1))
    };
    // The control: with no shim, it stays.
    let native = run()?.args(["--native", "--timeout", "2"]).output()?;
    native.check(native.dump(0)? == [0x55], "nothing was left to zero")?;
    let output = run()?.succeed()?;
    output.check(output.dump(0)? == [0], "it is still there")
}

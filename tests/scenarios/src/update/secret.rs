//! The device's secret, looked for from the host.

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{Case, HYPERVISOR, Result, ensure};

use super::cards::{CardFile, Owner, release};

const HYPERVISOR_SIZE: u64 = 2 << 20;
/// All the guest RAM that the loader writes for a small image: its own, and the top of the guest's.
const GUEST_RAM: [(u64, u64); 2] = [(0, 4 << 20), (HYPERVISOR - (12 << 20), 12 << 20)];

/// Whether any quarter of the secret is there, as stored or as SHA-512 loads it.
fn holds(memory: &[u8], secret: &[u8]) -> bool {
    let quarters = secret.as_chunks::<8>().0.iter();
    let mut forms = quarters.flat_map(|&bytes| [bytes, u64::from_be_bytes(bytes).to_le_bytes()]);
    forms.any(|form| memchr::memmem::find(memory, &form).is_some())
}

pub fn secret_is_made_once_and_wiped_from_ram(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let staying = release(owner.build_small(1, "stay"))?;
    let first_boot = |card: &CardFile| -> Result<Vec<u8>> {
        let mut session = card.boot(case).spawn()?;
        session.wait_for("staying")?;
        let (secret, mut monitor) = (card.secret()?, session.monitor()?);
        let hypervisor = monitor.read_memory(HYPERVISOR, HYPERVISOR_SIZE)?;
        ensure!(holds(&hypervisor, &secret), "the hypervisor lacks it");
        for (start, size) in GUEST_RAM {
            let memory = monitor.read_memory(start, size)?;
            ensure!(!holds(&memory, &secret), "it is left after {start:#x}");
        }
        monitor.human("system_reset")?;
        session.finish()?.expect_log("making the device's secret")?;
        Ok(secret)
    };
    let (card, twin) = (owner.flash(&staying)?, owner.flash(&staying)?);
    let secret = first_boot(&card)?;
    ensure!(secret != first_boot(&twin)?, "two devices share a secret");

    let mut names = Vec::new();
    for (words, ending) in [("", "powered off"), ("reboot", "machine reset")] {
        card.install(&release(owner.build_small(1, words))?)?;
        let mut run = card.boot(case).dump(HYPERVISOR, HYPERVISOR_SIZE);
        for (start, size) in GUEST_RAM {
            run = run.dump(start, size);
        }
        let output = run.succeed()?;
        output.expect_stderr(ending)?;
        for index in 0..=GUEST_RAM.len() {
            output.check(!holds(&output.dump(index)?, &secret), "it is still in RAM")?;
        }
        names.push(output.value("device:")?.to_owned());
    }
    ensure!(card.secret()? == secret, "the secret changed");
    ensure!(
        names[0] == names[1] && names[0] != "0".repeat(32),
        "{names:?}"
    );
    Ok(())
}

pub fn guest_reaches_secret_and_slots_only_without_the_guard(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    for guarded in [true, false] {
        let config = case.config(&format!("guards.sd = {guarded}"))?;
        let card = owner.flash(&release(
            owner.build_small(1, "pry").flag("--config", config),
        )?)?;
        let first = card.device()?.layout().slot(Slot::A).start;
        let before = card.sectors(first..first + 1)?;
        let output = card.boot(case).succeed()?;
        output.expect_stdout(&format!("secret seen: {}", !guarded))?;
        let kept = card.sectors(first..first + 1)? == before;
        output.check(kept == guarded, format_args!("the slot was kept: {kept}"))?;
    }
    Ok(())
}

//! The device's secret, looked for from the host.

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{
    CardFile, Case, HYPERVISOR, Invocation, Owner, Result, ensure, probe_tees, release,
};

/// Every start and size of RAM that a boot of a small image writes. First is the hypervisor's;
/// then the page that the guest gives its TEE, the TEE with the loader's heap, and the loader.
pub const WRITTEN: [(u64, u64); 4] = [
    (HYPERVISOR, 2 << 20),
    (0x1000_0000, 4096),
    (HYPERVISOR - (16 << 20), 16 << 20),
    (0, 4 << 20),
];

/// Whether the secret's start is there: plain or padded for HMAC, as stored or as SHA-512 loads it.
pub fn holds(memory: &[u8], secret: &[u8]) -> bool {
    let word = u64::from_le_bytes(secret.as_chunks().0[0]);
    let padded = [0, 0x36, 0x5c].map(|pad| word ^ u64::from_le_bytes([pad; 8]));
    let mut forms = padded
        .iter()
        .flat_map(|word| [word.to_le_bytes(), word.to_be_bytes()]);
    forms.any(|form| memchr::memmem::find(memory, &form).is_some())
}

pub fn secret_is_made_once_and_wiped_from_ram(case: &Case) -> Result<()> {
    let (owner, config) = (Owner::new(case)?, case.config(&probe_tees(1))?);
    let with =
        |version, words| release(owner.build_small(version, words).flag("--config", &config));
    // The control: while the board runs, each secret is where it belongs, and only there.
    let first_boot = |card: &CardFile| -> Result<(Vec<u8>, [u8; 8])> {
        let mut session = card.boot(case).spawn()?;
        session.wait_for("staying")?;
        let mut monitor = session.monitor()?;
        let memory = WRITTEN.map(|(start, size)| monitor.read_memory(start, size));
        let memory = Result::<Vec<_>>::from_iter(memory)?;
        let (output, secret) = (session.kill()?, card.secret()?);
        output.expect_log("making the device's secret")?;
        let found = Vec::from_iter(memory.iter().map(|memory| holds(memory, &secret)));
        ensure!(found == [true, false, false, false], "found in {found:?}");
        let key = u64::from_str_radix(output.value("key:")?, 16)?.to_le_bytes();
        ensure!(
            memory[1][0] == 1 && holds(&memory[2], &key),
            "the TEE has nothing"
        );
        Ok((secret, key))
    };
    let card = owner.flash(&with(1, "tee stay")?)?;
    let twin = first_boot(&card.duplicate()?)?;
    let (secret, key) = first_boot(&card)?;
    ensure!(secret != twin.0 && key != twin.1, "two devices are alike");

    for (version, words, ending) in [
        (2, "tee", "powered off"),
        (3, "tee reboot", "machine reset"),
    ] {
        card.install(&with(version, words)?)?;
        let dump = |run: Invocation, (start, size)| run.dump(start, size);
        let output = WRITTEN.into_iter().fold(card.boot(case), dump).succeed()?;
        output.expect_stderr(ending)?;
        output.expect_stdout(&format!("key: {:x}", u64::from_le_bytes(key)))?;
        // The guest was told the key, so its RAM and its saved registers may keep that.
        for (index, secret) in [(0, &secret[..]), (2, &secret), (3, &secret), (2, &key)] {
            let is_gone = !holds(&output.dump(index)?, secret);
            output.check(is_gone, format_args!("a secret is left in dump {index}"))?;
        }
        output.check(output.dump(1)? == [0; 4096], "the TEE's page is left")?;
    }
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

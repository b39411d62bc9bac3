//! What an image lets in, by who it is for: TAs under each key, a shell, and SysRq.

use std::path::PathBuf;
use std::time::Duration;

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{
    Case, Invocation, Owner, PROBE_TA, Result, Scenario, TEE_FILES, ensure, keygen, release,
    scenario,
};
use ravelin_tool::files;
use ravelin_tool::linux::SHELL_BANNER;
use ravelin_tool::linux::serial::CLOSED_BANNER;
use ravelin_tool::qemu::{Event, Qemu};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", test_key_is_trusted_under_run_and_not_by_a_build),
    scenario!("rpi3", owners_card_runs_its_program_and_has_no_shell).slow(),
    scenario!("hikey", product_ignores_typing_and_sysrq).slow(),
];

/// Calls the probe TA as signed by each key. It answers 1 if it loads.
const LOAD_TAS: &str = r#"
for key in test development; do
    cp /usr/$key.ta /usr/lib/optee_armtz/7e57c0de-*.ta
    echo "$key key: $(ask login)"
done
"#;
/// TEE_ERROR_SECURITY.
const REFUSED: &str = "0xffff000f";
/// Only a shell turns the first into the second.
const TYPED: (&str, &str) = ("echo way$((1 + 1))in\n", "way2in");

fn tas_under_each_key(case: &Case) -> Result<PathBuf> {
    let usr = case.tee_files("ask")?;
    for (name, flags) in [("test.ta", &["--test-key"][..]), ("development.ta", &[])] {
        files::write(usr.join(name), files::read(case.ta(PROBE_TA, flags)?)?)?;
    }
    Ok(usr)
}

fn test_key_is_trusted_under_run_and_not_by_a_build(case: &Case) -> Result<()> {
    let usr = tas_under_each_key(case)?;
    let output = case.run().copy(&usr, TEE_FILES).exec(LOAD_TAS).succeed()?;
    output.expect_values(&[("test key:", "1"), ("development key:", "1")])?;

    let build = case.build().copy(&usr, TEE_FILES);
    let build = build.flag("--start", format!("{LOAD_TAS} poweroff -f"));
    let out = build.succeed()?.dir;
    let mut machine = Qemu::aarch64("raspi3b", 2, case.path("build.log"))?
        .option("-kernel", out.join("kernel8.img"))
        .option("-dtb", out.join("bcm2837-rpi-3-b.dtb"))
        .timeout(Duration::from_secs(900))
        .start()?;
    let mut console = String::new();
    while let Event::Output { port, bytes } = machine.next_event()? {
        machine.record(&bytes);
        if port == 1 {
            console += &String::from_utf8_lossy(&bytes);
        }
    }
    for text in [&format!("test key: {REFUSED}"), "development key: 1"] {
        ensure!(console.contains(text), "expected {text:?} in:\n{console}");
    }
    Ok(())
}

fn owners_card_runs_its_program_and_has_no_shell(case: &Case) -> Result<()> {
    let program = format!(
        "[ -e /tmp/failed ] || {{ touch /tmp/failed; exit 3; }}
        {LOAD_TAS}
        ravelin confirm
        echo \"sysrq: $(cat /proc/sys/kernel/sysrq)\"
        reboot"
    );
    let owner = Owner::new(case)?;
    let card = owner.flash(&release(owner.build_small(1, ""))?)?;
    let update = owner.build_closed(2).flag("--start", program);
    let update = update.flag("--config", case.config("update.confirm-timeout = 3600")?);
    card.install(&release(update.copy(tas_under_each_key(case)?, TEE_FILES))?)?;
    card.boot(case)
        .exec("true")
        .refuse("build it with --shell")?;

    let mut session = card.boot(case).spawn()?;
    session.wait_for(CLOSED_BANNER)?;
    session.send(TYPED.0)?;
    let output = session.finish()?;
    output.expect_stdout("failed with status 3")?;
    output.expect_values(&[
        ("test key:", REFUSED),
        ("development key:", REFUSED),
        ("sysrq:", "0"),
    ])?;
    output.check(!output.stdout.contains(TYPED.1), "a shell answered")?;
    ensure!(card.device()?.state()?.confirmed_slot() == Slot::B);
    Ok(())
}

/// On `virt`, because the Pi's mini UART cannot tell a break.
fn product_ignores_typing_and_sysrq(case: &Case) -> Result<()> {
    const SYNCED: &str = "sysrq: Emergency Sync";
    const TICK: &str = "still here";
    // Types a command, and then a break and SysRq's `s`. After each it waits for these texts.
    let try_both = |run: Invocation, banner: &str, waits: [&[&str]; 2]| -> Result<[bool; 2]> {
        let mut session = run.spawn()?;
        session.wait_for(banner)?;
        session.send(TYPED.0)?;
        for text in waits[0] {
            session.wait_for(text)?;
        }
        session.monitor()?.human("chardev-send-break port1")?;
        session.send("s")?;
        for text in waits[1] {
            session.wait_for(text)?;
        }
        let stdout = session.kill()?.stdout;
        Ok([TYPED.1, SYNCED].map(|answer| stdout.contains(answer)))
    };
    let answers = try_both(case.run(), SHELL_BANNER, [&[TYPED.1], &[SYNCED]])?;
    ensure!(answers == [true; 2], "the control gave {answers:?}");

    // With SysRq off, Linux says nothing of a break, so the guest's own ticks mark the time.
    let product = case
        .run()
        .arg("--production")
        .flag("--key", keygen(case, "key")?);
    let product = product.flag("--start", format!("while sleep 3; do echo {TICK}; done"));
    let answers = try_both(product, CLOSED_BANNER, [&[TICK], &[TICK; 3]])?;
    ensure!(
        answers == [false; 2],
        "a shell and SysRq answered: {answers:?}"
    );
    Ok(())
}

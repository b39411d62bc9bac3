//! The key-value store, and what every command says when the driver or the supplicant is missing.

use ravelin_scenarios::{Case, Owner, Result, TEE_FILES, release};

pub fn kv_keeps_logins_apart_and_runs_its_workloads(case: &Case) -> Result<()> {
    let output = case.run().exec(guest_source!("kv.sh")).succeed()?;
    output.expect_values(&[
        ("own:", "stored kept"),
        ("another user:", "1 1 1"),
        ("side by side:", "stored theirs"),
        ("in the group:", "shared"),
        ("not in it:", "3"),
        ("largest:", "same same 1"),
        ("quota:", "1 kept"),
        ("deleted:", "0 1 1"),
        ("on the disk:", "0"),
        ("workloads:", "put get del mix20 mix50"),
        ("no supplicant:", "3 3 kept"),
        ("no driver:", "3 3 3 3"),
    ])?;
    for text in [
        "there is no key `name` in secure storage",
        "a login can keep 2 MiB",
        "start it with `ravelin tee start`",
    ] {
        output.expect_stderr(text)?;
    }
    Ok(())
}

pub fn only_persistent_keys_outlive_a_reboot(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&release(owner.build(1))?)?;
    card.boot(case)
        .exec("ravelin kv put name stored && ravelin kv put --memory name kept")
        .succeed()?;
    let output = card
        .boot(case)
        .exec("ravelin kv get name; ravelin kv get --memory name")
        .output()?;
    output.expect_stdout("stored")?;
    output.expect_stderr("there is no key `name` in memory")
}

/// The probe TA, signed by the same key, is the control.
pub fn no_file_stands_in_for_an_app_that_the_image_lacks(case: &Case) -> Result<()> {
    let (usr, file) = (case.tee_files("ask")?, case.ta("ravelin-kv", &[])?);
    let file_name = file.file_name().unwrap_or_default().display().to_string();
    let run = case
        .run()
        .flag("--config", case.config("trusted-os.apps = ['UTPM']")?);
    let run = run
        .copy(usr, TEE_FILES)
        .copy(&file, &format!("/usr/lib/optee_armtz/{file_name}"));
    let output = run
        .exec("ravelin identity && echo probe: $(ask nothing) && ravelin kv put name value")
        .output()?;
    output.expect_values(&[("probe:", "0")])?;
    output.expect_stdout("BEGIN PUBLIC KEY")?;
    output.expect_status(4)?;
    output.expect_stderr("this image has no kv; add it to trusted-os.apps")
}

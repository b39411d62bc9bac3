//! Which TAs run, and what a TA, a client or a supplicant that fails can harm.

use std::path::PathBuf;

use ravelin_scenarios::{Case, Context, PROBE_TA, Result, TEE_FILES, XTEST};
use ravelin_tool::provision::{self, Gcc};
use ravelin_tool::{files, process, trusted_os, workspace};

use super::code::*;

pub const C_TA: &str = "5d3c9a14-7e62-4b08-a1f5-0c8e2d6b4f37";

/// The C example's ELF file, built as docs/guides/tee.md does it.
pub fn build_c_ta(case: &Case) -> Result<PathBuf> {
    let gcc = Gcc::Arm64Linux.path()?.display().to_string();
    let mut make = process::command(provision::system_program("make", &["make"])?);
    make.arg("-C")
        .arg(workspace::root()?.join("examples/c-ta"))
        .arg(format!("CROSS_COMPILE={}", gcc.trim_end_matches("gcc")))
        .arg(format!(
            "TA_DEV_KIT_DIR={}",
            trusted_os::dev_kit()?.display()
        ))
        .arg(format!("O={}", case.path("c-ta").display()));
    process::output(make.arg("elf"))?;
    Ok(case.path(&format!("c-ta/{C_TA}.stripped.elf")))
}

pub fn tas_are_verified_and_fail_alone(case: &Case) -> Result<()> {
    let (usr, own, foreign) = (
        case.tee_files("ask")?,
        case.rsa_key("own.pem")?,
        case.rsa_key("foreign.pem")?,
    );
    let put = |name: &str, ta| files::write(usr.join(name), files::read(ta)?);
    put(
        &format!("lib/optee_armtz/{C_TA}.ta"),
        case.ta(&build_c_ta(case)?.to_string_lossy(), &[])?,
    )?;
    put("foreign.ta", case.ta(PROBE_TA, &["--key", &foreign])?)?;
    put(
        "newer.ta",
        case.ta(PROBE_TA, &["--key", &own, "--ta-version", "2"])?,
    )?;
    // The quota is out of reach, so that the probe can exhaust the TEE itself.
    let config = format!(
        "[trusted-os]\nmemory = '4552 KiB'\napps = []\nquota.memory = '1 GiB'\n\
         ta-keys = ['development', '{own}']\nbuilt-in = ['ravelin-ta-example']"
    );
    let run = case
        .run()
        .flag("--config", case.config(&config)?)
        .copy(usr, TEE_FILES);
    let output = run.exec(guest_source!("tas.sh")).succeed()?;
    output.expect_values(&[
        (
            "beside OP-TEE's store:",
            &format!("{STORAGE_NOT_AVAILABLE} dirf.db theirs"),
        ),
        ("built in:", "1 2"),
        ("in C:", "42"),
        ("login:", "1"),
        ("keys:", "same different"),
        ("missing:", ITEM_NOT_FOUND),
        ("own word:", "7"),
        ("kernel's word:", TARGET_DEAD),
        ("panic:", TARGET_DEAD),
        ("misuse:", "survived"),
        ("hoards:", "refused, then as many again"),
        ("beside a long call:", "3 served, 20 ticks"),
        ("unchecked:", &format!("42 {ACCESS_DENIED} {ACCESS_DENIED}")),
        ("checked:", "42 0"),
        ("stored:", "5000 3000 ravelin.db"),
        ("in the clear:", "RVLSTORE"),
        (
            "damaged blocks:",
            &format!("{CORRUPT_OBJECT},5000,2 3000,{CORRUPT_OBJECT},2 3000,5000,2"),
        ),
        ("bytes back:", "5000"),
        ("full disk:", &format!("{STORAGE_NO_SPACE} 5000")),
        ("room again:", "0 2000"),
        ("after starving:", "5000 all back"),
        ("damaged:", SECURITY),
        ("cut short:", SECURITY),
        ("foreign:", SECURITY),
        ("crammed:", STORAGE_NO_SPACE),
        (
            "unrecorded:",
            &format!("5000 {STORAGE_NO_SPACE} {ACCESS_DENIED}"),
        ),
        ("newer:", "0 same 42"),
        ("downgraded:", ACCESS_CONFLICT),
    ])?;
    output.check(
        output.value("manifest:")?.parse::<u32>()? > 64,
        "expected a manifest",
    )?;
    output.check(
        (1000..3000).contains(&output.value("starved:")?.parse::<u32>()?),
        "expected some keys to be filled, and more to be refused than the reserve could hold",
    )?;
    for text in [
        "such as OP-TEE's",
        "the count is 2",
        "doubling 21",
        "as asked, with 5",
        "address 0xd0000000",
        "it is damaged",
        "no key in board.toml",
        "version 0 is older than 2",
    ] {
        output.expect_log(text)?;
    }
    Ok(())
}

pub fn killed_clients_and_supplicants_leave_the_store_whole(case: &Case) -> Result<()> {
    let run = case.run().copy(case.tee_files("ask")?, TEE_FILES);
    run.exec(guest_source!("kills.sh"))
        .succeed()?
        .expect_values(&[
            ("nested:", &format!("8 {OUT_OF_MEMORY} 8")),
            ("new supplicant:", "5000"),
            ("killed while waiting:", "5000"),
            ("killed while writing:", "5000, 1 open, 0 busy"),
            ("supplicant killed while writing:", "5000 300"),
            ("supplicant replaced during a call:", "100"),
            ("missing:", &format!("{STORAGE_NOT_AVAILABLE} 0")),
            ("older:", &format!("{CORRUPT_OBJECT} untouched")),
            ("latest:", "400"),
        ])
}

/// The second boot has a boot loader that gives no seed.
pub fn default_guest_has_the_tee_ready(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        echo "stored: $(ask fill 1 5000) $(ask check 1)"
        echo "random: $(ask random) $(ask random)"
        echo "login: $(ask login)"
    "#;
    let usr = case.tee_files("ask")?;
    let run = || case.run().copy(&usr, TEE_FILES);
    let output = run()
        .flag("--package", XTEST)
        .exec(format!(
            "{SCRIPT} xtest -t regression 1004 1009 1012 1019 5006 6001"
        ))
        .succeed()?;
    output.expect_values(&[("stored:", "5000 5000")])?;
    output.expect_stdout("6 test cases of which 0 failed")?;
    let random = output.value("random:")?.split_once(' ');
    output.check(
        random.is_some_and(|(a, b)| a != b),
        "expected two random numbers",
    )?;

    let mut tree = files::read(output.dir.join("virt.dtb"))?;
    let name = tree.windows(8).position(|text| text == b"rng-seed");
    tree[name.context("QEMU's tree has no seed")?] = b'x';
    let tree = case.write("seedless.dtb", tree)?;
    let output = run().flag("--dtb", tree).exec(SCRIPT).succeed()?;
    output.expect_values(&[
        (
            "stored:",
            &format!("{STORAGE_NOT_AVAILABLE} {STORAGE_NOT_AVAILABLE}"),
        ),
        ("random:", &format!("{NOT_SUPPORTED} {NOT_SUPPORTED}")),
        ("login:", "1"),
    ])?;
    output.expect_log("no /chosen/rng-seed")
}

pub fn keys_and_drivers_are_checked_at_build(case: &Case) -> Result<()> {
    let output = case.build().flag("--guest", "debian-armhf").succeed()?;
    output.expect_stderr("found no OP-TEE driver")?;
    let config = case.config("trusted-os.ta-keys = ['test']")?;
    let output = case.build().flag("--config", config).succeed()?;
    output.expect_stderr("anyone can sign TAs")?;

    case.tool("keygen")
        .flag("--out", case.path("key"))
        .succeed()?;
    let production = || {
        case.build()
            .arg("--production")
            .flag("--key", case.path("key"))
    };
    let output = production().succeed()?;
    output.expect_stderr("only built-in TAs will run")?;
    output.check(
        !output.stderr.contains("no OP-TEE driver"),
        "the stock guest has the driver",
    )?;
    let test_key = trusted_os::dev_kit()?.join("keys/default_ta.pem");
    let config = case.config(&format!("trusted-os.ta-keys = ['{}']", test_key.display()))?;
    production()
        .flag("--config", config)
        .refuse("refuses OP-TEE's test key")?;
    case.tool("ta")
        .arg(case.path("key"))
        .refuse("neither a .ta file nor an ELF file")
        .map(drop)
}

//! TAs of each kind that OP-TEE's dev kit builds.

use std::path::{Path, PathBuf};

use ravelin_optee_abi::{Uuid, ta};
use ravelin_scenarios::{Case, Output, Owner, PROBE_TA, Result, TEE_FILES, XTEST, release};
use ravelin_tool::provision::{self, Gcc};
use ravelin_tool::trusted_os::{self, Ta, TaSigner};
use ravelin_tool::{files, process, workspace};

use super::code::*;

const LIBRARY: Uuid = Uuid::from_text("7e57c0de-0002-4a11-8b0b-e5e1f7a900ff");

/// `kind NUMBER ACTION [ARGUMENT]` calls one build of tests/guests/tee/kinds.
pub const KIND: &str = r#"
count=0 thread_local=1 constructed=2 panic=3 store=4 load=5 compute=6 cxx=7 make_keys=8 sum_keys=9
kind() { ask 7e57c0de-0002-4a11-8b0b-e5e1f7a9000$1 $2 $3; }
"#;

/// A dev kit, and the compiler that goes with it.
pub struct Kit(PathBuf, Gcc);

fn prefix(gcc: Gcc) -> Result<String> {
    Ok(gcc
        .path()?
        .display()
        .to_string()
        .trim_end_matches("gcc")
        .to_owned())
}

fn make() -> Result<std::process::Command> {
    Ok(process::command(provision::system_program(
        "make",
        &["make"],
    )?))
}

fn uuid(number: u32) -> String {
    format!("7e57c0de-0002-4a11-8b0b-e5e1f7a9000{number}")
}

fn installed(case: &Case, uuid: impl std::fmt::Display) -> PathBuf {
    case.path(&format!("usr/lib/optee_armtz/{uuid}.ta"))
}

impl Kit {
    pub fn debians() -> Result<Self> {
        Ok(Self(trusted_os::dev_kit()?, Gcc::Arm64Linux))
    }

    /// Debian packages none for AArch32, so this builds its source, with little of Mbed TLS.
    fn for_aarch32() -> Result<Self> {
        let built = provision::cached("optee-kit-arm32", "OP-TEE's 32-bit dev kit", |out| {
            let mut make = make()?;
            make.arg("-C").arg(provision::debian_source("optee-os")?);
            make.args([
                "PLATFORM=vexpress-qemu_armv8a",
                "CFG_USER_TA_TARGETS=ta_arm32",
            ])
            .args([
                "CFG_BUILD_IN_TREE_TA=n",
                "SRCS_X509=",
                "SRCS_TLS=",
                "SRCS_PSA=",
            ])
            .arg("SRCS_CRYPTO=bignum.c bignum_core.c constant_time.c platform_util.c")
            .arg(format!("CROSS_COMPILE={}", prefix(Gcc::ArmhfLinux)?))
            .arg(format!("CROSS_COMPILE64={}", prefix(Gcc::Arm64Linux)?))
            .arg(format!("O={}", out.display()));
            process::output(make.arg("ta_dev_kit")).map(drop)
        })?;
        Ok(Self(built.join("export-ta_arm32"), Gcc::ArmhfLinux))
    }

    fn make(&self, out: &Path, settings: &[&str]) -> Result<()> {
        let mut make = make()?;
        make.arg("-C")
            .arg(workspace::root()?.join("tests/guests/tee/kinds"))
            .arg(format!("CROSS_COMPILE={}", prefix(self.1)?))
            .arg(format!("TA_DEV_KIT_DIR={}", self.0.display()))
            .arg(format!("O={}", out.display()));
        process::output(make.args(settings).arg("elf")).map(drop)
    }

    /// Builds the TA, adds it to [`Case::tee_files`], and returns its ELF file.
    pub fn add(&self, case: &Case, number: u32, settings: &[&str]) -> Result<PathBuf> {
        let (out, name) = (
            case.path(&format!("kind-{number}")),
            format!("NUMBER={number}"),
        );
        self.make(&out, &[settings, &[&name]].concat())?;
        let elf = out.join(format!("{}.stripped.elf", uuid(number)));
        let signed = case.ta(&elf.to_string_lossy(), &[])?;
        files::write(installed(case, uuid(number)), files::read(signed)?)?;
        Ok(elf)
    }

    /// The same, with its library and their thread-local variables.
    fn add_linked(&self, case: &Case, number: u32) -> Result<PathBuf> {
        let out = case.path("library");
        self.make(&out, &["LIBRARY=y"])?;
        let library = Ta {
            uuid: LIBRARY,
            version: 0,
            elf: files::read(out.join("libkinds.stripped.so"))?,
        };
        files::write(
            installed(case, LIBRARY),
            TaSigner::with_test_key()?.sign(&library, 0)?,
        )?;
        let link = format!("LINK={}", out.join("libkinds.so").display());
        self.add(case, number, &["CFG_LINKED=y", &link])
    }
}

fn symbolize(case: &Case, run: &Output, symbols: &Path) -> Result<Output> {
    let tool = case
        .tool("symbolize")
        .arg(case.write("stack.log", &run.stderr)?);
    tool.flag("--elf-dir", symbols).succeed()
}

/// The action `panic` must be named in `log`, with each of its callers in order.
fn expect_call_stack(output: &Output, log: &str) -> Result<()> {
    let mut lines = log.lines().filter(|line| line.contains("kinds.c:"));
    for function in ["inner_step", "outer_step", "TA_InvokeCommandEntryPoint"] {
        let is_named = lines.any(|line| line.contains(function));
        output.check(
            is_named,
            format_args!("expected {function} in the call stack"),
        )?;
    }
    Ok(())
}

pub fn c_tas_start_up_crash_and_keep_to_their_quota(case: &Case) -> Result<()> {
    const SCRIPT: &str = r#"
        echo "thread-local: $(kind 1 $thread_local) $(kind 1 $thread_local)"
        echo "constructed: $(kind 1 $constructed) $(kind 2 $constructed)"
        ask panic 5 >/dev/null
        for number in 3 4; do
            echo "crash $number:" $(kind $number $count; kind $number $count; kind $number $panic 1; kind $number $count)
        done
        echo "no rpmb: $(kind 1 $store 0x80000100)"

        echo "sessions: $(ask nest 3) $(ask nest 4)"
        echo "storage: $(ask fill 1 60000) $(ask fill 2 60000) $(kind 1 $store 1)"
        echo "memory: $(ask hoard)"
        ravelin tee usage
        ravelin tee restart trusted-os
        echo "restarted: $(kind 3 $count) $(kind 4 $count)"
    "#;
    const ALIVE: u32 = ta::SINGLE_INSTANCE | ta::INSTANCE_KEEP_ALIVE;
    let (usr, kit) = (case.tee_files("ask")?, Kit::debians()?);
    kit.add_linked(case, 1)?;
    kit.add(case, 2, &["CFG_OLD_KIT=y"])?;
    let built_in = kit.add(case, 3, &[&format!("CFG_FLAGS={ALIVE}")])?;
    kit.add(
        case,
        4,
        &[&format!("CFG_FLAGS={}", ALIVE | ta::INSTANCE_KEEP_CRASHED)],
    )?;
    let config = format!(
        "[trusted-os]\nbuilt-in = [{built_in:?}]\n\
         quota = {{ memory = '4 MiB', sessions = 3, storage = '200 KiB' }}"
    );
    let run = case.run().flag("--config", case.config(&config)?);
    let output = run
        .copy(usr, TEE_FILES)
        .exec([KIND, SCRIPT].concat())
        .succeed()?;
    output.expect_values(&[
        ("thread-local:", "6542 6542"),
        ("constructed:", "1 1"),
        ("crash 3:", &format!("1 2 {TARGET_DEAD} 1")),
        ("crash 4:", &format!("1 2 {TARGET_DEAD} {TARGET_DEAD}")),
        ("restarted:", &format!("1 {TARGET_DEAD}")),
        ("no rpmb:", ITEM_NOT_FOUND),
        ("sessions:", &format!("3 {BUSY}")),
        ("storage:", &format!("60000 {STORAGE_NO_SPACE} 0")),
    ])?;
    // Without the quota it would reach its 16,384 handles.
    let keys: u32 = output.value("memory:")?.parse()?;
    output.check((4000..6600).contains(&keys), "expected under 4 MiB of keys")?;
    let row = |name: &str| {
        output
            .value(name)
            .map(|it| Vec::from_iter(it.split_whitespace()))
    };
    output.check(
        row(&uuid(1))? == ["0", "0", "2", "1"],
        "expected one object",
    )?;
    output.check(
        row(&uuid(3))?[0].parse::<u32>()? > 288,
        "expected its heap and stack",
    )?;
    output.check(
        row("quota of each")? == ["4096", "3", "200", "-"],
        "expected the quota",
    )?;

    expect_call_stack(&output, &output.stderr)?;
    let symbols = case.ta(PROBE_TA, &[])?.with_file_name("");
    let named = symbolize(case, &output, &symbols)?;
    named.expect_stdout("TrustedApp>::invoke at ")?;
    named.expect_stdout("probe/src/main.rs:")
}

pub fn cxx_32_bit_and_encrypted_tas_run(case: &Case) -> Result<()> {
    const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
    const SCRIPT: &str = r#"
        echo "c++: $(kind 3 $cxx)"
        echo "thread-local: $(kind 1 $thread_local)"
        echo "constructed: $(kind 1 $constructed) $(kind 2 $constructed) $(kind 5 $constructed)"
        echo "stored: $(kind 1 $store 1) $(kind 1 $load 1) $(kind 1 $make_keys)"
        echo "computed:" $(for number in 1 3 5; do taskset 1 ask 7e57c0de-0002-4a11-8b0b-e5e1f7a9000$number $compute 5000000 & done; wait)
        echo "panic: $(kind 1 $panic 7) $(kind 1 $count)"

        echo "no key: $(kind 4 $count)"
        tr 0 1 </usr/ta.key | ravelin tee set-ta-key
        echo "wrong key: $(kind 4 $count)"
        ravelin tee set-ta-key /usr/ta.key
        ravelin tee restart trusted-os
        echo "encrypted: $(kind 4 $count)"
    "#;
    let (usr, wide, narrow) = (case.tee_files("ask")?, Kit::debians()?, Kit::for_aarch32()?);
    let symbols = narrow.add_linked(case, 1)?.with_file_name("");
    narrow.add(case, 2, &["CFG_OLD_KIT=y"])?;
    narrow.add(case, 5, &["CFLAGS_ta_arm32=-marm"])?;
    provision::system_program("aarch64-linux-gnu-g++", &["g++-aarch64-linux-gnu"])?;
    wide.add(case, 3, &["CFG_CXX=y"])?;

    let python = provision::system_program("python3", &["python3", "python3-cryptography"])?;
    let (mut encrypt, elf) = (process::command(python), wide.add(case, 4, &[])?);
    encrypt.arg(wide.0.join("scripts/sign_encrypt.py"));
    encrypt
        .args(["--uuid", &uuid(4), "--enc-key", KEY, "--in"])
        .arg(elf);
    encrypt.arg("--key").arg(wide.0.join("keys/default_ta.pem"));
    process::output(encrypt.arg("--out").arg(installed(case, uuid(4))))?;
    files::write(usr.join("ta.key"), format!("{KEY}\r\n"))?;

    let run = case.run().copy(usr, TEE_FILES);
    let output = run.exec([KIND, SCRIPT].concat()).succeed()?;
    output.expect_values(&[
        ("c++:", "1234"),
        ("thread-local:", "6542"),
        ("constructed:", "1 1 1"),
        ("stored:", "0 1 0"),
        ("computed:", "5000000 5000000 5000000"),
        ("panic:", &format!("{TARGET_DEAD} 1")),
        ("no key:", SECURITY),
        ("wrong key:", SECURITY),
        ("encrypted:", "1"),
    ])?;
    output.expect_log("ravelin tee set-ta-key")?;
    let named = symbolize(case, &output, &symbols)?;
    expect_call_stack(&named, &named.stdout)
}

pub fn xtest_finds_rpmb_on_a_card(case: &Case) -> Result<()> {
    let (owner, config) = (
        Owner::new(case)?,
        case.config("trusted-os.ta-keys = ['test']")?,
    );
    let build = owner
        .build(1)
        .flag("--config", config)
        .flag("--package", XTEST);
    let card = owner.flash(&release(build)?)?;
    let output = card
        .boot(case)
        .exec("xtest -t regression 6001 6008 6009 6015")
        .succeed()?;
    output.expect_stdout("Storage id: 80000100")?;
    output.expect_stdout("4 test cases of which 0 failed")
}

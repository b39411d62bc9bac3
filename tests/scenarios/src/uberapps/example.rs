//! The example uberapp, copied out of the checkout and built there, as a user's own would be.

use std::path::PathBuf;

use ravelin_scenarios::{Case, HYPERVISOR, Invocation, Output, Result, Scenario, scenario};
use ravelin_tool::build::LinuxArch;
use ravelin_tool::provision::Gcc;
use ravelin_tool::{files, process, workspace};
use tempfile::TempDir;

use super::{c_client, guest_file};

pub const SCENARIOS: &[Scenario] = &[scenario!("rpi3", outside_crate_extends_the_hypervisor)];

/// What the 64-bit guest gives the locker.
const PASSWORD: &[u8] = b"open sesame, said the test guest";

/// One copy serves every boot, because each copy is compiled anew.
fn outside_crate_extends_the_hypervisor(case: &Case) -> Result<()> {
    let example = Example::copy()?;
    serves_a_64_bit_guest(case, &example)?;
    nothing_is_protected_without_it(case)?;
    secret_outlives_a_reset_that_bypasses_the_hook(case, &example)?;
    serves_a_32_bit_guest(case, &example)?;
    serves_a_linux_program(case, &example)
}

struct Example(TempDir);

impl Example {
    fn copy() -> Result<Self> {
        let (root, source) = (workspace::root()?, workspace::package_dir("locker")?);
        let example = Self(tempfile::tempdir()?);
        for file in files::walk(&source)? {
            let text = String::from_utf8(files::read(&file)?)?;
            let text = text.replace("\"../../", &format!("\"{}/", root.display()));
            files::write(example.0.path().join(file.strip_prefix(&source)?), text)?;
        }
        let lock = files::read(root.join("Cargo.lock"))?;
        files::write(example.path("Cargo.lock"), lock)?;
        Ok(example)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, case: &Case, config: &str) -> Invocation {
        case.run().flag("--config", self.path(config))
    }

    /// Runs the 64-bit guest, and says whether its password is still in the hypervisor's memory.
    fn run_locker(&self, case: &Case, config: &str) -> Result<(Output, bool)> {
        let run = self.run(case, config).arg("--icount");
        let run = run.flag("--kernel", case.guest("locker")?);
        let output = run.dump(HYPERVISOR, 2 << 20).succeed()?;
        let memory = output.dump(0)?;
        let is_there = memory.windows(PASSWORD.len()).any(|part| part == PASSWORD);
        Ok((output, is_there))
    }
}

fn serves_a_64_bit_guest(case: &Case, example: &Example) -> Result<()> {
    let (output, password_survived) = example.run_locker(case, "board.toml")?;
    output.expect_values(&[
        ("too long:", "-4 0"),
        ("protected:", "-4 0"),
        ("straddling:", "-4 0"),
        ("device:", "-4 0"),
        ("wide:", "-4 0"),
        ("keep:", "0 0"),
        ("keep again:", "-5 0"),
        ("right:", "0 1"),
        ("narrow:", "0 1"),
        ("wrong:", "0 0"),
        ("seal hypervisor:", "-3 0"),
        ("seal:", "0 0"),
        ("page:", "1"),
        ("heard:", "2 true"),
        ("rng in tree:", "false"),
        ("rng direct:", "false"),
        ("rng by call:", "true"),
    ])?;
    let ticks: u32 = output.value("ticks:")?.parse()?;
    output.check((99..=102).contains(&ticks), "expected 100 ticks a second")?;
    output.expect_log("locker: refused: a second password")?;
    output.check(!password_survived, "the power-off left the password")
}

fn nothing_is_protected_without_it(case: &Case) -> Result<()> {
    case.run_guest("locker", "")?.succeed()?.expect_values(&[
        ("seal:", "-1 0"),
        ("page:", "2"),
        ("rng in tree:", "true"),
        ("rng direct:", "true"),
    ])
}

fn secret_outlives_a_reset_that_bypasses_the_hook(case: &Case, example: &Example) -> Result<()> {
    let mut config = files::read(example.path("board.toml"))?;
    config.extend(b"[wdog]\nenabled = false\n");
    files::write(example.path("control.toml"), config)?;
    let (output, password_survived) = example.run_locker(case, "control.toml")?;
    output.expect_stderr("a reset leaves secrets in RAM")?;
    output.check(password_survived, "the control lacks the password")
}

fn serves_a_32_bit_guest(case: &Case, example: &Example) -> Result<()> {
    let (object, image) = (case.path("locker32.o"), case.path("locker32.img"));
    let (mut gcc, mut objcopy) = (Gcc::ArmhfLinux.strict()?, Gcc::ArmhfLinux.tool("objcopy")?);
    let source = guest_file("locker32.S")?;
    process::run(gcc.arg("-c").arg(source).arg("-o").arg(&object))?;
    process::run(objcopy.args(["-O", "binary"]).arg(object).arg(&image))?;
    let run = example.run(case, "board.toml").flag("--kernel", image);
    run.succeed()?.expect_stdout(
        "fffffffc 00000000\n\
         00000000 00000000\n\
         00000000 00000001\n\
         00000000 00000000\n\
         ffffffff 00000000\n",
    )
}

fn serves_a_linux_program(case: &Case, example: &Example) -> Result<()> {
    let client = c_client(case, LinuxArch::Arm64, &example.path("client/locker.c"))?;
    let script = "
        locker keep sesame
        echo checks: $(locker check sesame) $(locker check sesam)
        echo distinct: $(for n in 1 2 3; do locker random; done | sort -u | wc -l)
        echo devices: $(ls /sys/bus/platform/devices | grep -c rng)
        echo listed: $(ravelin status | grep ^locker)";
    let run = example.run(case, "board.toml");
    run.copy(client, "/usr/bin/locker")
        .exec(script)
        .succeed()?
        .expect_values(&[
            ("checks:", "right wrong"),
            ("distinct:", "3"),
            ("devices:", "0"),
            ("listed:", "locker 0"),
        ])
}

//! The EL2 core under bare-metal guests: its memory, and accesses that it cannot emulate.

use ravelin_scenarios::{
    Case, HYPERVISOR, Output, PROTECTED_PAGE, Result, Scenario, ensure, probe_tees, scenario,
};
use ravelin_tool::build::Elf;
use ravelin_tool::workspace;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", protected_memory_reads_zero_and_keeps_its_contents),
    scenario!("rpi3", protected_memory_aborts_when_configured),
    scenario!(
        "rpi3",
        el2_stops_at_a_write_to_code_a_jump_to_data_or_a_stack_overflow
    ),
];

/// External aborts at EL1, as the guest prints them.
const LOAD_ABORT: &str = "Some(96000010)";
const STORE_ABORT: &str = "Some(96000050)";
const FETCH_ABORT: &str = "Some(86000010)";

/// Expects `memory`, dumped from the hypervisor's address, to start with all the code of its ELF.
pub fn expect_code_as_built(output: &Output, memory: &[u8]) -> Result<()> {
    let elf = Elf::read(output.dir.join("hypervisor.elf"))?;
    let (_, image) = elf.to_binary()?;
    let code = &image[..elf.section_size(".text")? as usize];
    ensure!(code.iter().any(|&byte| byte != 0), "the ELF has no code");
    output.check(memory.starts_with(code), "the hypervisor's code changed")
}

/// The control is the same guest with the hypervisor moved: its store then lands at that address.
fn protected_memory_reads_zero_and_keeps_its_contents(case: &Case) -> Result<()> {
    let output = case
        .run_guest("memory", "")?
        .dump(PROTECTED_PAGE, 4)
        .dump(HYPERVISOR, 2 << 20)
        .succeed()?;
    (0..4).try_for_each(|core| output.expect_stdout(&format!("core {core} EL1")))?;
    output.expect_values(&[
        ("below:", "600dcafe None"),
        ("above:", "600dcafe None"),
        ("code:", "0 None"),
        ("spare:", "0 None"),
        ("withheld:", "0 None"),
        ("parking kept:", "true"),
        ("byte:", "None"),
        ("flush:", "None"),
        ("pair:", LOAD_ABORT),
        ("execute:", FETCH_ABORT),
        ("register word:", "None"),
        ("register pair:", STORE_ABORT),
        ("register write-back:", STORE_ABORT),
        ("register byte:", STORE_ABORT),
        ("register wide:", LOAD_ABORT),
        ("register exclusive:", LOAD_ABORT),
        ("smc:", "None"),
        ("uid:", "true"),
        ("unknown call:", "-1"),
        ("protected buffer:", "-4"),
        ("straddling buffer:", "-4"),
        ("device buffer:", "-4"),
        ("flood:", "2000"),
    ])?;
    output.check(output.dump(0)? == [0; 4], "the spare page changed")?;
    expect_code_as_built(&output, &output.dump(1)?)?;
    output.expect_log("write to protected memory: core 0, pc 0x8")?;
    output.expect_log("address 0x2c000000, value 0x600dcafe")?;
    output.expect_log("cannot be emulated")?;
    output.check(
        output.firmware_log().len() < 500,
        "the flood's 2000 refusals were not rate-limited",
    )
}

fn protected_memory_aborts_when_configured(case: &Case) -> Result<()> {
    // The hypervisor moves down, so that the word "above" it is where its code was before.
    let changes = format!(
        "tee = []\nhypervisor.protected-access = 'abort'\nhypervisor.address = {}",
        HYPERVISOR - (2 << 20)
    );
    let output = case
        .run_guest("memory", &changes)?
        .dump(HYPERVISOR, 4)
        .succeed()?;
    let aborted = format!("ffffffff {LOAD_ABORT}");
    output.expect_values(&[
        ("above:", "600dcafe None"),
        ("code:", &aborted),
        ("withheld:", &aborted),
    ])?;
    output.check(
        output.dump(0)? == 0x600d_cafe_u32.to_le_bytes(),
        "the control's store did not land",
    )
}

fn el2_stops_at_a_write_to_code_a_jump_to_data_or_a_stack_overflow(case: &Case) -> Result<()> {
    let binary = toml::Value::from(
        workspace::package_dir("ravelin-test-faulty")?
            .display()
            .to_string(),
    );
    // A permission fault on a store, one on a fetch, and a translation fault on a store.
    for (bug, syndrome) in [
        ("write", "0x9600004f"),
        ("jump", "0x8600000f"),
        ("recursion", "0x96000047"),
    ] {
        let run = case.run_guest(
            "provoke",
            &format!("{}hypervisor.binary = {binary}", probe_tees(1)),
        )?;
        let run = run.dump(HYPERVISOR - (4 << 20), 4 << 20);
        let output = run.flag("--append", bug).output()?;
        output.expect_stdout(&format!("{bug}, bug false: 0"))?;
        output.expect_stderr(&format!("exception at EL2 on core 0: syndrome {syndrome}"))?;
        output.expect_status(125)?;
        // A running TEE has a second copy of its binary, in its own memory.
        let copies = memchr::memmem::find_iter(&output.dump(0)?, b"as asked").count();
        output.check(
            copies == 1,
            format_args!("{copies} copies of the TEE are left"),
        )?;
    }
    Ok(())
}

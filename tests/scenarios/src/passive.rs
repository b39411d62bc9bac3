//! Passive VMs: probe TEEs under bare-metal guests.

use ravelin_scenarios::{Case, Result, Scenario, probe_tees, scenario};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(
        "rpi3",
        eight_tees_are_isolated_and_outlive_each_others_faults
    ),
    scenario!("rpi3", token_continues_only_its_own_call),
    scenario!("hikey", token_frees_no_thread_beside_optees_own_binary),
];

/// The second probe speaks OP-TEE's ABI.
fn token_continues_only_its_own_call(case: &Case) -> Result<()> {
    let tees = probe_tees(2).replace(" },]", ", optee = true }]");
    let output = case.run_guest("tokens", &tees)?.succeed()?;
    // Five ways to pause, three ways to call, and five calls for each pair.
    output.expect_values(&[("continued:", "75"), ("wrong:", "0")])
}

fn token_frees_no_thread_beside_optees_own_binary(case: &Case) -> Result<()> {
    let tees = probe_tees(1).replace(']', "{ name = 'optee', trustzone = 'debian' }]");
    let run = case.run_guest("tokens", &format!("{tees}qemu = {{ gic = 3, cores = 1 }}"))?;
    let output = run.arg("--append=trustzone").succeed()?;
    output.expect_values(&[("continued:", "15"), ("wrong:", "0")])
}

/// Each refusal has its control: the same access succeeds while the page is lent or given.
fn eight_tees_are_isolated_and_outlive_each_others_faults(case: &Case) -> Result<()> {
    const DEAD: &str = "-257 0";
    let output = case.run_guest("tees", &probe_tees(8))?.succeed()?;
    output.expect_values(&[
        ("flood is cut:", "true"),
        ("beside the flood:", "1 1 1"),
        ("private lines kept:", "0"),
        ("after many faults:", "1 1 true"),
        ("faults with details:", "0"),
        ("counts:", "[1, 2, 3, 4, 5, 6, 7, 8]"),
        ("no such TEE:", "-1"),
        ("guest reads TEEs:", "0"),
        ("reads guest:", DEAD),
        ("reads hypervisor:", DEAD),
        ("reads another TEE:", DEAD),
        ("reads a device:", DEAD),
        ("lent twice:", "-5"),
        ("reads lent:", "0 600dcafe"),
        ("writes read-only:", DEAD),
        ("reads past lent:", DEAD),
        ("other reads lent:", DEAD),
        ("taken back by another:", "-5"),
        ("reads taken back:", DEAD),
        ("writes lent:", "0 0 600dcafe"),
        ("not the guest's to lend:", "[-5, -5, -5, -5, -3, -3]"),
        ("not the guest's to give:", "[-5, -5, -5, -5, -3, -3]"),
        ("given:", "holding 3 with 0"),
        ("guest reads given:", "0, TEE 600dcafe"),
        ("given twice:", "-5"),
        ("taken back under a call:", "-6 holding 3"),
        ("returned:", "0 600dcafe"),
        ("blocks restored:", "true"),
        ("stores lost beside donations:", "0"),
        ("given under USB:", "-6 600dcafe"),
        ("given after USB:", "0 0"),
        ("TEEs find:", "[0, 0, 4000]"),
        ("guest finds:", "1000"),
        ("hung:", "true"),
        ("beside it:", "(0, 7)"),
        ("restart:", "0 then (0, 1)"),
        ("stale token:", "-257"),
        ("panic:", "-257 then -257 beside 9"),
        ("back:", "0 then (0, 1)"),
        ("keys differ:", "[false, true, true]"),
        ("random differs:", "true"),
        ("met:", "16"),
    ])?;
    output.expect_log("tee probe0: line of kind 7")?;
    output.expect_log("at address 0x12345678")?;
    output.check(
        output.firmware_log().len() < 2000,
        "a flood reached the console",
    )?;
    output.expect_log("TEE probe6 faulted")?;
    output.expect_log("as asked")
}

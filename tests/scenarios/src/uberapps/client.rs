//! The `ravelin` program, the doorbell's C header and the tracer, in Linux of both widths.

use ravelin_scenarios::{Case, Context, Output, Result, Scenario, ensure, scenario};
use ravelin_tool::build::LinuxArch;
use serde_json::Value;

use super::{c_client, guest_file};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", programs_reach_the_hypervisor_from_a_64_bit_guest),
    scenario!("rpi3", programs_reach_the_hypervisor_from_a_32_bit_guest),
    scenario!("rpi3", missing_uberapp_has_an_exit_code_of_its_own),
    scenario!("rpi3", missing_hypervisor_has_an_exit_code_of_its_own).slow(),
];

fn json(output: &Output, label: &str) -> Result<Value> {
    serde_json::from_str(output.value(label)?).with_context(|| format!("{label} is not JSON"))
}

fn programs_reach_the_hypervisor_from_a_64_bit_guest(case: &Case) -> Result<()> {
    let output = use_everything(case, LinuxArch::Arm64)?;
    let trace = json(&output, "trace:")?;
    for core in 0..4 {
        let pid: u64 = output.value(&format!("traced {core}:"))?.parse()?;
        let found = switches(&trace).any(|switch| switch["core"] == core && switch["pid"] == pid);
        ensure!(found, "core {core} lacks process {pid}: {trace}");
    }
    Ok(())
}

fn programs_reach_the_hypervisor_from_a_32_bit_guest(case: &Case) -> Result<()> {
    use_everything(case, LinuxArch::Armhf).map(drop)
}

fn use_everything(case: &Case, architecture: LinuxArch) -> Result<Output> {
    let client = c_client(case, architecture, &guest_file("doorbell.c")?)?;
    let output = case
        .run()
        .flag("--guest", format!("debian-{}", architecture.debian_name()))
        .copy(client, "/usr/bin/doorbell")
        .copy(guest_file("ravelin.sh")?, "/ravelin.sh")
        .exec("sh /ravelin.sh")
        .succeed()?;
    check_c_client(&output)?;
    check_trace(&output)?;
    check_watchdog_and_log(&output)?;
    output.expect_values(&[("status rows:", "4"), ("unprivileged code:", "3")])?;
    output.expect_stdout("run as root")?;
    Ok(output)
}

fn check_c_client(output: &Output) -> Result<()> {
    let release = format!("0 {} xx", env!("CARGO_PKG_VERSION"));
    output.expect_values(&[
        ("c version:", "0 1"),
        ("c unknown:", "-1"),
        ("c seven:", "-3"),
        ("c short:", "-4"),
        ("c long:", "-4"),
        ("c release:", &release),
        ("c race:", "0"),
    ])
}

fn switches(trace: &Value) -> impl Iterator<Item = &Value> {
    trace["switches"].as_array().into_iter().flatten()
}

fn check_trace(output: &Output) -> Result<()> {
    let trace = json(output, "trace:")?;
    for core in 0..4 {
        let on_core = switches(&trace).filter(|switch| switch["core"] == core);
        let tables: Vec<_> = on_core.map(|switch| &switch["table"]).collect();
        let changes = tables.windows(2).filter(|pair| pair[0] != pair[1]).count();
        ensure!(changes >= 2, "core {core} did not switch: {trace}");
    }
    // The text is printed later, so this also shows that nothing is recorded after the stop.
    let count = switches(&trace).count();
    output.expect_values(&[("trace lines:", &count.to_string())])?;

    let exits = |label| json(output, label).map(|it| it["exits"]["system_register"].as_u64());
    let (before, stopped) = (exits("clean:")?, exits("stopped:")?);
    let is_free = before == Some(0) && stopped > before && exits("later:")? == stopped;
    output.check(is_free, "expected exits only while it records")
}

fn check_watchdog_and_log(output: &Output) -> Result<()> {
    output.expect_values(&[
        ("clean code:", "0"),
        ("idle code:", "6"),
        ("overlong code:", "5"),
        ("early-feed code:", "1"),
        ("start code:", "0"),
        ("feed code:", "0"),
        ("stop code:", "5"),
        ("refused code:", "6"),
    ])?;
    for (label, pointer, expected) in [
        ("clean:", "/cores", Value::from(4)),
        ("idle:", "/running", false.into()),
        ("start:", "/timeout_ms", 600_000.into()),
        ("feed:", "/running", true.into()),
        ("stop:", "/exit_code", 5.into()),
        ("refused:", "/refusals", 1.into()),
        ("log:", "/source", "wdog".into()),
        ("log:", "/address", "0x3f10001c".into()),
    ] {
        let value = json(output, label)?;
        let matches = value.pointer(pointer) == Some(&expected);
        ensure!(
            matches,
            "expected {pointer} = {expected} in {label} {value}"
        );
    }
    output.expect_stdout("wdog: refused: stopping the watchdog (address 0x3f10001c")
}

fn missing_uberapp_has_an_exit_code_of_its_own(case: &Case) -> Result<()> {
    let config = case.config("wdog.enabled = false\nctxtrace.enabled = false")?;
    let script = "for command in wdog trace status; do ravelin $command; echo $command: $?; done";
    let output = case.run().flag("--config", config).exec(script).succeed()?;
    output.expect_stderr("turn its uberapp on in board.toml")?;
    output.expect_values(&[("wdog:", "4"), ("trace:", "4"), ("status:", "0")])
}

fn missing_hypervisor_has_an_exit_code_of_its_own(case: &Case) -> Result<()> {
    let output = case.run().arg("--native").exec("ravelin status").output()?;
    output.expect_status(3)?;
    output.expect_stderr("does not run under Ravelin")
}

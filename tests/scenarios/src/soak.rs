//! Half an hour of `stress-ng`, card and USB I/O and TEE calls, on the Pi's four cores.

use ravelin_scenarios::{Case, Output, Result, Scenario, TEE_FILES, scenario};
use serde_json::Value;

use crate::bus_masters::ECHO_NETWORK;

pub const SCENARIOS: &[Scenario] =
    &[scenario!("rpi3", soak_keeps_memory_flat_and_data_whole).slow()];

const PHASES: u32 = 6;
const SECONDS_EACH: u32 = 300;
const JOBS: [&str; 7] = ["card", "disk", "network", "encfs", "kv", "storage", "utpm"];
/// How much Linux's own memory may grow after the first phase, in KiB.
const LINUX_GROWTH: u32 = 4096;
/// A TA can hold no more objects than this, however much memory is free.
const MOST_OBJECTS: u32 = 16_384;

fn soak_keeps_memory_flat_and_data_whole(case: &Case) -> Result<()> {
    // So small that what is left of it can be measured, by filling it.
    let config = case.config("[trusted-os]\nmemory = '12 MiB'\nquota.memory = '1 GiB'")?;
    let image = case
        .for_board("image")
        .flag("--config", config)
        .flag("--package", "stress-ng");
    let disk = case.write("disk.img", vec![0; 1 << 20])?;
    let output = case
        .run()
        .flag("--sd", image.succeed()?.dir.join("sdcard.img"))
        .copy(case.tee_files("ask")?, TEE_FILES)
        .flag("--usb-disk", &disk)
        .qemu(["-netdev", ECHO_NETWORK, "-device", "usb-net,netdev=net"])
        .flag("--timeout", "5400")
        .exec(format!(
            "PHASES={PHASES} SECONDS_EACH={SECONDS_EACH}\n{}",
            guest_source!("soak.sh")
        ))
        .succeed()?;

    let (linux_at_first, room_at_first) = memory(&output, 1)?;
    output.check(
        room_at_first < MOST_OBJECTS,
        "the TEE has too much memory left to measure",
    )?;
    for phase in 1..=PHASES {
        let rounds = output.value(&format!("rounds {phase}:"))?;
        let is_whole = !rounds.contains("corrupt") && JOBS.iter().all(|job| rounds.contains(job));
        output.check(
            is_whole,
            format_args!("in phase {phase}, a job changed its data or never ran"),
        )?;
        let (linux, room) = memory(&output, phase)?;
        output.check(
            linux <= linux_at_first + LINUX_GROWTH,
            "Linux's memory grows",
        )?;
        output.check(
            room >= room_at_first - room_at_first / 100,
            "the TEE's free memory shrinks",
        )?;
    }
    let status: Value = serde_json::from_str(output.value("status:")?)?;
    let is_calm = status["refusals"] == 0
        && status["tees"][0]["faults"] == 0
        && status["tees"][0]["busy_threads"] == 0;
    output.check(
        is_calm,
        "a guard refused something, or the TEE faulted or lost a thread",
    )?;
    output.check(
        status["ram_in_blocks"] == status["ram"],
        "stage 2 keeps split blocks",
    )
}

/// The KiB that Linux cannot reclaim, and how many objects fit in the TEE.
fn memory(output: &Output, phase: u32) -> Result<(u32, u32)> {
    let (linux, room) = output
        .value(&format!("memory {phase}:"))?
        .split_once(' ')
        .unwrap_or_default();
    Ok((linux.parse()?, room.parse()?))
}

//! The Pi comes up again after every reset, and resets itself after a fatal error.

use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, hint, thread};

use ravelin_boot_slots::Slot;
use ravelin_scenarios::{Case, Context, Owner, Result, Scenario, release, scenario};
use ravelin_tool::linux::StockKernel;
use ravelin_tool::qemu::Qemu;
use ravelin_tool::{files, workspace};

use crate::boot::boot_until;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", parked_cores_start_though_their_timer_never_fires),
    scenario!("rpi3", loader_that_finds_no_image_tries_again),
    scenario!("rpi3", hypervisor_that_faults_restarts_the_board),
    scenario!("rpi3", board_comes_up_200_times_on_a_loaded_host).slow(),
];

/// QEMU loses a timer only now and then, so this takes the parked cores' timer away for good.
fn parked_cores_start_though_their_timer_never_fires(case: &Case) -> Result<()> {
    /// `msr cnthp_ctl_el2, x5`, in the loader's parking loop.
    const START_TIMER: u32 = 0xd51c_e225;
    const NOP: u32 = 0xd503_201f;
    let build = case.build().flag("--kernel", case.guest("memory")?);
    let mut kernel8 = files::read(build.succeed()?.dir.join("kernel8.img"))?;
    let mut words = kernel8.as_chunks_mut().0.iter_mut();
    let word = words.find(|word| **word == START_TIMER.to_le_bytes());
    *word.context("the parking loop has changed")? = NOP.to_le_bytes();

    let tree = StockKernel::named("debian-arm64")?.device_tree("broadcom", "bcm2837-rpi-3-b")?;
    let qemu = Qemu::aarch64("raspi3b", 2, case.path("console.log"))?
        .option("-kernel", case.write("kernel8.img", kernel8)?)
        .option("-dtb", tree)
        .timeout(Duration::from_secs(300));
    boot_until(qemu, "core 3 EL1").map(drop)
}

/// The card gives wrong bytes for a while, as one with a poor contact does.
fn loader_that_finds_no_image_tries_again(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&release(owner.build_small(1, ""))?)?;
    let first = card.device()?.layout().slot(Slot::A).start;
    let intact = card.sectors(first..first + 64)?;
    card.damage(Slot::A)?;

    let mut session = card.boot(case).arg("--reboot").spawn()?;
    session.wait_for_log("fatal: no slot holds an image that boots")?;
    let file = fs::File::options().write(true).open(&card.path)?;
    file.write_all_at(&intact, u64::from(first) * 512)?;
    session.finish()?.expect_stdout("running: 1\n")
}

fn hypervisor_that_faults_restarts_the_board(case: &Case) -> Result<()> {
    let binary = workspace::package_dir("ravelin-test-faulty")?;
    let binary = toml::Value::from(binary.display().to_string());
    let run = case.run_guest("provoke", &format!("hypervisor.binary = {binary}"))?;
    let mut session = run.args(["--append", "write", "--reboot"]).spawn()?;
    for _boot in 0..2 {
        session.wait_for("write, bug false: 0")?;
    }
    session.kill()?.expect_log("fatal: exception at EL2")
}

fn board_comes_up_200_times_on_a_loaded_host(case: &Case) -> Result<()> {
    let owner = Owner::new(case)?;
    let card = owner.flash(&release(owner.build_small(1, "reboot"))?)?;
    let is_over = AtomicBool::new(false);
    let reset_200_times = || {
        let run = card.boot(case).args(["--reboot", "--timeout", "3600"]);
        let mut session = run.spawn()?;
        for _boot in 0..=200 {
            session.wait_for("running: 1\n")?;
        }
        session.kill()
    };
    let output = thread::scope(|scope| {
        for _ in 0..thread::available_parallelism()?.get() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        let output = reset_200_times();
        is_over.store(true, Relaxed);
        output
    })?;
    let has_failed = output.stderr.contains("fatal: ");
    output.check(!has_failed, "a boot ended in a fatal error")
}

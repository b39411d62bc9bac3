//! Debian's own kernels, unmodified, under the hypervisor.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use ravelin_scenarios::{Case, Invocation, Result, Scenario, scenario};
use ravelin_tool::files;
use ravelin_tool::linux::StockKernel;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", arm64_kernel_drives_its_devices_on_four_cores_at_el1),
    scenario!(
        "rpi3",
        realtime_kernel_drives_its_devices_on_four_cores_at_el1
    ),
    scenario!(
        "rpi3",
        armhf_kernel_drives_its_devices_on_four_cores_in_svc_mode
    ),
    scenario!("rpi3", gzipped_kernel_boots_reboots_and_powers_off),
    scenario!("rpi3", armhf_kernel_reboots_and_powers_off).slow(),
];

/// Reports on the machine, then has each core write a file that the host can look for.
const SURVEY: &str = r#"set -e
echo cores: $(nproc)
echo kernel: $(uname -mv)
dmesg | grep "started "
echo reserved: $(ls /proc/device-tree/reserved-memory)
echo watchdog: $(cat /sys/class/watchdog/watchdog*/identity)
echo keyboard: $(cat /sys/class/input/event0/device/name)
mke2fs /dev/mmcblk0 16384 >/dev/null
mkdosfs /dev/sda >/dev/null
mkdir /card /disk
mount -t ext4 /dev/mmcblk0 /card
mount -t vfat /dev/sda /disk
for core in 0 1 2 3; do
    taskset -c $core sh -c "echo written by core $core | tee /card/$core >/disk/$core"
done
ravelin status >/dev/null
echo faults: $(dmesg | grep -c -E 'Oops|kernel BUG|Unhandled fault|SError')
"#;

fn survey(case: &Case, guest: &str, kernel: &str, mode: &str) -> Result<()> {
    let card = case.write("card.img", vec![0; 32 << 20])?;
    let disk = case.write("disk.img", vec![0; 64 << 20])?;
    let output = case
        .run()
        .flag("--guest", guest)
        .flag("--sd", &card)
        .flag("--usb-disk", &disk)
        .qemu(["-device", "usb-kbd"])
        .exec(SURVEY)
        .succeed()?;
    for (label, expected) in [
        ("cores:", "4"),
        ("kernel:", kernel),
        ("reserved:", "ravelin@"),
        ("watchdog:", "BCM2835"),
        ("keyboard:", "QEMU USB Keyboard"),
    ] {
        output.check(
            output.value(label)?.contains(expected),
            format_args!("expected {label} {expected}"),
        )?;
    }
    output.expect_stdout(mode)?;
    output.expect_stdout("faults: 0\n")?;
    for medium in [card, disk] {
        let bytes = files::read(&medium)?;
        for core in 0..4 {
            let text = format!("written by core {core}");
            let found = bytes
                .chunks(512)
                .any(|sector| sector.starts_with(text.as_bytes()));
            output.check(
                found,
                format_args!("{} lacks what was {text}", medium.display()),
            )?;
        }
    }
    Ok(())
}

fn arm64_kernel_drives_its_devices_on_four_cores_at_el1(case: &Case) -> Result<()> {
    survey(case, "debian-arm64", "aarch64", "All CPU(s) started at EL1")
}

fn realtime_kernel_drives_its_devices_on_four_cores_at_el1(case: &Case) -> Result<()> {
    survey(
        case,
        "debian-arm64-rt",
        "PREEMPT_RT",
        "All CPU(s) started at EL1",
    )
}

fn armhf_kernel_drives_its_devices_on_four_cores_in_svc_mode(case: &Case) -> Result<()> {
    survey(
        case,
        "debian-armhf",
        "armv7l",
        "All CPU(s) started in SVC mode",
    )
}

fn gzipped_kernel_boots_reboots_and_powers_off(case: &Case) -> Result<()> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&files::read(StockKernel::named("debian-arm64")?.image()?)?)?;
    reboot_then_leave(
        case.run()
            .flag("--kernel", case.write("Image.gz", packed.finish()?)?),
    )
}

fn armhf_kernel_reboots_and_powers_off(case: &Case) -> Result<()> {
    reboot_then_leave(case.run().flag("--guest", "debian-armhf"))
}

fn reboot_then_leave(run: Invocation) -> Result<()> {
    const PROMPT: &str = "ravelin:~# ";
    let mut session = run.arg("--reboot").spawn()?;
    session.wait_for(PROMPT)?;
    session.send("touch /first-boot; reboot\n")?;
    session.wait_for("reboot: Restarting system")?;
    session.wait_for(PROMPT)?;
    session.send("test -e /first-boot || echo second boot on $(nproc) cores\n")?;
    session.wait_for("second boot on 4 cores")?;
    session.send("exit\n")?;
    let output = session.finish()?;
    output.expect_status(0)?;
    output.expect_stderr("the machine powered off")
}

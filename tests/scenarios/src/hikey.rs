//! The passive hypervisor in Xen's place: TEEs called from Linux, their devices, and OP-TEE itself.

mod shim;

use std::path::{Path, PathBuf};
use std::time::Duration;

use ravelin_scenarios::{Case, Context, Result, Scenario, ensure, probe_tees, scenario};
use ravelin_tool::qemu::{Qemu, with_path};
use ravelin_tool::{files, provision};

use self::shim::{
    fatal_error_wipes_the_secret, firmwares_memory_is_not_the_guests,
    production_shim_loads_no_older_or_debug_tee,
};
use crate::boot::boot_until;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("hikey", tees_serve_linux_and_own_devices_with_a_gicv2),
    scenario!("hikey", bad_interrupt_handlers_lose_their_interrupt),
    scenario!("hikey", changed_tee_does_not_run),
    scenario!("hikey", bus_masters_reach_a_tee_only_if_allowed),
    scenario!("hikey", production_shim_loads_no_older_or_debug_tee),
    scenario!("hikey", fatal_error_wipes_the_secret),
    scenario!("hikey", firmwares_memory_is_not_the_guests),
    scenario!("hikey", real_boards_tree_lists_the_modules),
    scenario!("hikey", optee_runs_beside_a_rust_tee_with_a_gicv3),
    scenario!("hikey", one_tree_boots_dom0_under_xen_and_under_the_shim),
    scenario!("hikey", optee_passes_xtest_groups_1000_5000_and_6000).slow(),
];

const CLOCK: &str = "{ name = 'clock', package = 'ravelin-tee-payload', example = 'clock' }";
const ITS_DEVICE: &str = "{ tee = 'clock', path = '/pl031@9010000' }";
const OPTEE: &str = "{ name = 'optee', trustzone = 'debian' }";

/// The probes' operations, by name.
const PRELUDE: &str = "
COUNT=1 PEEK=2 POKE=3 HANG=5 KEY=7 MEET=9 SUM=11 PESTER=12 ON_INTERRUPT=13 LOG=16
call() { result=$(ravelin tee call \"$@\" 2>/dev/null) && echo $result || echo dead; }
first() { call \"$@\" | cut -d' ' -f1; }
";

/// Linux tries to turn the clock's interrupt off, and to raise it, before the alarm is set.
const ALARM: &str = "
devmem 0x08000204 32 4; devmem 0x08000184 32 4
echo alarms before: $(call clock 1 2 | cut -d' ' -f2)
until [ $(call clock 0 | cut -d' ' -f2) != 0 ]; do sleep 1; done
echo alarms after: $(call clock 0 | cut -d' ' -f2)
echo linux reads clock: $(devmem 0x09010000) $(ls /sys/bus/amba/devices | grep -c pl031)
echo 0 >/sys/devices/system/cpu/cpu1/online; echo offline: $(cat /sys/devices/system/cpu/online)
echo 1 >/sys/devices/system/cpu/cpu1/online; echo online: $(nproc) $(taskset 2 ravelin tee call probe0 $COUNT | cut -d' ' -f1)
";

fn expect_alarm(output: &ravelin_scenarios::Output, cores: u8) -> Result<()> {
    output.expect_values(&[
        ("alarms before:", "0"),
        ("alarms after:", "1"),
        ("linux reads clock:", "0x00000000 0"),
        ("offline:", &format!("0,2-{}", cores - 1)),
        ("online:", &format!("{cores} 1")),
    ])
}

/// Each guarded access has its control beside it: the bits, or the device, that the same side keeps.
fn tees_serve_linux_and_own_devices_with_a_gicv2(case: &Case) -> Result<()> {
    let tees = probe_tees(8).replace(']', &format!("{CLOCK}]"));
    let devices = format!(
        "device = [{ITS_DEVICE}, {{ tee = 'probe2', path = '/flash@0' }},
            {{ tee = 'probe1', path = '/pl061@9030000', bits = [{{ offset = 0, size = 0x404, mask = 0x30 }}] }}]"
    );
    let script = "
echo tees: $(ravelin tee | grep -c ready)
echo lent: $(call probe0 $POKE page 0x600dcafe | cut -d' ' -f4)
echo met: $(for mask in 1 2 4 8; do taskset $mask ravelin tee call probe3 $MEET 4 | cut -d' ' -f1 & done)
echo sum: $(first probe4 $SUM 20000000)
taskset 4 ravelin tee call probe5 $HANG 2>/dev/null & hung=$!
until ravelin tee | grep -q 'probe5.* 1/8'; do sleep 1; done
taskset 4 sh -c 'sleep 1; echo beside a hung TEE: runs'
ravelin tee restart probe5; wait $hung; echo restarted: $? $(first probe5 $COUNT)
busy() { ravelin tee | awk '/^probe6/ { print $4 }'; }
killed() {
    ravelin tee call probe6 $MEET $2 >/dev/null & caller=$!
    until [ $(busy) = 1/8 ]; do sleep 1; done
    kill -$1 $caller; [ $1 = TERM ] || wait $caller
    call probe6 $MEET $2 >/dev/null; wait $caller; echo after $1: $(busy)
}
killed TERM 2; killed KILL 4
call probe7 $LOG 1 0x86000603 >/dev/null; echo logged: $(ravelin log | grep -c 'probe7: line of kind 3')
devmem 0x09030400 32 0xc3; echo directions: $(devmem 0x09030400) $(first probe1 $PEEK 0x09030400)
call probe1 $POKE 0x09030400 0xff >/dev/null; devmem 0x09030400 32 0x01
echo then: $(devmem 0x09030400) $(first probe1 $PEEK 0x09030400) $(first probe1 $PEEK 0x09030410)
echo sandbox: $(call probe2 $PEEK 0x4000000 | wc -w) $(call probe2 $PEEK 0x09010000) $(call probe6 $PEEK 0x50000000)
echo others: $(first probe7 $COUNT) $(ravelin tee | grep -c dead)
echo keys: $( (first probe0 $KEY 0; first probe0 $KEY 0; first probe7 $KEY 0) | uniq | wc -l)
echo secret in tree: $(ls /proc/device-tree/chosen | grep -c 'secret\\|module\\|domain')
echo virtio: $(ls /sys/bus/platform/devices | grep -c virtio) $(devmem 0x0a000000)
";
    let config = case.config(&format!("{tees}{devices}"))?;
    let output = case
        .run()
        .flag("--config", config)
        .arg("--append=iomem=relaxed")
        .exec([PRELUDE, ALARM, script].concat())
        .succeed()?;
    expect_alarm(&output, 8)?;
    output.expect_stderr("isolated from Linux's CPUs and devices")?;
    output.check(
        !output.stderr.contains("no secret"),
        "the device's secret did not arrive",
    )?;
    output.expect_values(&[
        ("tees:", "10"),
        ("lent:", "feca0d60000000000000000000000000"),
        ("met:", "4 4 4 4"),
        ("sum:", "200000010000000"),
        ("beside a hung TEE:", "runs"),
        ("restarted:", "1 1"),
        ("after TERM:", "0/8"),
        ("after KILL:", "1/8"),
        ("logged:", "1"),
        ("directions:", "0x000000C3 0"),
        ("then:", "0x00000001 48 dead"),
        ("sandbox:", "3 dead dead"),
        ("others:", "1 3"),
        ("keys:", "2"),
        ("secret in tree:", "0"),
        ("virtio:", "0 0x00000000"),
    ])?;

    let master = format!(
        "{}device = [{{ tee = 'probe0', path = '/virtio_mmio@a000000' }}]",
        probe_tees(1)
    );
    case.run()
        .flag("--config", case.config(&master)?)
        .refuse("set allow-bus-master")
        .map(drop)
}

fn bus_masters_reach_a_tee_only_if_allowed(case: &Case) -> Result<()> {
    const ALLOWED: &str = "peripherals.withhold-bus-masters = false";
    let run = |gic, more| {
        let changes = format!(
            "{}qemu = {{ gic = {gic}, cores = 2 }}\n{more}",
            probe_tees(1)
        );
        let run = case.run_guest("virt", &changes)?;
        run.arg(format!("--append=gicv{gic}")).succeed()
    };
    run(2, "")?.expect_values(&[("TEE finds:", "0")])?;
    let withheld = run(3, "")?;
    withheld.expect_log(ALLOWED)?;
    withheld.expect_log("refused: a register that controls a bus master")?;
    withheld.expect_values(&[
        ("TEE finds:", "0"),
        ("LPIs:", "[(0, 0), (0, 0)]"),
        ("ITS:", "false"),
    ])?;
    let allowed = run(3, ALLOWED)?;
    allowed.expect_stderr("isolated from Linux's CPUs only")?;
    allowed.expect_values(&[
        ("TEE finds:", "554d4551"),
        ("LPIs:", "[(1, 48000000), (1, 48000000)]"),
        ("ITS:", "true"),
    ])
}

/// The first handler clears its interrupt, and is the control.
fn bad_interrupt_handlers_lose_their_interrupt(case: &Case) -> Result<()> {
    let script = "
CLOCK=0x09010000
handle_with() {
    ravelin tee restart probe0
    call probe0 $POKE $((CLOCK + 0x10)) 0 >/dev/null
    call probe0 $POKE $((CLOCK + 0x1c)) 1 >/dev/null
    ravelin tee restart probe0
    call probe0 $ON_INTERRUPT $1 $2 >/dev/null
    call probe0 $POKE $((CLOCK + 4)) $(($(first probe0 $PEEK $CLOCK) + 2)) >/dev/null
    call probe0 $POKE $((CLOCK + 0x10)) 1 >/dev/null
    sleep 3
    first probe0 $COUNT
}
echo clears: $(handle_with $POKE $((CLOCK + 0x1c)))
echo storms: $(handle_with 0 0)
echo faults: $(handle_with $PEEK 0x50000000)
echo hangs: $(handle_with $HANG 0)
echo pesters: $(handle_with $PESTER 0)
echo clears again: $(handle_with $POKE $((CLOCK + 0x1c)))
";
    let device = "device = [{ tee = 'probe0', path = '/pl031@9010000' }]";
    let config = case.config(&format!("{}{device}\nqemu.cores = 1", probe_tees(1)))?;
    let run = case.run().flag("--config", config);
    let output = run.exec([PRELUDE, script].concat()).succeed()?;
    output.expect_values(&[
        ("clears:", "2"),
        ("faults:", "dead"),
        ("hangs:", "dead"),
        ("pesters:", "dead"),
        ("clears again:", "2"),
    ])?;
    let count: u32 = output.value("storms:")?.parse()?;
    output.check(count > 2, "the storm's handler should have run again")?;
    output.expect_log("interrupt 34 is off until its TEE restarts")?;
    output.expect_log("it did not finish with interrupt 34")?;

    let optee = probe_tees(1).replace(" }", ", optee = true }");
    let config = case.config(&format!("{optee}{device}"))?;
    let run = case.run().flag("--config", config);
    run.refuse("set `interrupts = false`").map(drop)
}

/// Where `run` puts its boot files, in the output directory.
pub const RUN_FILES: &str = "qemu-only";

/// Boots what `run` left, as a boot loader would, and then with one bit of the TEE changed.
fn changed_tee_does_not_run(case: &Case) -> Result<()> {
    let changes = format!("{}qemu.cores = 1", probe_tees(1));
    let written = case.run_guest("costs", &changes)?.succeed()?;
    let dir = written.dir.join(RUN_FILES);
    for name in [
        "shim.img",
        "board.dtb",
        "boot.img",
        "tee-probe0.img",
        "dom0-kernel",
    ] {
        ensure!(
            dir.join(name).exists() && !written.dir.join(name).exists(),
            "`run` must keep its {name} apart from that of `build`"
        );
    }
    let boot = |expected| -> Result<String> {
        let [shim, tree] = ["shim.img", "booted.dtb"].map(|name| dir.join(name));
        let files = modules(&written.stderr).map(|(name, at)| (dir.join(name), at));
        let qemu = as_a_boot_loader(case, &shim, &tree, files)?;
        boot_until(qemu.timeout(Duration::from_secs(300)), expected)
    };
    boot("\ntee ")?;
    let path = dir.join("tee-probe0.img");
    let mut image = files::read(&path)?;
    let at = memchr::memmem::find(&image, b"as asked").context("not in the TEE")?;
    image[at] ^= 1;
    files::write(path, image)?;
    boot("the domain domain-probe0 is refused").map(drop)
}

/// Each module's file and address, from the table that the tool prints.
pub fn modules(stderr: &str) -> impl Iterator<Item = (&str, u64)> {
    let rows = stderr.lines().skip_while(|line| !line.contains("Load at"));
    rows.filter_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        [name, at, _size] => Some((name, u64::from_str_radix(at.strip_prefix("0x")?, 16).ok()?)),
        _ => None,
    })
}

/// Plain QEMU with each file at its address, about to start `hypervisor`.
pub fn as_a_boot_loader(
    case: &Case,
    hypervisor: &Path,
    tree: &Path,
    files: impl IntoIterator<Item = (PathBuf, u64)>,
) -> Result<Qemu> {
    let machine = "virt,virtualization=on,highmem=off";
    let mut qemu = Qemu::aarch64(machine, 2, case.path("console.log"))?;
    for (file, at) in files {
        let device = format!("loader,force-raw=on,addr={at:#x},file=");
        qemu = qemu.option("-device", with_path(&device, &file));
    }
    let qemu = qemu.args(["-cpu", "cortex-a53", "-m", "2G"]);
    Ok(qemu.option("-dtb", tree).option("-kernel", hypervisor))
}

fn real_boards_tree_lists_the_modules(case: &Case) -> Result<()> {
    const RAM_END: u64 = 0x3e00_0000;
    let config = case.config(&probe_tees(1))?;
    let output = case.build().flag("--config", config).succeed()?;
    let tree = files::read(output.dir.join("board.dtb"))?;
    let has = |text: &str| memchr::memmem::find(&tree, text.as_bytes()).is_some();
    output.check(has("hisilicon,hi6220-hikey"), "expected the HiKey's tree")?;
    output.check(has("domain-probe0"), "expected the TEE's domain")?;
    output.check(
        modules(&output.stderr).count() >= 3,
        "expected three modules",
    )?;
    for (name, start) in modules(&output.stderr) {
        let fits = start + output.dir.join(name).metadata()?.len() <= RAM_END;
        let is_listed = has(&format!("module@{start:x}"));
        output.check(fits && is_listed, format_args!("{name} is misplaced"))?;
    }
    Ok(())
}

fn with_optee(case: &Case, script: &str) -> Result<ravelin_scenarios::Output> {
    let tees = probe_tees(1).replace(']', &format!("{CLOCK}, {OPTEE}]"));
    let config = case.config(&format!(
        "qemu = {{ gic = 3, cores = 4 }}\n{tees}device = [{ITS_DEVICE}]"
    ))?;
    let start = "pidof tee-supplicant >/dev/null || tee-supplicant -d\n";
    let run = case.run().flag("--config", config).args([
        "--module=optee",
        "--package=tee-supplicant",
        "--package=optee-test-qemu",
    ]);
    let output = run
        .flag("--timeout", "7200")
        .exec([PRELUDE, start, script].concat())
        .succeed()?;
    output.expect_stderr("3 of OP-TEE's instructions")?;
    Ok(output)
}

fn optee_runs_beside_a_rust_tee_with_a_gicv3(case: &Case) -> Result<()> {
    let script = format!(
        "{ALARM}echo virtio: $(devmem 0x0a000000)\necho refused: $(ravelin log | grep -c bus-masters:)\nxtest -t regression 1004 5006 6001"
    );
    let output = with_optee(case, &script)?;
    expect_alarm(&output, 4)?;
    output.expect_stderr("isolated from Linux's CPUs and devices")?;
    output.expect_values(&[("virtio:", "0x00000000"), ("refused:", "0")])?;
    output.expect_stdout("3 test cases of which 0 failed")
}

fn optee_passes_xtest_groups_1000_5000_and_6000(case: &Case) -> Result<()> {
    with_optee(case, "xtest -t regression _1 _5 _6 | tail -n 12")?
        .expect_stdout("59 test cases of which 0 failed")
}

/// The tree is the one that `run --xen` writes, with Xen's own console as dom0's.
fn one_tree_boots_dom0_under_xen_and_under_the_shim(case: &Case) -> Result<()> {
    let config = case.config("tee = []\nqemu.cores = 2")?;
    let stop_at_once = case.run().flag("--config", &config).args([
        "--xen",
        "--timeout",
        "1",
        "--append=console=hvc0",
    ]);
    let written = stop_at_once.output()?.dir.join(RUN_FILES);
    let shim = case
        .build()
        .flag("--config", &config)
        .succeed()?
        .dir
        .join("shim.img");
    let xen =
        provision::debian("arm64", &["xen-hypervisor-4.20-arm64"])?.file("boot/xen-4.20-arm64")?;

    // Leave hvc0 as the only console.
    let mut tree = files::read(written.join("booted.dtb"))?;
    let ours = b"console=ttyAMA1 quiet";
    let at = tree
        .windows(ours.len())
        .position(|text| text == ours)
        .context("the tree lacks our console")?;
    tree[at..][..ours.len()].fill(b' ');
    let tree = case.write("dom0.dtb", tree)?;

    let kernel = files::read(written.join("dom0-kernel"))?;
    let initramfs =
        (0x5000_0000 + u64::from_le_bytes(kernel[16..24].try_into()?)).next_multiple_of(2 << 20);
    for (hypervisor, expected) in [
        (xen, "Xen 4.20 support found"),
        (shim, "not supported: Xen's option dom0_mem=1024M"),
    ] {
        let files = [("dom0-kernel", 0x5000_0000), ("dom0-initramfs", initramfs)];
        let files = files.map(|(name, at)| (written.join(name), at));
        let qemu = as_a_boot_loader(case, &hypervisor, &tree, files)?.args(["-smp", "2"]);
        let console = boot_until(
            qemu.timeout(Duration::from_secs(900)),
            ravelin_tool::linux::SHELL_BANNER,
        )?;
        ensure!(
            console.contains(expected) && console.contains("started at EL1"),
            "expected {expected:?} in {console}"
        );
    }
    Ok(())
}

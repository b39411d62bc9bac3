//! Builds the firmware, the tasks and the guests.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use ravelin_tool_firmware::{ARMV7A, Elf, Firmware};
use ravelin_tool_host::{files, process, workspace};
use ravelin_tool_provision::{self as provision, Gcc, freertos};
use ravelin_tz_platform::Range;
use ravelin_zynq_7010::{KERNEL, LOADER, Machine, SECURE};

use super::schema::{Program, Stock};
use super::system::System;

pub const BOARD_PACKAGE: &str = "ravelin-zynq-7010";
pub const LOADER_PACKAGE: &str = "ravelin-zynq-loader";
pub const TASKS_PACKAGE: &str = "ravelin-zynq-tasks";
pub const KERNEL_PACKAGES: [&str; 6] = [
    BOARD_PACKAGE,
    "ravelin-tz-microkernel",
    "ravelin-tz-platform",
    "ravelin-cap-ipc",
    "ravelin-domain-sched",
    SDK_PACKAGE,
];
const SDK_PACKAGE: &str = "ravelin-tz-sdk";

const FREERTOS_CONFIG: &str = "FreeRTOSConfig.h";
const FREERTOS_PORT: &str = "portable/GCC/ARM_CA9";
const PORT_SOURCES: [&str; 2] = [
    "portable/GCC/ARM_CA9/port.c",
    "portable/GCC/ARM_CA9/portASM.S",
];
const COMMON_FLAGS: [&str; 6] = [
    "-mcpu=cortex-a9",
    "-marm",
    "-O2",
    "-g",
    "-ffunction-sections",
    "-fno-math-errno",
];
const GUEST_FLAGS: [&str; 2] = ["-mfpu=vfpv3", "-mfloat-abi=hard"];
const TASK_FLAGS: [&str; 2] = ["-mfpu=vfpv3", "-mfloat-abi=softfp"];
const LINK_FLAGS: [&str; 4] = [
    "-nostartfiles",
    "--specs=nano.specs",
    "-Wl,--gc-sections,-z,noexecstack",
    "-Wl,-z,max-page-size=4096",
];

fn linked_at(firmware: Firmware, script: PathBuf, memory: Range) -> Firmware {
    firmware
        .link_arg(format!("--defsym=BASE={:#x}", memory.start))
        .link_arg(format!("--defsym=SIZE={:#x}", memory.size))
        .linker_script(script)
}

pub fn kernel() -> Result<Firmware> {
    let firmware = Firmware::new(BOARD_PACKAGE, ARMV7A)
        .bin("zynq-kernel")
        .feature("firmware");
    let script = workspace::package_dir(BOARD_PACKAGE)?.join("kernel.ld");
    // The kernel marks its few hot functions for inlining. `core` is left as other programs have
    // it, so that it is compiled once.
    let small =
        |firmware: Firmware, package| firmware.profile(&format!("package.{package}.opt-level='s'"));
    let firmware = KERNEL_PACKAGES.into_iter().fold(firmware, small);
    Ok(linked_at(firmware, script, KERNEL).link_arg("-Tdefmt.x"))
}

pub fn loader() -> Result<Firmware> {
    let firmware = Firmware::new(LOADER_PACKAGE, ARMV7A)
        .bin("zynq-loader")
        .feature("firmware");
    let script = workspace::package_dir(LOADER_PACKAGE)?.join("loader.ld");
    Ok(linked_at(firmware, script, LOADER).link_arg("-Tdefmt.x"))
}

pub fn guests_dir() -> Result<PathBuf> {
    Ok(workspace::package_dir(BOARD_PACKAGE)?.join("guests"))
}

/// Builds or finds the program of a partition, as `out/NAME.elf`.
pub fn build(system: &System, number: usize, out: &Path) -> Result<Elf> {
    let (declared, config) = (
        &system.partitions[number],
        &system.config.partitions[number],
    );
    let output = out.join(format!("{}.elf", declared.name));
    let resolve = |paths: &[PathBuf]| -> Vec<_> {
        paths
            .iter()
            .map(|path| system.source.resolve(path))
            .collect()
    };
    let task_script = workspace::package_dir(SDK_PACKAGE)?.join("task.ld");
    let stock = |name| {
        Firmware::new(TASKS_PACKAGE, ARMV7A)
            .bin(name)
            .linker_script(&task_script)
    };
    let freertos =
        |sources: Vec<PathBuf>| freertos_guest(system.machine, config.memory, &sources, &output);
    match &declared.program {
        Program::Stock(Stock::Console) => stock("console").build(&output),
        Program::Stock(Stock::Vault) => stock("vault").build(&output),
        Program::Stock(Stock::RamVault) => stock("ram-vault").build(&output),
        Program::Stock(Stock::Demo) => freertos(vec![guests_dir()?.join("demo.c")]),
        Program::Freertos(sources) => freertos(resolve(sources)),
        Program::Elf(path) => Elf::read(system.source.resolve(path)),
        Program::Cargo(path) => {
            let mut manifest = system.source.resolve(path);
            if manifest.is_dir() {
                manifest.push("Cargo.toml");
            }
            let firmware = Firmware::from_manifest(path::absolute(manifest)?, ARMV7A);
            match config.is_guest {
                0 => firmware.linker_script(&task_script),
                _ => linked_at(firmware, guests_dir()?.join("guest.ld"), config.memory),
            }
            .build(&output)
        }
        Program::C(sources) => {
            let mut gcc = compiler(Gcc::ArmBareMetal.tool("gcc")?)?;
            gcc.args(TASK_FLAGS).arg("-T").arg(&task_script);
            link(gcc, &resolve(sources), &output)
        }
    }
}

/// Adds what every partition's C is compiled with.
pub fn compiler(mut gcc: Command) -> Result<Command> {
    gcc.args(COMMON_FLAGS)
        .arg("-I")
        .arg(workspace::package_dir(SDK_PACKAGE)?.join("include"));
    gcc.arg("-I").arg(guests_dir()?);
    // The builder's paths stay out of the image.
    gcc.arg(format!(
        "-ffile-prefix-map={}=.",
        workspace::root()?.display()
    ));
    Ok(gcc)
}

/// Adds what a FreeRTOS guest's C is compiled with.
pub fn guest_compiler(gcc: Command, machine: Machine) -> Result<Command> {
    let (mut gcc, kernel) = (compiler(gcc)?, freertos::directory()?);
    gcc.args(GUEST_FLAGS)
        .args((machine == Machine::Virt).then_some("-DMACHINE_VIRT"));
    gcc.arg(format!("-ffile-prefix-map={}=FreeRTOS", kernel.display()));
    for directory in ["include", FREERTOS_PORT] {
        gcc.arg("-isystem").arg(kernel.join(directory));
    }
    Ok(gcc)
}

/// The unmodified kernel and port, with the stock settings, compiled once for each machine.
fn freertos_objects(machine: Machine) -> Result<Vec<PathBuf>> {
    let gcc = || Gcc::ArmBareMetal.tool("gcc");
    let (version, sources) = (
        freertos::CRATE,
        [&freertos::CORE[..], &PORT_SOURCES].concat(),
    );
    let inputs = [
        files::read(guests_dir()?.join(FREERTOS_CONFIG))?,
        files::read(guests_dir()?.join("board.h"))?,
        process::output(gcc()?.arg("--version"))?,
        format!("{machine:?} {version:?} {sources:?} {COMMON_FLAGS:?} {GUEST_FLAGS:?}")
            .into_bytes(),
    ];
    let name = format!("freertos-ca9-{}", files::fingerprint(inputs));
    files::walk(provision::cached(
        &name,
        "FreeRTOS for the Cortex-A9",
        |directory| {
            let kernel = freertos::directory()?;
            let mut gcc = guest_compiler(gcc()?, machine)?;
            gcc.arg("-c")
                .args(sources.iter().map(|source| kernel.join(source)));
            process::run(gcc.current_dir(directory))
        },
    )?)
}

fn freertos_guest(
    machine: Machine,
    memory: Range,
    sources: &[PathBuf],
    output: &Path,
) -> Result<Elf> {
    let directory = guests_dir()?;
    let mut gcc = guest_compiler(Gcc::ArmBareMetal.tool("gcc")?, machine)?;
    gcc.arg(format!(
        "-Wl,--defsym=BASE={:#x},--defsym=SIZE={:#x}",
        memory.start, memory.size
    ));
    gcc.arg("-T").arg(directory.join("guest.ld"));
    let support = ["start.S", "board.c"].map(|name| directory.join(name));
    let kernel = match own_settings(sources)? {
        // They may include any other header, so no cached object is known to match them.
        Some(settings) => {
            gcc.arg("-iquote").arg(settings);
            let (kernel, files) = (freertos::directory()?, freertos::CORE.iter());
            let files = files.chain(&PORT_SOURCES).map(|file| kernel.join(file));
            files.collect()
        }
        None => {
            let mut objects = freertos_objects(machine)?;
            objects.retain(|path| has_extension(path, "o"));
            objects
        }
    };
    let mut inputs = [&support, sources, &kernel].concat();
    inputs.retain(|path| !has_extension(path, "h"));
    link(gcc, &inputs, output)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|found| found == wanted)
}

/// The directory of the FreeRTOSConfig.h that is among a guest's files or beside one, unless that
/// is the stock one. The kernel and the guest must agree on it, or their structures differ.
fn own_settings(sources: &[PathBuf]) -> Result<Option<PathBuf>> {
    let mut found = BTreeSet::new();
    for source in sources {
        let directory = path::absolute(source.with_file_name(""))?;
        if directory.join(FREERTOS_CONFIG).exists() {
            found.insert(directory.canonicalize()?);
        }
    }
    found.remove(&guests_dir()?.canonicalize()?);
    ensure!(
        found.len() < 2,
        "a guest can have only one {FREERTOS_CONFIG}, and there is one in each of {found:?}: keep one"
    );
    Ok(found.pop_first())
}

fn link(mut gcc: Command, sources: &[PathBuf], output: &Path) -> Result<Elf> {
    for source in sources {
        // An absolute path cannot be taken for an option.
        gcc.arg(path::absolute(source)?);
    }
    process::run(gcc.args(LINK_FLAGS).args(["-lm", "-o"]).arg(output))?;
    Elf::read(output)
}

/// The stub that starts a guest with no kernel.
pub fn native_stub(entry: u64, frequency: u32, output: &Path) -> Result<Elf> {
    let mut gcc = compiler(Gcc::ArmBareMetal.tool("gcc")?)?;
    gcc.args([
        format!("-DENTRY={entry:#x}"),
        format!("-DFREQUENCY={frequency}"),
    ]);
    gcc.arg(format!("-Wl,-Ttext={:#x}", SECURE.start));
    link(gcc, &[guests_dir()?.join("native.S")], output)
}

/// The code of `virt`'s boot ROM.
pub fn virt_rom(output: &Path) -> Result<Elf> {
    let source = workspace::package_dir(BOARD_PACKAGE)?.join("virt-rom.S");
    link(compiler(Gcc::ArmBareMetal.tool("gcc")?)?, &[source], output)
}

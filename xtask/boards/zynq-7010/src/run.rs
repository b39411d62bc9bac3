//! Boots a build in QEMU, which stands in for the boot ROM and the first-stage boot loader.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_tool_board::{BuildOptions, RunOptions, device_secret};
use ravelin_tool_host::files;
use ravelin_tool_qemu::{Event, Qemu, print_bytes, with_path};
use ravelin_tz_platform::config::Partition;
use ravelin_zynq_7010::{Emulation, LOADER, Machine, Trust};

use super::developer_log::DeveloperLog;
use super::image::Built;
use super::programs;

/// The flash in the output directory, unless --flash names another.
const FLASH_NAME: &str = "flash.bin";
const FLASH_SIZE: u64 = 16 << 20;
/// QEMU numbers the eight flashes of the two SPI controllers first.
const QSPI_DRIVE: &str = "if=mtd,index=8,format=raw,file=";
const ROM_DRIVE: &str = "if=pflash,unit=0,readonly=on,format=raw,file=";
const ROM_SIZE: u64 = 64 << 20;
const STATUS_LINE: &str = "ravelin: resetting: status 0x";
/// After these lines nothing more will happen.
const FATAL_LINES: [&str; 2] = ["ravelin: fatal: ", "ravelin: refusing to boot: "];
const LONGEST_LINE: usize = 512;

pub fn run(built: &Built, build: &BuildOptions, options: &RunOptions) -> Result<u8> {
    let machine = built.system.machine;
    // Whatever the board's clock, QEMU's timers run at these rates.
    let (name, cpu, frequency) = match machine {
        Machine::Zynq => ("xilinx-zynq-a9", "cortex-a9", 100_000_000),
        Machine::Virt => ("virt,secure=on", "cortex-a15", 62_500_000),
    };
    ensure!(
        machine == Machine::Zynq || !(options.native || options.flash.is_some()),
        "--native and --flash need `machine = \"zynq\"`"
    );
    let mut qemu = Qemu::arm(name, 2, build.console_log()?)?
        .option("-cpu", cpu)
        .option("-m", format!("{}M", built.system.memory >> 20));
    let load = |options: String, file: &Path| with_path(&format!("loader,{options}file="), file);
    // QEMU opens it by its descriptor, so it stays open for the whole run.
    let boot_file;
    if options.native {
        let mut partitions = built.system.config.partitions().iter().zip(&built.programs);
        let first = partitions.find(|(partition, _)| partition.is_guest());
        let (guest, elf) = first.context("--native runs the first guest, and there is none")?;
        let stub = built.out.join("ravelin.native.elf");
        programs::native_stub(guest.entry.into(), frequency, &stub)?;
        qemu = qemu
            .option("-device", load(String::new(), elf.path()))
            .option("-device", load("cpu-num=0,".into(), &stub));
    } else {
        let loader = built.loader_with(&trust(built, build, options, frequency)?)?;
        if machine == Machine::Virt {
            boot_file = unnamed_file(&rom(built, loader)?)?;
            boot_file.set_len(ROM_SIZE)?;
            // As on the Zynq. FreeRTOS refuses the binary point that eight bits would bring.
            qemu = qemu.option("-global", "arm_gic.num-priority-bits=5");
            qemu = qemu.option("-drive", with_path(ROM_DRIVE, &path_of(&boot_file)));
        } else {
            boot_file = unnamed_file(&loader)?;
            // The last load also sets where core 0 starts.
            for (address, file) in [
                (machine.image().start, built.image_path()),
                (LOADER.start, path_of(&boot_file)),
            ] {
                let options = format!("force-raw=on,cpu-num=0,addr={address:#x},");
                qemu = qemu.option("-device", load(options, &file));
            }
        }
    }
    let partitions = built.system.config.partitions().iter();
    let mut capabilities = partitions.flat_map(Partition::capabilities);
    let uses_flash = capabilities.any(|capability| capability.name.as_bytes() == b"qspi");
    let usual_flash = (uses_flash && machine == Machine::Zynq && !options.native)
        .then(|| built.out.join(FLASH_NAME));
    if let Some(flash) = options.flash.as_ref().or(usual_flash.as_ref()) {
        prepare_flash(flash)?;
        qemu = qemu.option("-drive", with_path(QSPI_DRIVE, flash));
    }
    follow(
        qemu.run_options(&options.emulator),
        built.system.console as usize,
        DeveloperLog::of(built)?,
    )
}

/// The loader's settings for this emulated device.
fn trust(
    built: &Built,
    build: &BuildOptions,
    options: &RunOptions,
    timer_frequency: u32,
) -> Result<Trust> {
    let mut arguments = options.emulator.qemu_arg.iter();
    let has_icount = arguments.any(|argument| argument == "-icount" || argument == "--icount");
    let emulation = match options.emulator.icount || has_icount {
        true => Emulation::QemuWithIcount,
        false => Emulation::Qemu,
    };
    Ok(Trust {
        timer_frequency,
        device_secret: super::check_secret(device_secret::for_run(build, options)?)?,
        emulation: emulation as u32,
        ..built.trust
    })
}

/// The loader holds the device's secret, so it goes in a file that ends with this process.
fn unnamed_file(bytes: &[u8]) -> Result<File> {
    let write = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes).map(|()| file)
    };
    write().context("cannot write a temporary file")
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

/// The flash from which `virt` loads secure memory and enters the loader.
fn rom(built: &Built, loader: Vec<u8>) -> Result<Vec<u8>> {
    let (_, mut rom) = programs::virt_rom(&built.out.join("ravelin.rom.elf"))?.to_binary()?;
    for (address, mut bytes) in [
        (
            Machine::Virt.image().start,
            files::read(built.image_path())?,
        ),
        (LOADER.start, loader),
    ] {
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        rom.extend([address, bytes.len() as u32].map(u32::to_le_bytes).concat());
        rom.extend(bytes);
    }
    rom.extend([LOADER.start, 0].map(u32::to_le_bytes).concat());
    Ok(rom)
}

fn prepare_flash(path: &Path) -> Result<()> {
    match path.metadata() {
        Err(_) => files::write(path, vec![0xff; FLASH_SIZE as usize]),
        Ok(metadata) => {
            let advice = "a flash's image is exactly 16 MiB: name another file";
            ensure!(
                metadata.len() == FLASH_SIZE,
                "{} is not used, because {advice}",
                path.display()
            );
            Ok(())
        }
    }
}

/// Shows the console, and takes the exit status from the kernel's last words.
fn follow(qemu: Qemu, console: usize, mut log: Option<DeveloperLog>) -> Result<u8> {
    let mut machine = qemu.start()?;
    machine.attach_stdin(console);
    let (mut line, mut status) = (Vec::new(), 0);
    loop {
        let (port, bytes) = match machine.next_event()? {
            Event::Output { port, bytes } => (port, bytes),
            Event::Stopped(stop) => return Ok(machine.finish(stop)?.max(status)),
        };
        let bytes = match &mut log {
            Some(log) if port == console => log.decode(&bytes),
            _ => bytes,
        };
        machine.record(&bytes);
        print_bytes(&bytes)?;
        for byte in bytes.into_iter().filter(|_| port == console) {
            if byte != b'\n' {
                line.extend((line.len() < LONGEST_LINE).then_some(byte));
                continue;
            }
            let text = String::from_utf8_lossy(&line).trim_end().to_owned();
            line.clear();
            if FATAL_LINES.iter().any(|start| text.starts_with(start)) {
                return machine.fail("the firmware has stopped");
            } else if let Some(digits) = text.strip_prefix(STATUS_LINE) {
                status = u8::from_str_radix(digits, 16).unwrap_or(u8::MAX);
            } else if text.starts_with("ravelin: ") && text.ends_with(": halted") {
                status = 1;
            }
        }
    }
}

//! Boots a build in QEMU, which stands in for the boot ROM and the first-stage boot loader.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_zynq_7010::{LOADER, Machine};

use super::image::{Built, write_private};
use super::programs;
use crate::boards::{BuildOptions, RunOptions};
use crate::files;
use crate::qemu::{Event, Qemu, print_bytes, with_path};

/// UART 1, on both machines.
const CONSOLE: usize = 1;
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
        let loader = built.write_loader("loader-qemu.bin", frequency)?;
        let loads = [
            (machine.image().start, built.image_path()),
            (LOADER.start, loader),
        ];
        if machine == Machine::Virt {
            // As on the Zynq. FreeRTOS refuses the binary point that eight bits would bring.
            qemu = qemu.option("-global", "arm_gic.num-priority-bits=5");
            qemu = qemu.option("-drive", with_path(ROM_DRIVE, &write_rom(built, &loads)?));
        } else {
            // The last load also sets where core 0 starts.
            for (address, file) in &loads {
                let options = format!("force-raw=on,cpu-num=0,addr={address:#x},");
                qemu = qemu.option("-device", load(options, file));
            }
        }
    }
    if let Some(flash) = &options.flash {
        prepare_flash(flash)?;
        qemu = qemu.option("-drive", with_path(QSPI_DRIVE, flash));
    }
    follow(qemu.run_options(options))
}

/// Makes the flash from which `virt` loads secure memory and enters the loader.
fn write_rom(built: &Built, loads: &[(u32, PathBuf)]) -> Result<PathBuf> {
    let (_, mut rom) = programs::virt_rom(&built.out.join("ravelin.rom.elf"))?.to_binary()?;
    for (address, file) in loads {
        let mut bytes = files::read(file)?;
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        rom.extend(
            [*address, bytes.len() as u32]
                .map(u32::to_le_bytes)
                .concat(),
        );
        rom.extend(bytes);
    }
    rom.extend([LOADER.start, 0].map(u32::to_le_bytes).concat());
    let path = built.out.join("virt-rom.bin");
    write_private(&path, &rom)?;
    File::options().write(true).open(&path)?.set_len(ROM_SIZE)?;
    Ok(path)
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
fn follow(qemu: Qemu) -> Result<u8> {
    let mut machine = qemu.start()?;
    machine.attach_stdin(CONSOLE);
    let (mut line, mut status) = (Vec::new(), 0);
    loop {
        let (port, bytes) = match machine.next_event()? {
            Event::Output { port, bytes } => (port, bytes),
            Event::Stopped(stop) => return Ok(machine.finish(stop)?.max(status)),
        };
        machine.record(&bytes);
        print_bytes(&bytes)?;
        for byte in bytes.into_iter().filter(|_| port == CONSOLE) {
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

//! The STM32L475 with Kage-M.

mod config;
mod console;
mod cubemx;
mod firmware;
mod hardened;
mod native;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use config::Config;
use ravelin_kage_abi::status;
use ravelin_kage_toolchain::compile::{self, Compiler, Treatment};
use ravelin_kage_toolchain::link::Linker;
use ravelin_kage_toolchain::sources::{self, Sources};
use ravelin_stm32l475::devices::INTERRUPT_NAMES;
use ravelin_stm32l475::{KERNEL, LOADER, MANIFEST, NAME, PROTECTED_RAM, RAM};
use ravelin_tool_board::{Board, BuildOptions, RunOptions};
use ravelin_tool_config::Source;
use ravelin_tool_firmware::{Elf, Firmware, THUMBV7EM};
use ravelin_tool_host::{files, process, workspace};
use ravelin_tool_provision::Gcc;
use ravelin_tool_qemu::Qemu;
use ravelin_tool_signing::Signer;
use ravelin_tool_size::Component;

pub use self::config::File as BoardToml;

const BOARD_PACKAGE: &str = "ravelin-stm32l475";
const ELF_NAME: &str = "ravelin.elf";

/// ST's B-L475E-IOT01A Discovery board.
pub struct Stm32l475;

/// A program and its configuration.
struct Project {
    config: Config,
    sources: Sources,
    is_cubemx: bool,
}

impl Project {
    fn load(options: &BuildOptions) -> Result<Self> {
        let app = match &options.app {
            Some(app) => app.clone(),
            None => workspace::package_dir(BOARD_PACKAGE)?.join("examples/hello"),
        };
        let directory = sources::directory_of(&app)?;
        let own = Some(directory.join("board.toml"))
            .filter(|path| options.config.is_none() && path.exists());
        let source = Source::read(own.map_or_else(|| options.config_path(BOARD_PACKAGE), Ok)?)?;
        let mut config = Config::new(&source, &directory)?;
        let is_cubemx = cubemx::is_project(&app)?;
        if is_cubemx {
            process::status(
                "Leaving out",
                "CubeMX's FreeRTOS, start-up code, syscalls.c and sysmem.c",
            );
            config.exclude.extend(cubemx::left_out(&directory)?);
            config
                .cflags
                .splice(..0, cubemx::DEFINITIONS.map(String::from));
        }
        let sources = Sources::find(&app, &config.exclude)?;
        Ok(Self {
            config,
            sources,
            is_cubemx,
        })
    }

    /// Kernels and the C library are optimised even when the program is not.
    fn runtime_level(&self) -> &'static str {
        if self.config.optimize == "s" {
            "-Os"
        } else {
            "-O2"
        }
    }

    /// A part of the untrusted runtime that does not depend on the program's options.
    fn runtime(&self, part: &str, treatment: Treatment) -> Result<PathBuf> {
        Compiler::new("2", compile::include_dirs()?)
            .with([self.runtime_level()])
            .runtime(part, treatment)
    }
}

/// The CMSIS name of each interrupt's handler.
fn handler_names() -> impl Iterator<Item = String> {
    INTERRUPT_NAMES
        .iter()
        .map(|name| format!("{name}_IRQHandler"))
}

/// A link by one of the board's scripts.
fn linker(script: &str) -> Result<Linker> {
    Linker::new(&workspace::package_dir(BOARD_PACKAGE)?, script)
}

fn build_hardened(options: &BuildOptions) -> Result<Elf> {
    let signer = Signer::new(&options.signing)?;
    hardened::build(&Project::load(options)?, &signer, &options.out_dir()?)
}

/// The machine, about to boot an ELF file that `build` made.
pub fn machine(elf: &Path, log: PathBuf) -> Result<Qemu> {
    let qemu = Qemu::arm("b-l475e-iot01a", 1, log)?.option("-kernel", elf);
    Ok(qemu.option("-semihosting-config", "enable=on,target=native"))
}

fn print_map(elf: &Elf, out: &Path) -> Result<()> {
    let between = |start, end| {
        Ok::<_, anyhow::Error>((elf.symbol(start)?, elf.symbol(end)? - elf.symbol(start)?))
    };
    let size_of =
        |name: &str| Ok::<_, anyhow::Error>(Elf::read(out.join(name))?.to_binary()?.1.len() as u64);
    let stacks = elf.symbol("DATA_START")? - u64::from(RAM.start);
    for (name, (start, size)) in [
        ("loader", (LOADER.start.into(), size_of("loader.elf")?)),
        (
            "signed manifest",
            (MANIFEST.start.into(), MANIFEST.size().into()),
        ),
        (
            "trusted kernel",
            (KERNEL.start.into(), size_of("kernel.elf")?),
        ),
        (
            "trusted files",
            between("__kage_trusted_start", "__kage_untrusted_start")?,
        ),
        (
            "untrusted kernel",
            between("__kage_untrusted_start", "__text_start")?,
        ),
        (
            "program and libraries",
            between("__text_start", "__text_end")?,
        ),
        (
            "constants and symbols",
            between("__kage_code_end", "__kage_image_end")?,
        ),
        (
            "protected RAM",
            (PROTECTED_RAM.start.into(), PROTECTED_RAM.size().into()),
        ),
        ("stacks", (RAM.start.into(), stacks)),
        ("data", between("DATA_START", "__heap_start")?),
        ("heap", between("__heap_start", "__heap_end")?),
    ] {
        println!("{start:#010x} {size:>7} bytes  {name}");
    }
    println!("flash {}", elf.path().display());
    Ok(())
}

impl Board for Stm32l475 {
    fn name(&self) -> &'static str {
        NAME
    }

    fn flags(&self) -> &'static [&'static str] {
        &["app", "native"]
    }

    fn build(&self, options: &BuildOptions) -> Result<()> {
        print_map(&build_hardened(options)?, &options.out_dir()?)
    }

    fn run(&self, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
        let elf = match run.native {
            true => native::build(&Project::load(build)?, &build.out_dir()?)?,
            false => build_hardened(build)?,
        };
        let mut qemu = machine(elf.path(), build.console_log()?)?.run_options(&run.emulator);
        if !run.emulator.icount {
            // 16 ns an instruction is near the real chip, and makes ticks fall alike on any host.
            // For a person at a terminal, idle time passes at its real pace.
            let sleep = if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
                "on"
            } else {
                "off"
            };
            qemu = qemu.option("-icount", format!("shift=4,sleep={sleep}"));
        }
        let status = match std::env::var_os("DEFMT_LOG").filter(|_| !run.native) {
            Some(_) => console::run_with_logs(qemu, &build.out_dir()?)?,
            None => qemu.run_console(0)?,
        };
        let reset_by_policy = files::read(build.console_log()?)?.ends_with(b"kage: resetting\n");
        Ok(if status == 0 && reset_by_policy {
            status::VIOLATION
        } else {
            status
        })
    }

    fn lint(&self) -> Result<()> {
        firmware::package().clippy()?;
        Firmware::new("ravelin-kage", THUMBV7EM).clippy()?;
        let check = |files: Vec<PathBuf>, first_includes: &[PathBuf]| {
            ensure!(!files.is_empty(), "the board's C files are missing");
            let mut gcc = Gcc::ArmBareMetal.strict()?;
            gcc.args(ravelin_kage_hardener::GCC_TARGET)
                .arg("-fsyntax-only")
                .args(files);
            for directory in first_includes.iter().chain(&compile::include_dirs()?) {
                gcc.arg("-I").arg(directory);
            }
            process::run(&mut gcc)
        };
        let mut examples = files::walk(workspace::package_dir(BOARD_PACKAGE)?.join("examples"))?;
        examples.retain(|file| sources::has_extension(file, &["c"]));
        check(
            [
                compile::runtime_files("kernel")?,
                compile::runtime_files("libc")?,
                compile::runtime_files("system")?,
                examples,
            ]
            .concat(),
            &[],
        )?;
        check(vec![native::board_file()?], &native::freertos(false)?.1)
    }

    fn components(&self, options: &BuildOptions) -> Result<Vec<Component>> {
        let elf = build_hardened(options)?;
        let firmware::Trusted { loader, kernel } = firmware::Trusted::build(&options.out_dir()?)?;
        let (board, untrusted) = (
            workspace::package_dir(BOARD_PACKAGE)?,
            compile::untrusted_dir()?,
        );
        let component = |name, privilege, bytes| Component {
            name,
            privilege,
            target: THUMBV7EM,
            bytes,
            ..Component::default()
        };
        Ok(vec![
            Component {
                packages: vec!["ravelin-signed-image"],
                sources: vec![board.join("src/bin/loader.rs")],
                ..component("loader", "boot", loader.to_binary()?.1.len() as u64)
            },
            Component {
                packages: vec!["ravelin-kage-trusted"],
                sources: files::walk(board.join("src"))?
                    .into_iter()
                    .filter(|file| !file.ends_with("loader.rs"))
                    .collect(),
                ..component(
                    "trusted kernel",
                    "trusted",
                    kernel.to_binary()?.1.len() as u64,
                )
            },
            Component {
                sources: ["kernel", "libc", "system"]
                    .map(|part| untrusted.join(part))
                    .into(),
                ..component(
                    "untrusted kernel and C library",
                    "hardened",
                    elf.symbol("__text_end")? - elf.symbol("__kage_untrusted_start")?,
                )
            },
        ])
    }
}

//! Builds a program unprotected, on FreeRTOS itself: the control for tests and measurements.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_kage_toolchain::compile::{self, Compiler, Treatment};
use ravelin_kage_toolchain::rust;
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::{files, workspace};
use ravelin_tool_provision::freertos;

use super::{BOARD_PACKAGE, Project, handler_names, linker};

const WITHOUT_MPU: [&str; 1] = ["portable/GCC/ARM_CM4F/port.c"];
const WITH_MPU: [&str; 3] = [
    "portable/GCC/ARM_CM4_MPU/port.c",
    "portable/GCC/ARM_CM4_MPU/mpu_wrappers_v2_asm.c",
    "portable/Common/mpu_wrappers_v2.c",
];

/// The files of FreeRTOS to compile, and the directories of its headers.
pub fn freertos(with_mpu: bool) -> Result<(Vec<PathBuf>, [PathBuf; 2])> {
    let root = freertos::directory()?;
    let port: &[&str] = if with_mpu { &WITH_MPU } else { &WITHOUT_MPU };
    let files = freertos::CORE
        .iter()
        .chain(port)
        .map(|file| root.join(file))
        .collect();
    Ok((
        files,
        [root.join("include"), root.join(port[0]).with_file_name("")],
    ))
}

/// The start-up code that FreeRTOS leaves to a board.
pub fn board_file() -> Result<PathBuf> {
    Ok(workspace::package_dir(BOARD_PACKAGE)?.join("native/board.c"))
}

pub fn build(project: &Project, out: &Path) -> Result<Elf> {
    let Project {
        config,
        sources,
        is_cubemx,
    } = project;
    anyhow::ensure!(
        !is_cubemx,
        "--native does not build a CubeMX project: use the project's own build"
    );
    let (kernel, headers) = freertos(config.native_mpu)?;
    let includes = sources
        .includes
        .iter()
        .cloned()
        .chain(headers)
        .chain(compile::include_dirs()?);
    let base = Compiler::new(&config.optimize, includes);
    let mut linker = linker("native/native.ld")?;
    for file in &sources.files {
        linker.add(
            "program",
            file,
            &base.with(&config.cflags).compile(file, Treatment::Plain)?,
        )?;
    }
    anyhow::ensure!(
        sources.objects.is_empty(),
        "--native needs the program's source, not objects"
    );
    let definitions = config
        .cflags
        .iter()
        .filter(|flag| flag.starts_with("-D") || flag.starts_with("-I"));
    let for_kernel = base
        .with(definitions.filter(|flag| flag.starts_with("-I") || flag.starts_with("-Dconfig")));
    for file in kernel.into_iter().chain([board_file()?]) {
        linker.add(
            "kernel",
            &file,
            &for_kernel
                .with([project.runtime_level()])
                .compile(&file, Treatment::Plain)?,
        )?;
    }
    linker.add(
        "program",
        "system".as_ref(),
        &project.runtime("system", Treatment::Plain)?,
    )?;
    if let Some(manifest) = &sources.manifest {
        for object in rust::program(manifest, &config.optimize, Treatment::Plain)? {
            linker.add("program", "rust".as_ref(), &object)?;
        }
    }
    let vectors: String = handler_names()
        .map(|name| format!(".weak {name}\n.word {name}\n"))
        .collect();
    linker.add_assembly(
        "interrupts",
        &format!(".section .vectors.interrupts, \"a\"\n{vectors}"),
    )?;
    linker.argument("-lm");
    linker.argument("-lc");
    // Rust brings its own support routines.
    if sources.manifest.is_none() {
        linker.argument("-lgcc");
    }
    let path = out.join("native.elf");
    files::write(&path, linker.link()?.bytes())?;
    Elf::read(path)
}

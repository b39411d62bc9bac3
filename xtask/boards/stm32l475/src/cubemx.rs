//! Projects as STM32CubeMX generates them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_kage_toolchain::sources::has_extension;

/// What its Makefile, CMake files and IDE project all define.
pub const DEFINITIONS: [&str; 2] = ["-DSTM32L475xx", "-DUSE_HAL_DRIVER"];
/// For the project's own files.
pub const OWN_OPTIONS: [&str; 2] = ["-include", "kage/cmsis_threads.h"];

/// Directories, each with a test for the names in it that the build leaves out.
type Rule = (&'static str, fn(&str) -> bool);

#[rustfmt::skip]
const LEFT_OUT: &[Rule] = &[
    // Kage-M has its own kernel, start-up code and system calls.
    ("Middlewares/Third_Party/FreeRTOS/Source", |name| !name.starts_with("CMSIS_RTOS")),
    ("", |name| name.starts_with("startup_stm32") || name == "startup"),
    ("Core", |name| name == "Startup"),
    ("Core/Src", is_system_file),
    ("Src", is_system_file),
    // The output of its own builds, and other compilers' projects.
    ("", |name| ["build", "Debug", "Release", "EWARM", "MDK-ARM", "STM32CubeIDE"].contains(&name)),
    // What comes with the choice to copy all libraries.
    ("Drivers/CMSIS", |name| !["Device", "Include"].contains(&name)),
    ("Drivers/CMSIS/Device/ST/STM32L4xx", |name| name != "Include"),
    ("Drivers/STM32L4xx_HAL_Driver/Src", |name| name.ends_with("_template.c")),
];

fn is_system_file(name: &str) -> bool {
    ["syscalls.c", "sysmem.c"].contains(&name)
}

fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    if !directory.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

/// Whether `app` is such a project, which has its `.ioc` file at the top.
pub fn is_project(app: &Path) -> Result<bool> {
    Ok(entries(app)?
        .iter()
        .any(|file| has_extension(file, &["ioc"])))
}

/// The paths in the project at `top` that are not built.
pub fn left_out(top: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (directory, is_left_out) in LEFT_OUT {
        let name = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        found.extend(
            entries(&top.join(directory))?
                .into_iter()
                .filter(|path| is_left_out(&name(path))),
        );
    }
    Ok(found)
}

/// Whether `file`, in the project at `top`, is the user's and not ST's.
pub fn is_own(top: &Path, file: &Path) -> bool {
    !["Drivers", "Middlewares"]
        .iter()
        .any(|directory| file.starts_with(top.join(directory)))
}

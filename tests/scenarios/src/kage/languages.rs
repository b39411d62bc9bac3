//! Computed `goto`, `setjmp` and C++, and real programs that need them.

use std::path::{Path, PathBuf};

use ravelin_scenarios::kage::program;
use ravelin_scenarios::{Case, Result, Scenario, ensure, scenario};
use ravelin_tool::provision::{crate_source, debian_source, system_program};
use ravelin_tool::{files, process, workspace};

use super::building::wrapper;
use super::programs::{LEVELS, at_level, compare};
use super::{BOARD, expect_same};

pub const SCENARIOS: &[Scenario] = &[
    scenario!(BOARD, goto_and_longjmp_work_as_on_freertos),
    scenario!(BOARD, cxx_works_as_on_freertos),
    scenario!(BOARD, cmake_builds_with_the_compiler_wrapper),
    scenario!(BOARD, lua_runs_a_script).slow(),
    scenario!(BOARD, lwip_echoes_between_tasks).slow(),
];

const CXX_OUTPUT: &str = "first is built\nsecond is built\n9 small\n16 large\nslow is built\nsum 85\n\
                          lambda runs\n7 0\nsecond is destroyed\nfirst is destroyed";

fn goto_and_longjmp_work_as_on_freertos(case: &Case) -> Result<()> {
    for level in LEVELS {
        let output = compare(&format!("-O{level}"), 0, || {
            at_level(case, &program("jumps")?, level)
        })?;
        let expected = "11 22 33\n1231\nnested: 15\na: 1 0 7 256 1502000\nb: 1 0 7 256 1502000";
        ensure!(output.ends_with(expected), "{output}");
    }
    Ok(())
}

fn cxx_works_as_on_freertos(case: &Case) -> Result<()> {
    for level in LEVELS {
        let output = compare(&format!("-O{level}"), 0, || {
            at_level(case, &program("cxx")?, level)
        })?;
        expect_same("C++", CXX_OUTPUT, &output)?;
    }
    Ok(())
}

fn cmake_builds_with_the_compiler_wrapper(case: &Case) -> Result<()> {
    system_program("make", &["make"])?;
    let (cmake, build) = (system_program("cmake", &["cmake"])?, case.path("build"));
    let mut configure = process::command(&cmake);
    configure
        .arg("-S")
        .arg(program("cxx")?)
        .arg("-B")
        .arg(&build);
    configure
        .arg("--toolchain")
        .arg(workspace::root()?.join("kage-m/cmake/kage.cmake"));
    configure.arg(format!("-DKAGE_CC={}", wrapper()?.display()));
    process::output(configure.arg("-DCMAKE_BUILD_TYPE=Release"))?;
    process::output(process::command(cmake).arg("--build").arg(&build))?;
    let output = case
        .run()
        .flag("--app", build.join("program.o"))
        .succeed()?;
    expect_same("CMake", CXX_OUTPUT, &output.stdout)
}

/// Copies the files under `from` whose relative paths `wanted` picks, and returns the program's directory.
fn add(case: &Case, from: &Path, wanted: impl Fn(&str) -> bool) -> Result<PathBuf> {
    for file in files::walk(from)? {
        let name = file.strip_prefix(from)?.to_string_lossy();
        if wanted(&name) {
            case.write(&format!("app/{name}"), files::read(&file)?)?;
        }
    }
    Ok(case.path("app"))
}

fn lua_runs_a_script(case: &Case) -> Result<()> {
    let source = crate_source("lua-src", "547.0.0")?.join("lua-5.4.7");
    let left_out = [
        "ldblib.c",
        "linit.c",
        "liolib.c",
        "loadlib.c",
        "loslib.c",
        "lutf8lib.c",
    ];
    add(case, &source, |name| !left_out.contains(&name))?;
    let app = add(case, &program("lua")?, |_| true)?;
    let expected = "Lua 5.4\t2584\n\
                    7\tfalse\tbad argument #1 to 'string.rep' (string expected, got no value)\n\
                    33,34,34,36,36,36\tKAGE-M\t2\n4.442883\tnil\n2000";
    expect_same(
        "Lua",
        expected,
        &case.run().flag("--app", app).succeed()?.stdout,
    )
}

fn lwip_echoes_between_tasks(case: &Case) -> Result<()> {
    let source = debian_source("lwip")?;
    let is_used = |name: &str| {
        (name.starts_with("core/") || name.starts_with("api/")) && !name.contains("ipv6")
    };
    add(case, &source.join("src"), is_used)?;
    add(case, &source.join("contrib/ports/freertos"), |name| {
        name == "sys_arch.c"
    })?;
    let app = add(case, &program("lwip")?, |_| true)?;
    // Its headers stay outside, as some have the names of the C library's.
    let includes = ["src/include", "contrib/ports/freertos/include"];
    let flags = includes.map(|directory| format!("-I{}", source.join(directory).display()));
    let config = case.config(&format!("build.cflags = {flags:?}"))?;
    let output = case
        .run()
        .flag("--app", app)
        .flag("--config", config)
        .succeed()?;
    expect_same(
        "lwIP",
        "connect: 0\nechoed: 50000\nend: 0\ndatagram: ping",
        &output.stdout,
    )
}

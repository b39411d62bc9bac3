//! Kage-M beside FreeRTOS, FreeRTOS-MPU and unhardened code.

mod cycles;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, SectionKind};
use ravelin_kage_hardener::{GCC_FLAGS, GCC_TARGET};
use ravelin_scenarios::kage::{self, LIBRARIES};
use ravelin_scenarios::{Case, Invocation};
use ravelin_tool::build::Elf;
use ravelin_tool::provision::Gcc;
use ravelin_tool::{files, process, workspace};

use crate::{Row, Suite};

pub const KERNEL: Suite = Suite {
    board: "stm32l475",
    rows: &[
        "kage/context-switch",
        "kage/queue",
        "kage/stream-buffer",
        "kage/interrupt",
        "kage/checked-call",
        "kage/create-queue",
        "kage/create-task",
    ],
    measure: kernel,
};

pub const COMPUTE: Suite = Suite {
    board: "stm32l475",
    rows: &["kage/compute"],
    measure: compute,
};

pub const CODE_SIZE: Suite = Suite {
    board: "stm32l475",
    rows: &["kage/code-size"],
    measure: code_size,
};

/// What one operation of a program costs.
struct Cost {
    name: String,
    instructions: f64,
    cycles: f64,
}

/// Runs a program that prints `instructions NAME COUNT [OPERATIONS]` for each marked stretch.
fn costs(invocation: Invocation, native: bool) -> Result<Vec<Cost>> {
    let out = invocation.dir().to_owned();
    let trace = out.join("trace");
    let invocation = invocation
        .arg("--icount")
        .args(native.then_some("--native"));
    let traced = invocation
        .qemu([
            "-accel",
            "tcg,one-insn-per-tb=on",
            "-d",
            "exec,nochain",
            "-D",
        ])
        .qemu([&trace]);
    // The loader's instructions are left out.
    let output = traced
        .qemu([
            "-dfilter",
            if native {
                "0x08000000+0x80000"
            } else {
                "0x08080000+0x80000"
            },
        ])
        .succeed()?;

    let names: &[&str] = if native {
        &["native.elf"]
    } else {
        &["ravelin.elf", "kernel.elf"]
    };
    let elves = names
        .iter()
        .map(|name| Elf::read(out.join(name)))
        .collect::<Result<Vec<_>>>()?;
    let (_, flash) = elves[elves.len() - 1].to_binary()?;
    let vectors: Vec<_> = flash
        .as_chunks()
        .0
        .iter()
        .take(98)
        .map(|word| u32::from_le_bytes(*word))
        .collect();
    let cycles = cycles::estimate(&trace, &elves, &vectors)?;
    std::fs::remove_file(trace)?;

    let lines: Vec<_> = output
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("instructions "))
        .collect();
    ensure!(
        lines.len() == cycles.len(),
        "the trace has {} marked stretches",
        cycles.len()
    );
    let costs = lines.iter().zip(cycles).map(|(line, cycles)| {
        let mut words = line.split(' ');
        let name = words.next().unwrap_or_default().to_owned();
        let instructions: f64 = words.next().context("no count")?.parse()?;
        let operations: f64 = words.next().unwrap_or("1").parse()?;
        Ok(Cost {
            name,
            instructions: (instructions / operations).round(),
            cycles: (cycles as f64 / operations).round(),
        })
    });
    costs.collect()
}

fn kernel(case: &Case) -> Result<Vec<Row>> {
    let app = workspace::root()?.join("tests/guests/kage/bench");
    let clock = toml_text(&kage::program("libraries")?);
    let run = |native, with_mpu| {
        let changes = format!(
            "build.native_mpu = {with_mpu}\nbuild.cflags = ['-Wall', '-Wextra', '-Werror', '-idirafter', {clock}]"
        );
        costs(
            case.run()
                .flag("--app", &app)
                .flag("--config", case.config(&changes)?),
            native,
        )
    };
    let (ours, plain, with_mpu) = (run(false, false)?, run(true, false)?, run(true, true)?);
    let mut rows = Vec::new();
    for ((ours, plain), with_mpu) in ours.iter().zip(plain).zip(with_mpu) {
        let row = |suffix, unit, pick: fn(&Cost) -> f64| {
            Row::new(format!("kage/{}{suffix}", ours.name), unit, pick(ours))
                .baseline("freertos", pick(&plain))
                .baseline("freertos-mpu", pick(&with_mpu))
        };
        let counted = row("", "instructions", |cost| cost.instructions);
        rows.push(match ours.name.as_str() {
            "context-switch" => counted.at_most_times(1.2, "freertos"),
            "queue" => counted.at_most_times(1.0, "freertos"),
            "interrupt" => counted.at_most(60.0),
            "checked-call" | "create-queue" | "create-task" => counted,
            _ => counted.at_most_times(1.0, "freertos-mpu"),
        });
        rows.push(row("/cycles", "estimated cycles", |cost| cost.cycles));
    }
    Ok(rows)
}

fn toml_text(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp().round()
}

fn compute(case: &Case) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (level, name) in [("2", "kage/compute"), ("s", "kage/compute/Os")] {
        let app = kage::libraries(case, level)?;
        let run = |native| costs(case.run().flag("--app", &app), native);
        let (ours, native) = (run(false)?, run(true)?);
        let mean = |name, unit, pick: fn(&Cost) -> f64| {
            Row::new(name, unit, geometric_mean(ours.iter().map(pick)))
                .baseline("native", geometric_mean(native.iter().map(pick)))
        };
        let counted = mean(name.to_owned(), "instructions", |cost| cost.instructions);
        rows.push(if level == "2" {
            counted.at_most_times(1.04, "native")
        } else {
            counted
        });
        rows.push(mean(format!("{name}/cycles"), "estimated cycles", |cost| {
            cost.cycles
        }));
        for (ours, native) in ours.iter().zip(&native) {
            let row = Row::new(
                format!("{name}/{}", ours.name),
                "instructions",
                ours.instructions,
            );
            rows.push(row.baseline("native", native.instructions));
        }
    }
    Ok(rows)
}

/// The bytes of code in all the libraries, linked together so that shared pieces count once.
fn library_code(case: &Case, app: &Path, level: &str, hardened: bool) -> Result<f64> {
    let gcc = || -> Result<_> {
        let mut gcc = process::command(Gcc::ArmBareMetal.path()?);
        gcc.args(GCC_TARGET).current_dir(case.dir());
        Ok(gcc)
    };
    let mut link = gcc()?;
    for library in &LIBRARIES {
        for file in library.files {
            let mut compile = gcc()?;
            compile
                .args(kage::OPTIONS)
                .args(if hardened { GCC_FLAGS } else { &[] });
            compile.args([
                &format!("-O{level}"),
                "-ffunction-sections",
                "-S",
                "-o",
                "-",
            ]);
            let assembly =
                process::text(compile.arg(app.join(library.name).join(file).with_extension("c")))?;
            let text = if hardened {
                ravelin_kage_hardener::harden(&assembly)?
            } else {
                assembly + "\n"
            };
            link.arg(case.write(&format!("{file}.s"), text)?);
        }
    }
    process::output(link.args(["-r", "-nostdlib", "-o", "libraries.o"]))?;
    let linked = files::read(case.path("libraries.o"))?;
    let linked = object::File::parse(&*linked)?;
    let code = linked
        .sections()
        .filter(|section| section.kind() == SectionKind::Text);
    Ok(code.map(|section| section.size() as f64).sum())
}

fn code_size(case: &Case) -> Result<Vec<Row>> {
    let app = kage::libraries(case, "2")?;
    let row = |name, level| -> Result<Row> {
        let row = Row::new(name, "bytes", library_code(case, &app, level, true)?);
        Ok(row
            .baseline("native", library_code(case, &app, level, false)?)
            .at_most_times(1.10, "native"))
    };
    Ok(vec![
        row("kage/code-size", "2")?,
        row("kage/code-size/Os", "s")?,
    ])
}

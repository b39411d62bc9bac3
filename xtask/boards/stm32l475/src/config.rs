//! The board's board.toml.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_kage_abi::{PERIPHERAL_SIZE, Program, Span, WINDOW_SIZE};
use ravelin_stm32l475::devices::{Checked, DEVICES};
use ravelin_stm32l475::{FLASH_DATA, FLASH_PAGE, RAM, STACKS_STEP};
use ravelin_tool_config::{Size, Source, Spanned};
use serde::Deserialize;
use zerocopy::FromZeros;

/// The board's board.toml, as it is written and before it is checked.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    on_violation: Policy,
    peripherals: Option<Vec<Spanned<String>>>,
    flash_data: Option<Spanned<Size>>,
    hse: Option<Spanned<u32>>,
    stacks: Stacks,
    build: Build,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Policy {
    Halt,
    #[default]
    Reset,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stacks {
    total: Option<Spanned<Size>>,
    main: Option<Spanned<Size>>,
    handlers: Option<Spanned<Size>>,
    shared: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Build {
    optimize: Option<Spanned<toml::Value>>,
    cflags: Vec<String>,
    trusted: Vec<Spanned<PathBuf>>,
    exclude: Vec<Spanned<PathBuf>>,
    native_mpu: bool,
}

/// A checked configuration.
pub struct Config {
    /// The policy for the kernel. The link fills in the addresses of code.
    pub program: Program,
    pub optimize: String,
    pub cflags: Vec<String>,
    /// Paths inside the program's directory.
    pub trusted: Vec<PathBuf>,
    pub exclude: Vec<PathBuf>,
    /// Whether `--native` uses FreeRTOS's MPU port.
    pub native_mpu: bool,
}

impl Config {
    /// Checks `source` for the program in `directory`.
    pub fn new(source: &Source, directory: &Path) -> Result<Self> {
        let file: File = source.parse()?;
        let mut program = Program::new_zeroed();
        program.reset_on_violation = (file.on_violation == Policy::Reset).into();
        lay_out_stacks(source, &file.stacks, &mut program)?;
        let console = vec![Spanned::new(0..0, "usart1".to_owned())];
        for name in file.peripherals.unwrap_or(console) {
            grant(source, &name, &mut program)?;
        }
        if let Some(hertz) = &file.hse {
            program.hse = *hertz.get_ref();
            if program.hse != 0 && !(4_000_000..=48_000_000).contains(&program.hse) {
                return Err(source.error(
                    hertz.span(),
                    "give hertz from 4000000 to 48000000, or 0 for none",
                ));
            }
        }
        let flash = size(
            source,
            &file.flash_data,
            0,
            FLASH_PAGE,
            0..=FLASH_DATA.size(),
        )?;
        program.flash_data = Span::new(FLASH_DATA.start, flash);

        let mut optimize = "2".to_owned();
        if let Some(level) = &file.build.optimize {
            optimize = level
                .get_ref()
                .to_string()
                .trim_matches(['"', '\''])
                .to_ascii_lowercase();
            if !["0", "1", "2", "3", "s"].contains(&optimize.as_str()) {
                return Err(source.error(level.span(), r#"choose "0", "1", "2", "3" or "s""#));
            }
        }
        let inside = |paths: &[Spanned<PathBuf>]| -> Result<Vec<PathBuf>> {
            let resolve = |path: &Spanned<PathBuf>| {
                let mut components = path.get_ref().components();
                let full = directory.join(path.get_ref());
                let found = full.exists()
                    && full.starts_with(directory)
                    && components.all(|each| each.as_os_str() != "..");
                let message = format!(
                    "there is no such file or directory inside {}",
                    directory.display()
                );
                found
                    .then_some(full)
                    .ok_or_else(|| source.error(path.span(), message))
            };
            paths.iter().map(resolve).collect()
        };
        Ok(Self {
            program,
            optimize,
            trusted: inside(&file.build.trusted)?,
            exclude: inside(&file.build.exclude)?,
            cflags: file.build.cflags,
            native_mpu: file.build.native_mpu,
        })
    }
}

fn size(
    source: &Source,
    given: &Option<Spanned<Size>>,
    default: u32,
    step: u32,
    range: std::ops::RangeInclusive<u32>,
) -> Result<u32> {
    let Some(given) = given else {
        return Ok(default);
    };
    let value = u32::try_from(given.get_ref().0).ok();
    value
        .filter(|value| range.contains(value) && value.is_multiple_of(step))
        .ok_or_else(|| {
            let (least, most) = range.into_inner();
            source.error(
                given.span(),
                format!("this must be a multiple of {step} bytes, from {least} to {most}"),
            )
        })
}

fn lay_out_stacks(source: &Source, stacks: &Stacks, program: &mut Program) -> Result<()> {
    let total = size(
        source,
        &stacks.total,
        32 << 10,
        STACKS_STEP,
        STACKS_STEP..=RAM.size() - STACKS_STEP,
    )?;
    program.handler_stack = size(source, &stacks.handlers, 2 << 10, 8, 512..=total)?;
    program.main_stack = size(source, &stacks.main, 4 << 10, 8, 512..=total)?;
    program.shared_stacks = stacks.shared.into();
    program.ram = RAM;
    program.data = Span::new(RAM.start + total, RAM.size() - total);
    let mut free = Span::new(RAM.start, total);
    for wanted in [program.handler_stack, program.main_stack] {
        let Some(stack) = ravelin_kage_trusted::mpu::place_stack(free, wanted, stacks.shared)
        else {
            let blamed = stacks.main.as_ref().or(stacks.handlers.as_ref());
            let message = format!(
                "the stacks of `main` and the handlers do not fit in {total} bytes: raise `total`"
            );
            return Err(source.error(blamed.map_or(0..0, Spanned::span), message));
        };
        free.start = stack.end;
    }
    Ok(())
}

fn grant(source: &Source, name: &Spanned<String>, program: &mut Program) -> Result<()> {
    let is_named = |(checked, _): &&(&str, Checked)| checked.eq_ignore_ascii_case(name.get_ref());
    if let Some((_, checked)) = Checked::ALL.iter().find(is_named) {
        checked.grant(program);
        return Ok(());
    }
    let Some(device) = DEVICES
        .iter()
        .find(|device| device.name.eq_ignore_ascii_case(name.get_ref()))
    else {
        let names = DEVICES.iter().map(|device| device.name);
        let names: Vec<_> = names.chain(Checked::ALL.map(|(name, _)| name)).collect();
        let message = format!(
            "`{}` cannot be granted; drive it from a trusted file, or choose from {}",
            name.get_ref(),
            names.join(", ")
        );
        return Err(source.error(name.span(), message));
    };
    if let Some(clock) = device.clock {
        clock.grant(program);
    }
    if let Some(address) = device.base {
        let base = address - address % WINDOW_SIZE;
        let window =
            (program.windows.iter_mut()).find(|window| window.base == base || window.granted == 0);
        let window = window.ok_or_else(|| source.error(name.span(), "too many peripherals"))?;
        window.base = base;
        window.granted |= 1 << (address % WINDOW_SIZE / PERIPHERAL_SIZE);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;

    fn load(text: &str) -> Result<Config> {
        Config::new(
            &Source::new("board.toml", text.as_bytes())?,
            Path::new(env!("CARGO_MANIFEST_DIR")),
        )
    }

    #[test]
    fn board_toml_states_the_defaults() {
        let path = ravelin_tool_host::workspace::package_dir(super::super::BOARD_PACKAGE)
            .unwrap()
            .join("board.toml");
        let (stated, default) = (
            load(&std::fs::read_to_string(path).unwrap()).unwrap(),
            load("").unwrap(),
        );
        assert_eq!(stated.program.as_bytes(), default.program.as_bytes());
        assert_eq!(stated.optimize, default.optimize);
    }

    #[test]
    fn every_peripheral_can_be_granted_at_once() {
        let names: Vec<_> = DEVICES
            .iter()
            .map(|device| device.name.to_uppercase())
            .collect();
        let program = load(&format!("peripherals = {names:?}")).unwrap().program;
        assert!(
            DEVICES
                .iter()
                .filter_map(|device| device.base)
                .all(|base| program.may_write(base, 4))
        );
        for forbidden in [0x4001_0000, 0x4002_0000, 0x4002_1000, 0x4002_2000] {
            assert!(!program.may_write(forbidden, 4));
        }
    }

    #[test]
    fn wrong_value_is_refused_at_its_line() {
        for (text, reason) in [
            ("\nperipherals = ['firewall']", "cannot be granted"),
            ("\nhse = 8", "give hertz"),
            ("\nflash_data = 100", "multiple of 2048"),
            ("[stacks]\ntotal = '96KiB'", "from 16384 to 81920"),
            ("[stacks]\nmain = '32KiB'", "raise `total`"),
            ("[build]\noptimize = 'fast'", "choose"),
            ("[build]\ntrusted = ['../Cargo.toml']", "no such file"),
        ] {
            let error = load(text).err().unwrap().to_string();
            assert!(
                error.contains(reason) && error.contains("board.toml:2:"),
                "{error}"
            );
        }
    }
}

//! The HiKey's board.toml.

use anyhow::Result;
use ravelin_abi::tee::Header;
use ravelin_tool_board::BuildOptions;
use ravelin_tool_config::{Source, Spanned};
use ravelin_tool_tee::tees::{self, Tee};
use ravelin_tool_tee::trusted_os::{self, TrustedOs};
use ravelin_xen_shim::{BUS_MASTERS_KEY, Settings};
use serde::Deserialize;

/// A checked board.toml.
pub struct Config {
    pub command_line: String,
    pub withholds_bus_masters: bool,
    pub gic: u8,
    pub cores: u8,
    pub tees: Vec<Tee>,
    pub trusted_os: Option<TrustedOs>,
    pub devices: Vec<Device>,
    /// For errors that show only once the device tree is known.
    pub source: Source,
}

/// The board's board.toml, as it is written and before it is checked.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    guest: Guest,
    peripherals: Peripherals,
    qemu: Qemu,
    tee: Vec<tees::Table>,
    trusted_os: trusted_os::Table,
    device: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Guest {
    command_line: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Peripherals {
    withhold_bus_masters: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Qemu {
    gic: Option<Spanned<u8>>,
    cores: Option<Spanned<u8>>,
}

/// A device, or some of its bits, for a TEE.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Device {
    pub tee: Spanned<String>,
    pub path: Spanned<String>,
    pub bits: Option<Vec<Bits>>,
    pub interrupts: Option<bool>,
    #[serde(default)]
    pub allow_bus_master: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bits {
    pub offset: u32,
    pub size: u32,
    pub mask: u32,
}

impl Config {
    /// What the shim is told, in its signed image.
    pub fn shim_settings(&self) -> Settings<'static> {
        Settings {
            withholds_bus_masters: self.withholds_bus_masters,
            harmless: &super::devices::HARMLESS,
        }
    }

    pub fn load(options: &BuildOptions) -> Result<Self> {
        Self::parse(Source::read(options.config_path(super::PACKAGE)?)?)
    }

    fn parse(source: Source) -> Result<Self> {
        let file: File = source.parse()?;
        let tees = tees::check(&file.tee, &source)?;
        let number = |given: Option<Spanned<u8>>,
                      allowed: std::ops::RangeInclusive<u8>,
                      default| match given {
            Some(it) if !allowed.contains(it.get_ref()) => Err(source.error(
                it.span(),
                format!("this can be {} to {}", allowed.start(), allowed.end()),
            )),
            given => Ok(given.map_or(default, Spanned::into_inner)),
        };
        let has_optee = tees
            .iter()
            .any(|tee| tee.header.flags & Header::TRUSTZONE != 0);
        if let Some(gic) = file
            .qemu
            .gic
            .as_ref()
            .filter(|gic| has_optee && *gic.get_ref() == 2)
        {
            return Err(source.error(gic.span(), "OP-TEE's binary needs `gic = 3`"));
        }
        if let Some(device) = file
            .device
            .iter()
            .find(|device| !tees.iter().any(|tee| device.is_for(tee)))
        {
            return Err(source.error(device.tee.span(), "no [[tee]] has this name"));
        }
        Ok(Self {
            command_line: source.command_line(file.guest.command_line.as_ref())?,
            withholds_bus_masters: file.peripherals.withhold_bus_masters.unwrap_or(true),
            gic: number(file.qemu.gic, 2..=3, 2 + u8::from(has_optee))?,
            cores: number(file.qemu.cores, 1..=8, 8)?,
            trusted_os: file.trusted_os.check(&tees, &source)?,
            tees,
            devices: file.device,
            source,
        })
    }

    /// What the TEEs are isolated from.
    pub fn isolation(&self) -> String {
        match (
            self.withholds_bus_masters,
            self.devices.iter().find(|device| device.allow_bus_master),
        ) {
            (_, Some(it)) => format!(
                "TEEs are not isolated from the TEE {}, which may have a bus master",
                it.tee.get_ref()
            ),
            (true, None) => {
                format!(
                    "TEEs are isolated from Linux's CPUs and devices, so Linux has no storage, USB, network or graphics; {BUS_MASTERS_KEY} gives it those"
                )
            }
            (false, None) => {
                "TEEs are isolated from Linux's CPUs only: its bus masters reach all memory".into()
            }
        }
    }
}

impl Device {
    pub fn is_for(&self, tee: &Tee) -> bool {
        tee.header
            .name
            .as_str()
            .eq_ignore_ascii_case(self.tee.get_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trusted_os_is_on_unless_another_tee_answers_the_driver() {
        for (text, is_on) in [
            ("", true),
            ("trusted-os.enabled = false", false),
            (
                "tee = [{ name = 'a', package = 'ravelin-tee-payload' }]",
                true,
            ),
            (
                "tee = [{ name = 'a', package = 'ravelin-tee-payload', optee = true }]",
                false,
            ),
            ("tee = [{ name = 'a', trustzone = 'debian' }]", false),
        ] {
            let config = Config::parse(Source::new("board.toml", text.as_bytes()).unwrap());
            assert_eq!(config.unwrap().trusted_os.is_some(), is_on, "{text}");
        }
    }

    #[test]
    fn bus_masters_are_withheld_unless_the_file_says_otherwise() {
        for (text, withholds) in [
            ("", true),
            ("[peripherals]", true),
            ("qemu.gic = 3", true),
            (include_str!("../../../../boards/hikey/board.toml"), true),
            ("peripherals.withhold-bus-masters = false", false),
        ] {
            let config = Config::parse(Source::new("board.toml", text.as_bytes()).unwrap());
            assert_eq!(config.unwrap().withholds_bus_masters, withholds, "{text}");
        }
    }

    #[test]
    fn wrong_values_are_shown_at_their_line_with_the_fix() {
        for (text, expected) in [
            ("qemu.cores = 9", "1 to 8"),
            (
                "device = [{ tee = 'nobody', path = '/x' }]",
                "no [[tee]] has this name",
            ),
            (
                "qemu.gic = 2\ntee = [{ name = 'a', trustzone = 'debian' }]",
                "`gic = 3`",
            ),
        ] {
            let message = Config::parse(Source::new("board.toml", text.as_bytes()).unwrap())
                .err()
                .expect(text)
                .to_string();
            assert!(
                message.contains(expected) && message.contains("board.toml:1:"),
                "{message}"
            );
        }
    }
}

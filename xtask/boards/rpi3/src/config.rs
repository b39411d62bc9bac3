//! The Pi's board.toml, and the constants that it becomes.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_abi::display::Request;
use ravelin_abi::tree::Change;
use ravelin_rpi3_common::map;
use ravelin_rpi3_common::settings::Settings;
use ravelin_tool_config::{self as config, Size, Source, Spanned};
use ravelin_tool_debian::{self as debian, Device};
use ravelin_tool_tee::tees::{self, Tee};
use ravelin_tool_tee::trusted_os::{self, TrustedOs};
use serde::Deserialize;
use zerocopy::FromZeros;

use super::display::Display;
use super::otp::Secret;
use super::peripherals::Peripherals;
use super::sd::Sd;
use super::services::{Ctxtrace, Wdog};
use super::update::Update;

/// The hypervisor takes one block of this size, so the guest's RAM keeps its blocks.
pub const RESERVED_SIZE: u64 = 2 << 20;
const DEFAULT_ADDRESS: u64 = 0x2c00_0000;
/// Below this no guest fits. The VideoCore keeps at least 16 MiB.
const ADDRESSES: Range<u64> = 64 << 20..map::DEVICES.start - RESERVED_SIZE + 1;

/// A checked board.toml.
pub struct Config {
    /// Where the hypervisor lies.
    pub address: u64,
    /// The manifest of the user's own board binary.
    pub binary: Option<PathBuf>,
    /// The TEEs.
    pub tees: Vec<Tee>,
    /// Our own TEE, which comes after those.
    pub trusted_os: Option<TrustedOs>,
    /// More words for the guest's command line.
    pub command_line: String,
    /// The Debian device that the file describes.
    pub debian: Option<Device>,
    /// The hypervisor's policy.
    pub settings: Settings,
    /// What the loader does to the guest's device tree.
    pub changes: Vec<Change>,
    /// The frame buffer to ask the loader for.
    pub display: Option<Request>,
    /// Each way in which the guest is not isolated.
    pub weaknesses: Vec<String>,
    /// The image's version.
    pub version: u64,
    /// The keys to trust once the image is confirmed.
    pub trusted_keys: Vec<PathBuf>,
}

/// The board's board.toml, as it is written and before it is checked.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    hypervisor: Hypervisor,
    guest: Guest,
    debian: Option<debian::Table>,
    peripherals: Peripherals,
    display: Display,
    secret: Secret,
    guards: Guards,
    sd: Sd,
    tee: Vec<tees::Table>,
    trusted_os: trusted_os::Table,
    wdog: Wdog,
    ctxtrace: Ctxtrace,
    update: Update,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Hypervisor {
    address: Option<Spanned<Size>>,
    protected_access: ProtectedAccess,
    binary: Option<Spanned<PathBuf>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum ProtectedAccess {
    #[default]
    Ignore,
    Abort,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Guest {
    command_line: Option<Spanned<String>>,
}

/// A switch that is on unless the file says otherwise.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub struct OnByDefault(pub bool);

impl Default for OnByDefault {
    fn default() -> Self {
        Self(true)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Guards {
    dma: OnByDefault,
    usb: OnByDefault,
    mailbox: OnByDefault,
    sd: OnByDefault,
    timer: OnByDefault,
}

impl Config {
    /// Reads and checks the file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&config::Source::read(path)?)
    }

    pub(super) fn parse(source: &Source) -> Result<Self> {
        let file: File = source.parse()?;
        let tees = tees::check(&file.tee, source)?;
        let mut config = Self {
            address: file.hypervisor.address(source)?,
            binary: file
                .hypervisor
                .binary
                .as_ref()
                .map(|path| source.manifest(path))
                .transpose()?,
            trusted_os: file.trusted_os.check(&tees, source)?,
            tees,
            command_line: source.command_line(file.guest.command_line.as_ref())?,
            debian: file
                .debian
                .as_ref()
                .map(|table| table.check(source))
                .transpose()?,
            settings: Settings::new_zeroed(),
            changes: Vec::new(),
            display: file.display.check(source)?,
            weaknesses: Vec::new(),
            version: 0,
            trusted_keys: Vec::new(),
        };
        config.settings.aborts_on_protected_access =
            file.hypervisor.protected_access == ProtectedAccess::Abort;
        anyhow::ensure!(
            config
                .tees
                .iter()
                .all(|tee| tee.header.flags & ravelin_abi::tee::Header::TRUSTZONE == 0),
            "{}: OP-TEE's own binary needs a GICv3, which the Pi lacks: remove `trustzone`",
            source.path().display()
        );
        file.guards.apply(&mut config);
        file.update.apply(source, &mut config)?;
        file.peripherals.apply(source, &mut config)?;
        file.secret.apply(source, &mut config)?;
        file.sd.apply(source, &mut config)?;
        file.wdog.apply(source, &mut config)?;
        config.settings.ctxtrace = file.ctxtrace.enabled.0;
        Ok(config)
    }
}

impl Hypervisor {
    fn address(&self, source: &Source) -> Result<u64> {
        let Some(address) = &self.address else {
            return Ok(DEFAULT_ADDRESS);
        };
        let Size(value) = *address.get_ref();
        if ADDRESSES.contains(&value) && value.is_multiple_of(RESERVED_SIZE) {
            return Ok(value);
        }
        let (first, last) = (ADDRESSES.start, ADDRESSES.end - 1);
        let message =
            format!("the address must be a multiple of 2 MiB from {first:#x} to {last:#x}");
        Err(source.error(address.span(), message))
    }
}

impl Guards {
    fn apply(&self, config: &mut Config) {
        let guards = &mut config.settings.guards;
        for (name, OnByDefault(on), setting) in [
            ("dma", self.dma, &mut guards.dma),
            ("usb", self.usb, &mut guards.usb),
            ("mailbox", self.mailbox, &mut guards.mailbox),
            ("sd", self.sd, &mut guards.sd),
            ("timer", self.timer, &mut guards.timer),
        ] {
            *setting = on;
            if !on {
                config.weaknesses.push(format!("guards.{name} = false"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ravelin_tool_host::workspace;
    use zerocopy::IntoBytes;

    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(&Source::new("board.toml", text.as_bytes())?)
    }

    #[test]
    fn the_stock_file_shows_the_defaults() {
        let path = workspace::package_dir(super::super::firmware::PACKAGE).unwrap();
        let (stock, empty) = (
            Config::load(&path.join("board.toml")).unwrap(),
            parse("").unwrap(),
        );
        assert_eq!(stock.settings.as_bytes(), empty.settings.as_bytes());
        assert_eq!(stock.changes.as_bytes(), empty.changes.as_bytes());
        assert_eq!((stock.address, stock.weaknesses.len()), (empty.address, 0));
    }

    #[test]
    fn wrong_values_are_shown_at_their_line_with_the_fix() {
        for (text, expected) in [
            ("hypervisor.address = 0x2c00_1000", "multiple of 2 MiB"),
            ("hypervisor.address = \"1 GiB\"", "to 0x3ee00000"),
            (
                "hypervisor.protected-access = \"halt\"",
                "`ignore` or `abort`",
            ),
            ("hypervisor.binary = \"nowhere\"", "Cargo.toml"),
            ("guest.command-line = \"a\\u0000b\"", "control characters"),
            ("update.trusted-keys = [\"nowhere\"]", "cannot read"),
            ("guards.dmaa = false", "unknown key `dmaa`"),
            ("peripherals.reserve = [\"gpio\"]", "uart0"),
            ("peripherals.unguarded = [\"rng\"]", "camera"),
            ("sd.protected = 1000", "multiple of 512"),
            ("sd.protected = \"2048 GiB\"", "smaller than 2 TiB"),
            ("sd.hidden = { start = 0, size = 512 }", "start at 512"),
            ("sd.hidden = { start = 512 }", "size"),
            ("peripherals.reserve-pins = [54]", "0 to 47"),
            ("display.size = [640]", "[WIDTH, HEIGHT]"),
            ("display.size = [0, 480]", "from 200 to 4096"),
            ("secret.otp = true\nguards.mailbox = false", "read the OTP"),
            ("secret.otp = true\nguards.dma = false", "read the OTP"),
            ("secret.otp = true\nguards.usb = false", "read the OTP"),
            ("secret.otp = true\nguards.sd = false", "read the OTP"),
            (
                "secret.otp = true\nperipherals.unguarded = ['mphi']",
                "read the OTP",
            ),
        ] {
            let message = parse(&format!("\n{text}")).err().expect(text).to_string();
            assert!(
                message.contains(expected) && message.contains("board.toml:2:"),
                "{message}"
            );
        }
    }

    #[test]
    fn every_loss_of_isolation_is_listed() {
        let config = parse("guards.usb = false\nperipherals.unguarded = [\"GPU\"]").unwrap();
        assert_eq!(
            config.weaknesses,
            ["guards.usb = false", "peripherals.unguarded has gpu"]
        );
    }
}

//! board.toml's `[wdog]` and `[ctxtrace]`.

use anyhow::Result;
use ravelin_abi::tree::Change;
use ravelin_abi::wdog::{Policy, smc};
use ravelin_rpi3_common::map::POWER;
use ravelin_tool_config::{Source, Spanned};
use serde::Deserialize;

use super::config::{Config, OnByDefault};

const DEFAULT_MIN_TIMEOUT_MS: u32 = 1000;
const DEFAULT_MAX_TIMEOUT_MS: u32 = 600_000;
/// The power manager's page.
const POWER_SIZE: u64 = 0x1000;
/// From ten of the hypervisor's ticks to a day.
const TIMEOUT_SECONDS: std::ops::RangeInclusive<f64> = 0.1..=86_400.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Wdog {
    enabled: OnByDefault,
    boot_timeout: Option<Spanned<f64>>,
    min_timeout: Option<Spanned<f64>>,
    max_timeout: Option<Spanned<f64>>,
    stoppable: bool,
    reset_on_refusal: bool,
    hardware: OnByDefault,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ctxtrace {
    pub enabled: OnByDefault,
}

impl Wdog {
    pub fn apply(&self, source: &Source, config: &mut Config) -> Result<()> {
        let milliseconds = |key: Option<&Spanned<f64>>, default| match key {
            None => Ok(default),
            Some(seconds) if TIMEOUT_SECONDS.contains(seconds.get_ref()) => {
                Ok((seconds.get_ref() * 1000.0).round() as u32)
            }
            Some(seconds) => {
                let (least, most) = TIMEOUT_SECONDS.into_inner();
                let message = format!("a timeout is from {least} to {most} seconds");
                Err(source.error(seconds.span(), message))
            }
        };
        let (min, max) = (self.min_timeout.as_ref(), self.max_timeout.as_ref());
        let min_timeout_ms = milliseconds(min, DEFAULT_MIN_TIMEOUT_MS)?;
        let max_timeout_ms = milliseconds(max, DEFAULT_MAX_TIMEOUT_MS)?;
        if let Some(key) = min.or(max).filter(|_| min_timeout_ms > max_timeout_ms) {
            let [min, max] = [min_timeout_ms, max_timeout_ms].map(|ms| f64::from(ms) / 1000.0);
            let message = format!("min-timeout ({min}) must not exceed max-timeout ({max})");
            return Err(source.error(key.span(), message));
        }
        let boot = self.boot_timeout.as_ref();
        config.settings.wdog = self.enabled.0;
        config.settings.wdog_policy = Policy {
            boot_timeout_ms: milliseconds(boot.filter(|key| *key.get_ref() != 0.0), 0)?,
            min_timeout_ms,
            max_timeout_ms,
            stoppable: self.stoppable.into(),
            reset_on_refusal: self.reset_on_refusal.into(),
            hardware: self.hardware.0.into(),
            reserved: 0,
        };
        if self.enabled.0 {
            // Every loader knows this kind of change. It needs a range, which the driver ignores.
            let start = POWER.address(0).0;
            let node = Change::new(Change::ADD_DEVICE, start, POWER_SIZE, smc::COMPATIBLE);
            config.changes.push(node);
        } else {
            let weakness = "wdog.enabled = false, so a reset leaves secrets in RAM";
            config.weaknesses.push(weakness.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(&Source::new("board.toml", text.as_bytes())?)
    }

    #[test]
    fn timeouts_are_whole_or_fractional_seconds() {
        let config = parse("[WDOG]\r\nBoot-Timeout = 90\r\nmin-timeout = 0.25").unwrap();
        let policy = config.settings.wdog_policy;
        let found = (policy.boot_timeout_ms, policy.min_timeout_ms);
        assert_eq!(found, (90_000, 250));
    }

    #[test]
    fn tree_offers_the_smc_watchdog_only_if_something_answers_it() {
        for (text, expected) in [("", true), ("wdog.enabled = false", false)] {
            let changes = parse(text).unwrap().changes;
            let is_node = |change: &Change| change.compatible.as_str() == "arm,smc-wdt";
            assert_eq!(changes.iter().any(is_node), expected);
        }
    }

    #[test]
    fn impossible_timeouts_are_shown_at_their_line() {
        for (text, expected) in [
            ("boot-timeout = -1", "from 0.1 to 86400"),
            ("boot-timeout = 4294968", "from 0.1 to 86400"),
            ("max-timeout = nan", "from 0.1 to 86400"),
            ("max-timeout = 0", "from 0.1 to 86400"),
            ("max-timeout = 0.5", "min-timeout (1) must not exceed"),
            ("min-timeout = 601", "max-timeout (600)"),
        ] {
            let error = parse(&format!("[wdog]\n{text}")).err().expect(text);
            let message = error.to_string();
            assert!(message.contains(expected), "{message}");
            assert!(message.contains("board.toml:2:"), "{message}");
        }
    }
}

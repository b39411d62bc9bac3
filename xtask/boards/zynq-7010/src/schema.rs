//! The Zynq's board.toml, as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ravelin_cap_ipc::Rights;
use ravelin_tool_config::{Size, Spanned};
use serde::Deserialize;

use super::presets::Preset;

pub type Named<T> = BTreeMap<Spanned<String>, T>;

/// The board's board.toml, as it is written and before it is checked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub(crate) machine: Machine,
    pub(crate) preset: Option<Preset>,
    pub(crate) console: Option<Uart>,
    pub(crate) memory: Option<Spanned<Size>>,
    pub(crate) timer_frequency: Option<Spanned<u32>>,
    #[serde(default)]
    pub(crate) lowest_version: u64,
    #[serde(default)]
    pub(crate) allow_bus_masters: bool,
    #[serde(default)]
    pub(crate) scheduler: Scheduler,
    #[serde(default)]
    pub(crate) locks: Vec<Spanned<String>>,
    #[serde(default)]
    pub(crate) port: Named<Port>,
    #[serde(default)]
    pub(crate) guest: Named<Partition>,
    #[serde(default)]
    pub(crate) task: Named<Partition>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Machine {
    #[default]
    Zynq,
    Virt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Uart {
    Uart0,
    Uart1,
}

impl Uart {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uart0 => "uart0",
            Self::Uart1 => "uart1",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scheduler {
    pub budget_us: Option<Spanned<u32>>,
    pub slice_us: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Port {
    pub owner: Spanned<String>,
    #[serde(default)]
    pub privileged: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    pub program: Program,
    pub segments: Option<Spanned<Vec<u32>>>,
    pub stack: Option<Spanned<Size>>,
    #[serde(default)]
    pub priority: u8,
    pub budget_us: Option<Spanned<u32>>,
    #[serde(default)]
    pub restarts: u32,
    pub watchdog_ms: Option<Spanned<u32>>,
    pub max_calls: Option<Spanned<u32>>,
    #[serde(default)]
    pub privileged: bool,
    pub private_timer: Option<Spanned<bool>>,
    pub slices: Option<Spanned<u8>>,
    #[serde(default)]
    pub devices: Vec<Spanned<String>>,
    #[serde(default)]
    pub interrupts: Vec<Spanned<Interrupt>>,
    #[serde(default)]
    pub critical_interrupts: Vec<Spanned<Interrupt>>,
    #[serde(default)]
    pub capabilities: Named<Vec<Right>>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    Stock(Stock),
    Elf(PathBuf),
    /// A package's Cargo.toml.
    Cargo(PathBuf),
    /// A task's sources.
    C(Vec<PathBuf>),
    /// A guest's sources.
    Freertos(Vec<PathBuf>),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stock {
    Console,
    Vault,
    RamVault,
    Demo,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected an interrupt's number, or the name of its device"
)]
pub enum Interrupt {
    Number(u32),
    Device(String),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Send,
    Use,
    Grant,
    Revoke,
}

impl From<Right> for Rights {
    fn from(right: Right) -> Self {
        match right {
            Right::Send => Self::SEND,
            Right::Use => Self::USE,
            Right::Grant => Self::GRANT,
            Right::Revoke => Self::REVOKE,
        }
    }
}

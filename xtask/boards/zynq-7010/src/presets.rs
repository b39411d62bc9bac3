//! Common Zynq-7010 boards, as their makers' own settings leave them.

use serde::Deserialize;

use super::schema::Uart;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    #[serde(rename = "zybo-z7-10")]
    ZyboZ7,
    Zybo,
    #[serde(rename = "arty-z7-10")]
    ArtyZ7,
    #[serde(rename = "cora-z7-10")]
    CoraZ7,
    Microzed,
}

pub struct Hardware {
    pub console: Uart,
    /// Half the processor's clock.
    pub timer_frequency: u32,
    pub memory: u32,
    pub has_flash: bool,
}

/// With no preset: what most boards have, and no more memory than any of them.
const USUAL: Hardware = Hardware {
    console: Uart::Uart1,
    timer_frequency: 333_333_333,
    memory: 512 << 20,
    has_flash: true,
};

/// From a 50 MHz crystal the processor runs at 650 MHz.
const AT_650_MHZ: Hardware = Hardware {
    timer_frequency: 325_000_000,
    ..USUAL
};

pub fn hardware(preset: Option<Preset>) -> Hardware {
    match preset {
        None => USUAL,
        Some(Preset::ZyboZ7 | Preset::Microzed) => Hardware {
            memory: 1 << 30,
            ..USUAL
        },
        Some(Preset::Zybo) => AT_650_MHZ,
        Some(Preset::ArtyZ7) => Hardware {
            console: Uart::Uart0,
            ..AT_650_MHZ
        },
        Some(Preset::CoraZ7) => Hardware {
            console: Uart::Uart0,
            has_flash: false,
            ..AT_650_MHZ
        },
    }
}

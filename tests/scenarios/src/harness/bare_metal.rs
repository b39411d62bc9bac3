//! The Pi's bare-metal test guests, from `tests/guests/rpi3`.

use std::path::PathBuf;

use anyhow::Result;
use ravelin_tool::build::{AARCH64, Firmware};
use ravelin_tool::workspace;

use crate::{Case, Invocation};

const PACKAGE: &str = "ravelin-test-rpi3";

/// Where the stock board.toml puts the hypervisor.
pub const HYPERVISOR: u64 = 0x2c00_0000;
/// The guests' `protected_page()`: hypervisor memory that holds zeros and is never used.
pub const PROTECTED_PAGE: u64 = HYPERVISOR + (2 << 20) - 0x2000;

/// Arguments for QEMU that make the firmware take it for a real Pi, by its counter's frequency.
pub const AS_A_BOARD: [&str; 2] = ["-global", "cortex-a53-arm-cpu.cntfrq=19200000"];
/// The change to board.toml that such a run needs, since QEMU's watchdog resets once it is armed.
pub const NO_CHIP_WATCHDOG: &str = "wdog.hardware = false\n";

/// The changes to board.toml that make its TEEs this many probes, called `probe0` and so on.
pub fn probe_tees(count: usize) -> String {
    let tee = |n| format!("{{ name = 'probe{n}', package = '{PACKAGE}', bin = 'probe-tee' }},");
    format!("tee = [{}]\n", String::from_iter((0..count).map(tee)))
}

impl Case {
    /// Builds the guest binary `name` into an arm64 Image, for `--kernel`.
    pub fn guest(&self, name: &str) -> Result<PathBuf> {
        let elf = Firmware::new(PACKAGE, AARCH64)
            .feature("firmware")
            .bin(name)
            .link_arg(if self.board() == "hikey" {
                "--defsym=BASE=0x50000000"
            } else {
                "--defsym=BASE=0"
            })
            .linker_script(workspace::package_dir(PACKAGE)?.join("guest.ld"))
            .build(self.path(&format!("{name}.elf")))?;
        self.write(&format!("{name}.img"), elf.to_binary()?.1)
    }

    /// Runs that guest, with `changes` to board.toml.
    pub fn run_guest(&self, name: &str, changes: &str) -> Result<Invocation> {
        let run = self.run().flag("--kernel", self.guest(name)?);
        Ok(run.flag("--config", self.config(changes)?))
    }
}

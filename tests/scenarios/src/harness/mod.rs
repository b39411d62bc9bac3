//! Drives the tool as a user does, for the scenarios and the benchmarks.
//!
//! A scenario is a function that is given a [`Case`]:
//!
//! ```text
//! pub const SCENARIOS: &[Scenario] = &[scenario!("rpi3", guest_has_four_cores)];
//!
//! fn guest_has_four_cores(case: &Case) -> Result<()> {
//!     case.run().exec("nproc").succeed()?.expect_stdout("4")
//! }
//! ```

mod bare_metal;
mod cards;
mod case;
mod device;
mod invocation;
pub mod kage;
mod output;
mod owner;
mod ram;
mod session;
mod tee;

pub use anyhow::{Context, Result, bail, ensure};
pub use bare_metal::{AS_A_BOARD, HYPERVISOR, NO_CHIP_WATCHDOG, PROTECTED_PAGE, probe_tees};
pub use cards::{CardFile, FAT, LINUX, make_card, make_ext4, partition_table};
pub use case::Case;
pub use device::{Device, Fleet, free_port};
pub use invocation::Invocation;
pub use output::Output;
pub use owner::{Owner, keygen, release};
pub use ram::Ram;
pub use session::Session;
pub use tee::{PROBE_TA, TEE_FILES, Verdict, XTEST, xtest_verdicts};

/// A test that needs QEMU or a cross compiler.
#[derive(Clone, Copy)]
pub struct Scenario {
    /// The board that it runs on.
    pub board: &'static str,
    /// Its function's path.
    pub path: &'static str,
    /// Its function.
    pub function: fn(&Case) -> Result<()>,
    /// Whether it runs only with `--all`.
    pub slow: bool,
}

impl Scenario {
    /// Leaves it out of CI.
    pub const fn slow(self) -> Self {
        Self { slow: true, ..self }
    }
}

/// A [`Scenario`] on a board, named after its function.
#[macro_export]
macro_rules! scenario {
    ($board:expr, $function:ident) => {
        $crate::Scenario {
            board: $board,
            path: concat!(module_path!(), "::", stringify!($function)),
            function: $function,
            slow: false,
        }
    };
}

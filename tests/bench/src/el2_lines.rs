//! How much of our code runs at EL2 on the Pi.

use anyhow::{Context, Result};
use ravelin_scenarios::Case;
use ravelin_tool::boards::{self, BuildOptions};

use crate::{Row, Suite};

const ROW: &str = "rpi3/el2-lines";
const UNSAFE_ROW: &str = "rpi3/el2-unsafe-lines";

pub const SUITE: Suite = Suite {
    board: "rpi3",
    rows: &[ROW, UNSAFE_ROW],
    measure,
};

/// The paper's figure covers no updates and no TEE. `cargo xtask size` counts these too.
const UPDATES_AND_PASSIVE_VMS: &[&str] = &[
    "ravelin-update",
    "ravelin-boot-slots",
    "ravelin-abi/src/update.rs",
    "ravelin-rpi3/src/guards/update.rs",
    "ravelin-el2/src/arch/switch.S",
    "ravelin-el2/src/arch/switch.rs",
    "ravelin-el2/src/pages.rs",
    "ravelin-el2/src/passive",
    "ravelin-el2/src/tee.rs",
    "ravelin-el2/src/thread",
    "ravelin-page-ownership",
    "ravelin-store-mark",
    "ravelin-tee-keys",
    "ravelin-abi/src/tee.rs",
    "ravelin-abi/src/machine.rs",
    "ravelin-rpi3/src/guards/tee_keys.rs",
];

fn measure(case: &Case) -> Result<Vec<Row>> {
    let options = BuildOptions {
        out: Some(case.dir().to_owned()),
        ..BuildOptions::new("rpi3")
    };
    let mut components = boards::find("rpi3")?.components(&options)?.into_iter();
    let mut hypervisor = components
        .find(|component| component.name == "hypervisor")
        .context("the Pi has no hypervisor")?;
    let unsafe_lines = hypervisor.measure()?.ours.unsafe_lines;
    hypervisor.excluded.extend(UPDATES_AND_PASSIVE_VMS);
    let lines = hypervisor.measure()?.ours.lines;
    Ok(vec![
        Row::new(ROW, "lines", lines as f64),
        Row::new(UNSAFE_ROW, "lines", unsafe_lines as f64).at_most(650.0),
    ])
}

//! The QEMU scenarios, one module per area. Run them with `cargo xtask qemu-test`.

/// The text of a script or C file in tests/guests/linux.
macro_rules! guest_source {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../guests/linux/",
            $name
        ))
    };
}

mod boot;
mod bus_masters;
mod debian;
mod defaults;
mod device;
mod display;
mod embedding;
mod hikey;
mod hypervisor;
mod kage;
mod passive;
mod resets;
mod runner;
mod scripting;
mod sd;
mod soak;
mod timer;
mod tpm;
mod trusted_apps;
mod trusted_os;
mod uberapps;
mod update;
mod usb_flags;
mod zynq;

use ravelin_scenarios::Scenario;

/// Every area's scenarios, one area a line.
#[rustfmt::skip]
const AREAS: &[&[Scenario]] = &[
    bus_masters::SCENARIOS,
    boot::SCENARIOS,
    debian::SCENARIOS,
    defaults::SCENARIOS,
    device::SCENARIOS,
    display::SCENARIOS,
    embedding::SCENARIOS,
    resets::SCENARIOS,
    scripting::SCENARIOS,
    hypervisor::SCENARIOS,
    passive::SCENARIOS,
    hikey::SCENARIOS,
    sd::SCENARIOS,
    soak::SCENARIOS,
    timer::SCENARIOS,
    tpm::SCENARIOS,
    trusted_os::SCENARIOS,
    trusted_apps::SCENARIOS,
    uberapps::client::SCENARIOS,
    uberapps::example::SCENARIOS,
    uberapps::wdog::SCENARIOS,
    zynq::SCENARIOS,
    update::SCENARIOS,
    usb_flags::SCENARIOS,
    kage::bugs::SCENARIOS,
    kage::building::SCENARIOS,
    kage::compiler_output::SCENARIOS,
    kage::headers::SCENARIOS,
    kage::languages::SCENARIOS,
    kage::programs::SCENARIOS,
];

fn main() -> std::process::ExitCode {
    runner::main(&AREAS.concat())
}

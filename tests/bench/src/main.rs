//! The benchmarks, one module per suite. Run them with `cargo xtask bench`.

mod boot_bytes;
mod card;
mod chart;
mod crypto;
mod device_boot;
mod el2_lines;
mod encfs;
mod guarded_write;
mod hikey;
mod hypervisor;
mod kage;
mod lmbench;
mod netperf;
mod row;
mod runner;
mod tee;
mod tpm;
mod trusted_apps;
mod verify_boot;
mod zynq;

pub use row::Row;
pub use runner::Suite;

/// Every suite, one a line.
#[rustfmt::skip]
const SUITES: &[Suite] = &[
    guarded_write::SUITE,
    hypervisor::SUITE,
    hikey::CALL,
    hikey::LINUX,
    lmbench::SUITE,
    el2_lines::SUITE,
    card::SUITE,
    netperf::SUITE,
    zynq::KERNEL,
    zynq::GUESTS,
    zynq::SWEEPS,
    verify_boot::SUITE,
    device_boot::SUITE,
    boot_bytes::SUITE,
    kage::KERNEL,
    kage::COMPUTE,
    kage::CODE_SIZE,
    tee::SUITE,
    tee::CARD_SUITE,
    crypto::SUITE,
    crypto::WITH_INSTRUCTIONS,
    trusted_apps::KV,
    trusted_apps::UTPM,
    tpm::SUITE,
    encfs::SUITE,
];

fn main() -> std::process::ExitCode {
    runner::main(SUITES).unwrap_or_else(|error| ravelin_tool::verbs::report(&error))
}

//! The DMA, USB and mailbox guards.

mod attempts;
mod load;

use ravelin_scenarios::{Case, Result, Scenario, scenario};

use attempts::Guard;
pub use load::ECHO_NETWORK;

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", dma_reaches_a_fifo_unless_its_peripheral_is_reserved),
    scenario!("rpi3", dma_reaches_protected_memory_only_with_its_guard_off),
    scenario!("rpi3", usb_reaches_protected_memory_only_with_its_guard_off),
    scenario!(
        "rpi3",
        firmware_acts_for_the_guest_only_with_the_mailbox_guard_off
    ),
    scenario!("rpi3", debian_loads_a_byte_addressed_card_and_usb_at_once),
    scenario!("rpi3", debian_loads_a_block_addressed_card_and_usb_at_once),
];

fn dma_reaches_protected_memory_only_with_its_guard_off(case: &Case) -> Result<()> {
    let logs = "transfer outside the guest's RAM";
    Guard {
        name: "dma",
        attempts: 75,
        logs,
        qemu: &[],
    }
    .compare_with_control(case)
}

fn dma_reaches_a_fifo_unless_its_peripheral_is_reserved(case: &Case) -> Result<()> {
    for (reserved, refused) in [("[]", false), ("['spi0']", true)] {
        let output = case
            .run_guest("dma", &format!("peripherals.reserve = {reserved}"))?
            .succeed()?;
        output.expect_stdout(&format!("spi-refused {refused}"))?;
    }
    Ok(())
}

fn usb_reaches_protected_memory_only_with_its_guard_off(case: &Case) -> Result<()> {
    let (logs, qemu) = ("buffer outside the guest's RAM", &["-device", "usb-kbd"]);
    Guard {
        name: "usb",
        attempts: 40,
        logs,
        qemu,
    }
    .compare_with_control(case)
}

fn firmware_acts_for_the_guest_only_with_the_mailbox_guard_off(case: &Case) -> Result<()> {
    let logs = "tag that is not allowed";
    Guard {
        name: "mailbox",
        attempts: 22,
        logs,
        qemu: &[],
    }
    .compare_with_control(case)
}

fn debian_loads_a_byte_addressed_card_and_usb_at_once(case: &Case) -> Result<()> {
    load::run(case, 2 << 30)
}

fn debian_loads_a_block_addressed_card_and_usb_at_once(case: &Case) -> Result<()> {
    load::run(case, 4 << 30)
}

//! The mailbox guard on the Pi, with what a guest may ask of the firmware.

use core::ops::{Range, RangeInclusive};

use ravelin_hal::GuestAddress;
use ravelin_mailbox_guard::{Config, MailboxGuard, Refusal, SHADOW_SIZE, Tag};
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Trap, Uberapp};
use spin::mutex::SpinMutex;

use super::bus::{BUS, Ordered, Shadow};
use crate::map::{self, MAILBOX};

/// The firmware would drive the chip's own pins too, the SD card's among them.
const EXPANDER_PINS: RangeInclusive<u32> = 128..=135;

/// No tag here takes an address, runs code, or touches OTP, the frame buffer, voltages or the next boot.
const TAGS: &[Tag] = &[
    Tag::new(0x0_0001, 4),                          // Firmware revision
    Tag::new(0x0_0002, 4),                          // Firmware variant
    Tag::new(0x0_0003, 20),                         // Firmware hash
    Tag::new(0x1_0001, 4),                          // Board model
    Tag::new(0x1_0002, 4),                          // Board revision
    Tag::new(0x1_0003, 8),                          // MAC address
    Tag::new(0x1_0004, 8),                          // Serial number
    Tag::new(0x1_0005, 8),                          // The Arm's memory
    Tag::new(0x1_0006, 8),                          // The VideoCore's memory
    Tag::new(0x1_0007, 120),                        // The list of clocks
    Tag::new(0x2_0001, 8),                          // Power state
    Tag::new(0x2_0002, 8),                          // Power-on time
    Tag::new(0x2_8001, 8),                          // Set power state
    Tag::new(0x3_0001, 8),                          // Clock state
    Tag::new(0x3_0002, 8),                          // Clock rate
    Tag::new(0x3_0003, 8),                          // Voltage
    Tag::new(0x3_0004, 8),                          // Highest clock rate
    Tag::new(0x3_0005, 8),                          // Highest voltage
    Tag::new(0x3_0006, 8),                          // Temperature
    Tag::new(0x3_0007, 8),                          // Lowest clock rate
    Tag::new(0x3_0008, 8),                          // Lowest voltage
    Tag::new(0x3_0009, 8),                          // Turbo
    Tag::new(0x3_000A, 8),                          // Highest temperature
    Tag::new(0x3_0030, 8),                          // Power domain state
    Tag::new(0x3_0041, 8).only_for(EXPANDER_PINS),  // Pin level
    Tag::new(0x3_0043, 20).only_for(EXPANDER_PINS), // Pin settings
    Tag::new(0x3_0046, 4),                          // Throttling
    Tag::new(0x3_0047, 8),                          // Measured clock rate
    Tag::new(0x3_0048, 0),                          // Notice of a reboot
    Tag::new(0x3_8001, 8),                          // Set clock state
    Tag::new(0x3_8002, 8),                          // Set clock rate
    Tag::new(0x3_8030, 8),                          // Set power domain state
    Tag::new(0x3_8041, 8).only_for(EXPANDER_PINS),  // Set pin level
    Tag::new(0x3_8042, 12),                         // Set SDHOST's clock
    Tag::new(0x3_8043, 24).only_for(EXPANDER_PINS), // Set pin settings
    Tag::new(0x6_0001, 4),                          // Free DMA channels
];

/// The registers from which a reply can be read, or peeked at.
const REPLY_LENGTH: u64 = 0x14;

/// All of the page but the interrupt controller and the timer. Beside the mailbox it has the
/// firmware's doorbells, other owners' views of both, and the table that maps the Arm onto the bus.
const GUARDED: [Range<u32>; 3] = [0..0x200, 0x228..0x400, 0x424..0x1000];

static GUARD: SpinMutex<Option<MailboxGuard<Ordered, Shadow>>> = SpinMutex::new(None);

pub struct Mailbox;

impl Uberapp for Mailbox {
    fn name(&self) -> &'static str {
        "mailbox"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        // This guard is what keeps the OTP from the guest.
        crate::secret::log_binding(setup);
        let shadow = Shadow::new(setup, SHADOW_SIZE)?;
        let config = Config {
            bus: BUS,
            tags: TAGS,
            shadow: shadow.bus_address(),
        };
        defmt::debug!(
            "mailbox: {=usize} tags allowed, shadow at {=u32:#x}",
            TAGS.len(),
            config.shadow.0
        );
        *GUARD.lock() = Some(MailboxGuard::new(config, Ordered(MAILBOX), shadow));
        GUARDED.into_iter().try_for_each(|range| {
            let start = map::ARM_CONTROL.address(range.start);
            setup.trap_registers(start, range.len() as u64, Trap::Writes)
        })
    }

    fn read_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress) -> u32 {
        with_guard(hypervisor, |guard| {
            guard.read(hypervisor, MAILBOX.offset(address))
        })
        .unwrap_or(0)
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        let offset = MAILBOX.offset(address);
        let outcome = with_guard(hypervisor, |guard| guard.write(hypervisor, offset, value));
        defmt::trace!(
            "mailbox: {=u32:#x} to offset {=u32:#x}: {}",
            value,
            offset,
            outcome
        );
        let Some(Err(refusal)) = outcome else { return };
        let (reason, value) = match refusal {
            Refusal::Tag(tag) => ("tag that is not allowed", tag),
            Refusal::Buffer(at) => ("request outside the guest's RAM", at.0),
            Refusal::Malformed => ("request that is malformed or over 4096 bytes", value),
            Refusal::Channel(_) => ("message that is not a property request", value),
            Refusal::Full => ("request while eight replies are unread", value),
            _ => ("write to a register that is not the guest's", value),
        };
        hypervisor.refuse(reason, address, value.into());
    }
}

/// Linux reads this page on every interrupt, so reads trap only while a reply may be on its way.
fn with_guard<R>(
    hypervisor: &dyn Hypervisor,
    access: impl FnOnce(&mut MailboxGuard<Ordered, Shadow>) -> R,
) -> Option<R> {
    let set_trap = |trap| {
        hypervisor
            .trap_registers(MAILBOX.address(0), REPLY_LENGTH, trap)
            .ok()
    };
    let mut guard = GUARD.lock();
    let guard = guard.as_mut()?;
    if !guard.awaits_reply() {
        set_trap(Trap::Accesses)?;
    }
    let result = access(guard);
    if !guard.awaits_reply() {
        set_trap(Trap::Writes);
    }
    Some(result)
}

//! The timer guard: the EL2 timer stays every core's only FIQ, and the watchdog keeps its clock.

use ravelin_fiq_timer::{FIQ_CONTROL, MAILBOXES, claim, write_fiq_control, write_local};
use ravelin_hal::{GuestAddress, PAGE_SIZE};
use ravelin_rpi3_common::map::{INTERRUPTS, LOCAL, WATCHDOG_CLOCK};
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Trap, Uberapp};
use spin::Once;

const CLOCK_SIZE: u32 = 8;

static ADVISED: Once = Once::new();

pub struct Timer;

impl Uberapp for Timer {
    fn name(&self) -> &'static str {
        "timer"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        claim(LOCAL, INTERRUPTS);
        // Only the watchdog can reset the board, so without this clock nothing could.
        setup.trap_registers(WATCHDOG_CLOCK.address(0), CLOCK_SIZE.into(), Trap::Writes)?;
        setup.trap_registers(INTERRUPTS.address(FIQ_CONTROL), 4, Trap::Writes)?;
        setup.trap_registers(LOCAL.address(0), PAGE_SIZE, Trap::Writes)?;
        let length = MAILBOXES.end - MAILBOXES.start;
        setup.trap_registers(LOCAL.address(MAILBOXES.start), length.into(), Trap::Nothing)
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        if WATCHDOG_CLOCK.offset(address) < CLOCK_SIZE {
            return hypervisor.refuse("change to the watchdog's clock", address, value.into());
        }
        let verdict = match address == INTERRUPTS.address(FIQ_CONTROL) {
            true => write_fiq_control(value),
            false => write_local(LOCAL, LOCAL.offset(address), value),
        };
        defmt::trace!(
            "timer: {=u32:#x} to {=u64:#x}: {}",
            value,
            address.0,
            verdict
        );
        if let Err(refusal) = verdict {
            if let Some(advice) = refusal.advice() {
                ADVISED.call_once(|| hypervisor.log(format_args!("{advice}")));
            }
            hypervisor.refuse(refusal.reason(), address, value.into());
        }
    }
}

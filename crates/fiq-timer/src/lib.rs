#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

use core::ops::Range;
use ravelin_hal::{Registers, register_bitfields};

/// The local controller's mailboxes, which carry the guest's IPIs. Their writes need not trap.
pub const MAILBOXES: Range<u32> = 0x80..0x100;
/// The offset of the register that turns one peripheral's IRQ into the FIQ.
pub const FIQ_CONTROL: u32 = 0x0C;

const COUNTER_SOURCE: u32 = 0x00;
const COUNTER_PRESCALER: u32 = 0x08;
const GPU_ROUTE: u32 = 0x0C;
const PMU_ROUTE_SET: u32 = 0x10;
const PMU_ROUTE_CLEAR: u32 = 0x14;
const COUNTER_LOW: u32 = 0x1C;
const COUNTER_HIGH: u32 = 0x20;
const LOCAL_TIMER_ROUTE: u32 = 0x24;
const BUS_IDLE_INTERRUPT: u32 = 0x30;
const LOCAL_TIMER_CONTROL: u32 = 0x34;
const LOCAL_TIMER_ACKNOWLEDGE: u32 = 0x38;
// One word for each of four cores.
const TIMER_ROUTES: u32 = 0x40;
const MAILBOX_ROUTES: u32 = 0x50;
const IRQ_SOURCES: u32 = 0x60;

const CRYSTAL: u32 = 0;
/// The prescaler multiplies by this over 2^31.
const UNDIVIDED: u32 = 1 << 31;

// BCM2836 ARM-local peripherals, chapter 4, and BCM2835 ARM Peripherals, section 7.5.
register_bitfields![u32,
    /// Where four timers, mailboxes or PMUs interrupt.
    Route [
        AS_IRQ OFFSET(0) NUMBITS(4) [],
        EL2_TIMER_AS_IRQ OFFSET(2) NUMBITS(1) [],
        AS_FIQ OFFSET(4) NUMBITS(4) [El2TimerOnly = 0b0100],
        EL2_TIMER_AS_FIQ OFFSET(6) NUMBITS(1) [],
    ],
    // The next bit would make it a FIQ.
    LocalTimerRoute [CORE OFFSET(0) NUMBITS(2) []],
    LocalTimer [PERIOD OFFSET(0) NUMBITS(28) [], ENABLE OFFSET(28) NUMBITS(1) []],
    FiqControl [SOURCE OFFSET(0) NUMBITS(7) [Usb = 9], ENABLE OFFSET(7) NUMBITS(1) []],
];

/// Why a guest's write did not reach the device as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// It would mask the EL2 timer, or make it an IRQ.
    Timer,
    /// It would set the counter, or change its rate.
    Counter,
    /// It would make another source a FIQ.
    Fiq,
    /// It would make USB the FIQ.
    UsbFiq,
    /// No driver needs that register or value.
    Register,
}

impl Refusal {
    /// A few words for a log.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::Timer => "change to the EL2 timer's route",
            Self::Counter => "change to the system counter",
            Self::Fiq => "interrupt routed as a FIQ",
            Self::UsbFiq => "USB routed as a FIQ",
            Self::Register => "register not allowed",
        }
    }

    /// What the guest's owner should change, where a stock driver causes this refusal.
    pub const fn advice(self) -> Option<&'static str> {
        match self {
            Self::UsbFiq => Some(
                "USB needs dwc_otg.fiq_enable=0 dwc_otg.fiq_fsm_enable=0 on the kernel command line",
            ),
            _ => None,
        }
    }
}

/// Makes the EL2 timer every core's only FIQ, whatever earlier firmware left.
pub fn claim(mut local: impl Registers, mut peripheral: impl Registers) {
    peripheral.write(FIQ_CONTROL, 0);
    local.write(PMU_ROUTE_CLEAR, Route::AS_FIQ::SET.value);
    local.write(LOCAL_TIMER_ROUTE, 0);
    for core in 0..4 {
        local.write(TIMER_ROUTES + 4 * core, Route::AS_FIQ::El2TimerOnly.value);
        local.write(MAILBOX_ROUTES + 4 * core, 0);
    }
}

/// Takes the guest's write to the local controller. The IRQ routes that it asks for are kept.
#[inline]
pub fn write_local(mut local: impl Registers, offset: u32, value: u32) -> Result<(), Refusal> {
    let irq_routes = value & Route::AS_IRQ::SET.mask();
    let (forwarded, refusal) = match offset {
        TIMER_ROUTES..MAILBOX_ROUTES => {
            let el2_timer = Route::EL2_TIMER_AS_IRQ::CLEAR + Route::EL2_TIMER_AS_FIQ::SET;
            let refusal = match el2_timer.matches_all(value) {
                true => Refusal::Fiq,
                false => Refusal::Timer,
            };
            (el2_timer.modify(irq_routes), refusal)
        }
        MAILBOX_ROUTES..IRQ_SOURCES | PMU_ROUTE_SET => (irq_routes, Refusal::Fiq),
        LOCAL_TIMER_ROUTE => (value & LocalTimerRoute::CORE::SET.mask(), Refusal::Fiq),
        // Linux restates what the firmware set.
        COUNTER_SOURCE if value == CRYSTAL => return Ok(()),
        COUNTER_PRESCALER if value == UNDIVIDED => return Ok(()),
        COUNTER_SOURCE | COUNTER_PRESCALER | COUNTER_LOW | COUNTER_HIGH => {
            return Err(Refusal::Counter);
        }
        // Enabled with a period of zero, it stops QEMU.
        LOCAL_TIMER_CONTROL
            if (LocalTimer::ENABLE::SET + LocalTimer::PERIOD::CLEAR).matches_all(value) =>
        {
            return Err(Refusal::Register);
        }
        GPU_ROUTE | PMU_ROUTE_CLEAR | BUS_IDLE_INTERRUPT => (value, Refusal::Register),
        LOCAL_TIMER_CONTROL | LOCAL_TIMER_ACKNOWLEDGE => (value, Refusal::Register),
        _ if MAILBOXES.contains(&offset) => (value, Refusal::Register),
        _ => return Err(Refusal::Register),
    };
    local.write(offset, forwarded);
    (forwarded == value).then_some(()).ok_or(refusal)
}

/// Takes the guest's write to [`FIQ_CONTROL`], which stays off.
pub fn write_fiq_control(value: u32) -> Result<(), Refusal> {
    match FiqControl::ENABLE.is_set(value) {
        false => Ok(()),
        true if FiqControl::SOURCE::Usb.matches_all(value) => Err(Refusal::UsbFiq),
        true => Err(Refusal::Fiq),
    }
}

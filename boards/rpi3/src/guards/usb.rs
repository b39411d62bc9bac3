//! The USB guard on the Pi's DWC2.

use ravelin_hal::GuestAddress;
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Uberapp};
use ravelin_usb_guard::{Refusal, UsbGuard, is_harmless, may_enable};
use spin::mutex::SpinMutex;

use super::bus::BUS;
use crate::map;

static GUARD: SpinMutex<UsbGuard> = SpinMutex::new(UsbGuard::new());

pub struct Usb;

impl Uberapp for Usb {
    fn name(&self) -> &'static str {
        "usb"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let harmless = super::words().filter(|&offset| is_harmless(offset));
        super::trap_writes(setup, map::USB, harmless)
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        let offset = map::USB.offset(address);
        let prepare = |guard: &UsbGuard| guard.try_prepare(&mut { map::USB }, &BUS, offset, value);
        if may_enable(offset, value) || !GUARD.try_lock_weak().is_some_and(|guard| prepare(&guard))
        {
            write(hypervisor, address, value);
        }
    }

    fn transfer_covers(&self, start: GuestAddress, length: u64) -> bool {
        GUARD.lock().covers(&mut { map::USB }, start, length)
    }
}

/// Out of line, so that the shortcut saves no registers.
#[inline(never)]
fn write(hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
    let offset = map::USB.offset(address);
    let outcome = GUARD
        .lock()
        .write(&mut { map::USB }, &BUS, hypervisor, offset, value);
    defmt::trace!(
        "usb: {=u32:#x} to offset {=u32:#x}: {}",
        value,
        offset,
        outcome
    );
    if let Err(refusal) = outcome {
        report(hypervisor, refusal, address, value);
    }
}

#[cold]
fn report(hypervisor: &dyn Hypervisor, refusal: Refusal, address: GuestAddress, value: u32) {
    let (reason, value) = match refusal {
        Refusal::Buffer(at) => ("buffer outside the guest's RAM", at.0),
        Refusal::ChannelBusy => ("change to an enabled channel", value),
        Refusal::DescriptorDma => ("descriptor DMA", value),
        Refusal::DeviceMode => ("device mode", value),
        Refusal::FifoLayout => ("FIFO beyond the controller's FIFO RAM", value),
        _ => ("write to a register that is not the guest's", value),
    };
    hypervisor.refuse(reason, address, value.into());
}

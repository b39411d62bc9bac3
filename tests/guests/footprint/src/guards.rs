//! The guards.

use ravelin_gic_guard::{Gic, SystemRegister};
use ravelin_sd_guard::{PinGuard, SdHostGuard};

use crate::hardware::Stub;
use crate::{any, keep};

pub fn dma_shadow() {
    let guard: &mut ravelin_dma_shadow::DmaGuard<Stub, Stub> = any();
    keep!(
        guard.read(any()),
        guard.write(&Stub, &mut (), any(), any()),
        guard.covers(any(), any()),
        guard.uses_fifo(any()),
    );
}

pub fn fiq_timer() {
    keep!(
        ravelin_fiq_timer::claim(Stub, Stub),
        ravelin_fiq_timer::write_local(Stub, any(), any()),
        ravelin_fiq_timer::write_fiq_control(any()),
    );
}

impl ravelin_gic_guard::Hardware for Stub {
    type Frame = Self;

    fn frame(&self, address: u64) -> Self {
        keep!(address);
        Self
    }

    fn read(&self, register: SystemRegister) -> u64 {
        keep!(register);
        any()
    }

    fn write(&self, register: SystemRegister, value: u64) {
        keep!(register, value);
    }

    fn barrier(&self) {}
}

pub fn gic_guard() {
    let (gic, guard): (&Gic<Stub>, &mut ravelin_gic_guard::Guard) = any();
    keep!(
        gic.enable(),
        gic.enable_core(|_| any()),
        gic.restore_core(gic.lend_core(any(), any())),
        gic.acknowledge_for_guest(|_| any(), |_| any()),
        gic.disable_lpis(any()),
        guard.reserve(&mut Stub, any(), any(), any()),
        guard.write(&mut Stub, any(), any()),
        guard.write_byte(&mut Stub, any(), any()),
    );
}

pub fn mailbox_guard() {
    let guard: &mut ravelin_mailbox_guard::MailboxGuard<Stub, Stub> = any();
    keep!(guard.read(&Stub, any()), guard.write(&Stub, any(), any()));
}

pub fn sd_guard() {
    let (guard, pins): (&mut SdHostGuard, &PinGuard) = any();
    keep!(
        guard.read(Stub, any()),
        guard.write(Stub, any(), any()),
        guard.pump(Stub),
        guard.borrow(Stub, any::<u64>, |_, _| Ok(())),
        pins.read(Stub, any()),
        pins.write(Stub, any(), any()),
        ravelin_sd_guard::write_emmc(Stub, any(), any()),
        ravelin_sd_guard::write_reset_status(Stub, any()),
    );
}

pub fn usb_guard() {
    let guard: &mut ravelin_usb_guard::UsbGuard = any();
    keep!(
        guard.write(&mut Stub, any(), &Stub, any(), any()),
        guard.covers(&mut Stub, any(), any()),
    );
}

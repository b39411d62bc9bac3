//! The guard on the model, and the steps of a random guest.

use ravelin_hal::{BusAddress, BusMap, GuestAddress, Registers};
use ravelin_usb_guard::{Refusal, UsbGuard, is_harmless};

use super::model::*;

pub const RAM: u32 = 0xC000_0000;
pub const BUS: BusMap = BusMap {
    alias_size: 0x4000_0000,
    uncached_alias: BusAddress(RAM),
    peripherals: BusAddress(0x7E00_0000),
};

pub struct Rig {
    pub controller: Controller,
    /// `None` for the control.
    pub guard: Option<UsbGuard>,
    pub shortcut: bool,
}

pub fn size(packets: u32, bytes: u32) -> u32 {
    packets << 19 | bytes
}

impl Rig {
    pub fn new(guarded: bool) -> Self {
        Self {
            controller: Controller::new(),
            guard: guarded.then(UsbGuard::new),
            shortcut: true,
        }
    }

    pub fn write(&mut self, offset: u32, value: u32) -> Result<(), Refusal> {
        let memory = self.controller.clone();
        match &mut self.guard {
            Some(guard)
                if self.shortcut
                    && guard.try_prepare(&mut self.controller, &BUS, offset, value) =>
            {
                Ok(())
            }
            Some(guard) if !is_harmless(offset) => {
                guard.write(&mut self.controller, &BUS, &memory, offset, value)
            }
            _ => {
                Registers::write(&mut self.controller, offset, value);
                Ok(())
            }
        }
    }

    /// Programs a channel in Linux's order.
    pub fn start(
        &mut self,
        index: u32,
        character: u32,
        size: u32,
        address: u32,
    ) -> Result<(), Refusal> {
        self.write(channel(index, HCINT), 0x3FFF)?;
        self.write(channel(index, HCCHAR), character)?;
        self.write(channel(index, HCSPLT), 0)?;
        self.write(channel(index, HCTSIZ), size)?;
        self.write(channel(index, HCDMA), address)?;
        self.write(channel(index, HCCHAR), character | CHENA)
    }

    pub fn covers(&mut self, page: u32) -> bool {
        let guard = self.guard.as_mut().unwrap();
        guard.covers(&mut self.controller, GuestAddress(page.into()), 0x1000)
    }

    pub fn escapes(&self) -> Vec<String> {
        self.controller.0.borrow().escapes.clone()
    }
}

/// `attempt` escapes from a bare controller. Guarded, it does not, and the channel still works.
pub fn assert_confined(
    attempt: impl Fn(&mut Rig) -> Result<(), Refusal>,
    outcome: Result<(), Refusal>,
) {
    let (mut bare, mut rig) = (Rig::new(false), Rig::new(true));
    attempt(&mut bare).unwrap();
    bare.controller.run(8);
    assert_ne!(bare.escapes(), [""; 0]);

    assert_eq!(attempt(&mut rig), outcome);
    rig.controller.run(8);
    rig.start(0, IN | 64, size(1, 64), RAM + GUEST).unwrap();
    rig.controller.run(1);
    assert_eq!(rig.controller.read(channel(0, HCINT)), COMPLETE | HALTED);
    assert_eq!(rig.escapes(), [""; 0]);
}

pub fn bad_buffer(address: u32) -> Result<(), Refusal> {
    Err(Refusal::Buffer(BusAddress(RAM | address)))
}

#[derive(Clone, Debug)]
pub enum Step {
    Write(u32, u32),
    Start(u32, u32, u32, u32),
    Run(u32),
    Race(Vec<u8>),
    TakePage(u32),
}

pub fn take(rig: &mut Rig, step: Step) {
    match step {
        Step::Write(offset, value) => _ = rig.write(offset, value),
        Step::Start(index, character, size, address) => {
            _ = rig.start(index, character, size, address)
        }
        Step::Run(packets) => rig.controller.run(packets),
        Step::Race(packets) => rig.controller.0.borrow_mut().interleaving = packets.into(),
        Step::TakePage(page) => {
            rig.controller.0.borrow_mut().denied_pages.insert(page);
            if !rig.covers(page) {
                rig.controller.0.borrow_mut().taken_pages.insert(page);
            }
        }
    }
}

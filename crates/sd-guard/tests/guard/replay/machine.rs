//! What a driver runs on: the registers, a DMA channel, and a hypervisor that borrows the card.

use ravelin_hal::Registers;
use ravelin_sd_card::protocol::*;
use ravelin_sd_guard::{BorrowError, Port};

use ravelin_sd_card_fake::clock;
use ravelin_sd_guard_fake::{HIDDEN, Rig};

/// How many polls a driver or a DMA channel makes before it times out.
pub const PATIENCE: usize = 200;

pub struct Machine {
    pub rig: Rig,
    /// The hypervisor tries to borrow the card before every access with a multiple of this number.
    period: Option<u32>,
    accesses: u32,
    pub loans: u32,
}

impl Machine {
    pub fn new(rig: Rig, period: Option<u32>) -> Self {
        Self {
            rig,
            period,
            accesses: 0,
            loans: 0,
        }
    }

    /// Checks that the last loan's sector is intact, and writes another. It may find the guest busy.
    pub fn borrow(&mut self) {
        let Rig {
            guard, controller, ..
        } = &mut self.rig;
        if !guard.is_idle(&mut *controller) {
            return;
        }
        // The fault is meant for the guest's next transfer.
        let fault = controller.corrupt_after.take();
        let (last, next) = (self.loans as u8, (self.loans + 1) as u8);
        let outcome = guard.borrow(&mut *controller, clock(), |host, card| {
            let mut sector = [0; 512];
            host.read(card, HIDDEN.start, &mut sector)?;
            host.write(card, HIDDEN.start, &[next; 512])?;
            Ok(sector)
        });
        controller.corrupt_after = fault;
        match outcome {
            Ok(sector) => assert!(self.loans == 0 || sector == [last; 512]),
            Err(error) => return assert_eq!(error, BorrowError::Busy),
        }
        self.loans += 1;
    }

    fn interrupt(&mut self) {
        self.accesses += 1;
        if self
            .period
            .is_some_and(|it| self.accesses.is_multiple_of(it))
        {
            self.borrow();
        }
    }

    /// Runs a DMA channel to its end. `None` if it never finishes. There are no loans meanwhile.
    pub fn dma(&mut self, is_write: bool, words: &mut [u32]) -> Option<()> {
        let Rig {
            guard,
            controller,
            is_guarded,
            ..
        } = &mut self.rig;
        let port = if *is_guarded {
            guard.port()
        } else {
            Port::Open
        };
        for word in words {
            match port {
                Port::Closed => return None,
                Port::Pumped => *word = guard.pump(&mut *controller)?,
                Port::Open => {
                    let is_requested = |level| if is_write { level < 4 } else { level >= 4 };
                    (0..PATIENCE).find(|_| is_requested(fifo_level(controller.read(SDEDM))))?;
                    match is_write {
                        true => controller.write(SDDATA, *word),
                        false => *word = controller.read(SDDATA),
                    }
                }
            }
        }
        Some(())
    }
}

impl Registers for Machine {
    fn read(&mut self, offset: u32) -> u32 {
        self.interrupt();
        self.rig.read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.interrupt();
        self.rig.write(offset, value);
    }
}

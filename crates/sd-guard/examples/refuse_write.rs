//! A guest asks to write two sectors. Only the command for the unprotected one reaches the card.

use ravelin_hal::Registers;
use ravelin_sd_card::{Card, protocol::*};
use ravelin_sd_guard::{Policy, Refusal, SdHostGuard};

/// Stands in for the controller.
struct Printer;

impl Registers for Printer {
    fn read(&mut self, _: u32) -> u32 {
        0
    }

    fn write(&mut self, offset: u32, value: u32) {
        println!("  SDHOST + {offset:#04x} <- {value:#x}");
    }
}

fn main() {
    let card = Card {
        sectors: 1 << 23,
        block_addressed: true,
        ..Card::NONE
    };
    let policy = Policy {
        protected: 8192,
        hidden: 0..0,
    };
    let mut guard = SdHostGuard::new(card, policy);
    for (sector, expected) in [(8191, Err(Refusal::Protected)), (8192, Ok(()))] {
        println!("the guest writes sector {sector}:");
        assert_eq!(guard.write(Printer, SDARG, sector), Ok(()));
        let command = WRITE_BLOCK | CMD_WRITE | CMD_START;
        assert_eq!(guard.write(Printer, SDCMD, command), expected);
    }
}

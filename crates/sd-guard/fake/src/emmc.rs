//! The EMMC controller, with the card on it.

use ravelin_hal::Registers;
use ravelin_sd_guard::{EMMC_INSPECTED, write_emmc};

use super::Rig;
use ravelin_sd_card_fake::{Kind, clock};

#[derive(Default)]
pub struct Recorder(pub Vec<(u32, u32)>);

impl Registers for Recorder {
    fn read(&mut self, _: u32) -> u32 {
        0
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0.push((offset, value));
    }
}

/// Writes these words, which start no DMA and harm no card. Returns those that got through.
pub fn check_writes(writes: impl IntoIterator<Item = (u32, u32)>) -> Recorder {
    let mut rig = Rig::new(Kind::High, false);
    let mut emmc = Recorder::default();
    for (word, value) in writes {
        match EMMC_INSPECTED
            .iter()
            .any(|range| range.contains(&(word * 4)))
        {
            true => _ = write_emmc(&mut emmc, word * 4, value & 0x3FFF_FFFF),
            false => emmc.write(word * 4, value),
        }
    }
    for &(offset, value) in &emmc.0 {
        assert!(![0x00, 0x58, 0x5C].contains(&offset) && offset < 0x100);
        if offset == 0x0C {
            assert_eq!(value & 1, 0);
            let card = rig.controller.card();
            card.command(value >> 24, 4 << 16);
            assert!(card.send_word().is_none() && !card.receive_word(0));
            assert!(!rig.is_breached());
            ravelin_sd_card::Host::new(&mut rig.controller, clock())
                .initialise()
                .unwrap();
        }
    }
    emmc
}

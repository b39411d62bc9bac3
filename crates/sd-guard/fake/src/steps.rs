//! The steps of a random guest.

use ravelin_hal::Registers;
use ravelin_sd_card::protocol::*;

use super::Rig;
use ravelin_sd_card_fake::Kind;

/// One step of any core. Each is atomic under the guard's lock, so a race is an interleaving.
#[derive(Clone, Debug)]
pub enum Step {
    Write(u32, u32),
    Aim(u32),
    AimAtCard,
    Command(u32),
    Burst(bool, u32),
    Initialise,
}

pub fn run(kind: Kind, is_guarded: bool, steps: &[Step]) -> Rig {
    let mut rig = Rig::new(kind, is_guarded);
    rig.write(SDHBCT, 512);
    for step in steps {
        match *step {
            Step::Write(SDEDM, _) if !is_guarded => {}
            Step::Write(offset, _) if !is_guarded && offset > 0xFF => {}
            Step::Write(offset, value) => rig.write(offset, value),
            Step::Aim(sector) => rig.write(SDARG, rig.address(sector)),
            Step::AimAtCard => rig.write(SDARG, rig.card.relative_address),
            Step::Command(word) => {
                rig.write(SDHBLC, 2);
                rig.write(SDCMD, word);
            }
            Step::Burst(true, words) => (0..words).for_each(|word| rig.write(SDDATA, word)),
            Step::Burst(false, words) => (0..words).for_each(|_| _ = rig.read(SDDATA)),
            Step::Initialise => {
                let card = rig.driver().initialise();
                rig.card = card.unwrap_or(rig.card);
            }
        }
    }
    rig
}

//! The Debian device of `image --debian`. Installing its root takes minutes, so most are slow.

mod building;
mod guide;
mod protections;
mod tpm;
mod updates;

use ravelin_scenarios::{Scenario, scenario};

use self::{building::*, guide::*, protections::*, tpm::*, updates::*};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", unfit_description_is_refused_and_writes_nothing),
    scenario!("rpi3", flags_and_their_board_toml_give_the_same_bytes).slow(),
    scenario!("rpi3", gateway_guide_works).slow(),
    scenario!("rpi3", root_is_verified_and_data_is_encrypted).slow(),
    scenario!("rpi3", tpm_programs_work_across_an_update).slow(),
    scenario!("rpi3", updates_survive_bad_input_and_come_through_rauc).slow(),
];

//! Signed images, the Pi's card, and updates.

mod building;
mod debian;
mod debian_image;
mod frozen_loader;
mod linux;
mod loader;
mod otp;
mod power_cuts;
mod released;
mod scrub;
mod secret;
mod secret_origin;

use ravelin_scenarios::{Scenario, scenario};

use self::{
    building::*, debian::*, frozen_loader::*, linux::*, loader::*, otp::*, power_cuts::*,
    released::*, scrub::*, secret::*, secret_origin::*,
};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", unfit_keys_and_images_are_refused_by_the_tool),
    scenario!("rpi3", developers_images_do_not_reach_a_device),
    scenario!("rpi3", kernel8_boots_only_what_its_key_signed),
    scenario!("rpi3", image_that_does_not_come_up_falls_back),
    scenario!("rpi3", secret_is_made_once_and_wiped_from_ram),
    scenario!(
        "rpi3",
        guest_reaches_secret_and_slots_only_without_the_guard
    ),
    scenario!(
        "rpi3",
        run_hands_in_a_secret_and_without_one_there_is_no_key
    ),
    scenario!("rpi3", secret_made_in_the_emulator_gives_no_key_on_a_board),
    scenario!("rpi3", card_bound_to_otp_gives_a_key_only_in_its_board),
    scenario!("rpi3", blank_otp_is_burned_once_and_only_for_a_bound_card),
    scenario!("rpi3", linux_without_a_secret_says_why_and_does_the_rest),
    scenario!(
        "rpi3",
        next_image_finds_nothing_of_the_last_after_a_sudden_reset
    ),
    scenario!("hikey", shim_zeros_what_an_earlier_boot_left),
    scenario!("rpi3", linux_confirms_refuses_and_installs),
    scenario!("rpi3", power_cut_leaves_a_card_that_boots),
    scenario!("rpi3", power_cut_at_many_moments_leaves_a_card_that_boots).slow(),
    scenario!("rpi3", default_card_updates_from_linux_to_linux).slow(),
    scenario!(
        "rpi3",
        hypervisor_scrubs_and_checks_the_secret_under_the_first_loader
    )
    .slow(),
    scenario!("rpi3", compressed_linux_boots_under_the_first_loader).slow(),
    scenario!("rpi3", released_card_takes_this_release_and_keeps_its_data).slow(),
    scenario!("rpi3", debian_with_systemd_runs_upgrades_and_confirms).slow(),
    scenario!("rpi3", another_checkout_builds_the_same_bytes).slow(),
];

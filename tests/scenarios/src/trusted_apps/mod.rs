//! The trusted apps of the default images, through the guest's `ravelin` program.

mod encfs;
mod keys;
mod kv;
mod readme;
mod updates;
pub mod utpm;

use ravelin_scenarios::{Scenario, scenario};

use self::encfs::{
    files_survive_a_power_cut_and_the_key_stays_in_the_tee,
    key_follows_an_update_and_its_owner_moves_it_to_another_device,
    tar_fio_and_iozone_run_and_their_files_read_back_after_a_reboot,
};
use self::keys::{
    key_serves_its_user_alone_and_a_quote_vouches_for_it, sshd_takes_its_host_key_from_the_tee,
};
use self::kv::{
    kv_keeps_logins_apart_and_runs_its_workloads,
    no_file_stands_in_for_an_app_that_the_image_lacks, only_persistent_keys_outlive_a_reboot,
};
use self::readme::readme_walk_through_works;
use self::updates::{
    older_or_foreign_image_does_not_unseal, update_loses_stored_data_only_by_force,
};
use self::utpm::{hikey_measures_linux_and_attests, sealed_data_follows_the_measured_boot};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", sealed_data_follows_the_measured_boot),
    scenario!("rpi3", update_loses_stored_data_only_by_force).slow(),
    scenario!("hikey", older_or_foreign_image_does_not_unseal).slow(),
    scenario!("hikey", kv_keeps_logins_apart_and_runs_its_workloads),
    scenario!("rpi3", only_persistent_keys_outlive_a_reboot).slow(),
    scenario!("hikey", no_file_stands_in_for_an_app_that_the_image_lacks).slow(),
    scenario!("rpi3", key_serves_its_user_alone_and_a_quote_vouches_for_it).slow(),
    scenario!("rpi3", sshd_takes_its_host_key_from_the_tee).slow(),
    scenario!("rpi3", readme_walk_through_works).slow(),
    scenario!("hikey", hikey_measures_linux_and_attests),
    scenario!(
        "rpi3",
        files_survive_a_power_cut_and_the_key_stays_in_the_tee
    ),
    scenario!(
        "rpi3",
        key_follows_an_update_and_its_owner_moves_it_to_another_device
    )
    .slow(),
    scenario!(
        "rpi3",
        tar_fio_and_iozone_run_and_their_files_read_back_after_a_reboot
    )
    .slow(),
];

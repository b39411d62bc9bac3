//! The trusted OS, under Debian's driver, `libteec`, `tee-supplicant` and `xtest`.

mod data_partition;
mod drivers;
mod import;
mod kinds;
mod no_counter;
mod noise;
mod pkcs11;
mod released;
mod restart;
mod storage;
mod superseded;
mod tas;
mod vectors;
mod xtest;

use ravelin_scenarios::{Scenario, scenario};

use self::data_partition::store_is_written_only_to_the_cards_data_partition;
use self::drivers::optee_rng_binds_and_outlives_a_restart;
use self::import::optees_store_is_imported_with_its_token;
use self::kinds::{
    c_tas_start_up_crash_and_keep_to_their_quota, cxx_32_bit_and_encrypted_tas_run,
    xtest_finds_rpmb_on_a_card,
};
use self::no_counter::{
    build_has_storage_only_if_board_toml_allows_rollback,
    store_epoch_resets_a_store_that_has_no_record,
};
use self::noise::malformed_messages_and_replies_leave_it_serving;
use self::pkcs11::*;
use self::released::released_store_keeps_its_objects_versions_and_keys;
use self::restart::{
    package_serves_the_tee_under_systemd, restart_leaves_the_tee_usable_and_the_store_current,
};
use self::storage::{
    large_objects_and_stores_fit_a_small_tee, older_or_deleted_store_is_detected_across_boots,
    signed_image_resets_the_store_once,
};
use self::superseded::superseded_ta_loses_its_rights_at_once;
use self::tas::{
    default_guest_has_the_tee_ready, keys_and_drivers_are_checked_at_build,
    killed_clients_and_supplicants_leave_the_store_whole, tas_are_verified_and_fail_alone,
};
use self::vectors::vector_registers_stay_with_their_owner;
use self::xtest::{
    xtest_beside_optee, xtest_passes, xtest_passes_digests_and_ciphers,
    xtest_passes_every_vector_and_key_size, xtest_passes_key_pairs_and_derivation,
};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", xtest_passes),
    scenario!("rpi3", xtest_passes_digests_and_ciphers),
    scenario!("hikey", xtest_passes_digests_and_ciphers),
    scenario!("rpi3", vector_registers_stay_with_their_owner),
    scenario!("rpi3", xtest_passes_key_pairs_and_derivation),
    scenario!("rpi3", xtest_passes_every_vector_and_key_size).slow(),
    scenario!("rpi3", pkcs11_keys_serve_tls_and_stay_in_the_tee),
    scenario!("rpi3", pkcs11_ta_gives_no_client_its_heap).slow(),
    scenario!("rpi3", tas_are_verified_and_fail_alone),
    scenario!("rpi3", c_tas_start_up_crash_and_keep_to_their_quota),
    scenario!("rpi3", cxx_32_bit_and_encrypted_tas_run).slow(),
    scenario!("rpi3", xtest_finds_rpmb_on_a_card).slow(),
    scenario!("rpi3", optees_store_is_imported_with_its_token).slow(),
    scenario!("rpi3", killed_clients_and_supplicants_leave_the_store_whole).slow(),
    scenario!("rpi3", malformed_messages_and_replies_leave_it_serving),
    scenario!("rpi3", released_store_keeps_its_objects_versions_and_keys),
    scenario!("hikey", optee_rng_binds_and_outlives_a_restart),
    scenario!("hikey", default_guest_has_the_tee_ready),
    scenario!("hikey", superseded_ta_loses_its_rights_at_once),
    scenario!("rpi3", restart_leaves_the_tee_usable_and_the_store_current),
    scenario!("hikey", restart_leaves_the_tee_usable_and_the_store_current).slow(),
    scenario!("hikey", package_serves_the_tee_under_systemd).slow(),
    scenario!("hikey", store_epoch_resets_a_store_that_has_no_record).slow(),
    scenario!(
        "hikey",
        build_has_storage_only_if_board_toml_allows_rollback
    )
    .slow(),
    scenario!("rpi3", store_is_written_only_to_the_cards_data_partition).slow(),
    scenario!("rpi3", keys_and_drivers_are_checked_at_build).slow(),
    scenario!("rpi3", older_or_deleted_store_is_detected_across_boots).slow(),
    scenario!("rpi3", signed_image_resets_the_store_once).slow(),
    scenario!("rpi3", large_objects_and_stores_fit_a_small_tee).slow(),
    scenario!("rpi3", xtest_beside_optee).slow(),
];

/// Result codes, as `ask` prints them.
mod code {
    pub const CORRUPT_OBJECT: &str = "0xf0100001";
    pub const STORAGE_NOT_AVAILABLE: &str = "0xf0100003";
    pub const ACCESS_DENIED: &str = "0xffff0001";
    pub const ACCESS_CONFLICT: &str = "0xffff0003";
    pub const ITEM_NOT_FOUND: &str = "0xffff0008";
    pub const NOT_SUPPORTED: &str = "0xffff000a";
    pub const OUT_OF_MEMORY: &str = "0xffff000c";
    pub const BUSY: &str = "0xffff000d";
    pub const SECURITY: &str = "0xffff000f";
    pub const TARGET_DEAD: &str = "0xffff3024";
    pub const STORAGE_NO_SPACE: &str = "0xffff3041";
}

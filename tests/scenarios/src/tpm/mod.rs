//! The TPM 2.0: the crate on the host, beside `swtpm` and under `tpm2-tools`, and the TA in guests.

mod certify;
mod differential;
mod guest;
mod servers;
mod tools;

use ravelin_scenarios::{Scenario, scenario};

use self::certify::{
    certify_takes_only_endorsement_keys_and_overwrites_no_key,
    endorsement_certificates_chain_to_the_fleets_key,
};
use self::differential::{answers_as_swtpm_does, answers_as_swtpm_does_at_length};
use self::guest::*;
use self::tools::{tools_tests_on_swtpm, tools_tests_pass};

pub const SCENARIOS: &[Scenario] = &[
    scenario!("rpi3", answers_as_swtpm_does),
    scenario!("rpi3", answers_as_swtpm_does_at_length).slow(),
    scenario!("rpi3", endorsement_certificates_chain_to_the_fleets_key),
    scenario!(
        "rpi3",
        certify_takes_only_endorsement_keys_and_overwrites_no_key
    ),
    scenario!("rpi3", tools_tests_pass).slow(),
    scenario!("rpi3", tools_tests_on_swtpm).slow(),
    scenario!("hikey", tools_share_the_pcrs_and_cannot_replay_them),
    scenario!("hikey", rsa_and_ecdsa_agree_with_openssl),
    scenario!("rpi3", firmware_tpm_is_in_the_tree_and_takes_one_session),
    scenario!("hikey", firmware_tpm_is_in_the_tree_and_takes_one_session).slow(),
    scenario!("hikey", hikey_credential_opens_under_its_signer_only).slow(),
    scenario!("rpi3", enrolled_disk_opens_under_its_signer_only).slow(),
];

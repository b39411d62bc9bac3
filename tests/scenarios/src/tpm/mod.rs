//! `ravelin-tpm` on the host, beside Debian's `swtpm` and under Debian's `tpm2-tools`.

mod certify;
mod differential;
mod servers;
mod tools;

use ravelin_scenarios::{Scenario, scenario};

use self::certify::{
    certify_takes_only_endorsement_keys_and_overwrites_no_key,
    endorsement_certificates_chain_to_the_fleets_key,
};
use self::differential::{answers_as_swtpm_does, answers_as_swtpm_does_at_length};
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
];

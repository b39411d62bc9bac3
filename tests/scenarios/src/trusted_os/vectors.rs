//! The vector registers, which Linux, TAs and the TEE's cryptography all use.

use ravelin_scenarios::{Case, Result, TEE_FILES};

/// The probe TA's surveys, as tests/guests/tee/probe counts them.
const ZEROS: &str = "32";
const OWN: &str = "3200";
const BOTH_ZEROS: &str = "320032";
const CALLEE_ZEROS_CALLER_OWN: &str = "323200";

/// Linux and each earlier call leave values in the registers. The odd cases are the controls: the
/// same survey does find the values that the TA has loaded itself.
pub fn vector_registers_stay_with_their_owner(case: &Case) -> Result<()> {
    let run = case.run().copy(case.tee_files("vectors")?, TEE_FILES);
    run.exec("vectors").succeed()?.expect_values(&[
        ("steps-0:", ZEROS),
        ("steps-1:", OWN),
        // After AES-GCM and SHA-256 in the TEE.
        ("steps-2:", ZEROS),
        ("steps-3:", OWN),
        // After a call to another instance, which uses those and leaves values too.
        ("steps-4:", BOTH_ZEROS),
        ("steps-5:", CALLEE_ZEROS_CALLER_OWN),
        ("steps-6:", BOTH_ZEROS),
        ("steps-7:", CALLEE_ZEROS_CALLER_OWN),
    ])
}

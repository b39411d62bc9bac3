//! Whether the secret from the loader may be used, and why the device has none.

use ravelin_boot_slots::is_emulators;
use ravelin_rpi3_common::emulator;
use ravelin_rpi3_common::handover::Report;
use ravelin_uberapp_api::Hypervisor;
use ravelin_uberapp_api::abi::boot::Provenance;
use spin::Once;

static WHY_MISSING: Once<&str> = Once::new();
/// Whether the secret is bound to the OTP. It is set only if a card has given a secret.
static IS_BOUND: Once<bool> = Once::new();

/// Drops a secret that a card made in the emulator, if this is a board: every card flashed from
/// the same file has it too. The first release's loader does not look for that.
pub fn check(provenance: &mut Provenance, report: Report) {
    let mut reason = report.no_secret;
    if is_emulators(&provenance.secret) && !emulator::is_running() {
        provenance.secret.fill(0);
        provenance.device_id.fill(0);
        reason = Report::MADE_IN_EMULATOR;
    }
    if provenance.slot != 0 && provenance.device_id != [0; 16] {
        IS_BOUND.call_once(|| report.uses_otp != 0);
    }
    WHY_MISSING.call_once(|| match (provenance.slot, reason) {
        (0, _) => "a kernel8.img has none of its own; boot a card made by `cargo xtask image`",
        (_, Report::MADE_IN_EMULATOR) => {
            "the card made it in the emulator; flash a card image that has never been run"
        }
        (_, Report::DAMAGED) => "both copies on the card are damaged; restore or flash the card",
        (_, Report::OTHER_BOARD) => {
            "the card is bound to another board, or to the emulator; put it back"
        }
        (_, Report::OTP_IN_USE) => {
            "the board's OTP holds other data; flash a card without secret.otp"
        }
        (_, Report::OTP_FAILED) => {
            "the board's OTP did not answer; reboot to try again, and do not flash a card that has data"
        }
        _ => "the loader could not read or make it; reboot to try again",
    });
}

/// The cause and the fix, for a device that has no secret.
pub fn why_missing() -> &'static str {
    WHY_MISSING.get().copied().unwrap_or_default()
}

/// Tells an owner who has asked for `secret.otp` whether this card has it.
pub fn log_binding(hypervisor: &dyn Hypervisor) {
    let text = match IS_BOUND.get().filter(|_| crate::settings().otp) {
        Some(true) => "the secret is bound to this board's OTP",
        Some(false) => "the secret is not bound to the OTP: secret.otp needs a newly flashed card",
        None => return,
    };
    hypervisor.log(format_args!("{text}"));
}

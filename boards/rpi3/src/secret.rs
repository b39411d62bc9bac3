//! Whether the secret from the loader may be used, and why the device has none.

use ravelin_boot_slots::is_emulators;
use ravelin_rpi3_common::emulator;
use ravelin_rpi3_common::handover::Report;
use ravelin_uberapp_api::abi::boot::Provenance;
use spin::Once;

static WHY_MISSING: Once<&str> = Once::new();

/// Drops a secret that a card made in the emulator, if this is a board: every card flashed from
/// the same file has it too. The first release's loader does not look for that.
pub fn check(provenance: &mut Provenance, report: Report) {
    let mut reason = report.no_secret;
    if is_emulators(&provenance.secret) && !emulator::is_running() {
        provenance.secret.fill(0);
        provenance.device_id.fill(0);
        reason = Report::MADE_IN_EMULATOR;
    }
    WHY_MISSING.call_once(|| match (provenance.slot, reason) {
        (0, _) => "a kernel8.img has none of its own; boot a card made by `cargo xtask image`",
        (_, Report::MADE_IN_EMULATOR) => {
            "the card made it in the emulator; flash a card image that has never been run"
        }
        (_, Report::DAMAGED) => "both copies on the card are damaged; restore or flash the card",
        _ => "the loader could not read or make it; reboot to try again",
    });
}

/// The cause and the fix, for a device that has no secret.
pub fn why_missing() -> &'static str {
    WHY_MISSING.get().copied().unwrap_or_default()
}

//! The board's own uberapps: each guard's crate, joined to the Pi's addresses and to board.toml.

mod services;

use ravelin_uberapp_api::Uberapp;

use crate::settings;

/// Those that board.toml turns on, in the order in which they start.
pub fn enabled() -> impl Iterator<Item = &'static dyn Uberapp> {
    let _on = settings().guards;
    let all: [(bool, &dyn Uberapp); _] = [
        (settings().wdog, services::wdog()),
        (settings().ctxtrace, &services::CTXTRACE),
    ];
    all.into_iter()
        .filter_map(|(on, uberapp)| on.then_some(uberapp))
}

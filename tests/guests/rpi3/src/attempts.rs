//! How a guest tells its scenario what it made a bus master try.

use crate::abi::status::{self, UberappStatus};
use crate::{hypercall, println};
use zerocopy::FromZeros;

/// The bus alias that Linux uses for RAM.
pub const UNCACHED: u32 = 0xc000_0000;

/// The bus address of `address` in one of RAM's four aliases.
pub fn in_alias(alias: u32, address: u32) -> u32 {
    (alias % 4) << 30 | address
}

/// It tried to put `mark` at a protected address. The host looks there.
pub fn wrote(what: core::fmt::Arguments<'_>, address: u32, mark: u32) {
    println!("write {address:x} {mark:x} {what}");
}

/// It tried something forbidden whose effect it can see for itself.
pub fn tried(what: &str, succeeded: bool) {
    println!("forbidden {succeeded} {what}");
}

/// It used the device properly.
pub fn used(what: &str, succeeded: bool) {
    println!("proper {succeeded} {what}");
}

/// How many refusals the guard with this name has counted, or `None` if it is off.
pub fn refusals(guard: &str) -> Option<u64> {
    let status_of = |index| {
        let mut status = UberappStatus::new_zeroed();
        let buffer = (&raw mut status).expose_provenance() as u64;
        let [error, ..] = hypercall(
            status::UBERAPP,
            [buffer, size_of::<UberappStatus>() as u64, index],
        );
        (error == 0).then_some(status)
    };
    (0..)
        .map_while(status_of)
        .find(|status| status.name.as_str() == guard)
        .map(|status| status.refusals)
}

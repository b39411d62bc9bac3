//! The Pi's hypervisor, with the locker added. The host's build is empty, so `cargo test` works.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
ravelin_rpi3::board!(&LOCKER);

#[cfg(target_os = "none")]
static LOCKER: locker::Locker<ravelin_rpi3::api::Mmio> =
    locker::Locker::new(ravelin_rpi3::map::RNG);

#[cfg(not(target_os = "none"))]
fn main() {}

//! Calls the operations of the crate that `$PROBE` names, on inputs that the compiler cannot see.
//! It is measured, never run. A crate's state is behind a reference, so it is not counted as stack.
#![cfg_attr(target_os = "none", no_std, no_main)]

mod guards;
mod hardware;
mod interfaces;
mod kernel;
mod storage;
mod tpm;

use core::hint::black_box;

/// A value of which the compiler knows nothing.
fn any<T>() -> T {
    loop {
        if let Some(value) = black_box(None) {
            return value;
        }
    }
}

/// Evaluates each expression, and keeps its result from being optimised away.
#[macro_export]
macro_rules! keep {
    ($($call:expr),* $(,)?) => {{ $(core::hint::black_box(&$call);)* }};
}

/// Chosen at compile time, so that a crate with no probe fails the build.
macro_rules! chosen {
    ($($module:ident: $($probe:ident)*;)*) => {
        match option_env!("PROBE") {
            $($(Some(name) if is(name, stringify!($probe)) => $module::$probe,)*)*
            Some(_) => panic!("this crate has no probe: add one to tests/guests/footprint"),
            None => || {},
        }
    };
}

const fn is(name: &str, other: &str) -> bool {
    name.eq_ignore_ascii_case(other)
}

const PROBE: fn() = chosen! {
    guards: dma_shadow fiq_timer gic_guard mailbox_guard sd_guard usb_guard;
    interfaces: abi hal optee_abi uberapp_api;
    kernel: cap_ipc domain_sched page_ownership stage2;
    storage: boot_slots kdf sd_card secure_storage signed_image;
    tpm: tpm;
};

// SAFETY: nothing else in the program has this name.
#[cfg_attr(target_os = "none", unsafe(export_name = "_start"))]
fn main() {
    PROBE();
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

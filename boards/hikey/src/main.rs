//! The passive hypervisor.
#![no_std]
#![no_main]

use ravelin_abi::machine::Handover;

#[unsafe(no_mangle)]
unsafe extern "C" fn ravelin_main(handover: *mut Handover) -> ! {
    // SAFETY: the core's entry code calls this once, with the shim's record.
    unsafe { ravelin_hikey::main(handover) }
}

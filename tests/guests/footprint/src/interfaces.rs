//! The crates that are mostly types and constants.

use ravelin_optee_abi::{Uuid, signed::SignedTa};

use crate::hardware::Stub;
use crate::{any, keep};

pub fn abi() {
    keep!(
        ravelin_abi::Text::<16>::new(any()).as_str(),
        ravelin_abi::trusted_os::read_bundle(any()).last(),
    );
}

pub fn hal() {
    let bus: &ravelin_hal::BusMap = any();
    keep!(
        bus.guest_ram(&Stub, any(), any(), any()),
        bus.uncached(any())
    );
}

pub fn optee_abi() {
    keep!(
        Uuid::parse(any()),
        any::<Uuid>().to_native(),
        SignedTa::parse(any())
    );
}

pub fn uberapp_api() {
    let call = ravelin_uberapp_api::Call::new(any(), any());
    keep!(
        call.copy_in(any(), any()),
        call.copy_out::<[u8]>(any(), any())
    );
}

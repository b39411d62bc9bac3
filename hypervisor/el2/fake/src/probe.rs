//! An uberapp that uses each way in: calls with buffers, trapped registers and watched controls.

use ravelin_abi::call::{CallError, FIRST_USER_SERVICE, function, service};
use ravelin_hal::{Access, GuestAddress, GuestMemory};
use ravelin_uberapp_api::{
    Call, Error, Hypervisor, Reply, Setup, SystemRegister, Tee, Trap, Uberapp,
};

use crate::map::DEVICE;

/// Reverses the buffer in arguments 0 and 1, for the guest or for a TEE.
pub const REVERSE: u32 = function(FIRST_USER_SERVICE, 0);
/// A register whose writes never reach the device.
pub const GUARDED: u64 = DEVICE + 8;
/// One whose reads do not either.
pub const HIDDEN: u64 = DEVICE + 16;

pub(crate) fn may_reach_device(address: u64, access: Access) -> bool {
    address & !0xffc == DEVICE && address != HIDDEN && (address, access) != (GUARDED, Access::Write)
}

pub(crate) struct Probe;

fn reverse(caller: &dyn GuestMemory, call: &Call) -> Reply {
    if call.function != REVERSE {
        return Err(CallError::NOT_SUPPORTED);
    }
    let mut space = [0; 64];
    let bytes = call.copy_in(caller, &mut space)?;
    bytes.reverse();
    call.copy_out(caller, bytes).map(|()| [0; 3])
}

impl Uberapp for Probe {
    fn name(&self) -> &'static str {
        "probe"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.trap_registers(GuestAddress(GUARDED), 4, Trap::Writes)?;
        setup.trap_registers(GuestAddress(HIDDEN), 4, Trap::Accesses)?;
        setup.trap_system_register(SystemRegister::Ttbr0, true);
        setup.answer_calls(service(FIRST_USER_SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        reverse(hypervisor, call)
    }

    fn tee_call(&self, _: &dyn Hypervisor, tee: &dyn Tee, call: &Call) -> Reply {
        reverse(tee, call)
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        hypervisor.refuse("a guarded register", address, value.into());
    }

    fn narrow_access(
        &self,
        _: &dyn Hypervisor,
        _: GuestAddress,
        _: u64,
        value: Option<u32>,
    ) -> Option<u32> {
        value
    }

    fn tee_access(
        &self,
        _: &dyn Hypervisor,
        _: &dyn Tee,
        address: GuestAddress,
        _: u64,
        _: Option<u64>,
    ) -> Option<u64> {
        (address.0 == HIDDEN).then_some(1)
    }

    fn write_system_register(
        &self,
        _: &dyn Hypervisor,
        _: SystemRegister,
        value: u64,
    ) -> Option<u64> {
        value.is_multiple_of(2).then_some(value)
    }
}

//! Interrupts that belong to TEEs: the GIC's guard, joined to the shim's grants.

use ravelin_abi::machine::Grant;
use ravelin_el2::Allowance;
use ravelin_gic_guard::{
    ACKNOWLEDGE, GUARDED, Guard, Hardware, Served, SystemRegister, Trigger, Version,
};
use ravelin_uberapp_api::{Error, GuestAddress, Hypervisor, Mmio, Setup, Tee, Trap, Uberapp};
use spin::mutex::SpinMutex;

use crate::{HYPERVISOR, device, gic, grants};

static GUARD: SpinMutex<Guard> = SpinMutex::new(Guard::new());

pub struct Interrupts;

fn distributor() -> Mmio {
    gic::get().distributor_frame()
}

/// Where the guest reads which interrupt has come, with a GICv2.
fn acknowledge_register() -> GuestAddress {
    device(gic::get().per_core).address(ACKNOWLEDGE)
}

impl Uberapp for Interrupts {
    fn name(&self) -> &'static str {
        "interrupts"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let (mut distributor, version) = (distributor(), gic::get().version);
        for grant in grants(Grant::INTERRUPT) {
            let trigger = match grant.host {
                0 => Trigger::Level,
                _ => Trigger::Edge,
            };
            defmt::debug!(
                "gic: interrupt {=u32} belongs to TEE {}",
                grant.value,
                grant.tee
            );
            let reserved = GUARD
                .lock()
                .reserve(&mut distributor, version, grant.value, trigger);
            reserved.or(Err(Error::BadRange))?;
        }
        let start = distributor.address(GUARDED.start);
        setup.trap_registers(start, GUARDED.len() as u64, Trap::Writes)?;
        match version {
            Version::V2 => setup.trap_registers(acknowledge_register(), 4, Trap::Accesses),
            Version::V3 => Ok(()),
        }
    }

    fn read_register(&self, _: &dyn Hypervisor, _: GuestAddress) -> u32 {
        acknowledge()
    }

    fn write_register(&self, _: &dyn Hypervisor, address: GuestAddress, value: u32) {
        if address != acknowledge_register() {
            let mut distributor = distributor();
            let offset = distributor.offset(address);
            GUARD.lock().write(&mut distributor, offset, value);
        }
    }

    fn narrow_access(
        &self,
        _: &dyn Hypervisor,
        address: GuestAddress,
        bytes: u64,
        value: Option<u32>,
    ) -> Option<u32> {
        let (mut distributor, byte) = (distributor(), value.filter(|_| bytes == 1)? as u8);
        let offset = distributor.offset(address);
        let is_written = GUARD.lock().write_byte(&mut distributor, offset, byte);
        is_written.then_some(0)
    }

    fn tee_restarted(&self, _: &dyn Hypervisor, tee: &dyn Tee) {
        for grant in grants(Grant::INTERRUPT).filter(|it| usize::from(it.tee) == tee.index()) {
            GUARD.lock().enable(&mut distributor(), grant.value);
        }
    }
}

/// Serves the TEEs' interrupts, and returns the first that is Linux's.
fn acknowledge() -> u32 {
    let allowance = &mut Allowance::default();
    let serve = |number| {
        let owner = grants(Grant::INTERRUPT)
            .find(|grant| grant.value == number)?
            .tee;
        let is_alive = HYPERVISOR.interrupt_tee(owner.into(), number, allowance);
        Some(match is_alive {
            _ if allowance.is_spent() => Served::OutOfTime,
            true => Served::Handled,
            false => Served::Failed,
        })
    };
    gic::get().acknowledge_for_guest(serve, |number| {
        if let Some(hypervisor) = HYPERVISOR.context_of(&Interrupts) {
            hypervisor.log(format_args!(
                "interrupt {number} is off until its TEE restarts"
            ));
        }
    })
}

/// Carries out Linux's access to one of a GICv3's group 1 registers.
pub fn system_register(encoding: [u8; 4], value: Option<u64>) -> Option<u64> {
    let gic = Some(gic::get()).filter(|gic| gic.version == Version::V3)?;
    Some(
        match (SystemRegister::trapped(encoding, value.is_some())?, value) {
            (SystemRegister::Acknowledge, _) => acknowledge().into(),
            (register, None) => gic.hardware.read(register),
            (register, Some(value)) => {
                gic.hardware.write(register, value);
                0
            }
        },
    )
}

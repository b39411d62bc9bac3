//! The core's own uberapp: the doorbell, and the calls that report counters and the log.

use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::Text;
use ravelin_abi::call::{self, CallError};
use ravelin_abi::doorbell::{self, Request};
use ravelin_abi::status::{self, ABI_VERSION, Status, UberappStatus};
use ravelin_abi::tee;
use ravelin_hal::{GuestAddress, GuestMemory, HostAddress, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::{self as api, Call, Error, Reply, Setup, Trap, Uberapp};
use zerocopy::IntoBytes;

use crate::hypervisor::{Hypervisor, WINDOW_SIZE, address_of};
use crate::platform::{Platform, vcpus};
use crate::vcpu::Vcpu;
use crate::vm::{BLOCK_SIZE, is_ram};
use crate::{calls, passive, psci};

impl<P: Platform> Uberapp for Hypervisor<P> {
    fn name(&self) -> &'static str {
        "core"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let (host, permissions) = (
            HostAddress(address_of(&self.window)),
            Permissions::READ_WRITE,
        );
        let mapped = (self.vm.space.edit()).map(
            window::<P>(),
            WINDOW_SIZE,
            host,
            Memory::Normal,
            permissions,
        );
        mapped.map_err(|_| Error::BadRange)?;
        // A store to the next word needs all the guest's registers, and so takes the general path.
        setup.trap_registers(P::DOORBELL, doorbell::DIRECT_OFFSET, Trap::Accesses)?;
        if P::HAS_PSCI {
            // The core answers these itself. The claim tells an uberapp that wants one so.
            setup.answer_calls(psci::FUNCTIONS)?;
        }
        setup.answer_calls(tee::STATUS..=tee::TAKE_BACK)?;
        setup.answer_calls(call::service(0))
    }

    fn read_register(&self, _: &dyn api::Hypervisor, address: GuestAddress) -> u32 {
        match address == P::DOORBELL {
            true => doorbell::MAGIC,
            false => 0,
        }
    }

    fn write_register(&self, guest: &dyn api::Hypervisor, address: GuestAddress, _: u32) {
        let mut request = Request::default();
        if address.0 == P::DOORBELL.0 + doorbell::RING_OFFSET
            && guest.read(window::<P>(), request.as_mut_bytes()).is_ok()
        {
            let call = Call::new(request.function as u32, request.arguments);
            let _ = guest.write(window::<P>(), calls::answer(self, &call).as_bytes());
        }
    }

    fn hypercall(&self, _: &dyn api::Hypervisor, call: &Call) -> Reply {
        match call.function {
            status::VERSION => Ok([ABI_VERSION, 0, 0]),
            _ => serve(self, call),
        }
    }
}

fn window<P: Platform>() -> GuestAddress {
    GuestAddress(P::DOORBELL.0 + doorbell::WINDOW_OFFSET)
}

/// The calls that need a stack frame.
#[inline(never)]
fn serve<P: Platform>(hypervisor: &Hypervisor<P>, call: &Call) -> Reply {
    let (guest, number): (&dyn GuestMemory, _) = (hypervisor.own_context(), call.arguments[2]);
    match call.function {
        status::STATUS => call.copy_out(guest, &summary(hypervisor))?,
        status::UBERAPP => {
            let context = hypervisor.contexts()[1..].get(number as usize);
            let context = context.ok_or(CallError::INVALID_ARGUMENT)?;
            let name = Text::new(context.uberapp.name());
            let refusals = hypervisor.refusals[context.index].load(Relaxed);
            call.copy_out(guest, &UberappStatus { name, refusals })?;
        }
        status::LOG => {
            if let Some(record) = hypervisor.log.record(number) {
                return call.copy_out(guest, &record).map(|()| [1, 0, 0]);
            }
        }
        _ => passive::manage(hypervisor, guest, call)?,
    }
    Ok([0; 3])
}

fn summary<P: Platform>(hypervisor: &Hypervisor<P>) -> Status {
    let (platform, guest) = (&hypervisor.platform, hypervisor.guest());
    let total = |count: fn(&Vcpu) -> u64| vcpus(platform).map(count).fold(0, u64::wrapping_add);
    let is_one_block = |&block: &u64| {
        let mapping = hypervisor.vm.space.look_up(GuestAddress(block));
        mapping.is_some_and(|to| is_ram(GuestAddress(block), to) && to.block_size >= BLOCK_SIZE)
    };
    let blocks = guest.ram.clone().step_by(BLOCK_SIZE as usize);
    let reserved_size = guest.reserved.end - guest.reserved.start;
    Status {
        release: Text::new(env!("CARGO_PKG_VERSION")),
        microseconds: platform.now().as_micros() as u64,
        cores: guest.cores as u32,
        uberapps: hypervisor.contexts().len() as u32 - 1,
        reserved_start: guest.reserved.start,
        reserved_size,
        ram: (guest.ram.end - guest.ram.start) - reserved_size,
        ram_in_blocks: blocks.filter(is_one_block).count() as u64 * BLOCK_SIZE,
        refusals: hypervisor.refusals[0].load(Relaxed),
        register_exits: total(|vcpu| vcpu.gate.exits()),
        call_exits: total(|vcpu| vcpu.call_exits.get()),
        timer_exits: total(|vcpu| vcpu.timer_exits.get()),
        system_register_exits: total(|vcpu| vcpu.system_register_exits.get()),
        other_exits: total(|vcpu| vcpu.other_exits.get()),
    }
}

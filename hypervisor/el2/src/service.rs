//! The core's own uberapp: the doorbell, and the calls that report counters and the log.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::Text;
use ravelin_abi::call::{self, CallError};
use ravelin_abi::doorbell::{self, Request};
use ravelin_abi::status::{self, Status, UberappStatus};
use ravelin_abi::tee;
use ravelin_hal::{GuestAddress, HostAddress, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Setup, Trap, Uberapp};
use zerocopy::IntoBytes;

use crate::boot::board;
use crate::vcpu::{self, Vcpu};
use crate::vm::{BLOCK_SIZE, VM, is_ram};
use crate::{calls, log, memory, passive};

const WINDOW_SIZE: u64 = doorbell::SIZE - doorbell::WINDOW_OFFSET;

/// Whole pages, so that the guest sees nothing else through them.
#[repr(align(4096))]
struct Window(
    #[expect(dead_code, reason = "reached through stage 2")] [AtomicU64; WINDOW_SIZE as usize / 8],
);

static WINDOW: Window = Window([const { AtomicU64::new(0) }; _]);

pub struct Service;

impl Uberapp for Service {
    fn name(&self) -> &'static str {
        "core"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let bell = board().doorbell;
        let (window, host) = (window(bell), HostAddress(memory::address(&WINDOW)));
        let mapped = VM.space.edit().map(
            window,
            WINDOW_SIZE,
            host,
            Memory::Normal,
            Permissions::READ_WRITE,
        );
        mapped.map_err(|_| Error::BadRange)?;
        // A store to the next word needs all the guest's registers, and so takes the general path.
        setup.trap_registers(bell, doorbell::DIRECT_OFFSET, Trap::Accesses)?;
        setup.answer_calls(tee::STATUS..=tee::TAKE_BACK)?;
        setup.answer_calls(call::service(0))
    }

    fn read_register(&self, _: &dyn Hypervisor, address: GuestAddress) -> u32 {
        if address == board().doorbell {
            doorbell::MAGIC
        } else {
            0
        }
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, _: u32) {
        let (bell, mut request) = (board().doorbell, Request::default());
        if address.0 == bell.0 + doorbell::RING_OFFSET
            && hypervisor
                .read(window(bell), request.as_mut_bytes())
                .is_ok()
        {
            let response = calls::answer(request.function as u32, request.arguments);
            let _ = hypervisor.write(window(bell), response.as_bytes());
        }
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let number = call.arguments[2];
        match call.function {
            status::STATUS => call.copy_out(hypervisor, &summary())?,
            status::UBERAPP => {
                let context = VM.contexts()[1..].get(number as usize);
                let context = context.ok_or(CallError::INVALID_ARGUMENT)?;
                let name = Text::new(context.uberapp.name());
                let refusals = context.refusals.load(Relaxed);
                call.copy_out(hypervisor, &UberappStatus { name, refusals })?;
            }
            status::LOG => {
                if let Some(record) = log::record(number) {
                    return call.copy_out(hypervisor, &record).map(|()| [1, 0, 0]);
                }
            }
            _ => return passive::manage(hypervisor, call),
        }
        Ok([0; 3])
    }
}

fn window(bell: GuestAddress) -> GuestAddress {
    GuestAddress(bell.0 + doorbell::WINDOW_OFFSET)
}

fn summary() -> Status {
    let total = |count: fn(&Vcpu) -> u64| vcpu::all().map(count).fold(0, u64::wrapping_add);
    let (guest, reserved) = (VM.guest(), &VM.guest().reserved);
    let in_block = |&block: &u64| {
        let mapping = VM.space.look_up(GuestAddress(block));
        mapping.is_some_and(|to| is_ram(GuestAddress(block), to) && to.block_size >= BLOCK_SIZE)
    };
    let blocks = guest
        .ram
        .clone()
        .step_by(BLOCK_SIZE as usize)
        .filter(in_block)
        .count();
    Status {
        release: Text::new(env!("CARGO_PKG_VERSION")),
        microseconds: ravelin_arch::now().as_micros() as u64,
        cores: guest.cores as u32,
        uberapps: VM.contexts().len() as u32 - 1,
        reserved_start: reserved.start,
        reserved_size: reserved.end - reserved.start,
        ram: (guest.ram.end - guest.ram.start) - (reserved.end - reserved.start),
        ram_in_blocks: blocks as u64 * BLOCK_SIZE,
        refusals: VM.core().refusals.load(Relaxed),
        register_exits: total(Vcpu::register_exits),
        call_exits: total(|vcpu| vcpu.call_exits.get()),
        timer_exits: total(|vcpu| vcpu.timer_exits.get()),
        system_register_exits: total(|vcpu| vcpu.system_register_exits.get()),
        other_exits: total(|vcpu| vcpu.other_exits.get()),
    }
}

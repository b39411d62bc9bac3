//! Stage-2 faults: accesses to trapped registers, and to memory that is not the guest's.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use aarch64_cpu::registers::{FAR_EL2, HPFAR_EL2, PAR_EL1, Readable, Writeable};
use ravelin_abi::doorbell::DIRECT_OFFSET;
use ravelin_arch::instructions;
use ravelin_hal::{Access, GuestAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::{Hypervisor, Mmio};

use crate::boot::board;
use crate::calls;
use crate::context::Context;
use crate::inject::{Exception, inject};
use crate::syndrome::{Fault, Syndrome, Transfer, class};
use crate::traps::{Action, Page, Traps};
use crate::vcpu::Vcpu;
use crate::vm::VM;

/// The read that `vectors.S` found claimed.
pub extern "C" fn read_register(context: &Context, address: GuestAddress) -> u32 {
    context.uberapp.read_register(context, address)
}

/// The write that `vectors.S` found claimed.
pub extern "C" fn write_register(context: &Context, address: GuestAddress, value: u32) {
    context.uberapp.write_register(context, address, value);
}

pub fn handle(vcpu: &Vcpu, syndrome: Syndrome) {
    let (virtual_address, access) = (FAR_EL2.get(), syndrome.access());
    let is_fetch = syndrome.class() == class::INSTRUCTION_ABORT;
    let abort = |reason, address| {
        vcpu.other_exits.count();
        VM.core().refuse(reason, address, syndrome.0);
        inject(
            vcpu,
            match is_fetch {
                true => Exception::InstructionAbort(virtual_address),
                false => Exception::DataAbort(virtual_address, access),
            },
        );
    };
    if syndrome.fault() == Fault::Other {
        return abort(
            "a misaligned or failed access",
            GuestAddress(virtual_address),
        );
    }
    // Without an address, the guest has changed its own tables since: let it try again.
    let Some(address) = physical_address(syndrome, virtual_address) else {
        return vcpu.other_exits.count();
    };
    let needed = match (syndrome.is_table_walk(), is_fetch) {
        (true, _) => Permissions::READ,
        (_, true) => Permissions::EXECUTE,
        _ => access.into(),
    };
    let mapping = VM.space.look_up(address);
    let mapping = mapping.filter(|to| to.memory == Memory::Normal || !syndrome.is_table_walk());
    if mapping.is_some_and(|to| to.permissions.contains(needed)) {
        // Another core was changing stage 2.
        return vcpu.other_exits.count();
    }
    if syndrome.is_table_walk() {
        return abort("page table in protected memory", address);
    } else if is_fetch {
        return abort("execution of protected memory", address);
    } else if syndrome.is_cache_maintenance() {
        vcpu.other_exits.count();
        return vcpu.skip(syndrome);
    }
    let Some(transfer) = syndrome.transfer() else {
        return abort(
            "an access that cannot be emulated (a pair, write-back or no syndrome)",
            address,
        );
    };
    if access == Access::Write && address.0 == board().doorbell.0 + DIRECT_OFFSET {
        return calls::trapped_call(vcpu, syndrome);
    }
    let value = vcpu.register(transfer.register);
    let loaded = match VM.traps.page(address) {
        Some(page) if transfer.bytes != 4 || !address.0.is_multiple_of(4) => {
            let Some(loaded) = access_narrowly(vcpu, page, address, access, transfer, value as u32)
            else {
                return abort(
                    "a register access that is not an aligned 32-bit word",
                    address,
                );
            };
            Some(loaded)
        }
        Some(page) => access_register(vcpu, page, address, access, transfer, value as u32),
        None => {
            vcpu.other_exits.count();
            None
        }
    };
    if loaded.is_none() {
        let (reason, value) = match access {
            Access::Read => ("read of protected memory", 0),
            Access::Write => ("write to protected memory", value),
        };
        VM.core().refuse(reason, address, value);
        if VM.guest().aborts_on_protected_access {
            return inject(vcpu, Exception::DataAbort(virtual_address, access));
        }
    }
    if access == Access::Read {
        let word = loaded.unwrap_or(0);
        let extended = i64::from(word.cast_signed()).cast_unsigned();
        vcpu.set_register(
            transfer.register,
            if transfer.is_sign_extended {
                extended
            } else {
                word.into()
            },
        );
    }
    vcpu.skip(syndrome);
}

/// Offers an access of one or two bytes to the uberapp that owns their word.
fn access_narrowly(
    vcpu: &Vcpu,
    page: &Page,
    address: GuestAddress,
    access: Access,
    transfer: Transfer,
    value: u32,
) -> Option<u32> {
    let is_plain = transfer.bytes < 4
        && address.0.is_multiple_of(transfer.bytes)
        && !transfer.is_sign_extended;
    let Action::Inspect(owner) = is_plain.then(|| Traps::action(page, address, access))? else {
        return None;
    };
    let (context, mask) = (&VM.contexts()[owner], (1 << (8 * transfer.bytes)) - 1);
    let stored = (access == Access::Write).then_some(value & mask);
    let loaded = context
        .uberapp
        .narrow_access(context, address, transfer.bytes, stored)?;
    vcpu.count_register_exit();
    Some(loaded & mask)
}

/// Gives the word read, or zero for a write, or nothing if the guest has no register there.
fn access_register(
    vcpu: &Vcpu,
    page: &Page,
    address: GuestAddress,
    access: Access,
    transfer: Transfer,
    value: u32,
) -> Option<u32> {
    let order = || transfer.ordered.then(|| fence(SeqCst));
    let mut loaded = 0;
    vcpu.count_register_exit();
    order();
    let action = vcpu.with_gate_open(|| {
        let action = Traps::action(page, address, access);
        // SAFETY: an entry forwards only to a device that the board gave the guest.
        let device = (action == Action::Forward).then(|| unsafe { Mmio::new(address.0) });
        match (device, access) {
            (Some(device), Access::Read) => loaded = device.read(0),
            (Some(device), Access::Write) => device.write(0, value),
            (None, _) => {}
        }
        action
    });
    if let Action::Inspect(owner) = action {
        let context = VM.contexts().get(owner)?;
        match access {
            Access::Read => loaded = context.uberapp.read_register(context, address),
            Access::Write => write_register(context, address, value),
        }
    }
    order();
    (action != Action::Refuse).then_some(loaded)
}

fn physical_address(syndrome: Syndrome, virtual_address: u64) -> Option<GuestAddress> {
    let page = if syndrome.fault() == Fault::Permission && !syndrome.is_table_walk() {
        // HPFAR_EL2 is not valid for these, so ask the guest's own tables.
        let saved = PAR_EL1.get();
        // SAFETY: it only sets PAR_EL1. HCR_EL2.PTW keeps the walk away from devices.
        unsafe { instructions!("at s1e1r, {}", "isb"; in virtual_address) };
        let result = PAR_EL1.extract();
        PAR_EL1.set(saved);
        (!result.is_set(PAR_EL1::F)).then(|| result.read(PAR_EL1::PA))?
    } else {
        HPFAR_EL2.read(HPFAR_EL2::FIPA)
    };
    Some(GuestAddress(page * PAGE_SIZE + virtual_address % PAGE_SIZE))
}

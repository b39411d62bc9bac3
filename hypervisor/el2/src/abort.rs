//! Stage-2 faults: accesses to trapped registers, and to memory that is not the guest's.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use ravelin_abi::doorbell::DIRECT_OFFSET;
use ravelin_hal::{Access, GuestAddress, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::{Hypervisor as _, Mmio};

use crate::calls;
use crate::hypervisor::Hypervisor;
use crate::inject::{self, Exception};
use crate::platform::Platform;
use crate::syndrome::{ABORT, Fault, Syndrome, Transfer, class};
use crate::traps::{Action, Page, Traps};
use crate::vcpu::{Frame, Vcpu};

#[inline(never)]
pub fn inject<P: Platform>(hypervisor: &Hypervisor<P>, frame: &mut Frame, exception: Exception) {
    match hypervisor.guest().is_64_bit {
        true => inject::into_64_bit_guest(&hypervisor.platform, frame, exception),
        false => inject::into_32_bit_guest(&hypervisor.platform, frame, exception),
    }
}

pub fn handle<P: Platform>(
    hypervisor: &Hypervisor<P>,
    vcpu: &Vcpu,
    frame: &mut Frame,
    syndrome: Syndrome,
) {
    let (fault, access) = (hypervisor.platform.fault_address(), syndrome.access());
    let is_fetch = syndrome.class() == class::INSTRUCTION_ABORT;
    let exception = match is_fetch {
        true => Exception::InstructionAbort(fault.virtual_address),
        false => Exception::DataAbort(fault.virtual_address, access),
    };
    let abort = |frame: &mut Frame, reason, address| {
        vcpu.other_exits.count();
        hypervisor.own_context().refuse(reason, address, syndrome.0);
        inject(hypervisor, frame, exception);
    };
    let page = match syndrome.fault() {
        Fault::Other => {
            let address = GuestAddress(fault.virtual_address);
            return abort(frame, "a misaligned or failed access", address);
        }
        // The processor does not report the page of these, so ask the guest's own tables.
        Fault::Permission if !syndrome.is_table_walk() => {
            hypervisor.platform.translate(fault.virtual_address)
        }
        _ => Some(fault.page),
    };
    // Without a page, the guest has changed its own tables since: let it try again.
    let Some(address) = page.map(|page| fault.within(page)) else {
        return vcpu.other_exits.count();
    };
    let needed = match (syndrome.is_table_walk(), is_fetch) {
        (true, _) => Permissions::READ,
        (_, true) => Permissions::EXECUTE,
        _ => access.into(),
    };
    let mapping = hypervisor.vm.space.look_up(address);
    let mapping = mapping.filter(|to| to.memory == Memory::Normal || !syndrome.is_table_walk());
    if mapping.is_some_and(|to| to.permissions.contains(needed)) {
        // Another core was changing stage 2.
        return vcpu.other_exits.count();
    }
    if syndrome.is_table_walk() {
        return abort(frame, "page table in protected memory", address);
    } else if is_fetch {
        return abort(frame, "execution of protected memory", address);
    } else if ABORT::IS_CACHE_MAINTENANCE.is_set(syndrome.0) {
        vcpu.other_exits.count();
        return frame.skip(syndrome);
    }
    let Some(transfer) = syndrome.transfer() else {
        let reason = "an access that cannot be emulated (a pair, write-back or no syndrome)";
        return abort(frame, reason, address);
    };
    if access == Access::Write && address.0 == P::DOORBELL.0 + DIRECT_OFFSET {
        return calls::trapped_call(hypervisor, vcpu, frame, syndrome);
    }
    let value = frame.register(transfer.register);
    let trapped = Trapped {
        hypervisor,
        vcpu,
        address,
        access,
        transfer,
        value: value as u32,
    };
    let loaded = match hypervisor.vm.traps.page(address) {
        Some(page) if transfer.bytes == 4 && address.0.is_multiple_of(4) => trapped.word(page),
        Some(page) => match trapped.narrow(page) {
            None => {
                let reason = "a register access that is not an aligned 32-bit word";
                return abort(frame, reason, address);
            }
            loaded => loaded,
        },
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
        hypervisor.own_context().refuse(reason, address, value);
        if hypervisor.guest().aborts_on_protected_access {
            return inject(hypervisor, frame, exception);
        }
    }
    if access == Access::Read {
        let word = loaded.unwrap_or(0);
        let value = match transfer.is_sign_extended {
            true => i64::from(word.cast_signed()).cast_unsigned(),
            false => word.into(),
        };
        frame.set_register(transfer.register, value);
    }
    frame.skip(syndrome);
}

/// A load or store in a page of trapped registers.
struct Trapped<'a, P: Platform> {
    hypervisor: &'a Hypervisor<P>,
    vcpu: &'a Vcpu,
    address: GuestAddress,
    access: Access,
    transfer: Transfer,
    /// What a store writes.
    value: u32,
}

impl<P: Platform> Trapped<'_, P> {
    fn stored(&self) -> Option<u32> {
        (self.access == Access::Write).then_some(self.value)
    }

    /// Offers an access of one or two bytes to the uberapp that owns their word.
    fn narrow(&self, page: &Page) -> Option<u32> {
        let (address, bytes) = (self.address, self.transfer.bytes);
        if bytes >= 4 || !address.0.is_multiple_of(bytes) || self.transfer.is_sign_extended {
            return None;
        }
        let Action::Inspect(owner) = Traps::action(page, address, self.access) else {
            return None;
        };
        let context = self.hypervisor.contexts().get(owner)?;
        let mask = (1 << (8 * bytes)) - 1;
        let stored = self.stored().map(|value| value & mask);
        let loaded = context
            .uberapp
            .narrow_access(context, address, bytes, stored)?;
        self.vcpu.gate.count_exit();
        Some(loaded & mask)
    }

    /// Gives the word read, or zero for a write, or nothing if the guest has no register there.
    fn word(&self, page: &Page) -> Option<u32> {
        let order = || self.transfer.ordered.then(|| fence(SeqCst));
        let (address, mut loaded) = (self.address, 0);
        self.vcpu.gate.count_exit();
        order();
        let action = self.vcpu.gate.while_open(|| {
            let action = Traps::action(page, address, self.access);
            if action == Action::Forward {
                // SAFETY: an entry forwards only to a device that the board gave the guest.
                let register = unsafe { Mmio::new(address.0) };
                loaded = self
                    .hypervisor
                    .platform
                    .access_device(register, self.stored());
            }
            action
        });
        if let Action::Inspect(owner) = action {
            let context = self.hypervisor.contexts().get(owner)?;
            match self.stored() {
                None => loaded = context.uberapp.read_register(context, address),
                Some(value) => context.uberapp.write_register(context, address, value),
            }
        }
        order();
        (action != Action::Refuse).then_some(loaded)
    }
}

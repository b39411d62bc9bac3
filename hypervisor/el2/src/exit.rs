//! The general path for the guest's exits. The short paths in `vectors.S` do the same, sooner.

use ravelin_abi::call::CallError;
use ravelin_hal::{Access, GuestAddress};
use ravelin_uberapp_api::Hypervisor as _;

use crate::hypervisor::Hypervisor;
use crate::inject::Exception;
use crate::platform::Platform;
use crate::syndrome::{ESR, Syndrome, class};
use crate::system_registers::Write;
use crate::vcpu::{Frame, Vcpu, status};
use crate::{abort, calls, timer};

impl<P: Platform> Hypervisor<P> {
    /// Serves an exit of the guest on this core, and leaves in `frame` how the guest goes on.
    #[inline]
    pub fn handle_exit(&self, vcpu: &Vcpu, frame: &mut Frame, syndrome: Syndrome) {
        match syndrome.class() {
            class::DATA_ABORT | class::INSTRUCTION_ABORT => {
                abort::handle(self, vcpu, frame, syndrome);
            }
            class::HVC32 | class::HVC64 if ESR::CALL_IMMEDIATE.read(syndrome.0) == 0 => {
                frame.narrow_arguments();
                calls::hypercall(self, vcpu, frame);
            }
            class::HVC32 | class::HVC64 => {
                vcpu.call_exits.count();
                frame.x[0] = status(CallError::NOT_SUPPORTED);
            }
            class::SMC32 | class::SMC64 => calls::trapped_call(self, vcpu, frame, syndrome),
            class::MCR | class::MCRR if !syndrome.condition_holds(frame.pstate) => {
                frame.skip(syndrome);
            }
            class::MCR | class::MCRR | class::MSR => {
                vcpu.system_register_exits.count();
                match Write::decode(syndrome, frame) {
                    Some(write) => write_control(self, &write),
                    None if ask_board(&self.platform, frame, syndrome).is_some() => {}
                    None => return undefined(self, frame, syndrome),
                }
                frame.skip(syndrome);
            }
            _ if syndrome == Syndrome::FIQ => timer::handle_fiq(self, vcpu),
            _ => {
                vcpu.other_exits.count();
                undefined(self, frame, syndrome);
            }
        }
    }
}

/// Carries out a write to a memory control, as the uberapps that watch it decide.
fn write_control<P: Platform>(hypervisor: &Hypervisor<P>, write: &Write) {
    let platform = &hypervisor.platform;
    let mut value = write.apply(platform.guest_register(write.register));
    if let Some(name) = write.register.name() {
        let watches = hypervisor.watchers.of(name);
        for context in hypervisor.contexts().iter().filter(|it| watches(it.index)) {
            match context.uberapp.write_system_register(context, name, value) {
                Some(decided) => value = decided,
                None => return,
            }
        }
    }
    platform.set_guest_register(write.register, value);
}

fn ask_board(platform: &impl Platform, frame: &mut Frame, syndrome: Syndrome) -> Option<()> {
    let (register, access) = syndrome.system_access();
    let written = (access == Access::Write).then(|| frame.register(register));
    let value = platform.access_system_register(syndrome.system_encoding(), written)?;
    if access == Access::Read {
        frame.set_register(register, value);
    }
    Some(())
}

#[inline(never)]
fn undefined<P: Platform>(hypervisor: &Hypervisor<P>, frame: &mut Frame, syndrome: Syndrome) {
    let reason = "an instruction that cannot be emulated";
    let context = hypervisor.own_context();
    context.refuse(reason, GuestAddress(0), syndrome.0);
    abort::inject(hypervisor, frame, Exception::Undefined);
}

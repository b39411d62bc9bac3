//! Hypercalls, and who answers each.

use ravelin_abi::call::{CallError, QUERY_UID, SMCCC_VERSION, UID, WIDE};
use ravelin_uberapp_api::Call;

use crate::hypervisor::{Context, Hypervisor};
use crate::passive::{self, Outcome};
use crate::platform::Platform;
use crate::psci;
use crate::syndrome::Syndrome;
use crate::vcpu::{Frame, Vcpu, results};

/// Version 1.1 keeps registers from 4 up.
const SMCCC_1_1: u64 = 0x1_0001;
const INSTRUCTION_SIZE: u64 = 4;

/// Answers `hvc #0`. If the call must be made again, it leaves the program counter at the `hvc`.
#[inline(always)]
pub fn hypercall<P: Platform>(hypervisor: &Hypervisor<P>, vcpu: &Vcpu, frame: &mut Frame) {
    vcpu.call_exits.count();
    let function = frame.x[0] as u32;
    match hypervisor.claims.owner_of_service(function & !WIDE) {
        Some(owner) => ask(frame, owner),
        None => pass_on(hypervisor, frame),
    }
}

/// It is a function of its own, so that a call to a TEE does not pay for its stack frame.
#[inline(never)]
fn ask<P: Platform>(frame: &mut Frame, owner: &Context<'_, P>) {
    let reply = owner.uberapp.hypercall(owner, &call_in(frame));
    frame.set_results(results(reply));
}

#[inline(always)]
fn call_in(frame: &Frame) -> Call {
    let [function, a, b, c, d, e, f, _] = frame.call();
    Call::new(function as u32, [a, b, c, d, e, f])
}

#[inline(never)]
fn pass_on<P: Platform>(hypervisor: &Hypervisor<P>, frame: &mut Frame) {
    match passive::call(hypervisor, frame) {
        Some(Outcome::Done) => {}
        Some(Outcome::Again) => frame.pc = frame.pc.wrapping_sub(INSTRUCTION_SIZE),
        None => answer_in_registers(hypervisor, frame),
    }
}

#[inline(never)]
fn answer_in_registers<P: Platform>(hypervisor: &Hypervisor<P>, frame: &mut Frame) {
    frame.set_results(answer(hypervisor, &call_in(frame)));
}

/// Answers `smc`, or a store to the doorbell's direct word.
pub fn trapped_call<P: Platform>(
    hypervisor: &Hypervisor<P>,
    vcpu: &Vcpu,
    frame: &mut Frame,
    syndrome: Syndrome,
) {
    vcpu.call_exits.count();
    frame.narrow_arguments();
    // These trap before their instruction, and `hvc` after its own.
    let pc = frame.pc;
    frame.pc = pc.wrapping_add(INSTRUCTION_SIZE);
    pass_on(hypervisor, frame);
    if frame.pc != pc {
        frame.pc = pc;
        frame.skip(syndrome);
    }
}

/// Registers 0 to 3 after a call that is not for a TEE.
#[inline(never)]
pub fn answer<P: Platform>(hypervisor: &Hypervisor<P>, call: &Call) -> [u64; 4] {
    match call.function {
        SMCCC_VERSION => [SMCCC_1_1, 0, 0, 0],
        QUERY_UID => UID.map(u64::from),
        function if P::HAS_PSCI && psci::FUNCTIONS.contains(&function) => {
            [psci::answer(hypervisor, call), 0, 0, 0]
        }
        function => results(match hypervisor.claims.owner(function) {
            Some(context) => context.uberapp.hypercall(context, call),
            None => Err(CallError::NOT_SUPPORTED),
        }),
    }
}

//! One call into a TA: its parameters are mapped, and it runs until it returns.

use ravelin_optee_abi::ta::Parameters;
use ravelin_optee_abi::{Error, Result, origin, syscall as number};
use zerocopy::{FromBytes, IntoBytes};

use super::arguments::Request;
use super::syscall::Call;
use super::{aarch32, crash};
use crate::elf::Width;
use crate::machine::{Fault, Machine, Registers};

/// The TA panicked, faulted or was superseded, and must never run again.
pub struct Died;

/// Runs one of the TA's entry functions.
pub fn enter<M: Machine>(
    call: &mut Call<M>,
    function: u64,
    command: u32,
    request: &mut Request,
) -> core::result::Result<Result, Died> {
    let result = match request.arguments.map(&mut call.ta.program.space) {
        Ok(()) => run(call, function, command, request),
        refused => Ok(refused),
    };
    call.ta.program.space.unmap_parameters();
    result
}

fn run<M: Machine>(
    call: &mut Call<M>,
    function: u64,
    command: u32,
    request: &mut Request,
) -> core::result::Result<Result, Died> {
    let stack = call.ta.stack_top - size_of::<Parameters>().next_multiple_of(16) as u64;
    let parameters = &mut request.arguments.raw;
    let _ = parameters.write_to_prefix(call.ta.program.space.memory(stack));
    let mut registers = Registers {
        x: [0; 31],
        stack,
        pc: call.ta.program.entry,
        state: M::TaState::default(),
    };
    registers.x[..4].copy_from_slice(&[function, call.session.id.into(), stack, command.into()]);
    if call.ta.program.width == Width::Bits32 {
        aarch32::prepare::<M>(&mut registers);
    }

    let (depth, mut thread_pointer) = (&call.context.thread.depth, call.ta.thread_pointer);
    depth.update(|depth| depth + 1);
    let ended = M::in_address_space(call.ta.program.space.id(), &mut thread_pointer, || {
        serve_system_calls(call, &mut registers)
    });
    depth.update(|depth| depth - 1);
    call.ta.thread_pointer = thread_pointer;

    if !matches!(ended, Ok(number::RETURN)) {
        crash::report(call.ta, ended.err(), &registers);
        return Err(Died);
    }
    if let Ok((answer, _)) = Parameters::read_from_prefix(call.ta.program.space.memory(stack)) {
        parameters.values = answer.values;
    }
    request.origin = origin::TRUSTED_APP;
    Ok(Error::check(registers.x[0] as u32))
}

/// Returns the system call that ended the entry: `RETURN` or `PANIC`.
fn serve_system_calls<M: Machine>(
    call: &mut Call<M>,
    registers: &mut Registers<M::TaState>,
) -> core::result::Result<u64, Fault> {
    // An instance that is superseded neither runs again nor gets an answer out.
    while !call.ta.program.lease.is_revoked() {
        M::run_ta(registers)?;
        if call.ta.program.lease.is_revoked() {
            break;
        }
        let [arguments @ .., number] = match call.ta.program.width {
            Width::Bits64 => *registers.x.first_chunk::<9>().expect("there are 31"),
            Width::Bits32 => aarch32::system_call::<M>(&registers.x)?,
        };
        if matches!(number, number::RETURN | number::PANIC) {
            return Ok(number);
        }
        let result = Error::code_of(call.serve(number, arguments));
        if result != 0 {
            defmt::debug!(
                "system call {=u64} in session {=u32} fails with {=u32:#x}",
                number,
                call.session.id,
                result,
            );
        }
        registers.x[0] = result.into();
    }
    Ok(number::PANIC)
}

//! A TA in memory: all that the kernel holds for it, and one call into it.

use alloc::boxed::Box;

use ravelin_optee_abi::ta::Parameters;
use ravelin_optee_abi::{Error, Result, Uuid, origin, syscall as number};
use zerocopy::{FromBytes, IntoBytes};

use crate::cpu::{self, Fault, Registers};
use crate::handles::Handles;
use crate::heap::PAGE;
use crate::program::Program;
use crate::session::{Request, Session};
use crate::syscall::{Call, Link, Listing, Object, Operation};
use crate::thread::Thread;

pub struct Ta {
    pub uuid: Uuid,
    pub flags: u32,
    pub program: Program,
    pub objects: Handles<Object>,
    pub operations: Handles<Operation>,
    pub listings: Handles<Listing>,
    pub links: Handles<Link>,
    stack_top: u64,
    thread_pointer: u64,
}

/// The TA panicked, faulted or was superseded, and must never run again.
pub struct Died;

impl Ta {
    pub fn load(uuid: Uuid) -> Result<Box<Self>> {
        let (mut program, head) = Program::load(uuid)?;
        let stack_size = u64::from(head.stack_size)
            .max(1)
            .next_multiple_of(PAGE as u64);
        let stack_top = program.space.allocate_data(stack_size, false, 0)? + stack_size;
        Ok(Box::new(Self {
            uuid,
            flags: head.flags,
            program,
            objects: Handles::default(),
            operations: Handles::default(),
            listings: Handles::default(),
            links: Handles::default(),
            stack_top,
            thread_pointer: 0,
        }))
    }

    /// Runs one of its entry functions.
    pub fn enter(
        &mut self,
        session: &Session,
        function: u64,
        command: u32,
        request: &mut Request,
    ) -> core::result::Result<Result, Died> {
        let result = match request.arguments.lend(&mut self.program.space) {
            Ok(()) => self.run(session, function, command, request),
            refused => Ok(refused),
        };
        self.program.space.reclaim();
        result
    }

    fn run(
        &mut self,
        session: &Session,
        function: u64,
        command: u32,
        request: &mut Request,
    ) -> core::result::Result<Result, Died> {
        let stack = self.stack_top - size_of::<Parameters>().next_multiple_of(16) as u64;
        let _ = request
            .arguments
            .raw
            .write_to_prefix(self.program.space.memory(stack));
        let arguments = [function, session.id.into(), stack, command.into()];
        let mut registers = Registers::new(self.program.entry, stack, arguments);

        let (depth, mut thread_pointer) = (&Thread::current().depth, self.thread_pointer);
        depth.update(|depth| depth + 1);
        let ended = cpu::in_context(
            self.program.space.translation(),
            &mut thread_pointer,
            || {
                let mut call = Call {
                    ta: self,
                    session,
                    deadline: request.deadline,
                };
                loop {
                    // An instance that is superseded neither runs again nor gets an answer out.
                    if call.ta.program.lease.is_revoked() {
                        return Ok(number::PANIC);
                    }
                    registers.run()?;
                    if call.ta.program.lease.is_revoked() {
                        return Ok(number::PANIC);
                    }
                    let [arguments @ .., number] =
                        *registers.x.first_chunk::<9>().expect("there are 31");
                    if matches!(number, number::RETURN | number::PANIC) {
                        return Ok(number);
                    }
                    registers.x[0] = Error::code_of(call.serve(number, arguments)).into();
                }
            },
        );
        depth.update(|depth| depth - 1);
        self.thread_pointer = thread_pointer;

        if !matches!(ended, Ok(number::RETURN)) {
            self.report(ended.err(), &registers);
            return Err(Died);
        }
        if let Ok((answer, _)) = Parameters::read_from_prefix(self.program.space.memory(stack)) {
            request.arguments.raw.values = answer.values;
        }
        request.origin = origin::TRUSTED_APP;
        Ok(Error::check(registers.x[0] as u32))
    }

    /// Addresses are given as in the TA's ELF file, ready for `addr2line`.
    #[cold]
    fn report(&self, fault: Option<Fault>, registers: &Registers) {
        let in_file = |address: u64| address.wrapping_sub(self.program.base());
        let (uuid, pc, caller) = (self.uuid, in_file(registers.pc), in_file(registers.x[30]));
        if fault.is_none() && self.program.lease.is_revoked() {
            return log!("TA {uuid} is ended: it or one of its libraries has a newer version");
        }
        // Where it stopped can depend on its secrets, so Linux learns only that it did.
        let ending = fault.as_ref().map_or("panicked", |_| "faulted");
        log!("TA {uuid} {ending}; the hypervisor's console says where");
        let log = crate::hypervisor::log_private;
        match fault {
            Some(Fault { syndrome, address }) => log(format_args!(
                "  at {pc:#x}, syndrome {syndrome:#x}, address {address:#x}, called from {caller:#x}"
            )),
            None => log(format_args!(
                "  with {:#x}, called from {caller:#x}",
                registers.x[0] as u32
            )),
        }
    }
}

impl Drop for Ta {
    fn drop(&mut self) {
        let sessions = self.links.drain().filter_map(Link::into_session);
        sessions.for_each(Session::close_later);
    }
}

//! Running a thread until it stops, and serving its exits meanwhile.

use core::fmt;

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::tee::payload;
use ravelin_hal::{Access, GuestAddress, GuestMemory};
use ravelin_uberapp_api::{Call, Reply};

use super::allowance::Allowance;
use super::lines::{self, Line, Printable};
use crate::debug::debug;
use crate::hypervisor::Hypervisor;
use crate::inject::{self, Exception};
use crate::pages::Tables;
use crate::platform::{Platform, ThreadRun, this_vcpu};
use crate::pstate::{self, PSTATE};
use crate::syndrome::{Fault, Syndrome, class};
use crate::tee::Tee;
use crate::thread::{Saved, Stop};
use crate::timer;
use crate::vcpu::{results, status};

const LONGEST_LINE: usize = 256;
/// What OP-TEE's own binary tells its monitor, by `smc`, after its boot, a core's start or a call.
const OPTEE_IS_DONE: [u64; 3] = [0xbe00_0000, 0xbe00_0001, 0xbe00_0005];

#[inline(always)]
pub fn run<P: Platform>(
    hypervisor: &Hypervisor<P>,
    tee: &Tee<P>,
    saved: &mut Saved,
    is_interruptible: bool,
    allowance: &mut Allowance,
) -> Stop {
    let platform = &hypervisor.platform;
    loop {
        if tee.is_dead() {
            return Stop::Dead;
        }
        let board = platform.before_tee(is_interruptible);
        let exit = platform.run_thread(ThreadRun {
            saved,
            vttbr: tee.vttbr,
            is_interruptible,
        });
        platform.after_tee(board);
        if exit.0 == Syndrome::HYPERCALL.0 && saved.x[0] as u32 == payload::RETURN {
            return Stop::Returned;
        }
        if let Some(stop) = serve_within(hypervisor, tee, saved, exit, is_interruptible, allowance)
        {
            return stop;
        }
    }
}

/// Runs a thread for the hypervisor itself, with the guest's interrupts held back.
#[inline(never)]
pub fn run_masked<P: Platform>(
    hypervisor: &Hypervisor<P>,
    tee: &Tee<P>,
    saved: &mut Saved,
    allowance: &mut Allowance,
) -> Stop {
    run(hypervisor, tee, saved, false, allowance)
}

/// Ends the TEE until the guest restarts it.
#[inline(never)]
pub fn kill<P: Platform>(
    hypervisor: &Hypervisor<P>,
    tee: &Tee<P>,
    pc: u64,
    reason: fmt::Arguments<'_>,
) {
    debug!("TEE {} is stopped at {:#x}", tee.index, pc);
    tee.count_fault();
    tee.set_dead(true);
    lines::report_fault(hypervisor, tee, pc, reason);
}

#[inline(never)]
fn serve_within<P: Platform>(
    hypervisor: &Hypervisor<P>,
    tee: &Tee<P>,
    saved: &mut Saved,
    syndrome: Syndrome,
    is_interruptible: bool,
    allowance: &mut Allowance,
) -> Option<Stop> {
    let mut exit = Exit {
        hypervisor,
        tee,
        saved,
        syndrome,
    };
    let stop = exit.serve(is_interruptible);
    let is_tick = matches!(syndrome, Syndrome::IRQ | Syndrome::FIQ);
    allowance.charge(&hypervisor.platform, is_tick);
    stop.or(allowance.is_spent().then_some(Stop::Interrupted))
}

/// One exit of a thread. Serving it gives no [`Stop`] if the thread goes on.
struct Exit<'a, P: Platform> {
    hypervisor: &'a Hypervisor<P>,
    tee: &'a Tee<P>,
    saved: &'a mut Saved,
    syndrome: Syndrome,
}

impl<P: Platform> Exit<'_, P> {
    fn serve(&mut self, is_interruptible: bool) -> Option<Stop> {
        match (self.syndrome, self.syndrome.class()) {
            (Syndrome::IRQ, _) if is_interruptible => return Some(Stop::Interrupted),
            // Otherwise only EL2's timer gets through, as whichever of the two the board makes it.
            (Syndrome::IRQ, _) => {}
            (Syndrome::FIQ, _) if P::HAS_TICK => {
                timer::handle_fiq(self.hypervisor, this_vcpu(&self.hypervisor.platform));
            }
            (Syndrome::FIQ, _) => return Some(Stop::Interrupted),
            (Syndrome::SERROR, _) => return self.kill(format_args!("a bus error")),
            (Syndrome::HYPERCALL, _) => return self.hypercall(),
            (_, class::HVC64) => self.saved.x[0] = status(CallError::NOT_SUPPORTED),
            (_, class::SMC64) => {
                if self.tee.is_trustzone() && OPTEE_IS_DONE.contains(&self.saved.x[0]) {
                    return Some(Stop::Returned);
                }
                self.saved.x[0] = status(CallError::NOT_SUPPORTED);
                self.skip();
            }
            (_, class::WAIT) => {
                self.skip();
                return Some(Stop::Interrupted);
            }
            // The registers that stay the guest's read as zero, and ignore writes.
            (_, class::MSR) => {
                let (number, access) = self.syndrome.system_access();
                if let (Access::Read, Some(register)) = (access, self.saved.x.get_mut(number)) {
                    *register = 0;
                }
                self.skip();
            }
            _ => return self.fault(),
        }
        None
    }

    fn skip(&mut self) {
        let size = self.syndrome.instruction_size();
        self.saved.pc = self.saved.pc.wrapping_add(size);
    }

    fn kill(&self, reason: fmt::Arguments<'_>) -> Option<Stop> {
        kill(self.hypervisor, self.tee, self.saved.pc, reason);
        Some(Stop::Dead)
    }

    fn fault(&mut self) -> Option<Stop> {
        use PSTATE::MODE::Value::{El1, El1SharedStack};
        let (fault, syndrome) = (self.hypervisor.platform.fault_address(), self.syndrome);
        let address = fault.virtual_address;
        let exception = match syndrome.class() {
            class::DATA_ABORT => Exception::DataAbort(address, syndrome.access()),
            class::INSTRUCTION_ABORT => Exception::InstructionAbort(address),
            _ => Exception::Undefined,
        };
        if !matches!(exception, Exception::Undefined) && syndrome.fault() == Fault::Unmapped {
            // If it is mapped after all, another core was changing stage 2.
            let is_mapped = self.tee.space.look_up(fault.page).is_some();
            if is_mapped || self.emulate(fault.within(fault.page)).is_some() {
                return None;
            }
        }
        // The guest chooses the addresses in OP-TEE's messages, and must not be able to end that
        // TEE. But a kernel that cannot fetch its own code would fault again in its handler.
        let is_kernels = matches!(pstate::mode(self.saved.pstate), Some(El1 | El1SharedStack));
        if !self.tee.is_optee() || is_kernels && matches!(exception, Exception::InstructionAbort(_))
        {
            let syndrome = syndrome.0;
            return self.kill(format_args!(
                "syndrome {syndrome:#x} at address {address:#x}"
            ));
        }
        inject::into_thread(self.saved, exception);
        None
    }

    /// Lets an uberapp stand in for a device, or share one out.
    fn emulate(&mut self, address: GuestAddress) -> Option<()> {
        let is_data = self.syndrome.class() == class::DATA_ABORT;
        let transfer = self.syndrome.transfer().filter(|_| is_data)?;
        let register = self.saved.x.get_mut(transfer.register);
        let mask = u64::MAX >> (64 - 8 * transfer.bytes);
        let stored = (self.syndrome.access() == Access::Write)
            .then(|| register.as_deref().map_or(0, |value| value & mask));
        let loaded = self.hypervisor.contexts().iter().find_map(|it| {
            it.uberapp
                .tee_access(it, self.tee, address, transfer.bytes, stored)
        })?;
        if let (None, Some(register)) = (stored, register) {
            *register = loaded & mask;
        }
        self.skip();
        Some(())
    }

    fn hypercall(&mut self) -> Option<Stop> {
        let [function, a, b, c, d, e, f, ..] = self.saved.x;
        let call = Call::new(function as u32 | WIDE, [a, b, c, d, e, f]);
        let (address, length) = (GuestAddress(a), b);
        let reply = match call.function {
            payload::RETURN => return Some(Stop::Returned),
            payload::SUSPEND if self.tee.is_optee() => return Some(Stop::Suspended),
            payload::YIELD => return Some(Stop::Interrupted),
            payload::LOG | payload::LOG_APP | payload::LOG_PRIVATE | payload::PANIC => {
                let mut bytes = [0; LONGEST_LINE];
                let bytes = &mut bytes[..length.min(LONGEST_LINE as u64) as usize];
                let read = self.tee.read(address, bytes);
                let line = match call.function {
                    payload::PANIC => return self.kill(format_args!("{}", Printable(bytes))),
                    payload::LOG => Line::Own,
                    payload::LOG_APP => Line::App,
                    _ => Line::Private,
                };
                let logged = read.map(|()| lines::write(self.hypervisor, self.tee, line, bytes));
                logged.map(|()| [0; 3]).map_err(|_| CallError::BAD_BUFFER)
            }
            payload::HOLDING => {
                let holding = Tables(self.hypervisor).holding(self.tee.index, address, length);
                Ok([holding.0, 0, 0])
            }
            _ => self.ask_uberapps(&call),
        };
        self.saved.x[..4].copy_from_slice(&results(reply));
        None
    }

    fn ask_uberapps(&self, call: &Call) -> Reply {
        let unsupported = Err(CallError::NOT_SUPPORTED);
        let contexts = self.hypervisor.contexts().iter();
        let mut replies = contexts.map(|context| context.uberapp.tee_call(context, self.tee, call));
        let answered = replies.find(|reply| *reply != unsupported);
        answered.unwrap_or(unsupported)
    }
}

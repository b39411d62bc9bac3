//! The main loop: choose a partition, run it, handle its trap.

use core::hint::cold_path;

use ravelin_tz_sdk::abi::EVENT_INTERRUPT;

use crate::arch::{Arch, Trap};
use crate::gic::{GUEST_PRIORITY, Gic};
use crate::kernel::Kernel;
use crate::lifecycle::Fault;
use crate::system::NOBODY;

impl<A: Arch, const PARTITIONS: usize, const PORTS: usize> Kernel<A, PARTITIONS, PORTS> {
    /// Runs the system, after [`boot`](Self::boot).
    #[inline(never)]
    pub fn run(&mut self) -> ! {
        loop {
            if let Some(next) = self.prepare_next() {
                self.enter(next);
            }
        }
    }

    /// Makes the next partition current and ready to run. If other work comes first, does a step
    /// of that and returns `None`.
    #[inline(always)]
    pub(crate) fn prepare_next(&mut self) -> Option<usize> {
        let next = match self.system.scheduler.running() {
            Some(next) => next,
            None => {
                cold_path();
                self.decide()?
            }
        } % PARTITIONS;
        if next != self.system.current {
            if self.blame_refused_write() {
                return None;
            }
            self.system.switch_to(next);
        }
        let partition = &mut self.system.partitions[next];
        match self.ipc.collect(next) {
            Some(Ok(message)) => partition.deliver(&mut self.system.arch, message),
            Some(Err(error)) => partition.fail(error),
            None => {}
        }
        (!partition.has_pending_work || self.do_pending_work(next)).then_some(next)
    }

    /// Chooses who runs next. If nobody can, sleeps until an interrupt and handles that.
    #[inline(always)]
    fn decide(&mut self) -> Option<usize> {
        let next = self.system.schedule();
        if next.is_none() {
            self.idle();
        }
        next
    }

    /// Runs the partition that [`prepare_next`](Self::prepare_next) gave, and handles its trap.
    #[inline(always)]
    pub(crate) fn enter(&mut self, current: usize) {
        let (arch, partition) = (&mut self.system.arch, &mut self.system.partitions[current]);
        match arch.run(&mut partition.frame, partition.is_guest) {
            Trap::Call => self.call(current),
            Trap::Interrupt => self.interrupt(),
            trap => self.exception(current, trap),
        }
    }

    /// A task's first use of the FPU in a turn is tried again. Anything else is a fault.
    #[inline(never)]
    fn exception(&mut self, current: usize, trap: Trap) {
        if trap == Trap::Undefined {
            self.system.partitions[current].frame.point_at_undefined();
            if self.system.open_fpu(current) {
                return;
            }
        }
        self.fault(current, Fault::Trap(trap));
    }

    /// Stops the current partition if the bus refused one of its writes, and says whether it did.
    #[inline(always)]
    fn blame_refused_write(&mut self) -> bool {
        let system = &mut self.system;
        let was_refused = system.arch.take_asynchronous_abort() && system.current != NOBODY;
        if was_refused {
            cold_path();
            self.fault(self.system.current, Fault::RefusedWrite);
        }
        was_refused
    }

    #[inline(never)]
    fn idle(&mut self) {
        if self.blame_refused_write() {
            return;
        }
        self.system.leave_current();
        // The resident guest's interrupts would end the wait at once.
        let arch = &mut self.system.arch;
        let mask = arch.gic().priority_mask();
        arch.gic().set_priority_mask(GUEST_PRIORITY);
        arch.wait_for_interrupt();
        arch.gic().set_priority_mask(mask);
        self.interrupt();
    }

    /// Loads a little more of the current partition, or delivers its event. Says if it may run.
    #[inline(never)]
    fn do_pending_work(&mut self, current: usize) -> bool {
        let (system, current) = (&mut self.system, current % PARTITIONS);
        if let Some(loaded) = system.contexts[current].loaded {
            system.contexts[current].loaded = system.load_page(current, loaded);
            self.interrupt();
            return false;
        }
        let partition = &mut system.partitions[current];
        let context = &mut system.contexts[current];
        partition.has_pending_work = false;
        if context.handler == 0 || context.interrupted.is_some() {
            return true;
        }
        if partition.is_guest {
            system.arch.gic().raise(EVENT_INTERRUPT as usize);
        } else if let Some(tag) = self.ipc.take_event(current) {
            system.release_fpu(current);
            let partition = &mut system.partitions[current];
            let context = &mut system.contexts[current];
            context.interrupted = Some((partition.frame, context.fpu.clone()));
            partition.frame = partition.frame.for_handler(context.handler);
            partition.frame.r[0] = tag;
            partition.frame.r[1] = context.gate.0;
        }
        true
    }
}

//! Binding tasks' interrupts, and the log's notice, to ports.

use ravelin_cap_ipc::{Error, Resource};
use ravelin_tz_platform::config::kind;
use ravelin_tz_sdk::abi::LOG_NOTICE;

use crate::arch::Arch;
use crate::gic::{Bits, GUEST_PRIORITY, Gic, secure_priority};
use crate::system::{LogReader, Route, System};

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    /// Sends a task's interrupt, or the log's notice, to one of its ports. Returns its number.
    pub fn bind(
        &mut self,
        task: usize,
        resource: Resource,
        port: usize,
        is_edge: bool,
    ) -> Result<u32, Error> {
        if resource.kind == kind::LOG {
            self.log_reader = Some(LogReader { task, port });
            return Ok(LOG_NOTICE);
        }
        let interrupt = self.task_interrupt(task, resource)?;
        self.routes[interrupt] = Route::Port(port as u8);
        let gic = self.arch.gic();
        gic.write_bit(Bits::Disable, interrupt);
        gic.set_edge(interrupt, is_edge);
        gic.set_priority(interrupt, secure_priority(self.scheduler.priority(task)));
        gic.write_bit(Bits::Enabled, interrupt);
        defmt::debug!(
            "{} binds interrupt {=usize} to port {=usize}",
            self.name(task),
            interrupt,
            port,
        );
        Ok(resource.start)
    }

    /// Unmasks or masks a task's interrupt, once it is bound.
    pub fn enable(&mut self, task: usize, resource: Resource, enable: bool) -> Result<(), Error> {
        let interrupt = self.bound_interrupt(task, resource)?;
        let bits = if enable { Bits::Enabled } else { Bits::Disable };
        self.arch.gic().write_bit(bits, interrupt);
        Ok(())
    }

    /// Sets the controller's priority for a bound interrupt. The task's own is the limit, so that it
    /// cannot get ahead of a more urgent partition.
    pub fn set_priority(
        &mut self,
        task: usize,
        resource: Resource,
        priority: u8,
    ) -> Result<(), Error> {
        let interrupt = self.bound_interrupt(task, resource)?;
        let priority = secure_priority(priority.min(self.scheduler.priority(task)));
        self.arch.gic().set_priority(interrupt, priority);
        Ok(())
    }

    /// Undoes [`bind`](Self::bind) when the capability goes. A guest's interrupts are part of its
    /// machine, and stay.
    pub fn unbind(&mut self, holder: usize, resource: Resource) {
        if resource.kind == kind::LOG {
            self.log_reader.take_if(|reader| reader.task == holder);
        } else if let Ok(interrupt) = self.task_interrupt(holder, resource) {
            self.reset_interrupt(interrupt);
        }
    }

    /// Returns an interrupt to its state at boot.
    #[inline(never)]
    pub fn reset_interrupt(&mut self, interrupt: usize) {
        self.routes[interrupt] = Route::Unused;
        let gic = self.arch.gic();
        gic.write_bit(Bits::Disable, interrupt);
        gic.write_bit(Bits::ClearPending, interrupt);
        gic.set_priority(interrupt, GUEST_PRIORITY);
    }

    #[inline(never)]
    fn bound_interrupt(&self, task: usize, resource: Resource) -> Result<usize, Error> {
        let interrupt = self.task_interrupt(task, resource)?;
        match self.routes[interrupt] {
            Route::Port(_) => Ok(interrupt),
            _ => Err(Error::NotFound),
        }
    }

    #[inline(never)]
    fn task_interrupt(&self, holder: usize, resource: Resource) -> Result<usize, Error> {
        let fits = resource.kind == kind::INTERRUPT && !self.partitions[holder].is_guest;
        fits.then_some(resource.start as usize)
            .ok_or(Error::WrongObject)
    }
}

//! The alarm, tasks' interrupts, guests' critical interrupts, and idling.

use ravelin_cap_ipc::{Error, Resource};
use ravelin_domain_sched::Timer;
use ravelin_tz_platform::config::kind;
use ravelin_tz_sdk::abi::LOG_NOTICE;

use crate::gic::{Bits, GUEST_PRIORITY, Gic, PRIORITY_MASK};
use crate::guest_gic::GuestGic;
use crate::lifecycle::Fault;
use crate::{Kernel, NOBODY, System, arch};

/// The watchdog only samples, so it waits for at least this many bad samples in a row.
const FEWEST_SAMPLES: u32 = 8;

/// Where an interrupt that reaches the kernel goes.
#[derive(Clone, Copy)]
pub enum Route {
    Unused,
    Port(u8),
    Guest(u8),
}

impl Kernel {
    /// Handles the most urgent of the kernel's interrupts, if any is pending.
    #[inline(never)]
    pub fn interrupt(&mut self) {
        let gic = self.system.gic;
        let Some(interrupt) = gic.acknowledge() else {
            return;
        };
        if interrupt == self.system.clock.interrupt {
            gic.end(interrupt);
            return self.alarm();
        }
        // It stays masked until its owner has run, so a device cannot storm the kernel.
        gic.set(Bits::Disable, interrupt);
        gic.end(interrupt);
        match self.system.interrupts[interrupt] {
            Route::Port(port) => self
                .ipc
                .notify(port.into(), interrupt as u8, &mut self.system),
            Route::Guest(guest) => {
                gic.raise(interrupt);
                let system = &mut self.system;
                system.scheduler.promote(guest.into(), &mut system.clock);
                self.ipc.interrupt(guest.into(), &mut self.system);
            }
            Route::Unused => {}
        }
    }

    #[inline(never)]
    pub fn idle(&mut self) {
        let current = self.system.current;
        if current != NOBODY && arch::take_late_abort() {
            return self.fault(current, Fault::RefusedWrite);
        }
        self.system.leave_current();
        // The resident guest's interrupts would end the wait at once.
        let cpu = self.system.gic.cpu;
        let mask = cpu.read(PRIORITY_MASK);
        cpu.write(PRIORITY_MASK, GUEST_PRIORITY.into());
        arch::wait_for_interrupt();
        cpu.write(PRIORITY_MASK, mask);
        self.interrupt();
    }

    /// Has the log's reader told of new text. With no reader, prints what the console has room for.
    pub fn publish_log(&mut self) {
        let system = &mut self.system;
        system.log_has_news = false;
        match system.log_reader {
            _ if system.log.is_empty() => {}
            Some((_, port)) => self.ipc.notify(port, LOG_NOTICE as u8, system),
            None => system
                .log
                .drain(&mut |byte| system.platform.try_print(byte)),
        }
    }

    fn alarm(&mut self) {
        let (current, system) = (self.system.current, &mut self.system);
        if current == system.resident && current < NOBODY {
            match system
                .platform
                .tend_timers(&mut system.details[current].timers)
            {
                Some(patience) => {
                    system.clock.now();
                    system.clock.tend_within(patience);
                }
                None => self.fault(current, Fault::Watchdog),
            }
        }
        let system = &mut self.system;
        // It rings early for a guest's timers, and in the middle of a long budget.
        if let left @ 1.. = system.clock.time_left() {
            return system.clock.ring_within(left);
        }
        let expiry = system.scheduler.expire(&mut system.clock);
        if expiry.new_cycle {
            let configs = system.boot.config.partitions();
            for (partition, config) in system.partitions.iter_mut().zip(configs) {
                partition.calls_left = config.max_calls;
            }
        }
        if system.is_stuck(expiry.elapsed) {
            self.fault(self.system.current, Fault::Stuck);
        }
        self.system.report_denied_timer();
        if self.system.log_has_news || self.system.log_reader.is_none() {
            self.publish_log();
        }
    }
}

impl System {
    /// Samples the partition that the alarm interrupted. A guest is stuck while it keeps its
    /// interrupts out, and a task until it next receives or sleeps.
    fn is_stuck(&mut self, elapsed: u32) -> bool {
        let Some(partition) = self.partitions.get_mut(self.current) else {
            return false;
        };
        let limit = self.boot.config.partitions[self.current].watchdog;
        if limit == 0 || self.details[self.current].loaded.is_some() {
            return false;
        }
        let masked = || partition.frame.masks_interrupts() || GuestGic::is_masked(self.gic);
        let limit = self.clock.ticks_in(limit);
        partition.stuck = match !partition.is_guest || masked() {
            true => partition
                .stuck
                .saturating_add(elapsed.min(limit / FEWEST_SAMPLES)),
            false => 0,
        };
        partition.stuck >= limit
    }

    /// Sends a task's interrupt, or the log's notice, to one of its ports. Returns its number.
    pub fn bind(
        &mut self,
        task: usize,
        resource: Resource,
        port: usize,
        edge: bool,
    ) -> Result<u32, Error> {
        if resource.kind == kind::LOG {
            self.log_reader = Some((task, port));
            return Ok(LOG_NOTICE);
        }
        let interrupt = self.task_interrupt(task, resource)?;
        self.interrupts[interrupt] = Route::Port(port as u8);
        self.gic.set(Bits::Disable, interrupt);
        self.gic.set_edge(interrupt, edge);
        let priority = Gic::priority_for(self.scheduler.priority(task));
        self.gic.set_priority(interrupt, priority);
        self.gic.set(Bits::Enabled, interrupt);
        Ok(resource.start)
    }

    /// Unmasks or masks a task's interrupt, once it is bound.
    pub fn enable(&mut self, task: usize, resource: Resource, enable: bool) -> Result<(), Error> {
        let interrupt = self.task_interrupt(task, resource)?;
        let Route::Port(_) = self.interrupts[interrupt] else {
            return Err(Error::NotFound);
        };
        self.gic.set(
            if enable { Bits::Enabled } else { Bits::Disable },
            interrupt,
        );
        Ok(())
    }

    /// Undoes [`bind`](Self::bind) when the capability goes. A guest's interrupts are part of its
    /// machine, and stay.
    pub fn withdraw_interrupt(&mut self, holder: usize, resource: Resource) {
        if resource.kind == kind::LOG {
            self.log_reader.take_if(|(reader, _)| *reader == holder);
        } else if let Ok(interrupt) = self.task_interrupt(holder, resource) {
            self.quieten(interrupt);
        }
    }

    /// Returns an interrupt to its state at boot.
    #[inline(never)]
    pub fn quieten(&mut self, interrupt: usize) {
        self.interrupts[interrupt] = Route::Unused;
        self.gic.set(Bits::Disable, interrupt);
        self.gic.set(Bits::ClearPending, interrupt);
        self.gic.set_priority(interrupt, GUEST_PRIORITY);
    }

    #[inline(never)]
    fn task_interrupt(&self, holder: usize, resource: Resource) -> Result<usize, Error> {
        let fits = resource.kind == kind::INTERRUPT && !self.partitions[holder].is_guest;
        fits.then_some(resource.start as usize)
            .ok_or(Error::WrongObject)
    }
}

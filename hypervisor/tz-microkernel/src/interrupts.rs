//! Handles the alarm, tasks' interrupts and guests' critical interrupts.

use ravelin_tz_platform::Platform;

use crate::arch::Arch;
use crate::gic::{Bits, Gic};
use crate::guest_gic::GuestGic;
use crate::kernel::Kernel;
use crate::lifecycle::Fault;
use crate::system::{Route, System};

/// The watchdog only samples, so it waits for at least this many bad samples in a row.
const FEWEST_SAMPLES: u32 = 8;

impl<A: Arch, const PARTITIONS: usize, const PORTS: usize> Kernel<A, PARTITIONS, PORTS> {
    /// Handles the most urgent of the kernel's interrupts, if any is pending.
    #[inline(never)]
    pub(crate) fn interrupt(&mut self) {
        let system = &mut self.system;
        let gic = system.arch.gic();
        let Some(interrupt) = gic.acknowledge() else {
            return;
        };
        if interrupt == system.layout.alarm {
            gic.end(interrupt);
            return self.alarm();
        }
        defmt::trace!("interrupt {=usize}", interrupt);
        // It stays masked until its owner has run, so a device cannot flood the kernel.
        gic.write_bit(Bits::Disable, interrupt);
        gic.end(interrupt);
        match system.routes[interrupt] {
            Route::Port(port) => {
                self.ipc
                    .notify(usize::from(port) % PORTS, interrupt as u8, system)
            }
            Route::Guest(guest) => self.promote(guest.into(), interrupt),
            Route::Unused => {}
        }
    }

    /// Lets a guest preempt others, to take its critical interrupt.
    #[inline(never)]
    fn promote(&mut self, guest: usize, interrupt: usize) {
        let system = &mut self.system;
        system.arch.gic().raise(interrupt);
        let (clock, board) = (&mut system.clock, system.arch.board());
        system.scheduler.promote(guest, &mut clock.timer(board));
        self.ipc.interrupt(guest, system);
    }

    #[inline(never)]
    fn alarm(&mut self) {
        let (current, system) = (self.system.current, &mut self.system);
        if current == system.resident && current < PARTITIONS {
            let board = system.arch.board();
            match board.poll_timers(&mut system.contexts[current].timers) {
                Some(until_poll) => {
                    system.clock.read(board);
                    system.clock.poll_within(until_poll);
                }
                None => self.fault(current, Fault::Watchdog),
            }
        }
        let system = &mut self.system;
        let (clock, board) = (&mut system.clock, system.arch.board());
        // It rings early for a guest's timers, and in the middle of a long budget.
        if let left @ 1.. = clock.time_left(board) {
            return clock.ring_within(board, left);
        }
        let expiry = system.scheduler.expire(&mut clock.timer(board));
        if expiry.new_cycle {
            let configs = system.boot.config.partitions();
            for (partition, config) in system.partitions.iter_mut().zip(configs) {
                partition.calls_left = config.max_calls;
            }
        }
        if system.is_stuck_too_long(expiry.elapsed) {
            self.fault(self.system.current, Fault::Stuck);
        }
        self.system.report_denied_timer();
        if self.system.log_is_unpublished || self.system.log_reader.is_none() {
            self.publish_log();
        }
    }
}

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    /// Says whether the partition that the alarm interrupted has been stuck for too long. A guest
    /// is stuck while it keeps its interrupts out, and a task until it next receives or sleeps.
    fn is_stuck_too_long(&mut self, elapsed: u32) -> bool {
        let Some(partition) = self.partitions.get_mut(self.current) else {
            return false;
        };
        let limit = self.boot.config.partitions[self.current].watchdog;
        if limit == 0 || self.contexts[self.current].loaded.is_some() {
            return false;
        }
        let limit = self.clock.ticks_in(limit);
        let is_stuck = !partition.is_guest
            || partition.frame.masks_interrupts()
            || GuestGic::is_masked(self.arch.gic());
        let sample = elapsed.min(limit / FEWEST_SAMPLES);
        partition.stuck_for = match is_stuck {
            true => partition.stuck_for.saturating_add(sample),
            false => 0,
        };
        partition.stuck_for >= limit
    }
}

//! Switching between partitions.
//!
//! A guest stays resident while tasks run, so a call to a task costs no cache or TLB maintenance.
//! Only a different guest pays for that.

use ravelin_tz_platform::Platform;
use ravelin_tz_platform::config::NO_PRIVATE_TIMER;

use crate::arch::Arch;
use crate::gic::{Bits, Gic, InterruptSet};
use crate::system::{NOBODY, System};

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    /// Decides who runs next, if anyone.
    #[inline(never)]
    pub fn schedule(&mut self) -> Option<usize> {
        let timer = &mut self.clock.timer(self.arch.board());
        self.scheduler.schedule(timer)
    }

    #[inline(always)]
    pub fn switch_to(&mut self, next: usize) {
        if self.must_leave {
            self.leave_current();
        }
        self.current = next;
        let partition = &self.partitions[next];
        if partition.is_guest {
            self.resume_guest(next);
        } else if next != self.last_task {
            self.arch.activate(next);
            let outgoing = self.arch.swap_thread_register(partition.thread_register);
            if let Some(last) = self.partitions.get_mut(self.last_task) {
                last.thread_register = outgoing;
            }
            self.last_task = next;
        }
    }

    /// Leaves nobody current.
    #[inline(never)]
    pub fn leave_current(&mut self) {
        let current = core::mem::replace(&mut self.current, NOBODY);
        self.must_leave = false;
        if current == self.resident && current < PARTITIONS {
            let guest = &mut self.contexts[current];
            self.arch.save_mode_registers(&mut guest.registers);
            self.arch.board().pause_timers(&mut guest.timers);
            self.clock.stop_polling();
            let priority = || self.scheduler.priority(current);
            guest.gic.divert(self.arch.gic(), priority);
        } else {
            self.arch.allow_task_fpu(false);
        }
    }

    #[inline(never)]
    fn resume_guest(&mut self, guest: usize) {
        if guest != self.resident {
            self.replace_resident(guest);
        }
        self.claim_fpu(guest);
        self.must_leave = true;
        let context = &mut self.contexts[guest];
        context.gic.undivert(self.arch.gic());
        self.arch.load_mode_registers(&context.registers);
        let board = self.arch.board();
        // A watchdog that has run out is dealt with at the alarm, which then rings at once.
        let until_poll = board.resume_timers(&mut context.timers).unwrap_or(0);
        if until_poll == u32::MAX {
            return self.clock.poll_within(until_poll);
        }
        let left = self.clock.time_left(board);
        self.clock.poll_within(until_poll);
        self.clock.ring_within(board, left);
    }

    #[inline(never)]
    fn replace_resident(&mut self, guest: usize) {
        defmt::trace!("{} becomes the resident guest", self.name(guest));
        let began = self.clock.read(self.arch.board()) as u32;
        self.evict();
        self.expose(guest);
        self.resident = guest;
        let context = &mut self.contexts[guest];
        self.arch.load_system_registers(&context.registers);
        self.arch.board().restore_timers(&mut context.timers);
        context.gic.restore(self.arch.gic());
        let timer = &mut self.clock.timer(self.arch.board());
        self.scheduler.switched(began, timer);
    }

    /// Takes the resident guest, which is not running, out of the hardware.
    #[inline(never)]
    pub fn evict(&mut self) {
        self.report_denied_timer();
        let resident = core::mem::replace(&mut self.resident, NOBODY);
        if let Some(guest) = self.contexts.get_mut(resident) {
            self.arch.board().save_timers(&mut guest.timers);
            guest.gic.save(self.arch.gic());
            self.arch.save_system_registers(&mut guest.registers);
        }
    }

    /// Says once that the resident guest waits for a timer that it is denied. On a board its
    /// interrupt never comes, and QEMU would not show that.
    #[inline(never)]
    pub fn report_denied_timer(&mut self) {
        let Some(config) = self.boot.config.partitions.get(self.resident) else {
            return;
        };
        let bit = 1 << self.resident;
        if config.is_guest & NO_PRIVATE_TIMER == 0 || self.reported_timers & bit != 0 {
            return;
        }
        let denied = InterruptSet::private(self.layout.private_timer_interrupts);
        if !(self.arch.gic().read_set(Bits::Enabled) & denied).is_empty() {
            self.reported_timers |= bit;
            self.log_is_unpublished = true;
            self.log.line(&[
                config.name.as_bytes(),
                b" is denied the private timer and watchdog: set `private_timer = true`",
            ]);
        }
    }
}

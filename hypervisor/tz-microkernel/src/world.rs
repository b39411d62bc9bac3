//! Switching between partitions.
//!
//! A guest stays resident while tasks run, so a call to a task costs no cache or TLB upkeep. Only
//! a different guest pays for that.

use ravelin_domain_sched::Timer;
use ravelin_tz_platform::config::{MAX_PARTITIONS, NO_PRIVATE_TIMER};

use crate::arch::{self, mmu};
use crate::gic::Bits;
use crate::{NOBODY, System};

impl System {
    #[inline(always)]
    pub fn switch_to(&mut self, next: usize) {
        if self.current == self.resident {
            self.leave_current();
        }
        self.current = next;
        let partition = &self.partitions[next];
        if partition.is_guest {
            self.resume_guest(next);
        } else if next != self.last_task {
            // SAFETY: the root is that of this task's tables, and the tag is its own.
            unsafe { mmu::activate(partition.root, next as u32 + 1) };
            let outgoing = arch::swap_thread_register(partition.thread_register);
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
        if current == self.resident && current < MAX_PARTITIONS {
            let guest = &mut self.details[current];
            guest.shared.save();
            self.platform.pause_timers(&mut guest.timers);
            self.clock.stop_tending();
            guest
                .gic
                .divert(self.gic, || self.scheduler.priority(current));
        }
    }

    #[inline(never)]
    fn resume_guest(&mut self, guest: usize) {
        if guest != self.resident {
            let began = self.clock.now();
            self.evict();
            self.admit(guest);
            self.scheduler.switched(began, &mut self.clock);
        }
        let details = &mut self.details[guest];
        details.gic.give_back(self.gic);
        details.shared.load();
        // A watchdog that has run out is dealt with at the alarm, which then rings at once.
        let patience = self
            .platform
            .resume_timers(&mut details.timers)
            .unwrap_or(0);
        if patience == u32::MAX {
            return self.clock.tend_within(patience);
        }
        let left = self.clock.time_left();
        self.clock.tend_within(patience);
        self.clock.ring_within(left);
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
        let enabled = self.gic.distributor.read(Bits::Enabled as usize);
        if enabled & self.platform.layout().private_timer_interrupts != 0 {
            self.reported_timers |= bit;
            self.log_has_news = true;
            self.log.line(&[
                config.name.as_bytes(),
                b" is denied the private timer and watchdog: set `private_timer = true`",
            ]);
        }
    }

    /// Takes the resident guest, which is not running, out of the hardware.
    #[inline(never)]
    pub fn evict(&mut self) {
        self.report_denied_timer();
        let resident = core::mem::replace(&mut self.resident, NOBODY);
        if let Some(guest) = self.details.get_mut(resident) {
            self.platform.save_timers(&mut guest.timers);
            guest.gic.evict(self.gic);
            guest.private.save();
        }
    }

    #[inline(never)]
    fn admit(&mut self, guest: usize) {
        self.expose(guest);
        self.resident = guest;
        let details = &mut self.details[guest];
        details.private.load();
        self.platform.restore_timers(&mut details.timers);
        details.gic.admit(self.gic);
    }

    /// Opens to the non-secure world what `guest` may reach, and closes the rest.
    pub fn expose(&mut self, guest: usize) {
        // A cached line is tagged only as secure or not. The next guest could read the last one's,
        // and a dirty one could not be written back once its memory is closed.
        mmu::allow_guest_memory(false);
        self.platform.flush_caches();
        arch::take_late_abort();

        let exposure = self.exposure_of(guest);
        self.platform.expose(&self.exposure, &exposure);
        (self.exposure, self.exposed) = (exposure, guest);
        self.exposure_is_stale = false;
        self.retag_windows();
        arch::data_barrier();
        mmu::allow_guest_memory(true);
    }
}

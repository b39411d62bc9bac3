//! A board whose timers and caches remember only whose they are.

use core::hash::{Hash, Hasher};

use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Console, Device, Exposure, Layout, Platform, Range};

use super::invariant::{Invariant, Verdict};

/// The partition that last wrote to some registers, or `None` if they are as after a reset.
pub type Writer = Option<usize>;

pub const TIMER_INTERRUPT: usize = 27;

pub static LAYOUT: Layout = Layout {
    secure: Range::new(0x0c00_0000, 64 << 20),
    ram: 0,
    slices: 0xfffc_0000,
    devices: &[],
    distributor: 0,
    cpu_interface: 0,
    alarm: 69,
    timer_interrupts: 1 << TIMER_INTERRUPT,
    private_timer_interrupts: 0,
};

#[derive(Clone, Default)]
pub struct FakeBoard {
    pub time: u64,
    pub alarm_at: Option<u64>,
    pub timers: Writer,
    pub timers_are_running: bool,
    pub watchdog_has_expired: bool,
    pub exposure: Exposure,
    /// Whether the secure world's mappings of guests' memory are usable.
    pub allows_guest_memory: bool,
    /// Whether the caches may hold lines of the exposed memory.
    pub caches_are_warm: bool,
    pub is_reset: bool,
    pub verdict: Verdict,
}

/// The time is left out, so that the states repeat.
impl Hash for FakeBoard {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.timers, self.timers_are_running).hash(state);
        (self.exposure, self.allows_guest_memory).hash(state);
        (self.caches_are_warm, self.watchdog_has_expired).hash(state);
        (self.is_reset, self.verdict).hash(state);
    }
}

impl Console for FakeBoard {
    fn try_print(&mut self, _: u8) -> bool {
        true
    }
}

impl Platform for FakeBoard {
    type Timers = Writer;

    fn layout(&self) -> &'static Layout {
        &LAYOUT
    }

    fn device_at(&self, _: u32, _: bool) -> Option<Device> {
        None
    }

    fn initialise(&mut self) {}

    fn start_clock(&mut self, _: &Boot) {}

    fn stop_timers(&mut self) {
        self.alarm_at = None;
    }

    fn now(&mut self) -> u64 {
        self.time
    }

    fn set_alarm(&mut self, ticks: u32) {
        self.alarm_at = Some(self.time + u64::from(ticks));
    }

    fn pause_timers(&mut self, _: &mut Writer) {
        self.timers_are_running = false;
    }

    fn resume_timers(&mut self, timers: &mut Writer) -> Option<u32> {
        self.timers_are_running = true;
        self.poll_timers(timers)
    }

    fn poll_timers(&mut self, _: &mut Writer) -> Option<u32> {
        (!core::mem::take(&mut self.watchdog_has_expired)).then_some(u32::MAX)
    }

    fn save_timers(&mut self, timers: &mut Writer) {
        (self.verdict).require(Invariant::Registers, !self.timers_are_running);
        *timers = self.timers.take();
    }

    fn restore_timers(&mut self, timers: &mut Writer) {
        self.timers = *timers;
    }

    /// Speculation refills the caches at once from any memory that is mapped.
    fn flush_caches(&mut self) {
        self.caches_are_warm = self.allows_guest_memory;
    }

    fn expose(&mut self, old: &Exposure, new: &Exposure) {
        (self.verdict).require(Invariant::Caches, !self.caches_are_warm);
        // A real board writes only the registers in which the two differ.
        (self.verdict).require(Invariant::Reach, *old == self.exposure);
        self.exposure = *new;
    }

    fn request_reset(&mut self) {
        self.is_reset = true;
    }
}

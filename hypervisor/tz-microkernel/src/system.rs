//! All of the kernel's state but that of IPC, which calls back into this.

use ravelin_domain_sched::Scheduler;
use ravelin_tz_platform::config::{self, Boot, INTERRUPTS, MAX_PARTITIONS};
use ravelin_tz_platform::{Exposure, Layout, Platform};

use crate::arch::Arch;
use crate::clock::Clock;
use crate::log::Log;
use crate::partition::{Context, Partition};

/// In place of a partition's number. Unlike an `Option`, it compares in one instruction.
pub const NOBODY: usize = MAX_PARTITIONS;

/// Where an interrupt that reaches the kernel goes.
#[derive(Clone, Copy, Hash)]
pub enum Route {
    Unused,
    Port(u8),
    Guest(u8),
}

/// The task that reads the kernel's log, and the port that tells it of new text.
#[derive(Clone, Copy, Hash)]
pub struct LogReader {
    pub task: usize,
    pub port: usize,
}

/// Shows a name in a `defmt` line.
pub struct Named(&'static config::Name);

impl defmt::Format for Named {
    fn format(&self, f: defmt::Formatter<'_>) {
        let name = str::from_utf8(self.0.as_bytes());
        defmt::write!(f, "{=str}", name.unwrap_or_default());
    }
}

/// What calls use most comes first, within reach of one instruction. Each `u32` that names
/// partitions has a bit for each.
#[derive(Clone)]
#[repr(C)]
pub struct System<A: Arch, const PARTITIONS: usize> {
    pub partitions: [Partition; PARTITIONS],
    pub scheduler: Scheduler<PARTITIONS>,
    pub clock: Clock,
    /// Whose registers and memory are in place.
    pub current: usize,
    /// Switching away from `current` takes work: it is a guest, or a task that has the FPU open.
    pub must_leave: bool,
    /// Whose registers are in the FPU.
    pub fpu_owner: usize,
    /// The task whose address space is active.
    pub last_task: usize,
    /// The guest that has the non-secure world, whether it runs or not.
    pub resident: usize,
    /// A copy of [`Layout::ram`].
    pub ram: u32,
    pub layout: &'static Layout,
    pub boot: &'static Boot,
    pub arch: A,
    pub exposure: Exposure,
    /// The guest whose memory is non-secure. After a fault it outlasts `resident`.
    pub exposed: usize,
    /// Tasks' mappings have changed, and the hardware is yet to be told.
    pub translations_are_stale: bool,
    /// The same, for the mappings of `exposed`.
    pub exposure_is_stale: bool,
    /// The tasks that have ever mapped another partition's pages.
    pub page_mappers: u32,
    /// The partitions that have not halted.
    pub alive: u32,
    /// The guests that the log has said are denied the private timer.
    pub reported_timers: u32,
    /// With no reader, the kernel prints the log itself.
    pub log_reader: Option<LogReader>,
    /// The log has a line that the end of this turn must publish.
    pub log_is_unpublished: bool,
    pub restarts: [u32; PARTITIONS],
    pub routes: [Route; INTERRUPTS],
    pub contexts: [Context<A>; PARTITIONS],
    pub log: Log,
}

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    #[inline(always)]
    pub fn new(mut arch: A, boot: &'static Boot) -> Self {
        let layout = arch.board().layout();
        Self {
            partitions: [Partition::default(); PARTITIONS],
            scheduler: Scheduler::new(),
            clock: Clock::new(boot.timer_frequency),
            current: NOBODY,
            must_leave: false,
            fpu_owner: NOBODY,
            last_task: NOBODY,
            resident: NOBODY,
            ram: layout.ram,
            layout,
            boot,
            arch,
            exposure: Exposure::default(),
            exposed: NOBODY,
            translations_are_stale: true,
            exposure_is_stale: false,
            page_mappers: 0,
            alive: 0,
            reported_timers: 0,
            log_reader: None,
            log_is_unpublished: false,
            restarts: [0; PARTITIONS],
            routes: [Route::Unused; INTERRUPTS],
            contexts: core::array::from_fn(|_| Context::new(0)),
            log: Log::new(),
        }
    }

    /// What the image says of a partition.
    #[inline(always)]
    pub fn config(&self, partition: usize) -> &'static config::Partition {
        &self.boot.config.partitions[partition]
    }

    /// A partition's name, for `defmt` lines. Their arguments are evaluated even where the lines are
    /// left out, so this does no work and cannot panic.
    #[inline(always)]
    pub fn name(&self, partition: usize) -> Named {
        Named(&self.config(partition % PARTITIONS).name)
    }

    /// Logs why, and resets the board.
    pub fn reset(&mut self, reason: &[u8], detail: &[u8]) {
        let board = self.arch.board();
        board.stop_timers();
        Log::end_line(board);
        self.log.flush(board);
        self.log.line(&[b"resetting: ", reason, detail]);
        self.log.flush(board);
        board.request_reset();
        self.arch.halt();
    }
}

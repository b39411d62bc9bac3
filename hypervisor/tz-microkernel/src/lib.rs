//! A microkernel for Armv7-A's monitor mode, with one core.
//!
//! Guests take turns in the non-secure world, and tasks run in secure user mode. The kernel is one
//! loop on one stack with interrupts masked: choose a partition, run it, handle its trap.
//!
//! A board supplies a `Platform` and a linker script, and defines `kernel_main`, which calls `run`.
//! On any other target the crate is empty.

#![no_std]
#![cfg(all(target_arch = "arm", target_os = "none"))]

mod arch;
mod calls;
mod clock;
mod gic;
mod guest_gic;
mod interrupts;
mod lifecycle;
mod log;
mod memory;
mod partition;
mod world;

use ravelin_cap_ipc::{Error, Handle, Host, Ipc, Resource};
use ravelin_domain_sched::{Domain, Scheduler};
use ravelin_tz_platform::config::{Boot, INTERRUPTS, MAX_PARTITIONS, MAX_PORTS};
use ravelin_tz_platform::{Exposure, Platform};

use arch::Trap;
use arch::mmu::{AddressSpace, KernelTables};
use clock::Clock;
use gic::Gic;
use lifecycle::Fault;
use log::Log;
use partition::{Details, Partition};

/// In place of a partition's number.
const NOBODY: usize = MAX_PARTITIONS;

/// What is too large for the stack. It starts as zeros, so it takes no room in the image.
struct Storage {
    tables: KernelTables,
    spaces: [AddressSpace; MAX_PARTITIONS],
    ipc: Ipc<MAX_PARTITIONS, MAX_PORTS>,
}

static mut STORAGE: Storage = Storage {
    tables: KernelTables::EMPTY,
    spaces: [AddressSpace::EMPTY; MAX_PARTITIONS],
    ipc: Ipc::new(),
};

/// For [`fatal`].
static mut PLATFORM: Option<&'static dyn Platform> = None;

#[repr(C)]
struct Kernel {
    ipc: &'static mut Ipc<MAX_PARTITIONS, MAX_PORTS>,
    system: System,
}

/// Everything but the IPC state, which calls back into it. What calls use most comes first,
/// within reach of one instruction.
#[repr(C)]
struct System {
    partitions: [Partition; MAX_PARTITIONS],
    scheduler: Scheduler<MAX_PARTITIONS>,
    clock: Clock,
    /// Whose registers and memory are in place.
    current: usize,
    /// The task whose address space is active.
    last_task: usize,
    /// The guest that has the non-secure world, whether it runs or not.
    resident: usize,
    ram: u32,
    gic: Gic,
    platform: &'static dyn Platform,
    boot: &'static Boot,
    spaces: &'static mut [AddressSpace; MAX_PARTITIONS],
    exposure: Exposure,
    /// The guest whose memory is non-secure. It outlasts `resident` after a fault.
    exposed: usize,
    /// Mappings have changed, and the hardware is yet to be told.
    translations_are_stale: bool,
    exposure_is_stale: bool,
    /// A bit for each partition with a window on a guest's memory.
    borrowers: u32,
    /// A bit for each partition that has not halted.
    living: u32,
    restarts: [u32; MAX_PARTITIONS],
    interrupts: [interrupts::Route; INTERRUPTS],
    /// The task that reads the log, and its port. With none, the kernel prints the log itself.
    log_reader: Option<(usize, usize)>,
    /// The log has a line that the next turn's end must publish.
    log_has_news: bool,
    /// A bit for each guest that the log has said is denied the private timer.
    reported_timers: u32,
    details: [Details; MAX_PARTITIONS],
    log: Log,
}

impl Host for System {
    fn block(&mut self, partition: usize) {
        self.scheduler.block(partition);
    }

    fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Error> {
        let result = self.scheduler.donate(donor, donee);
        result.map_err(|_| Error::Deadlock)
    }

    fn wake(&mut self, partition: usize) {
        self.scheduler.wake(partition);
    }

    #[inline(always)]
    fn hand_over(&mut self, client: usize, server: usize) {
        self.scheduler.hand_over(client, server);
    }

    #[inline(always)]
    fn hand_back(&mut self, server: usize, client: usize) {
        self.scheduler.hand_back(server, client);
    }

    fn priority(&self, partition: usize) -> u8 {
        self.scheduler.priority(partition)
    }

    fn signal(&mut self, partition: usize) {
        self.partitions[partition].needs_attention = true;
    }

    fn withdraw(&mut self, holder: usize, handle: Handle, resource: Resource) {
        self.unmap(holder, handle);
        self.withdraw_interrupt(holder, resource);
    }
}

/// Runs the system.
///
/// # Safety
/// Call it once, from `kernel_main`, with the platform of the board that it runs on.
pub unsafe fn run(boot: &'static Boot, platform: &'static dyn Platform) -> ! {
    let storage = &raw mut STORAGE;
    // SAFETY: this runs once, on one core with interrupts masked, so these are the only accesses.
    let storage = unsafe {
        PLATFORM = Some(platform);
        &mut *storage
    };
    platform.initialise();
    storage.tables.enable(platform.layout());
    arch::initialise();
    let gic = Gic::initialise(platform.layout());
    let mut kernel = Kernel {
        ipc: &mut storage.ipc,
        system: System {
            partitions: [Partition::EMPTY; MAX_PARTITIONS],
            scheduler: Scheduler::new(),
            clock: Clock::new(platform, boot.timer_frequency),
            current: NOBODY,
            last_task: NOBODY,
            resident: NOBODY,
            ram: platform.layout().ram,
            gic,
            platform,
            boot,
            spaces: &mut storage.spaces,
            exposure: Exposure::default(),
            exposed: NOBODY,
            translations_are_stale: true,
            exposure_is_stale: false,
            borrowers: 0,
            living: 0,
            restarts: [0; MAX_PARTITIONS],
            interrupts: [interrupts::Route::Unused; INTERRUPTS],
            log_reader: None,
            log_has_news: false,
            reported_timers: 0,
            details: core::array::from_fn(|_| Details::at_reset()),
            log: Log::new(),
        },
    };
    kernel.create_partitions();
    kernel.run()
}

impl Kernel {
    #[inline(never)]
    fn create_partitions(&mut self) {
        let config = self.system.boot.config;
        for (number, port) in config.ports.iter().enumerate() {
            self.ipc
                .declare_port(number, port.owner.into(), port.privileged != 0);
        }
        for (number, partition) in config.partitions().iter().enumerate() {
            let domain = match self.system.clock.ticks_in(partition.budget) {
                0 => Domain::Zero,
                budget => Domain::Own { budget },
            };
            self.system.scheduler.add(partition.priority, domain);
            if !partition.is_guest() {
                self.system.spaces[number].map_program(partition);
            }
            self.start(number);
        }
        let system = &mut self.system;
        system.apply_mappings();
        let (budget, slice) = (
            system.clock.ticks_in(config.budget),
            system.clock.ticks_in(config.slice),
        );
        system.scheduler.start(budget, slice);
        system.log.line(&[b"microkernel started"]);
        system.log.flush(system.platform);
        system.platform.start_clock(system.boot);
    }

    #[inline(never)]
    fn run(&mut self) -> ! {
        loop {
            let Some(next) = self.system.scheduler.schedule(&mut self.system.clock) else {
                self.idle();
                continue;
            };
            let next = next % MAX_PARTITIONS;
            if next != self.system.current {
                if self.system.current != NOBODY && arch::take_late_abort() {
                    self.fault(self.system.current, Fault::RefusedWrite);
                    continue;
                }
                self.system.switch_to(next);
            }
            let partition = &mut self.system.partitions[next];
            match self.ipc.collect(next) {
                // SAFETY: it is the current partition.
                Some(Ok(message)) => unsafe { partition.deliver(message) },
                Some(Err(error)) => partition.fail(error),
                None => {}
            }
            if partition.needs_attention && !self.attend_to(next) {
                continue;
            }
            let partition = &mut self.system.partitions[next];
            // SAFETY: `switch_to` has put its world or its address space in place.
            match unsafe { partition.frame.run(partition.is_guest) } {
                Trap::Call => self.call(next),
                Trap::Interrupt => self.interrupt(),
                trap => self.fault(next, Fault::Trap(trap)),
            }
        }
    }
}

/// Reports a bug in the kernel, with an address or a line number, and resets the board.
pub fn fatal(what: &str, place: u32) -> ! {
    // SAFETY: it was written once, at the start of `run`.
    let Some(platform) = (unsafe { PLATFORM }) else {
        loop {
            arch::wait_for_interrupt();
        }
    };
    platform.stop_timers();
    Log::take_console(platform);
    let mut log = Log::new();
    log.line(&[
        b"fatal: ",
        what.as_bytes(),
        b" at ",
        &log::hexadecimal(place),
    ]);
    log.flush(platform);
    platform.reset()
}

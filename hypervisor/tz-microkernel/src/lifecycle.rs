//! Starting, loading, signalling and stopping partitions.

use core::ptr;

use ravelin_cap_ipc::{Object, Resource, Rights};
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::{Capability, MAX_PARTITIONS, TASK_BASE, kind};
use ravelin_tz_sdk::abi::{EVENT_INTERRUPT, PAGE_SIZE};

use crate::arch::{self, Frame, Trap, cache, mmu};
use crate::interrupts::Route;
use crate::log::{Log, hexadecimal};
use crate::partition::{Details, Partition};
use crate::{Kernel, NOBODY, System};

/// Why a partition is stopped.
#[derive(Clone, Copy)]
pub enum Fault {
    Trap(Trap),
    RefusedWrite,
    Stuck,
    Watchdog,
    Flood,
    Exit(u32),
}

impl Kernel {
    /// Gives a partition its first state. It loads when it is scheduled, on its own time.
    #[inline(never)]
    pub fn start(&mut self, number: usize) {
        let system = &mut self.system;
        let config = &system.boot.config.partitions[number];
        let partition = &mut system.partitions[number];
        *partition = Partition::EMPTY;
        partition.is_guest = config.is_guest();
        partition.frame = match config.is_guest() {
            true => Frame::for_guest(config.entry),
            false => Frame::for_task(config.entry, TASK_BASE),
        };
        partition.frame.r[0] = system.restarts[number];
        partition.frame.r[1] = system.clock.frequency;
        partition.needs_attention = true;
        partition.calls_left = config.max_calls;
        partition.readable = config.memory;
        partition.writable = Range::new(config.memory.start, config.writable_size);
        partition.root = system.spaces[number].root();
        system.details[number] = Details::at_reset();
        let timer_interrupts = system.platform.layout().timer_interrupts;
        system.details[number].gic.assign_timers(timer_interrupts);
        system.living |= 1 << number;
        system.scheduler.wake(number);
        self.ipc.start(number);
        for capability in config.capabilities() {
            let installed = self.install(number, capability);
            assert!(installed.is_some(), "the tool checks capabilities");
        }
    }

    fn install(&mut self, holder: usize, capability: &'static Capability) -> Option<()> {
        let resource = Resource {
            kind: capability.kind,
            owner: capability.gate,
            count: capability.count,
            start: capability.start,
        };
        let object = match capability.kind {
            kind::PORT => Object::Port(capability.start as u8),
            kind::LOCK => Object::Lock(capability.start as u8),
            kind::EVENTS => Object::Gate,
            _ => Object::Resource(resource),
        };
        let (name, rights) = (capability.name.as_bytes(), Rights(capability.rights));
        let handle = self.ipc.install(holder, Some(name), object, rights).ok()?;

        // An unmodified guest makes no calls, so its devices and interrupts must be in place.
        let system = &mut self.system;
        if system.partitions[holder].is_guest && capability.kind == kind::DEVICE {
            system.map(holder, handle, resource, rights).ok()?;
        } else if system.partitions[holder].is_guest && capability.kind == kind::INTERRUPT {
            let interrupt = capability.start as usize;
            system.interrupts[interrupt] = Route::Guest(holder as u8);
            let critical = rights.contains(Rights::CRITICAL);
            system.details[holder].gic.assign(interrupt, critical);
        }
        Some(())
    }

    /// Loads a little more of the current partition, or delivers its event. Says if it may run.
    #[inline(never)]
    pub fn attend_to(&mut self, number: usize) -> bool {
        let (system, number) = (&mut self.system, number % MAX_PARTITIONS);
        if let Some(loaded) = system.details[number].loaded {
            system.details[number].loaded = system.load_page(number, loaded);
            self.interrupt();
            return false;
        }
        let (partition, details) = (&mut system.partitions[number], &mut system.details[number]);
        partition.needs_attention = false;
        if details.handler == 0 || details.interrupted.is_some() {
            return true;
        }
        if partition.is_guest {
            system.gic.raise(EVENT_INTERRUPT as usize);
        } else if let Some(tag) = self.ipc.take_event(number) {
            details.interrupted = Some(partition.frame);
            partition.frame = partition.frame.for_handler(details.handler);
            partition.frame.r[0] = tag;
            partition.frame.r[1] = details.gate.0;
        }
        true
    }

    /// Stops the current partition, and restarts it if its policy says so.
    #[inline(never)]
    pub fn fault(&mut self, number: usize, fault: Fault) {
        let system = &mut self.system;
        let config = &system.boot.config.partitions[number];
        let is_clean = matches!(fault, Fault::Exit(0));
        let restarts = !is_clean && system.restarts[number] < config.restarts;
        system.report(number, fault, restarts);

        arch::take_late_abort();
        system.leave_current();
        if system.resident == number {
            system.evict();
        }
        if system.last_task == number {
            system.last_task = NOBODY;
        }
        system.living &= !(1 << number);
        system.scheduler.demote(number);
        for capability in config.capabilities() {
            if capability.kind == kind::INTERRUPT {
                system.quieten(capability.start as usize);
            }
        }
        self.ipc.stop(number, system);
        if restarts {
            system.restarts[number] += 1;
            self.start(number);
        }
        self.system.apply_mappings();
        self.publish_log();
        if self.system.living == 0 {
            self.system.reset(b"no partition is left", b"");
        }
    }
}

impl System {
    pub fn reset(&mut self, reason: &[u8], detail: &[u8]) -> ! {
        self.platform.stop_timers();
        Log::take_console(self.platform);
        self.log.flush(self.platform);
        self.log.line(&[b"resetting: ", reason, detail]);
        self.log.flush(self.platform);
        self.platform.reset()
    }

    fn report(&mut self, number: usize, fault: Fault, restarts: bool) {
        let name = self.boot.config.partitions[number].name.as_bytes();
        let partition = &self.partitions[number];
        let pc = partition.frame.pc;
        let (what, value): (&[u8], _) = match fault {
            Fault::Exit(0) => return self.log.line(&[name, b" ended"]),
            Fault::Exit(status) => (b" exited with ", status),
            Fault::Trap(Trap::Undefined) => (b" ran an undefined instruction at ", pc),
            Fault::Trap(Trap::PrefetchAbort) => (b" may not execute ", pc),
            Fault::Trap(_) if !partition.is_guest => (b" may not access ", arch::fault_address()),
            Fault::Trap(_) | Fault::RefusedWrite => (b" was refused an access near ", pc),
            Fault::Stuck => (b" is stuck at ", pc),
            Fault::Watchdog => (b" let its watchdog run out at ", pc),
            Fault::Flood => (b" made too many calls at ", pc),
        };
        let verdict: &[u8] = if restarts {
            b": restarted"
        } else {
            b": halted"
        };
        self.log.line(&[name, what, &hexadecimal(value), verdict]);
    }

    /// Resets the next page of the current partition, and returns how much is done if more is left.
    fn load_page(&mut self, number: usize, loaded: u32) -> Option<u32> {
        let (config, program) = (
            &self.boot.config.partitions[number],
            self.boot.programs[number],
        );
        // DDR outlasts a warm reset, and the last image may have given these segments to another
        // guest. An emulator starts with zeros.
        let may_hold_leftovers = self.restarts[number] == 0 && self.boot.emulation == 0;
        let cleared = match may_hold_leftovers {
            true => config.memory,
            false => config.cleared,
        };
        let size = (cleared.size - loaded).min(PAGE_SIZE as u32);
        let page = Range::new(cleared.start + loaded, size);
        let physical = config.physical_start + (page.start - config.memory.start);
        // A guest starts with its caches off. They hold nothing of its memory since it was admitted.
        let target = match config.is_guest() {
            true => physical.wrapping_add(mmu::UNCACHED_RAM.wrapping_sub(self.ram)),
            false => physical,
        };
        // The part of the program that falls in this page, as offsets into each.
        let into_page = config.load_address.saturating_sub(page.start).min(size) as usize;
        let into_program = page
            .start
            .saturating_sub(config.load_address)
            .min(program.size) as usize;
        let count = (size as usize - into_page).min(program.size as usize - into_program);
        let pointer = |address: u32| ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: the page is in the partition's own memory, and the copy lies within both the page
        // and its program, which the loader put in secure memory.
        unsafe {
            pointer(target).write_bytes(0, size as usize);
            let source = pointer(program.start).add(into_program);
            ptr::copy_nonoverlapping(source, pointer(target).add(into_page), count);
        }
        cache::publish_code(target, size);
        Some(loaded + size).filter(|&loaded| loaded < cleared.size)
    }
}

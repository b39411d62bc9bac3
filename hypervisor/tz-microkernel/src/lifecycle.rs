//! Starting, loading and stopping partitions.

use ravelin_cap_ipc::{Object, Resource, Rights};
use ravelin_domain_sched::Domain;
use ravelin_tz_platform::config::{Capability, TASK_BASE, kind};
use ravelin_tz_platform::{Platform, Range};
use ravelin_tz_sdk::abi::PAGE_SIZE;

use crate::arch::{Arch, Trap, UNCACHED_RAM};
use crate::buffer::Buffer;
use crate::frame::Frame;
use crate::kernel::Kernel;
use crate::log::hexadecimal;
use crate::partition::{Context, Partition};
use crate::system::{NOBODY, Route, System};

/// Why a partition is stopped.
#[derive(Clone, Copy, defmt::Format)]
pub enum Fault {
    Trap(Trap),
    /// The bus refused one of its writes.
    RefusedWrite,
    /// The kernel's watchdog saw it make no progress.
    Stuck,
    /// A guest's own hardware watchdog ran out.
    Watchdog,
    /// It made too many calls in a cycle.
    Flood,
    Exit(u32),
}

impl<A: Arch, const PARTITIONS: usize, const PORTS: usize> Kernel<A, PARTITIONS, PORTS> {
    /// Creates the ports and the partitions, and starts the clock. Call it once.
    #[inline(never)]
    pub fn boot(&mut self) {
        let config = self.system.boot.config;
        for (number, port) in config.ports[..PORTS].iter().enumerate() {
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
                self.system.arch.map_program(number, partition);
            }
            self.start(number);
        }
        let system = &mut self.system;
        system.apply_mappings();
        let budget = system.clock.ticks_in(config.budget);
        let slice = system.clock.ticks_in(config.slice);
        system.scheduler.start(budget, slice);
        system.log.line(&[b"microkernel started"]);
        system.log.flush(system.arch.board());
        system.arch.board().start_clock(system.boot);
    }

    /// Gives a partition its first state. It loads when it is scheduled, on its own time.
    #[inline(never)]
    fn start(&mut self, number: usize) {
        let system = &mut self.system;
        let config = system.config(number);
        defmt::info!(
            "{} starts at {=u32:#010x} with {=u32} capabilities, after {=u32} restarts",
            system.name(number),
            config.entry,
            config.capability_count,
            system.restarts[number],
        );
        let partition = &mut system.partitions[number];
        *partition = Partition::default();
        partition.is_guest = config.is_guest();
        partition.frame = match config.is_guest() {
            true => Frame::for_guest(config.entry),
            false => Frame::for_task(config.entry, TASK_BASE),
        };
        partition.frame.r[0] = system.restarts[number];
        partition.frame.r[1] = system.clock.frequency;
        partition.has_pending_work = true;
        partition.calls_left = config.max_calls;
        partition.readable = config.memory;
        partition.writable = Range::new(config.memory.start, config.writable_size);
        system.contexts[number] = Context::new(system.layout.timer_interrupts);
        system.alive |= 1 << number;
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
            system.routes[interrupt] = Route::Guest(holder as u8);
            let is_critical = rights.contains(Rights::CRITICAL);
            system.contexts[holder].gic.assign(interrupt, is_critical);
        }
        Some(())
    }

    /// Stops the current partition, and restarts it if its policy says so.
    #[inline(never)]
    pub(crate) fn fault(&mut self, number: usize, fault: Fault) {
        let system = &mut self.system;
        let config = system.config(number);
        let is_clean = matches!(fault, Fault::Exit(0));
        let restarts = !is_clean && system.restarts[number] < config.restarts;
        system.report(number, fault, restarts);

        system.arch.take_asynchronous_abort();
        system.leave_current();
        if system.resident == number {
            system.evict();
        }
        if system.last_task == number {
            system.last_task = NOBODY;
        }
        if system.fpu_owner == number {
            system.fpu_owner = NOBODY;
        }
        system.alive &= !(1 << number);
        system.scheduler.demote(number);
        for capability in config.capabilities() {
            if capability.kind == kind::INTERRUPT {
                system.reset_interrupt(capability.start as usize);
            }
        }
        self.ipc.stop(number, system);
        if restarts {
            system.restarts[number] += 1;
            self.start(number);
        }
        self.system.apply_mappings();
        self.publish_log();
        if self.system.alive == 0 {
            self.system.reset(b"no partition is left", b"");
        }
    }
}

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    fn report(&mut self, number: usize, fault: Fault, restarts: bool) {
        let name = self.config(number).name.as_bytes();
        let partition = &self.partitions[number];
        let pc = partition.frame.pc;
        // No registers: the vault's may hold a key.
        defmt::warn!("{} stops at {=u32:#010x}: {}", self.name(number), pc, fault);
        let is_access = matches!(fault, Fault::Trap(Trap::DataAbort));
        let address = self.arch.fault_address().filter(|_| is_access);
        let (what, value): (&[u8], _) = match fault {
            Fault::Exit(0) => return self.log.line(&[name, b" ended"]),
            Fault::Exit(status) => (b" exited with ", status),
            Fault::Trap(Trap::Undefined) => (b" ran an undefined instruction at ", pc),
            Fault::Trap(Trap::PrefetchAbort) => (b" may not execute ", pc),
            Fault::Trap(_) if let Some(address) = address => (b" may not access ", address),
            Fault::Trap(_) | Fault::RefusedWrite => (b" was refused an access near ", pc),
            Fault::Stuck => (b" is stuck at ", pc),
            Fault::Watchdog => (b" let its watchdog run out at ", pc),
            Fault::Flood => (b" made too many calls at ", pc),
        };
        let verdict: &[u8] = match restarts {
            true => b": restarted",
            false => b": halted",
        };
        self.log.line(&[name, what, &hexadecimal(value), verdict]);
        if let Some(address) = address {
            self.report_device(number, address);
        }
    }

    /// Says which device a refused address belongs to, and how the partition could be given it.
    #[inline(never)]
    fn report_device(&mut self, number: usize, address: u32) {
        let is_guest = self.partitions[number].is_guest;
        let Some(device) = self.arch.board().device_at(address, is_guest) else {
            return;
        };
        let [before, key, after] = match (device.key, is_guest) {
            (Some(key), true) => ["`: the key `", key, "` grants it"],
            (Some(key), false) => [
                "`: the key `",
                key,
                "` grants it, and `map` gives its address",
            ],
            (None, _) => ["`: no key", "", " grants it to this partition"],
        }
        .map(str::as_bytes);
        let (offset, name) = (hexadecimal(address - device.start), device.name.as_bytes());
        (self.log).line(&[
            b"that is register ",
            &offset,
            b" of `",
            name,
            before,
            key,
            after,
        ]);
    }

    /// Resets the page of the current partition that follows the first `loaded` bytes. Returns how
    /// many bytes are then done, if more are left.
    pub(crate) fn load_page(&mut self, number: usize, loaded: u32) -> Option<u32> {
        let (config, program) = (self.config(number), self.boot.programs[number]);
        // DDR outlasts a warm reset, and the last image may have given these segments to another
        // guest. An emulator starts with zeros.
        let may_hold_leftovers = self.restarts[number] == 0 && self.boot.emulation == 0;
        let cleared = match may_hold_leftovers {
            true => config.memory,
            false => config.cleared,
        };
        let size = (cleared.size - loaded).min(PAGE_SIZE as u32);
        let page = Range::new(cleared.start + loaded, size);
        // A guest starts with its caches off, and they were flushed when it became resident.
        let view = match config.is_guest() {
            true => UNCACHED_RAM.wrapping_sub(self.ram),
            false => 0,
        };
        let to_physical = config.physical_start.wrapping_sub(config.memory.start);
        let Ok(target) = Buffer::check(page, config.memory, to_physical.wrapping_add(view)) else {
            unreachable!("the tool places a program in its partition's memory");
        };
        // The part of the program that falls in this page, as offsets into each.
        let into_page = config.load_address.saturating_sub(page.start).min(size);
        let into_program = page.start.saturating_sub(config.load_address);
        let into_program = into_program.min(program.size);
        let count = (size - into_page).min(program.size - into_program);
        let source = Range::new(program.start + into_program, count);
        self.arch.load_page(target, into_page, source);
        Some(loaded + size).filter(|&loaded| loaded < cleared.size)
    }
}

//! Drives the kernel's own main loop, and checks the hardware whenever a partition would run.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

use aarch32_cpu::register::Sctlr;
use ravelin_cap_ipc::{Error, Handle, Rights};
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::Boot;
use ravelin_tz_sdk::abi::Call;

use super::board::{LAYOUT, TIMER_INTERRUPT};
use super::invariant::Invariant;
use super::ledger::{Held, Ledger, slice};
use super::machine::{GuestRegisters, Machine};
use super::systems::{device, interrupt_of};
use crate::arch::Trap;
use crate::gic::{Bits, GUEST_PRIORITY, Gic, InterruptSet, secure_priority};
use crate::kernel::Kernel;
use crate::system::NOBODY;

/// Something that the running partition or a device does. What only a guest can do has no effect
/// while a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A call with r0 to r5, whose message starts with these bytes.
    Call([u32; 6], &'static [u8]),
    /// A task uses the FPU. A guest does so whenever it runs.
    UseFpu,
    /// An abort.
    Crash,
    /// A write that the bus will refuse, asynchronously.
    RefusedWrite,
    /// So many ticks pass. The alarm rings if it is due.
    Wait(u32),
    /// The device of this partition interrupts.
    Interrupt(usize),
    /// A guest's timer interrupts.
    Tick,
    /// A guest enables or disables every interrupt that it can.
    Enable(bool),
    /// A guest starts handling the interrupt that is signalled to it.
    Acknowledge,
    /// A guest ends its innermost handler.
    End,
    /// A guest turns its MMU and caches on or off.
    Caches(bool),
    /// A guest's hardware watchdog runs out.
    Watchdog,
}

/// What a partition expects to find when it next runs.
#[derive(Clone, Default, Hash)]
struct Expected {
    has_run: bool,
    has_used_fpu: bool,
    /// The end of a handler may have undone that.
    has_finished_event: bool,
    enabled: InterruptSet,
    handling: Vec<usize>,
    last_reply: Handle,
}

/// The kernel with `N` partitions and as many ports, stopped where a partition runs or none can.
pub struct Simulation<const N: usize> {
    kernel: Kernel<Machine, N, N>,
    ledger: Ledger,
    expected: [Expected; N],
    running: Option<usize>,
}

impl<const N: usize> Clone for Simulation<N> {
    fn clone(&self) -> Self {
        Self {
            kernel: Kernel {
                system: self.kernel.system.clone(),
                ipc: self.kernel.ipc.clone(),
            },
            ledger: self.ledger.clone(),
            expected: self.expected.clone(),
            running: self.running,
        }
    }
}

/// Leaves out the time, the log's text, the count of calls, and the arguments and results of calls
/// that have ended. States that differ only in those hash alike.
impl<const N: usize> Hash for Simulation<N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let system = &self.kernel.system;
        for partition in &system.partitions {
            let is_cached = partition.frame.guest_is_cached();
            (partition.has_pending_work, partition.stuck_for, is_cached).hash(state);
            (partition.receive_buffer, partition.thread_register).hash(state);
        }
        (&system.scheduler, &system.contexts, &system.arch).hash(state);
        (system.current, system.last_task, system.resident).hash(state);
        (system.must_leave, system.fpu_owner).hash(state);
        (system.exposure, system.exposed, system.page_mappers).hash(state);
        (system.translations_are_stale, system.exposure_is_stale).hash(state);
        (system.alive, system.restarts, system.log_reader).hash(state);
        (0..N).for_each(|owner| system.routes[interrupt_of(owner)].hash(state));
        (&self.kernel.ipc, &self.ledger, &self.expected, self.running).hash(state);
    }
}

impl<const N: usize> Simulation<N> {
    /// Boots a system of `N` partitions from [`configure`](super::configure).
    pub fn new(boot: &'static Boot) -> Self {
        let mut kernel = Kernel::new(Machine::new(), Box::default(), boot);
        kernel.system.arch.board.allows_guest_memory = true;
        kernel.boot();
        let mut ledger = Ledger::default();
        for (holder, config) in boot.config.partitions().iter().enumerate() {
            ledger.start(holder, config, &kernel.ipc);
        }
        let mut simulation = Self {
            kernel,
            ledger,
            expected: core::array::from_fn(|_| Expected::default()),
            running: None,
        };
        simulation.settle();
        simulation
    }

    /// The first invariant that was broken, if any.
    pub fn broken(&self) -> Option<Invariant> {
        self.kernel.system.arch.board.verdict.0
    }

    /// The partition that takes the next step.
    pub fn running(&self) -> Option<usize> {
        self.running
    }

    /// The running partition's r0 to r4: the results of its last call.
    pub fn results(&self) -> Option<[u32; 5]> {
        let registers = &self.kernel.system.partitions[self.running?].frame.r;
        registers.first_chunk().copied()
    }

    /// The last reply capability that a partition received, whether it is used up or not.
    pub fn last_reply(&self, partition: usize) -> Handle {
        self.expected[partition].last_reply
    }

    /// Every capability that should be held.
    pub fn capabilities(&self) -> &[Held] {
        &self.ledger.0
    }

    /// The handle that a partition has for a name, or [`Handle::NONE`].
    pub fn look_up(&self, holder: usize, name: &str) -> Handle {
        (self.kernel.ipc.look_up(holder, name.as_bytes())).unwrap_or_default()
    }

    /// A partition's memory, at its own addresses.
    pub fn memory(&self, partition: usize) -> Range {
        self.kernel.system.config(partition).memory
    }

    /// How often a partition has been restarted.
    pub fn restarts(&self, partition: usize) -> u32 {
        self.kernel.system.restarts[partition]
    }

    /// How many objects and devices a partition has mapped.
    pub fn mappings(&self, partition: usize) -> usize {
        let mappings = &self.kernel.system.contexts[partition].mappings;
        mappings.iter().flatten().count()
    }

    /// How many interrupts a guest is handling.
    pub fn nesting(&self, guest: usize) -> usize {
        self.expected[guest].handling.len()
    }

    /// Takes a step, and runs the kernel until a partition runs again or none can.
    pub fn step(&mut self, step: Step) {
        let machine = &mut self.kernel.system.arch;
        match (step, self.running) {
            _ if machine.board.is_reset => return,
            (Step::Wait(ticks), _) => machine.board.time += u64::from(ticks),
            (Step::Interrupt(owner), _) => machine.gic.raise(interrupt_of(owner)),
            (_, None) => return,
            (Step::Call(registers, payload), Some(caller)) => self.call(caller, registers, payload),
            (Step::Crash, Some(current)) => _ = self.trap(current, Trap::DataAbort),
            (Step::UseFpu, Some(task)) if !machine.is_set_for_guest => self.use_fpu(task),
            (Step::UseFpu, _) => return,
            (Step::RefusedWrite, current) => machine.refused_write = current,
            (_, Some(guest)) if machine.is_set_for_guest => self.guest_step(guest, step),
            _ => return,
        }
        self.settle();
    }

    fn use_fpu(&mut self, task: usize) {
        if !self.kernel.system.arch.allows_task_fpu {
            self.trap(task, Trap::Undefined);
        }
        let (machine, expected) = (&mut self.kernel.system.arch, &mut self.expected[task]);
        let mark = core::mem::replace(&mut expected.has_used_fpu, true).then_some(task);
        let found = machine.fpu.replace(task);
        let was_undone = core::mem::take(&mut expected.has_finished_event) && found.is_none();
        let is_own = machine.allows_task_fpu && (found == mark || was_undone);
        machine.require(Invariant::Registers, is_own);
    }

    fn guest_step(&mut self, guest: usize, step: Step) {
        let (system, expected) = (&mut self.kernel.system, &mut self.expected[guest]);
        let gic = &mut system.arch.gic;
        match step {
            Step::Tick => gic.raise(TIMER_INTERRUPT),
            Step::Enable(true) => {
                expected.enabled = gic.group_1 - InterruptSet::SOFTWARE;
                // Distinct priorities let the handlers nest.
                for interrupt in expected.enabled.members() {
                    gic.set_priority(interrupt, GUEST_PRIORITY + interrupt as u8);
                }
                gic.write_set(Bits::Enabled, &expected.enabled);
            }
            Step::Enable(false) => {
                expected.enabled = InterruptSet::default();
                gic.write_set(Bits::Disable, &{ gic.group_1 });
            }
            Step::Acknowledge => expected.handling.extend(gic.acknowledge_in(true)),
            Step::End => expected
                .handling
                .pop()
                .into_iter()
                .for_each(|it| gic.end(it)),
            Step::Caches(are_on) => {
                let sctlr = Sctlr::new_with_raw_value(0).with_m(are_on).with_c(are_on);
                system.partitions[guest].frame.sctlr = sctlr.raw_value();
            }
            _ => system.arch.board.watchdog_has_expired = true,
        }
    }

    fn call(&mut self, caller: usize, registers: [u32; 6], payload: &'static [u8]) {
        let system = &mut self.kernel.system;
        system.partitions[caller].frame.r[..6].copy_from_slice(&registers);
        system.arch.payload = payload;
        let call = Call::from_register(registers[0]);
        let is_allowed = call.is_some_and(|call| self.ledger.allows(caller, call, registers));
        let was_stopped = self.trap(caller, Trap::Call);

        let Kernel { system, ipc } = &mut self.kernel;
        system.arch.payload = &[];
        let [status, result, ..] = system.partitions[caller].frame.r;
        self.expected[caller].has_finished_event |= call == Some(Call::FinishEvent);
        // `FinishEvent` replaces the registers, so its status is not to be seen.
        if was_stopped || call == Some(Call::FinishEvent) {
            return;
        }
        if Error::from_code(status.cast_signed()).is_none() {
            system.arch.require(Invariant::Authority, is_allowed);
            let context = (system.boot.config, &**ipc);
            let recorded = call.and_then(|call| {
                self.ledger
                    .record(caller, (call, registers), result, context)
            });
            (system.arch).require(Invariant::Capabilities, recorded.is_some());
        }
    }

    /// Says whether the partition was stopped.
    fn trap(&mut self, current: usize, trap: Trap) -> bool {
        self.kernel.system.arch.next_trap = Some(trap);
        self.watch(current, |kernel| kernel.enter(current)).1
    }

    /// Runs some of the kernel, which may stop `suspect` and nobody else. Also says if it did.
    fn watch<T>(
        &mut self,
        suspect: usize,
        work: impl FnOnce(&mut Kernel<Machine, N, N>) -> T,
    ) -> (T, bool) {
        let (alive, restarts) = (self.kernel.system.alive, self.kernel.system.restarts);
        let (result, mut was_stopped) = (work(&mut self.kernel), false);
        let Kernel { system, ipc } = &mut self.kernel;
        for (number, before) in restarts.into_iter().enumerate() {
            let has_restarted = system.restarts[number] != before;
            if has_restarted || (alive ^ system.alive) & 1 << number != 0 {
                system.arch.require(Invariant::Blame, number == suspect);
                self.ledger.stop(number);
                self.expected[number] = Expected::default();
                system.arch.board.watchdog_has_expired = false;
                was_stopped = true;
            }
            if has_restarted {
                self.ledger.start(number, system.config(number), ipc);
            }
        }
        (result, was_stopped)
    }

    fn settle(&mut self) {
        self.running = loop {
            let (current, machine) = (self.kernel.system.current, &mut self.kernel.system.arch);
            let (time, alarm_at) = (machine.board.time, &mut machine.board.alarm_at);
            if alarm_at.take_if(|at| *at <= time).is_some() {
                machine.gic.raise(LAYOUT.alarm);
            }
            if machine.board.is_reset || core::mem::take(&mut machine.is_asleep) {
                break None;
            }
            let Some(next) = self.watch(current, Kernel::prepare_next).0 else {
                continue;
            };
            self.check_entry(next);
            if !self.kernel.system.arch.gic.signals_fiq() {
                break Some(next);
            }
            self.trap(next, Trap::Interrupt);
        };
        self.check_reach();
        let is_in_step = self.ledger.agrees_with(&self.kernel.ipc);
        let machine = &mut self.kernel.system.arch;
        machine.require(Invariant::Capabilities, is_in_step);
        let (gic, board) = (&machine.gic, &machine.board);
        let can_ring = (gic.enabled - gic.group_1).contains(LAYOUT.alarm);
        let will_ring = can_ring && board.alarm_at.is_some();
        machine.require(Invariant::Interrupts, will_ring || board.is_reset);
        for (owner, config) in self
            .kernel
            .system
            .boot
            .config
            .partitions()
            .iter()
            .enumerate()
        {
            let priority = machine.gic.priority(interrupt_of(owner));
            machine.require(
                Invariant::Interrupts,
                priority >= secure_priority(config.priority),
            );
        }
    }

    /// Checks what a partition finds as it starts to run, and leaves its marks.
    fn check_entry(&mut self, next: usize) {
        let config = self.kernel.system.config(next);
        let reply = Handle(self.kernel.system.partitions[next].frame.r[3]);
        let (machine, expected) = (&mut self.kernel.system.arch, &mut self.expected[next]);
        if reply.is_reply() {
            expected.last_reply = reply;
        }
        let mark = core::mem::replace(&mut expected.has_run, true).then_some(next);
        let culprit = machine.refused_write;
        machine.require(Invariant::Blame, culprit.is_none_or(|it| it == next));
        let is_guest = config.is_guest();
        let world = [machine.is_set_for_guest, machine.board.timers_are_running];
        machine.require(Invariant::Registers, world == [is_guest; 2]);
        if !is_guest {
            machine.require(Invariant::Reach, machine.active_task == Some(next));
            let sees_others_fpu = machine.allows_task_fpu && machine.fpu != Some(next);
            machine.require(Invariant::Registers, !sees_others_fpu);
            let own = next as u32 + 1;
            let found = core::mem::replace(&mut machine.thread_register, own);
            return machine.require(Invariant::Registers, found == mark.map_or(0, |_| own));
        }

        let is_exposed = machine.board.exposure.memory == config.memory;
        machine.require(Invariant::Reach, is_exposed);
        let GuestRegisters { modes, system } = &mut machine.registers;
        let found =
            [modes, system, &mut machine.fpu, &mut machine.board.timers].map(|it| it.replace(next));
        machine.require(Invariant::Registers, found == [mark; 4]);

        let mut own = InterruptSet::private(InterruptSet::SOFTWARE.0[0] | LAYOUT.timer_interrupts);
        own.set(interrupt_of(next), true);
        let gic = &machine.gic;
        let is_as_left = gic.group_1 == own
            && (gic.enabled & own) - InterruptSet::SOFTWARE == expected.enabled
            && gic.active == expected.handling;
        machine.require(Invariant::Interrupts, is_as_left);
    }

    /// Checks every window and the non-secure world, whoever runs: a bus master does not wait.
    fn check_reach(&mut self) {
        let (system, ledger) = (&mut self.kernel.system, &self.ledger);
        let (machine, partitions) = (&mut system.arch, system.boot.config.partitions());
        let (exposure, verdict) = (machine.board.exposure, &mut machine.board.verdict);
        let both = Rights::READ | Rights::WRITE;

        let open = (machine.windows.iter()).map(|(&(task, _), &open)| (task, open));
        for (task, open) in open.chain(machine.stale_windows.iter().copied()) {
            let (pages, is_writable) = (open.window.pages, open.window.is_writable);
            let needs = if is_writable { both } else { Rights::READ };
            verdict.require(Invariant::Reach, ledger.covers(task, pages, needs));
            let is_exposed = exposure.memory.holds(pages.start, pages.size);
            verdict.require(Invariant::Caches, open.non_secure == is_exposed);
        }

        let guest = partitions
            .iter()
            .position(|it| it.memory == exposure.memory);
        let slices = (0..64).filter(|number| exposure.slices >> number & 1 != 0);
        let gates = (0..32).filter(|gate| exposure.gates >> gate & 1 != 0);
        for pages in slices.map(slice).chain(gates.map(device)) {
            let is_held = ledger.covers(guest.unwrap_or(NOBODY), pages, both);
            verdict.require(Invariant::Reach, is_held);
        }
    }
}

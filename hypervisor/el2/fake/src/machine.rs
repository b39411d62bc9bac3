//! The hypervisor on its fake platform, driven one step at a time.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::CoroutineResult;
use ravelin_abi::Text;
use ravelin_abi::boot::BootRecord;
use ravelin_abi::call::WIDE;
use ravelin_abi::doorbell::{DIRECT_OFFSET, RING_OFFSET};
use ravelin_abi::tee::{GIVE, Header, LEND, RESTART, TAKE_BACK, payload};
use ravelin_el2::syndrome::{Syndrome, class};
use ravelin_el2::thread::{Pause, Status};
use ravelin_el2::{Builder, FaultAddress, Frame, Hypervisor, Loaded, pstate};
use ravelin_hal::{GuestAddress, PAGE_SIZE};
use ravelin_uberapp_api::{Call, Uberapp};
use zerocopy::{FromZeros, IntoBytes};

use crate::cores::{Serving, TeeExit, Wait};
use crate::invariant::{Checked, Invariant, Violation, require};
use crate::map::{self, CORES, OPTEE, PLAIN, RAM};
use crate::pages::{Pages, range_of, window};
use crate::platform::{Fake, GUESTS_MARK};
use crate::probe::{Probe, may_reach_device};
use crate::threads::{self, Left, Thread, presented};

const IRQ_MASK: u64 = 1 << 7;

/// What kind of machine to make.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many threads each TEE has. OP-TEE's first is only for fast calls.
    pub threads: [u32; 2],
    /// Whether the second TEE is OP-TEE's own binary.
    pub is_trustzone: bool,
    /// Whether the guest is 64-bit.
    pub is_64_bit: bool,
}

/// How the guest makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// `hvc`, with interrupts on.
    Hvc,
    /// `hvc`, with interrupts masked.
    MaskedHvc,
    /// `smc`.
    Smc,
    /// A store to the doorbell's direct word.
    Direct,
    /// A request in the doorbell's window, which reaches no TEE.
    Ring,
}

/// What a core is doing between steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// It runs the guest.
    #[default]
    Guest,
    /// It runs a thread, for the call with this function.
    #[allow(missing_docs)]
    Tee {
        tee: usize,
        thread: usize,
        function: u32,
    },
    /// It is about to zero memory, for a give, a take-back or a restart with these arguments.
    Zeroing(u32, [u64; 3]),
    /// The board has reset.
    Stopped,
}

/// All of the state that later steps depend on, less tokens' serial numbers, counters and the log.
/// The cores are alike, so it does not say which is which.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    cores: [Activity; CORES],
    is_dead: [bool; 2],
    threads: Vec<(threads::Call, u8)>,
    pages: Pages,
}

#[derive(Default)]
struct Core {
    activity: Activity,
    serving: Option<Serving>,
    /// The way and the registers of the guest's latest call.
    call: Option<(Way, [u64; 7])>,
    results: [u64; 4],
}

/// The machine, and the record of what it should be. Each step checks every [`Invariant`].
pub struct Machine {
    hypervisor: NonNull<Hypervisor<Fake>>,
    config: Config,
    cores: [Core; CORES],
    pages: Pages,
    threads: [Vec<Thread>; 2],
}

fn call_of([function, arguments @ ..]: [u64; 7]) -> Call {
    Call::new(function as u32, arguments)
}

fn is_transfer(function: u32) -> bool {
    matches!(function, LEND | GIVE | TAKE_BACK)
}

/// Plays the loader: places the TEEs, and describes the machine.
fn load(fake: &Fake, config: Config) -> BootRecord {
    let mut record = BootRecord::new_zeroed();
    (record.ram_start, record.ram_size) = (RAM.start, map::IMAGE.end - RAM.start);
    record.kernel_width = if config.is_64_bit { 64 } else { 32 };
    let trustzone = if config.is_trustzone {
        Header::TRUSTZONE
    } else {
        0
    };
    for (tee, name, flags) in [
        (PLAIN, "plain", 0),
        (OPTEE, "optee", Header::OPTEE | trustzone),
    ] {
        let header = Header {
            magic: Header::MAGIC,
            name: Text::new(name),
            base: map::PRIVATE,
            memory_size: PAGE_SIZE,
            threads: config.threads[tee],
            flags,
        };
        fake.world().write(map::placement(tee), header.as_bytes());
        let placed = &mut record.tees[tee];
        (placed.address, placed.size, placed.part_size) =
            (map::placement(tee), map::TEE_SIZE, map::PART_SIZE);
    }
    record
}

impl Machine {
    /// Boots one, up to the guest's first instruction.
    pub fn new(config: Config) -> Self {
        let fake = Fake {
            is_trustzone: config.is_trustzone,
            ..Fake::default()
        };
        let record = load(&fake, config);
        let machine = Self {
            hypervisor: Box::leak(Box::new(Hypervisor::new(fake))).into(),
            config,
            cores: Default::default(),
            pages: Pages::new(),
            threads: config
                .threads
                .map(|count| vec![Thread::default(); count as usize]),
        };
        // SAFETY: the fake's RAM is a map, so no address in the record is that of a Rust value.
        let loaded = unsafe { Loaded::new(&record, map::IMAGE) };
        let builder = Builder::new(machine.hypervisor(), loaded, CORES, !config.is_64_bit);
        builder.pass_device(map::DEVICE..map::DEVICE + PAGE_SIZE);
        builder.start_uberapps(&record, &mut [&Probe as &dyn Uberapp].into_iter());
        builder.finish();
        machine.fake().world().copies.clear();
        machine.pages.check(machine.hypervisor(), 0..0).unwrap();
        machine
    }

    fn hypervisor(&self) -> &'static Hypervisor<Fake> {
        // SAFETY: it lives until `drop`, and no reference to it leaves the machine.
        unsafe { self.hypervisor.as_ref() }
    }

    fn fake(&self) -> &'static Fake {
        self.hypervisor().platform()
    }

    /// What a core is doing, which decides the steps that it can take.
    pub fn activity(&self, core: usize) -> Activity {
        self.cores[core].activity
    }

    /// The guest's first registers after the core's latest exit that has ended.
    pub fn results(&self, core: usize) -> [u64; 4] {
        self.cores[core].results
    }

    /// The latest token that the guest got for a thread, and the one before.
    pub fn tokens(&self, tee: usize, thread: usize) -> [Option<u32>; 2] {
        self.threads[tee][thread].tokens
    }

    /// Whether a TEE waits for a restart.
    pub fn is_dead(&self, tee: usize) -> bool {
        self.hypervisor().tee_status(tee).unwrap().is_dead != 0
    }

    /// Whether a call with this function would spin, on a lock that a waiting core holds.
    pub fn would_spin(&self, function: u32) -> bool {
        is_transfer(function & !WIDE) && !self.moving().is_empty()
    }

    /// The pages that a core is about to scrub.
    fn moving(&self) -> std::ops::Range<u64> {
        let moving = self.cores.iter().find_map(|core| match core.activity {
            Activity::Zeroing(GIVE | TAKE_BACK, [_, start, length]) => Some(start..start + length),
            _ => None,
        });
        moving.unwrap_or(0..0)
    }

    fn status(&self, tee: usize, thread: usize) -> Status {
        self.fake().tee(tee).threads[thread].status()
    }

    /// The state, for telling whether it has been seen before.
    pub fn view(&self) -> View {
        let mut cores = self.cores.each_ref().map(|core| core.activity);
        cores.sort();
        let mut threads = Vec::new();
        for (tee, records) in self.threads.iter().enumerate() {
            threads.extend(records.iter().enumerate().map(|(number, record)| {
                let status = match self.status(tee, number) {
                    Status::Free => 0,
                    Status::Held => 1,
                    Status::Abandoned => 2,
                    Status::Paused(token) if token.is(Pause::Interrupted) => 3,
                    Status::Paused(token) if token.is(Pause::Rpc) => 4,
                    Status::Paused(_) => 5,
                };
                (record.call, status)
            }));
        }
        let is_dead = [PLAIN, OPTEE].map(|tee| self.is_dead(tee));
        View {
            cores,
            is_dead,
            threads,
            pages: self.pages.clone(),
        }
    }

    /// The guest makes a call on a core that it has: a function, then six arguments.
    pub fn call(
        &mut self,
        core: usize,
        way: Way,
        mut registers: [u64; 7],
    ) -> Result<(), Violation> {
        assert!(!self.would_spin(registers[0] as u32));
        let (hvc, smc) = match self.config.is_64_bit {
            true => (class::HVC64, class::SMC64),
            false => (class::HVC32, class::SMC32),
        };
        if !self.config.is_64_bit {
            registers = registers.map(|register| (register as u32).into());
        }
        let (syndrome, offset) = match way {
            Way::Hvc | Way::MaskedHvc => (Syndrome::of_class(hvc), 0),
            Way::Smc => (Syndrome::of_class(smc), 0),
            Way::Direct => (Syndrome::WORD_WRITE, DIRECT_OFFSET),
            Way::Ring => (Syndrome::WORD_WRITE, RING_OFFSET),
        };
        self.cores[core].call = Some((way, registers));
        let pstate = match (way, self.kernel_pstate()) {
            (Way::MaskedHvc, masked) => masked,
            (_, masked) => masked & !IRQ_MASK,
        };
        let request = if way == Way::Ring { registers } else { [0; _] };
        let owner = self
            .waiting_for(presented(&registers))
            .filter(|_| way != Way::Ring);
        self.exit(
            core,
            syndrome,
            (registers, pstate),
            map::DOORBELL + offset,
            request,
        )?;
        let has_continued = |(tee, thread): (usize, usize)| {
            self.threads[tee][thread].call == threads::Call::Running
        };
        require!(
            owner.is_none_or(has_continued),
            CallIsKept,
            "the token of {owner:?} was refused"
        );
        Ok(())
    }

    /// The guest exits in any way at all, with zero in register 0 so that it makes no known call.
    pub fn trap(
        &mut self,
        core: usize,
        syndrome: Syndrome,
        address: u64,
        value: u64,
        flags: u32,
    ) -> Result<(), Violation> {
        const MODE: u64 = 0x1f;
        self.cores[core].call = None;
        let registers = [0, value, value, value, value, value, value];
        let pstate = self.kernel_pstate() & MODE | u64::from(flags) & !MODE;
        self.exit(core, syndrome, (registers, pstate), address, [0; _])
    }

    /// The thread that a core runs leaves its VM.
    pub fn exit_tee(&mut self, core: usize, exit: TeeExit) -> Result<(), Violation> {
        assert!(matches!(self.activity(core), Activity::Tee { .. }));
        self.run(core, Some(exit))
    }

    /// A core that is about to zero memory goes on.
    pub fn zero(&mut self, core: usize) -> Result<(), Violation> {
        assert!(matches!(self.activity(core), Activity::Zeroing(..)));
        self.run(core, None)
    }

    fn kernel_pstate(&self) -> u64 {
        if self.config.is_64_bit {
            pstate::EL1
        } else {
            pstate::SUPERVISOR
        }
    }

    fn waiting_for(&self, presented: Option<(u32, u32)>) -> Option<(usize, usize)> {
        let in_tee = |tee: usize| {
            Some((
                tee,
                self.threads[tee]
                    .iter()
                    .position(|it| it.awaits(presented))?,
            ))
        };
        in_tee(PLAIN).or(in_tee(OPTEE))
    }

    fn exit(
        &mut self,
        core: usize,
        syndrome: Syndrome,
        (registers, pstate): ([u64; 7], u64),
        address: u64,
        request: [u64; 7],
    ) -> Checked {
        assert_eq!(self.activity(core), Activity::Guest);
        let (hypervisor, fake) = (self.hypervisor(), self.fake());
        let mut frame = Frame {
            pstate,
            pc: RAM.start,
            ..Frame::default()
        };
        frame.x[..7].copy_from_slice(&registers);
        frame.x[7] = GUESTS_MARK;
        let page = GuestAddress(address & !(PAGE_SIZE - 1));
        fake.world().fault = FaultAddress {
            virtual_address: address,
            page,
        };
        fake.world().write(window(hypervisor), request.as_bytes());
        self.cores[core].serving = Some(Serving::new(move |yielder| {
            fake.yielders[core].store(std::ptr::from_ref(yielder).cast_mut(), Relaxed);
            hypervisor.handle_exit(&fake.vcpus[core], &mut frame, syndrome);
            frame
        }));
        self.run(core, None)
    }

    /// Runs a core until it next waits or is back in the guest, and checks what it has done.
    fn run(&mut self, core: usize, exit: Option<TeeExit>) -> Checked {
        let (before, was_dead) = (
            self.activity(core),
            [PLAIN, OPTEE].map(|tee| self.is_dead(tee)),
        );
        let registers = self.cores[core]
            .call
            .map_or([0; _], |(_, registers)| registers);
        let Call {
            function,
            arguments: [first, second, third, ..],
            ..
        } = call_of(registers);
        self.fake().core.store(core, Relaxed);
        let serving = self.cores[core].serving.as_mut().unwrap();
        let mut outcome = serving.resume(exit);
        // A reset zeros much, and the other core takes no step meanwhile.
        while matches!(outcome, CoroutineResult::Yield(Wait::BeforeZeroing))
            && !matches!(function, GIVE | TAKE_BACK | RESTART)
        {
            outcome = serving.resume(None);
        }
        let actor = match before {
            Activity::Tee { tee, .. } => Some(tee),
            _ => None,
        };
        self.pages.check_copies(self.hypervisor(), actor)?;
        self.cores[core].activity = match outcome {
            CoroutineResult::Yield(Wait::AtReset) => return self.stop(),
            CoroutineResult::Yield(Wait::BeforeZeroing) => {
                let tee = first as usize;
                let is_in_call = self.threads[tee]
                    .iter()
                    .any(|it| it.call != threads::Call::None);
                let is_early = function == TAKE_BACK
                    && is_in_call
                    && self.pages.has_given(range_of(&call_of(registers)));
                require!(
                    !is_early,
                    GivenPageStays,
                    "TEE {tee} lost {second:#x} during a call"
                );
                Activity::Zeroing(function, [first, second, third])
            }
            CoroutineResult::Yield(Wait::InTee(entered)) => {
                let (tee, thread) = (entered.tee, entered.thread);
                require!(!self.is_dead(tee), Death, "{entered:?} in a dead TEE");
                let now = Activity::Tee {
                    tee,
                    thread,
                    function,
                };
                if now != before {
                    self.threads[tee][thread].enter(entered, presented(&registers))?;
                }
                now
            }
            CoroutineResult::Return(frame) => {
                self.return_to_guest(core, &frame, exit)?;
                Activity::Guest
            }
        };
        for tee in [PLAIN, OPTEE] {
            let has_cause = actor == Some(tee) || (function, first) == (RESTART, tee as u64);
            require!(
                was_dead[tee] == self.is_dead(tee) || has_cause,
                Death,
                "TEE {tee} died or revived"
            );
            for thread in 0..self.threads[tee].len() {
                let (status, is_dead) = (self.status(tee, thread), self.is_dead(tee));
                self.threads[tee][thread].check(status, is_dead)?;
            }
        }
        for (address, access) in std::mem::take(&mut self.fake().world().device_accesses) {
            require!(
                may_reach_device(address, access),
                Reach,
                "{access:?} of the register {address:#x}"
            );
        }
        self.pages.check(self.hypervisor(), self.moving())
    }

    fn return_to_guest(&mut self, core: usize, frame: &Frame, exit: Option<TeeExit>) -> Checked {
        let mut results = *frame.x.first_chunk().unwrap();
        let Core { activity, call, .. } = self.cores[core];
        if let Some((Way::Ring, _)) = call {
            self.fake()
                .world()
                .read(window(self.hypervisor()), results.as_mut_bytes());
        }
        (self.cores[core].serving, self.cores[core].results) = (None, results);
        if let (Activity::Tee { tee, thread, .. }, Some(exit)) = (activity, exit) {
            let asks = tee == OPTEE
                && exit.syndrome == Syndrome::HYPERCALL
                && call_of(exit.registers).function == payload::SUSPEND;
            let left = match (self.fake().is_return(tee, &exit), asks) {
                (true, _) => Left::Returning,
                (_, true) => Left::Asking,
                _ => Left::Otherwise,
            };
            let (status, is_dead) = (self.status(tee, thread), self.is_dead(tee));
            return self.threads[tee][thread].stop(left, status, is_dead, &results);
        }
        match call.map(|(_, registers)| call_of(registers)) {
            Some(call) if is_transfer(call.function) && results[0] == 0 => {
                self.pages.transfer(&call)
            }
            _ => Ok(()),
        }
    }

    /// The board resets. A page that the other core is about to scrub is left to the next boot.
    fn stop(&mut self) -> Checked {
        let moving = self.moving();
        self.cores
            .iter_mut()
            .for_each(|core| core.activity = Activity::Stopped);
        for (page, author) in &self.fake().world().authors {
            require!(
                author.is_none() || moving.contains(page),
                Scrub,
                "{page:#x} outlives a reset"
            );
        }
        Ok(())
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.cores = Default::default();
        // SAFETY: it came from a `Box`, and the cores, which alone borrowed it, are gone.
        drop(unsafe { Box::from_raw(self.hypervisor.as_ptr()) });
    }
}

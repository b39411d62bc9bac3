//! The fake [`Machine`], and the hardware and software around the kernel that it stands for.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::{fmt, vec};

use ravelin_abi::call::CallError;
use ravelin_optee_abi::ta::{MEMREF_INPUT, Parameters};
use ravelin_optee_abi::{Error, Result, Uuid, syscall};
use zerocopy::{FromBytes, IntoBytes};

use super::hypervisor::Hypervisor;
use super::linux::Linux;
use super::mmu::{Allocation, Caller, Mmu};
use super::samples::{DATA, ENTRY};
use super::script::{Arg, Event, Script, Step};
use crate::descriptor::{ENTRIES, PAGE};
use crate::machine::{AddressSpace, Fault, Log, Machine, Pages, Registers};

/// The TEE's memory for TAs, and the largest vector, in bytes.
const MEMORY: usize = 4 << 20;
/// A call that goes to Linux this often is taken to hang.
const MAX_EXITS: u32 = 100_000;
/// ESR_EL1 for a data abort at EL0.
const DATA_ABORT: u64 = 0x24 << 26;

/// Everything outside the kernel. Each thread of the host has its own.
#[derive(Default)]
pub struct World {
    /// Linux.
    pub linux: Linux,
    /// The hypervisor.
    pub hypervisor: Hypervisor,
    /// The scripts for the next entries into TAs, in order.
    pub scripts: VecDeque<Script>,
    /// What TAs have done.
    pub events: Vec<Event>,
    /// What has been logged.
    pub log: Vec<(Log, String)>,
    /// The time, in milliseconds. It passes while a thread sleeps or yields.
    pub clock: u64,
    /// If set, how many more allocations succeed, of those that may fail.
    pub allocations_left: Option<u32>,
    pub(super) mmu: Mmu,
    /// The calls in progress, one for each thread. All but the last are stopped.
    pub(super) calls: Vec<Call>,
}

/// A call from Linux.
#[derive(Default)]
pub(super) struct Call {
    /// The pages that its message names, if that is known.
    named_pages: Option<BTreeSet<u64>>,
    /// The TAs that run in it, each called by the one before.
    spaces: Vec<AddressSpace>,
    exits: u32,
}

impl Call {
    pub fn new(named_pages: Option<BTreeSet<u64>>) -> Self {
        Self {
            named_pages,
            ..Self::default()
        }
    }
}

thread_local!(static WORLD: RefCell<World> = RefCell::default());

/// Looks at this thread's world, or changes it. `work` must not call the kernel.
pub fn with<R>(work: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(work)
}

impl World {
    fn thread_id(&self) -> u32 {
        self.calls.len().saturating_sub(1) as u32
    }

    fn count_exit(&mut self) {
        // A kernel that is being dropped closes its file outside any call.
        if let Some(call) = self.calls.last_mut() {
            call.exits += 1;
            assert!(
                call.exits < MAX_EXITS || std::thread::panicking(),
                "the call hangs"
            );
        }
    }

    fn allow_allocation(&mut self, fits: bool) -> Result {
        if let Some(left) = &mut self.allocations_left {
            *left = left.checked_sub(1).ok_or(Error::OUT_OF_MEMORY)?;
        }
        fits.then_some(()).ok_or(Error::OUT_OF_MEMORY)
    }

    fn call(&mut self) -> &mut Call {
        self.calls.last_mut().expect("no call is in progress")
    }

    fn access(
        &mut self,
        range: (u64, usize),
        is_write: bool,
        copy: impl FnMut(usize, &mut [u8]),
    ) -> Outcome<()> {
        let space = *self.call().spaces.last().expect("no TA is running");
        let accessed = self
            .mmu
            .access(&mut self.linux, space, range, is_write, copy);
        accessed.ok_or(Fault {
            syndrome: DATA_ABORT,
            address: range.0,
        })
    }

    fn load(&mut self, address: u64, into: &mut [u8]) -> Outcome<()> {
        self.access((address, into.len()), false, |at, piece| {
            into[at..][..piece.len()].copy_from_slice(piece)
        })
    }

    fn store(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.access((address, bytes.len()), true, |at, piece| {
            piece.copy_from_slice(&bytes[at..][..piece.len()])
        })
    }

    fn get<T: FromBytes + IntoBytes>(&mut self, address: u64) -> T {
        let mut value = T::new_zeroed();
        let loaded = self.load(address, value.as_mut_bytes());
        loaded.expect("a TA cannot read its own memory");
        value
    }

    fn audit(&mut self, parameters: &Parameters) {
        let buffers = parameters.kinds().into_iter().zip(parameters.values);
        let buffers = buffers.filter(|&(kind, _)| kind >= MEMREF_INPUT);
        let buffers = Vec::from_iter(buffers.map(|(_, [address, size])| (address, size)));
        let call = self.calls.last().expect("no call is in progress");
        let (space, caller) = match call.spaces[..] {
            [.., caller, space] => (space, Caller::Ta(caller)),
            [space] => (space, Caller::Linux(call.named_pages.as_ref())),
            [] => panic!("no TA is running"),
        };
        self.mmu.audit(space, caller, &buffers);
    }
}

type Outcome<T> = core::result::Result<T, Fault>;

/// A TA's progress through its script.
pub struct Progress {
    steps: vec::IntoIter<Step>,
    /// Where the TA is loaded.
    base: u64,
    /// The address of its parameters, and those as it got them.
    parameters: (u64, Parameters),
}

impl Progress {
    fn start(world: &mut World, registers: &Registers<Option<Self>>) -> Self {
        let [function, session, address, ..] = registers.x;
        let (base, parameters) = (registers.pc - ENTRY, world.get(address));
        let ta = Uuid::from_native(world.get(base));
        world.events.push(Event::Entered {
            ta,
            function,
            session: session as u32,
            parameters,
        });
        let script = world.scripts.pop_front_if(|it| it.function == function);
        Self {
            steps: script.map(|it| it.steps).unwrap_or_default().into_iter(),
            base,
            parameters: (address, parameters),
        }
    }

    fn evaluate(&self, world: &mut World, arg: Arg) -> u64 {
        let data = self.base + DATA;
        match arg {
            Arg::Value(value) => value,
            Arg::Code(offset) => self.base.wrapping_add(offset),
            Arg::Data(offset) => data.wrapping_add(offset),
            Arg::Word(offset) => world.get::<u32>(data + offset).into(),
            Arg::Long(offset) => world.get(data + offset),
            Arg::Buffer(index, offset) => self.parameters.1.values[index][0].wrapping_add(offset),
            Arg::Parameter(index) => self.parameters.0 + 8 + 16 * index as u64,
        }
    }

    fn evaluate_all(&self, args: Vec<Arg>) -> Vec<u64> {
        with(|world| Vec::from_iter(args.into_iter().map(|arg| self.evaluate(world, arg))))
    }

    fn store(&self, address: Arg, bytes: &[u8]) -> Outcome<()> {
        with(|world| {
            let address = self.evaluate(world, address);
            world.store(address, bytes)
        })
    }

    /// Takes steps until a system call, and returns its number and its arguments.
    fn run(&mut self) -> Outcome<(u64, Vec<u64>)> {
        while let Some(step) = self.steps.next() {
            match step {
                Step::Syscall(number, args) => return Ok((number, self.evaluate_all(args))),
                Step::Store(address, bytes) => self.store(address, &bytes)?,
                Step::StoreLongs(address, args) => {
                    self.store(address, self.evaluate_all(args).as_bytes())?
                }
                Step::Load(address, length) => with(|world| {
                    let (address, mut bytes) = (self.evaluate(world, address), vec![0; length]);
                    world.load(address, &mut bytes)?;
                    world.events.push(Event::Loaded(bytes));
                    Ok(())
                })?,
                Step::Meanwhile(work) => work(),
            }
        }
        Ok((syscall::RETURN, Vec::new()))
    }
}

/// Pages of the fake machine.
pub struct FakePages(Allocation);

impl Pages for FakePages {
    fn address(&self) -> u64 {
        self.0.address
    }

    fn words(&self) -> &[u64] {
        self.0.words()
    }

    fn words_mut(&mut self) -> &mut [u64] {
        self.0.words_mut()
    }
}

impl Drop for FakePages {
    fn drop(&mut self) {
        with(|world| world.mmu.release(&self.0));
    }
}

/// The machine whose state is this thread's [`World`].
pub struct FakeMachine;

impl Machine for FakeMachine {
    type Pages = FakePages;
    type TaState = Option<Progress>;

    fn thread_id() -> u32 {
        with(|world| world.thread_id())
    }

    fn now() -> u64 {
        with(|world| world.clock)
    }

    fn yield_now() {
        with(|world| {
            world.count_exit();
            world.clock += 1;
        });
    }

    fn suspend(request: u32, arguments: [u32; 2]) -> [u64; 8] {
        with(|world| {
            world.count_exit();
            let thread = world.thread_id();
            world
                .linux
                .serve(thread, request, arguments, &mut world.clock)
        })
    }

    fn hypercall(function: u32, buffer: &mut [u8]) -> core::result::Result<u64, CallError> {
        with(|world| world.hypervisor.call(function, buffer))
    }

    fn log(log: Log, line: fmt::Arguments) {
        with(|world| world.log.push((log, line.to_string())));
    }

    fn read_guest(address: u64, into: &mut [u8]) -> bool {
        with(|world| {
            let bytes = world.linux.bytes(address, into.len());
            bytes.map(|bytes| into.copy_from_slice(bytes)).is_some()
        })
    }

    fn write_guest(address: u64, bytes: &[u8]) -> bool {
        with(|World { linux, .. }| {
            linux.written.push(address..address + bytes.len() as u64);
            let memory = linux.bytes(address, bytes.len());
            memory.map(|memory| memory.copy_from_slice(bytes)).is_some()
        })
    }

    fn check_headroom() -> Result {
        with(|world| world.allow_allocation(true))
    }

    fn try_vec<T>(capacity: usize) -> Result<Vec<T>> {
        with(|world| world.allow_allocation(capacity <= MEMORY / size_of::<T>()))?;
        Ok(Vec::with_capacity(capacity))
    }

    fn allocate_pages(count: usize) -> Result<FakePages> {
        with(|world| {
            world.allow_allocation(count <= MEMORY / PAGE - world.mmu.pages_in_use())?;
            Ok(FakePages(world.mmu.allocate(count)))
        })
    }

    fn with_key_workspace(work: &mut dyn FnMut() -> Result) -> Result {
        Self::check_headroom()?;
        work()
    }

    // The kernel runs on the host, and needs no mappings.
    fn map_kernel(_: &mut [u64; ENTRIES]) {}

    fn set_entry(entry: &mut u64, value: u64) {
        *entry = value;
    }

    fn publish_entries() {}

    fn publish_code(_: &[u8]) {}

    fn invalidate_tlb(asid: u16) {
        with(|world| world.mmu.invalidate(asid));
    }

    fn in_address_space<R>(space: AddressSpace, _: &mut u64, work: impl FnOnce() -> R) -> R {
        with(|world| {
            let mut running = world.calls.iter().flat_map(|call| &call.spaces);
            assert!(
                running.all(|it| it.asid != space.asid),
                "a TA is entered twice"
            );
            world.call().spaces.push(space);
        });
        let result = work();
        with(|world| world.call().spaces.pop());
        result
    }

    /// Scripts make only 64-bit system calls.
    fn has_aarch32() -> bool {
        false
    }

    fn aarch32_state(_: bool) -> Option<Progress> {
        unreachable!("no 32-bit TA loads")
    }

    fn run_ta(registers: &mut Registers<Option<Progress>>) -> Outcome<()> {
        let mut progress = with(|world| {
            let progress = match registers.state.take() {
                Some(progress) => {
                    let result = Error::check(registers.x[0] as u32);
                    world.events.push(Event::Answered(result));
                    progress
                }
                None => Progress::start(world, registers),
            };
            world.audit(&progress.parameters.1);
            progress
        });
        let (number, arguments) = progress.run()?;
        registers.x[..8].fill(0);
        registers.x[..arguments.len()].copy_from_slice(&arguments);
        registers.x[8] = number;
        registers.state = Some(progress);
        Ok(())
    }

    fn read_user(address: u64, into: &mut [u8]) -> bool {
        with(|world| world.load(address, into).is_ok())
    }

    fn write_user(address: u64, bytes: &[u8]) -> bool {
        with(|world| world.store(address, bytes).is_ok())
    }
}

//! One TEE: its memory, its image and its threads.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32};
use core::time::Duration;

use heapless::Vec;
use ravelin_abi::call::CallError;
use ravelin_abi::tee::{Header, MAX_TEES, MAX_THREADS, Placement, TeeStatus};
use ravelin_arch::cache;
use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{Memory, Mmu};
use spin::Once;
use spin::mutex::SpinMutex;
use zerocopy::FromBytes;

use super::call::Callee;
use super::lines::Limiters;
use super::thread::{self, Running, Saved, Stop, Thread};
use super::{run, transfer, trustzone};
use crate::enter::SCTLR_64;
use crate::inject::PSTATE_EL1;
use crate::vm::{GuestTlb, Space, VM};
use crate::{copy, fatal};

const VMID_SHIFT: u32 = 48;
const MPIDR_RES1: u64 = 1 << 31;

static TEES: Once<Vec<Tee, MAX_TEES>> = Once::new();
/// Other cores run on during a wipe, and must not bring a TEE back.
static IS_GOING_DOWN: AtomicBool = AtomicBool::new(false);

/// It lies beside the TEE's memory, so that an image with no TEE reserves nothing for it.
#[repr(C)]
struct State {
    space: Space,
    threads: [Thread; MAX_THREADS],
}

const _: () = assert!(size_of::<State>() as u64 <= Header::STATE_SIZE);

pub struct Tee {
    pub index: usize,
    pub header: Header,
    pub space: &'static Space,
    pub threads: &'static [Thread],
    ordinary: &'static [Thread],
    /// None for OP-TEE's own binary, which has no entry for calls by its index.
    direct: &'static [Thread],
    pub vttbr: u64,
    pub is_dead: AtomicBool,
    pub limiters: Limiters,
    faults: AtomicU32,
    was_restarted: AtomicBool,
    measurement: [u8; 64],
    /// Its binary as it was verified, which it cannot reach.
    binary: &'static [u8],
    /// Where its private memory is on the host.
    memory: u64,
}

#[inline]
pub fn all() -> &'static [Tee] {
    TEES.get().map_or(&[], Vec::as_slice)
}

/// The TEE that speaks OP-TEE's ABI.
#[inline]
pub fn optee() -> Option<&'static Tee> {
    all().iter().find(|tee| tee.is_optee())
}

/// Prepares each TEE that the loader placed, once the guest's RAM is mapped.
///
/// # Safety
/// Each placement is verified, reserved memory that nothing else uses.
pub unsafe fn load(placements: &[Placement; MAX_TEES]) {
    TEES.call_once(|| {
        let placed = placements
            .iter()
            .take_while(|placement| placement.address != 0);
        let tees = placed.enumerate().map(|(index, placement)| {
            // SAFETY: as the caller promises.
            let tee = unsafe { Tee::new(index, placement) };
            tee.unwrap_or_else(|| {
                fatal(format_args!(
                    "TEE {index} is malformed: build the image again"
                ))
            })
        });
        tees.collect()
    });
    if transfer::mirror(VM.guest().ram.clone()).is_err() {
        fatal(format_args!(
            "the guest's RAM is in too many pieces for a TEE to see it"
        ));
    }
}

/// Stops every TEE and zeros all that it may have kept a secret in, because RAM outlives a reset.
pub fn wipe() {
    /// A core leaves a dead TEE at its next tick, unless it is the one that is resetting.
    const TICKS: Duration = Duration::from_millis(50);
    if all().is_empty() {
        return;
    }
    IS_GOING_DOWN.store(true, SeqCst);
    all().iter().for_each(|tee| tee.is_dead.store(true, SeqCst));
    let mut threads = all().iter().flat_map(|tee| tee.threads).peekable();
    // Each is abandoned, so that no core takes it again.
    ravelin_arch::wait_until(TICKS, || {
        while threads.next_if(|it| it.seize().is_some()).is_some() {}
        threads.peek().is_none()
    });
    for tee in all() {
        // SAFETY: a thread that is still held is this core's, which never goes back to it, or that
        // of a core which has stopped.
        tee.threads.iter().for_each(|it| unsafe { it.erase() });
        let (start, size) = (tee.memory, tee.header.memory_size);
        // SAFETY: it is the TEE's private memory, which no reference covers.
        unsafe { (start as *mut u8).write_bytes(0, size as usize) };
        cache::flush(tee.threads.as_ptr().addr() as u64..start + size);
    }
    transfer::scrub_gifts();
}

impl Tee {
    /// # Safety
    /// As for [`load`].
    unsafe fn new(index: usize, placement: &Placement) -> Option<Self> {
        let &Placement {
            address,
            size,
            part_size,
            measurement,
        } = placement;
        // SAFETY: the loader copied this much here, and nothing writes it again.
        let part = unsafe { core::slice::from_raw_parts(address as *const u8, part_size as usize) };
        let (header, binary) = (
            Header::read_from_prefix(part).ok()?.0,
            part.get(Header::SIZE..)?,
        );
        let state = (address + part_size).next_multiple_of(PAGE_SIZE);
        let memory = (address + size).checked_sub(header.memory_size)?;
        let fits =
            state + Header::STATE_SIZE <= memory && binary.len() as u64 <= header.memory_size;
        if header.magic != Header::MAGIC || !fits || header.threads == 0 {
            return None;
        }
        // SAFETY: there is room for it, and zeros are an empty space and threads that never ran.
        let state: &'static State = unsafe {
            (state as *mut State).write_bytes(0, 1);
            &*(state as *const State)
        };
        let (base, host) = (GuestAddress(header.base), HostAddress(memory));
        state
            .space
            .edit()
            .map(
                base,
                header.memory_size,
                host,
                Memory::Normal,
                Permissions::ALL,
            )
            .ok()?;
        let threads = state.threads.get(..header.threads as usize)?;
        let ordinary = threads
            .get(usize::from(header.flags & (Header::OPTEE | Header::HAS_INTERRUPTS) != 0)..)?;
        let tee = Self {
            index,
            header,
            space: &state.space,
            threads,
            ordinary,
            direct: if header.flags & Header::TRUSTZONE == 0 {
                ordinary
            } else {
                &[]
            },
            vttbr: state.space.root().0 | (index as u64 + 1) << VMID_SHIFT,
            is_dead: AtomicBool::new(false),
            limiters: Limiters::default(),
            faults: AtomicU32::new(0),
            was_restarted: AtomicBool::new(false),
            measurement,
            binary,
            memory,
        };
        tee.load_binary();
        Some(tee)
    }

    /// Its private memory, as it sees it.
    pub fn private(&self) -> Range<u64> {
        self.header.base..self.header.base + self.header.memory_size
    }

    /// No thread may be running.
    fn load_binary(&self) {
        let (memory, size) = (self.memory as *mut u8, self.header.memory_size as usize);
        // SAFETY: it is the TEE's private memory, which `new` found large enough.
        unsafe {
            memory.write_bytes(0, size);
            memory.copy_from_nonoverlapping(self.binary.as_ptr(), self.binary.len());
        }
        cache::flush(self.memory..self.memory + self.header.memory_size);
        cache::invalidate_instructions();
        GuestTlb.invalidate();
    }

    /// Its other threads stop at their next exit, which is within a tick.
    pub fn kill(&self) {
        self.faults.fetch_add(1, Relaxed);
        self.is_dead.store(true, SeqCst);
    }

    /// What it was lent or given stays with it.
    pub fn restart(&self) -> Result<(), CallError> {
        // It boots only before the guest, whose device tree it edits.
        if self.is_trustzone() {
            return Err(CallError::NOT_SUPPORTED);
        }
        static RESTARTING: SpinMutex<()> = SpinMutex::new(());
        let _alone = RESTARTING.try_lock().ok_or(CallError::BUSY)?;
        self.is_dead.store(true, SeqCst);
        let threads = thread::wipe_all(self.threads).ok_or(CallError::BUSY)?;
        self.was_restarted.store(true, SeqCst);
        self.load_binary();
        self.is_dead.store(false, SeqCst);
        if IS_GOING_DOWN.load(SeqCst) {
            self.is_dead.store(true, SeqCst);
        }
        drop(threads);
        VM.contexts()
            .iter()
            .for_each(|context| context.uberapp.tee_restarted(context, self));
        Ok(())
    }

    pub fn status(&self) -> TeeStatus {
        TeeStatus {
            name: self.header.name,
            measurement: self.measurement,
            memory_size: self.header.memory_size,
            threads: self.header.threads,
            busy_threads: self
                .threads
                .iter()
                .filter(|thread| thread.is_busy())
                .count() as u32,
            faults: self.faults.load(Relaxed),
            is_dead: self.is_dead.load(Relaxed).into(),
        }
    }
}

impl Callee for Tee {
    fn index(&self) -> usize {
        self.index
    }

    #[inline]
    fn is_optee(&self) -> bool {
        self.header.flags & Header::OPTEE != 0
    }

    fn is_trustzone(&self) -> bool {
        self.header.flags & Header::TRUSTZONE != 0
    }

    fn is_dead(&self) -> bool {
        self.is_dead.load(SeqCst)
    }

    fn threads(&self) -> &[Thread] {
        self.threads
    }

    fn ordinary_threads(&self) -> &[Thread] {
        self.ordinary
    }

    fn direct_threads(&self) -> &[Thread] {
        self.direct
    }

    #[cold]
    fn prepare(&self, thread: &mut Running<'_>) {
        let number = self.threads.iter().take_while(|&it| !thread.is(it)).count();
        let saved = thread.saved();
        let (header, ram) = (&self.header, &VM.guest().ram);
        let facts = [
            number as u64,
            header.threads.into(),
            header.memory_size,
            ram.start,
            ram.end,
            self.was_restarted.load(SeqCst).into(),
        ];
        saved.x[8..14].copy_from_slice(&facts);
        (saved.pc, saved.pstate) = (header.base, PSTATE_EL1);
        saved.identity = MPIDR_RES1 | number as u64;
        saved.system.sctlr = SCTLR_64;
    }

    fn aim(&self, saved: &mut Saved, is_yielding: bool) {
        trustzone::aim(saved, is_yielding);
    }

    #[inline(always)]
    fn run(&self, saved: &mut Saved, is_interruptible: bool) -> Stop {
        run::run(self, saved, is_interruptible)
    }
}

impl GuestMemory for Tee {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        self.space.all(start, length, |at, to| {
            crate::vm::is_ram(at, to) && to.permissions.contains(access.into())
        })
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        copy::read(self.space, start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        copy::write(self.space, start, from)
    }
}

impl ravelin_uberapp_api::Tee for Tee {
    fn index(&self) -> usize {
        self.index
    }

    fn name(&self) -> &str {
        self.header.name.as_str()
    }

    fn measurement(&self) -> &[u8; 64] {
        &self.measurement
    }

    fn speaks_optee(&self) -> bool {
        self.is_optee()
    }
}

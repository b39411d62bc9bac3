//! One TEE: its memory, its image and its threads.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use aarch64_cpu::registers::{VMPIDR_EL2, VTTBR_EL2};
use ravelin_abi::tee::{Header, Placement, TeeStatus};
use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{Memory, Mmu};
use spin::mutex::SpinMutex;
use zerocopy::{FromZeros, IntoBytes};

use crate::limiter::Limiter;
use crate::physical::{Physical, Room};
use crate::platform::Platform;
use crate::system_registers::FIRST_SCTLR_64;
use crate::thread::{Held, Idle, Thread};
use crate::vm::{Space, grants};
use crate::{copy, pstate};

pub struct Tee<P: Platform> {
    pub index: usize,
    pub header: Header,
    pub space: &'static Space<P::Tlb>,
    pub threads: &'static [Thread],
    /// The threads for calls that can wait. The first thread may be kept for those that cannot.
    pub ordinary_threads: &'static [Thread],
    /// The threads for calls by its index. OP-TEE's own binary has no entry for those.
    pub direct_threads: &'static [Thread],
    pub vttbr: u64,
    /// A rate limit for each kind of line that it logs. A restart does not refill them.
    pub limiters: SpinMutex<[Limiter; 3]>,
    /// The table of entries of OP-TEE's own binary, once its first thread has booted.
    pub entries: AtomicU64,
    /// Whether that binary is booting, which it does before the guest runs.
    pub is_booting: AtomicBool,
    is_dead: AtomicBool,
    faults: AtomicU32,
    was_restarted: AtomicBool,
    measurement: [u8; 64],
    /// Its binary as it was verified, which it cannot reach.
    binary: Physical,
    /// Its private memory.
    memory: Physical,
    /// The guest's RAM, which it is told of.
    ram: Range<u64>,
    platform: &'static P,
}

impl<P: Platform> Tee<P> {
    /// The TEE in `placed`: its part of the image first, its private memory last, and room for its
    /// state in between. Nothing else may be made from the same memory.
    pub fn load(
        platform: &'static P,
        index: usize,
        (placement, placed): (&Placement, Physical),
        ram: Range<u64>,
    ) -> Option<Self> {
        let (part, _) = placed.split(placement.part_size)?;
        let (_, binary) = part.split(Header::SIZE as u64)?;
        let mut header = Header::new_zeroed();
        platform.read(part, header.as_mut_bytes());
        let (rest, memory) = placed.split(placed.length().checked_sub(header.memory_size)?)?;
        let (_, room) = rest.split(part.length().next_multiple_of(PAGE_SIZE))?;
        let (room, _) = room.split(Header::STATE_SIZE)?;
        if header.magic != Header::MAGIC || binary.length() > memory.length() || header.threads == 0
        {
            return None;
        }
        // SAFETY: `room` was split off from `binary` and `memory`, and is not kept.
        let state = platform.new_tee_state(unsafe { Room::new(room) })?;
        let (base, host) = (GuestAddress(header.base), HostAddress(memory.range().start));
        let mut editor = state.space.edit();
        let mapped = editor.map(
            base,
            memory.length(),
            host,
            Memory::Normal,
            Permissions::ALL,
        );
        mapped.ok()?;

        let threads = state.threads.get(..header.threads as usize)?;
        let keeps_first = header.flags & (Header::OPTEE | Header::HAS_INTERRUPTS) != 0;
        let ordinary_threads = threads.get(keeps_first.into()..)?;
        let tee = Self {
            index,
            header,
            space: &state.space,
            threads,
            ordinary_threads,
            direct_threads: match header.flags & Header::TRUSTZONE {
                0 => ordinary_threads,
                _ => &[],
            },
            // The guest's VMID is zero.
            vttbr: VTTBR_EL2::VMID
                .val(index as u64 + 1)
                .modify(state.space.root().0),
            limiters: SpinMutex::default(),
            entries: AtomicU64::new(0),
            is_booting: AtomicBool::new(false),
            is_dead: AtomicBool::new(false),
            faults: AtomicU32::new(0),
            was_restarted: AtomicBool::new(false),
            measurement: placement.measurement,
            binary,
            memory,
            ram,
            platform,
        };
        tee.load_binary();
        Some(tee)
    }

    #[inline(never)]
    fn load_binary(&self) {
        self.zero_memory();
        self.platform.copy_code(self.binary, self.memory);
        P::TLB.invalidate();
    }

    /// Puts its memory back as it was loaded. No thread may be running.
    pub fn reload(&self) {
        self.was_restarted.store(true, SeqCst);
        self.load_binary();
    }

    pub fn zero_memory(&self) {
        self.platform.zero(self.memory);
    }

    pub fn name(&self) -> &str {
        self.header.name.as_str()
    }

    /// Its private memory, as it sees it.
    pub fn private(&self) -> Range<u64> {
        self.header.base..self.header.base + self.header.memory_size
    }

    /// Whether it gets the calls of OP-TEE's ABI.
    #[inline(always)]
    pub fn is_optee(&self) -> bool {
        self.header.flags & Header::OPTEE != 0
    }

    /// Whether it is OP-TEE's own binary, which was built for TrustZone.
    #[inline(always)]
    pub fn is_trustzone(&self) -> bool {
        self.header.flags & Header::TRUSTZONE != 0
    }

    #[inline(always)]
    pub fn is_dead(&self) -> bool {
        self.is_dead.load(SeqCst)
    }

    /// A dead TEE's threads stop at their next exit, which is within a tick.
    pub fn set_dead(&self, is_dead: bool) {
        self.is_dead.store(is_dead, SeqCst);
    }

    pub fn count_fault(&self) {
        self.faults.fetch_add(1, Relaxed);
    }

    /// Takes a free one of these threads of its own.
    #[inline(always)]
    pub fn take(&self, threads: &'static [Thread]) -> Option<Held<'static, Idle>> {
        for thread in threads {
            if let Some(mut thread) = thread.begin() {
                if thread.saved().identity == 0 {
                    thread = self.prepare(thread);
                }
                return Some(thread);
            }
        }
        None
    }

    /// Points a thread that has never run at the binary's first instruction.
    #[cold]
    #[inline(never)]
    fn prepare(&self, mut thread: Held<'static, Idle>) -> Held<'static, Idle> {
        let number = self.threads.iter().take_while(|&it| !thread.is(it)).count() as u64;
        let facts = [
            number,
            self.header.threads.into(),
            self.header.memory_size,
            self.ram.start,
            self.ram.end,
            self.was_restarted.load(SeqCst).into(),
        ];
        let saved = thread.saved();
        saved.x[8..14].copy_from_slice(&facts);
        (saved.pc, saved.pstate) = (self.header.base, pstate::EL1);
        saved.identity = (VMPIDR_EL2::RES1::SET + VMPIDR_EL2::Aff0.val(number)).value;
        saved.system.sctlr = FIRST_SCTLR_64;
        thread
    }

    pub fn status(&self) -> TeeStatus {
        let busy_threads = self.threads.iter().filter(|thread| thread.is_busy());
        TeeStatus {
            name: self.header.name,
            measurement: self.measurement,
            memory_size: self.header.memory_size,
            threads: self.header.threads,
            busy_threads: busy_threads.count() as u32,
            faults: self.faults.load(Relaxed),
            is_dead: self.is_dead().into(),
        }
    }
}

impl<P: Platform> GuestMemory for Tee<P> {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        grants(self.space, start, length, access.into())
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        copy::read(self.platform, self.space, start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        copy::write(self.platform, self.space, start, from)
    }
}

impl<P: Platform> ravelin_uberapp_api::Tee for Tee<P> {
    fn index(&self) -> usize {
        self.index
    }

    fn name(&self) -> &str {
        self.name()
    }

    fn measurement(&self) -> &[u8; 64] {
        &self.measurement
    }

    fn speaks_optee(&self) -> bool {
        self.is_optee()
    }
}

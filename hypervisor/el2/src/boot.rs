//! From the loader's hand-over to the guest's first instruction.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use core::time::Duration;

use ravelin_abi::boot::{BootRecord, MAGIC};
use ravelin_arch::{address_of, cache, wait_until};
use ravelin_hal::{Access, GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::Uberapp;

use crate::board::{Board, Guest};
use crate::context::Context;
use crate::service::Service;
use crate::vm::{MAX_UBERAPPS, VM};
use crate::{enter, fatal, memory, passive, print};

/// How long a core may take to answer its release.
const RELEASE_TIME: Duration = Duration::from_secs(20);

static BOARD: AtomicPtr<Board> = AtomicPtr::new(core::ptr::null_mut());
static RECORD: AtomicPtr<BootRecord> = AtomicPtr::new(core::ptr::null_mut());
static ARRIVED: AtomicUsize = AtomicUsize::new(0);
static READY: AtomicBool = AtomicBool::new(false);

pub(crate) fn board() -> &'static Board {
    // SAFETY: it is null, or came from a `&'static Board`.
    unsafe { BOARD.load(Relaxed).as_ref() }.unwrap_or_else(|| ravelin_arch::halt())
}

/// # Safety
/// The result is dropped before [`Builder::run`] wipes the record.
pub(crate) unsafe fn record<'a>() -> &'a BootRecord {
    // SAFETY: `start` stored the loader's pointer, and nothing has written there yet.
    unsafe { &*RECORD.load(Relaxed) }
}

/// Where any core but the first enters the hypervisor, at EL2 with its MMU off.
pub fn core_entry() -> u64 {
    address_of!(ravelin_secondary_entry)
}

/// The guest's address space, before it runs. It starts with RAM alone.
#[non_exhaustive]
pub struct Builder;

/// Turns on the MMU, takes in the other cores and maps the guest's RAM.
///
/// # Safety
/// It is the first thing that `ravelin_main` does, with the loader's record. `board` is true.
pub unsafe fn start(
    board: &'static Board,
    record: *mut BootRecord,
    cores: usize,
    aborts_on_protected_access: bool,
) -> Builder {
    BOARD.store(core::ptr::from_ref(board).cast_mut(), Relaxed);
    RECORD.store(record, Relaxed);
    // SAFETY: the reference ends with this function.
    let record = unsafe { self::record() };
    if record.magic != MAGIC || (record.size as usize) < size_of::<BootRecord>() {
        fatal(format_args!(
            "the loader is not one that this hypervisor knows: flash a new card"
        ));
    }
    let ram = record.ram_start..record.ram_start + record.ram_size;
    // The TEEs lie right below the hypervisor.
    let tees = record
        .tees
        .iter()
        .map(|tee| tee.address)
        .filter(|&address| address != 0);
    let reserved = tees.fold(memory::reserved().start, u64::min)..memory::reserved().end;
    // SAFETY: the loader found this RAM, and has started no other core.
    or_stop(unsafe { memory::start(ram.clone(), board.devices.clone()) });
    print(format_args!(
        "version {} at {:#x}..{:#x}, under a {}-bit guest on {} cores",
        env!("CARGO_PKG_VERSION"),
        reserved.start,
        reserved.end,
        record.kernel_width,
        cores
    ));

    // The cores wait in code that the guest could change, so it must not start while one is there.
    for (core, release) in (1..cores).filter_map(|core| Some((core, board.release_core?))) {
        release(core, core_entry());
        if !wait_until(RELEASE_TIME, || ARRIVED.load(Acquire) == core) {
            fatal(format_args!(
                "core {core} did not start: boot with the firmware's own stub"
            ));
        }
    }

    for part in [ram.start..reserved.start, reserved.end..ram.end] {
        Builder.map(
            part.clone(),
            HostAddress(part.start),
            Memory::Normal,
            Permissions::ALL,
        );
    }
    VM.find_open_blocks(ram.clone());
    VM.traps.initialise();
    VM.guest.call_once(|| Guest {
        ram,
        cores,
        reserved,
        is_64_bit: record.kernel_width == 64,
        entry: record.kernel_address,
        boot_data: record.boot_data,
        aborts_on_protected_access,
    });
    // SAFETY: the loader verified and placed them, and the guest's RAM leaves them out.
    unsafe { passive::load(&record.tees) };
    Builder
}

impl Builder {
    /// Gives the guest whole pages of device registers.
    pub fn pass_device(&self, range: Range<u64>) {
        self.map(
            range.clone(),
            HostAddress(range.start),
            Memory::Device,
            Permissions::READ_WRITE,
        );
    }

    /// Lets the guest run, and read, one page of the hypervisor's code at an address outside RAM.
    pub fn share_code(&self, at: GuestAddress, page: HostAddress) {
        self.map(
            at.0..at.0 + PAGE_SIZE,
            page,
            Memory::Normal,
            Permissions::READ_EXECUTE,
        );
    }

    /// Gives a TEE whole pages of device registers, at an address of its choosing.
    pub fn give_device(&self, tee: usize, at: GuestAddress, range: Range<u64>) {
        let (length, host) = (range.end - range.start, HostAddress(range.start));
        let mut editor = passive::all()[tee].space.edit();
        or_stop(editor.map(at, length, host, Memory::Device, Permissions::READ_WRITE));
    }

    fn map(&self, range: Range<u64>, host: HostAddress, memory: Memory, permissions: Permissions) {
        let (start, length) = (GuestAddress(range.start), range.end - range.start);
        or_stop(
            VM.space
                .edit()
                .map(start, length, host, memory, permissions),
        );
    }

    /// Starts the uberapps in order, then the guest.
    pub fn run(self, uberapps: impl Iterator<Item = &'static dyn Uberapp>) -> ! {
        let all = core::iter::once::<&dyn Uberapp>(&Service).chain(uberapps);
        let mut contexts = heapless::Vec::new();
        for (index, uberapp) in all.enumerate() {
            let (refusals, limiter) = (AtomicU64::new(0), Default::default());
            if contexts
                .push(Context {
                    uberapp,
                    vm: &VM,
                    index,
                    refusals,
                    limiter,
                })
                .is_err()
            {
                fatal(format_args!(
                    "an image takes at most {} uberapps",
                    MAX_UBERAPPS - 1
                ));
            }
        }
        enter::configure_core();
        for context in VM.contexts.call_once(|| contexts) {
            let name = context.uberapp.name();
            if let Err(error) = context.uberapp.start(context) {
                fatal(format_args!("{name} cannot start: {error}"));
            }
        }
        place_kernel();
        passive::boot_trustzone();
        READY.store(true, Release);
        aarch64_cpu::asm::barrier::dsb(aarch64_cpu::asm::barrier::SY);
        aarch64_cpu::asm::sev();
        enter::enter()
    }
}

/// Wipes the record, then moves the kernel to its place, which may be where the loader ran.
fn place_kernel() {
    // SAFETY: the fields are copied out before the wipe.
    let &BootRecord {
        kernel_source,
        kernel_address,
        kernel_size,
        size,
        ..
    } = unsafe { record() };
    let record = RECORD.load(Relaxed).expose_provenance() as u64;
    for (start, length) in [
        (kernel_source, kernel_size),
        (kernel_address, kernel_size),
        (record, size.into()),
    ] {
        if !VM.allows(GuestAddress(start), length, Access::Write) {
            fatal(format_args!(
                "the guest's kernel does not lie in the guest's RAM"
            ));
        }
    }
    // SAFETY: all three ranges are guest RAM, which nothing else uses yet.
    unsafe {
        (record as *mut u8).write_bytes(0, size as usize);
        cache::flush(record..record + u64::from(size));
        if kernel_source != kernel_address {
            (kernel_source as *const u8).copy_to(kernel_address as *mut u8, kernel_size as usize);
        }
    }
    cache::flush(kernel_address..kernel_address + kernel_size);
    cache::invalidate_instructions();
}

pub(crate) extern "C" fn secondary() -> ! {
    ARRIVED.fetch_add(1, Release);
    while !READY.load(Acquire) {
        aarch64_cpu::asm::wfe();
    }
    enter::configure_core();
    enter::enter()
}

fn or_stop(result: Result<(), ravelin_stage2::Error>) {
    if let Err(error) = result {
        fatal(format_args!("the memory map cannot be built: {error}"));
    }
}

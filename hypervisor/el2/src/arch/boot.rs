//! From the loader's hand-over to the guest's first instruction.

use core::ops::Deref;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};
use core::time::Duration;

use aarch64_cpu::asm::{barrier, sev, wfe};
use ravelin_abi::boot::{BootRecord, MAGIC, Provenance};
use ravelin_arch::{mmu, wait_until};
use ravelin_uberapp_api::Uberapp;

use super::stack::stacks;
use super::{controls, memory};
use crate::builder::{Builder, Loaded};
use crate::hypervisor::{Hypervisor, address_of};
use crate::platform::Platform;

/// How long a core may take to answer its release.
const RELEASE_TIME: Duration = Duration::from_secs(20);

/// How many of the other cores have entered the hypervisor.
static ARRIVED: AtomicUsize = AtomicUsize::new(0);
/// Whether they may enter the guest.
static READY: AtomicBool = AtomicBool::new(false);

/// The loader's record, and proof that one core runs, with its MMU off.
///
/// Rust cannot make one. `boot.S` passes the only one to the board's [`entry!`](crate::entry).
#[repr(transparent)]
pub struct Boot(*mut BootRecord);

/// Proof that EL2 maps all RAM, that no core waits in the loader, and that the guest has not
/// started. It is also the guest's [`Builder`].
pub struct Started<P: Platform> {
    /// The loader's record.
    pub boot: Boot,
    builder: Builder<P>,
}

impl Boot {
    /// The start of the loader's record, which a board's own fields may follow. They are valid
    /// until [`Started::run`], which wipes them.
    pub fn as_ptr(&self) -> *mut BootRecord {
        self.0
    }

    /// The part of the record that every loader writes.
    pub fn record(&self) -> &BootRecord {
        // SAFETY: the loader passes the address of a record in RAM, in place whether or not the MMU
        // is on, and this is the only `Boot`.
        unsafe { &*self.0 }
    }

    /// Lets a board withdraw a secret that it must not use.
    pub fn provenance_mut(&mut self) -> &mut Provenance {
        // SAFETY: as in `record`, and the only `Boot` is borrowed exclusively.
        unsafe { &mut (*self.0).provenance }
    }

    /// Turns on the MMU, takes in the other cores, maps the guest's RAM and loads its TEEs.
    pub fn start<P: Platform>(
        self,
        hypervisor: &'static Hypervisor<P>,
        cores: usize,
        aborts_on_protected_access: bool,
    ) -> Started<P> {
        let record = self.record();
        if record.magic != MAGIC || (record.size as usize) < size_of::<BootRecord>() {
            hypervisor.fatal(format_args!(
                "the loader is not one that this hypervisor knows: flash a new card"
            ));
        }
        let ram = record.ram_start..record.ram_start + record.ram_size;
        let mapped = memory::map_board(ram, P::DEVICES).and_then(|()| {
            // SAFETY: `Boot` proves that one core runs, with its MMU off, and the line above has
            // mapped all of the board's RAM and devices.
            unsafe { mmu::start(&memory::SPACE, memory::map_exceptions) }
        });
        if let Err(error) = mapped {
            hypervisor.fatal(format_args!("the memory map cannot be built: {error}"));
        }
        #[cfg(target_os = "none")]
        super::developer_log::start(hypervisor);
        if !P::HAS_PSCI {
            take_in_cores(hypervisor, cores);
        }
        // SAFETY: EL2 now maps the record's RAM, and has all its values in its own image. The loader
        // has verified the TEEs, and placed them below that image.
        let loaded = unsafe { Loaded::new(record, memory::reserved()) };
        let builder = Builder::new(hypervisor, loaded, cores, aborts_on_protected_access);
        Started {
            boot: self,
            builder,
        }
    }
}

/// The cores wait in code that the guest could change, so it must not start while one is there.
fn take_in_cores<P: Platform>(hypervisor: &Hypervisor<P>, cores: usize) {
    let platform = hypervisor.platform();
    for core in 1..cores {
        platform.release_core(core, platform.core_entry());
        if !wait_until(RELEASE_TIME, || ARRIVED.load(Acquire) == core) {
            hypervisor.fatal(format_args!(
                "core {core} did not start: boot with the firmware's own stub"
            ));
        }
    }
}

impl<P: Platform> Deref for Started<P> {
    type Target = Builder<P>;

    fn deref(&self) -> &Builder<P> {
        &self.builder
    }
}

impl<P: Platform> Started<P> {
    /// Starts the uberapps in order, then the guest.
    pub fn run(self, mut uberapps: impl Iterator<Item = &'static dyn Uberapp>) -> ! {
        let Self { boot, builder } = self;
        let hypervisor = builder.hypervisor;
        configure_core(hypervisor);
        builder.start_uberapps(boot.record(), &mut uberapps);
        place_kernel(&builder, boot);
        builder.finish();
        READY.store(true, Release);
        barrier::dsb(barrier::SY);
        sev();
        enter_guest(hypervisor)
    }
}

/// Wipes the record, then moves the kernel to its place, which may be where the loader ran.
fn place_kernel<P: Platform>(builder: &Builder<P>, boot: Boot) {
    let (address, record) = (address_of(boot.record()), boot.record());
    let ranges = [
        (address, record.size.into()),
        (record.kernel_source, record.kernel_size),
        (record.kernel_address, record.kernel_size),
    ];
    // SAFETY: every reference to the record borrowed `boot`, which is not used again.
    let [record, source, kernel] = ranges.map(|(at, size)| unsafe { builder.guest_ram(at, size) });
    let platform = builder.hypervisor.platform();
    platform.zero(record);
    platform.copy_code(source, kernel);
}

/// Where every core but the first goes, once its MMU is on.
pub fn secondary<P: Platform>(hypervisor: &Hypervisor<P>) -> ! {
    ARRIVED.fetch_add(1, Release);
    while !READY.load(Acquire) {
        wfe();
    }
    configure_core(hypervisor);
    enter_guest(hypervisor)
}

fn configure_core<P: Platform>(hypervisor: &Hypervisor<P>) {
    let stage_2 = hypervisor.guest_space().root();
    controls::configure_core(stage_2, hypervisor.guest().is_64_bit, P::HAS_TICK);
}

unsafe extern "C" {
    fn ravelin_enter_guest(top: u64) -> !;
}

#[inline(never)]
fn enter_guest<P: Platform>(hypervisor: &Hypervisor<P>) -> ! {
    let (top, frame) = (&stacks()[ravelin_arch::core()].top, hypervisor.start_core());
    top.vcpu.traps.set(address_of(&hypervisor.vm.traps));
    top.contexts.set(address_of(hypervisor.own_context()));
    if P::HAS_TICK {
        controls::start_timer();
    }
    // SAFETY: the frame is this core's own, and no exit of this core is being served.
    unsafe { top.frame.get().write(frame) };
    // SAFETY: stage 2 is on, the frame is for EL1, and nothing on this stack is needed again.
    unsafe { ravelin_enter_guest(address_of(top)) }
}

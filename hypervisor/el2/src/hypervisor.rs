//! All of the hypervisor's state.

use core::fmt;
use core::sync::atomic::{AtomicBool, AtomicU64};

use heapless::Vec;
use ravelin_abi::boot::BootRecord;
use ravelin_abi::doorbell;
use ravelin_abi::tee::{MAX_TEES, TeeStatus};
use ravelin_hal::GuestAddress;
use ravelin_page_ownership::Ledger;
use ravelin_uberapp_api::Uberapp;
use spin::Once;
use spin::mutex::SpinMutex;

use crate::claims::{Claims, MAX_UBERAPPS};
use crate::log::Log;
use crate::platform::{Guest, Platform};
use crate::system_registers::Watchers;
use crate::tee::Tee;
use crate::vcpu::MAX_CORES;
use crate::vm::{Space, Vm};

pub const WINDOW_SIZE: u64 = doorbell::SIZE - doorbell::WINDOW_OFFSET;

/// The doorbell's buffer. It is whole pages, so that the guest sees nothing else through them.
#[repr(align(4096))]
pub struct Window(
    #[expect(dead_code, reason = "reached through stage 2")] [AtomicU64; WINDOW_SIZE as usize / 8],
);

/// A hypervisor with one guest and its TEEs, which every core shares.
///
/// It starts as zeros, so as a `static` it takes no room in the image. The fields that every call
/// reads come first, within the reach of one instruction.
#[repr(C)]
pub struct Hypervisor<P: Platform> {
    pub(crate) claims: Claims<'static, Context<'static, P>>,
    pub(crate) tees: Once<Vec<Tee<P>, MAX_TEES>>,
    pub(crate) contexts: Once<Vec<Context<'static, P>, MAX_UBERAPPS>>,
    pub(crate) platform: P,
    pub(crate) guest: Once<Guest>,
    pub(crate) watchers: Watchers,
    /// How many times each uberapp has refused the guest.
    pub(crate) refusals: [AtomicU64; MAX_UBERAPPS],
    /// A page changes hands in several steps, and nothing else may change it between them.
    pub(crate) ledger: SpinMutex<Ledger>,
    /// The starts and ends of RAM that no boot scrubs.
    pub(crate) unscrubbed: Once<&'static [[u64; 2]]>,
    /// Held while any TEE restarts.
    pub(crate) restart: SpinMutex<()>,
    /// For PSCI: where each core next enters the guest, and its `x0`. The first boot has none.
    pub(crate) wake_ups: [SpinMutex<Option<(u64, u64)>>; MAX_CORES],
    pub(crate) shutdown: Shutdown,
    pub(crate) vm: Vm<P::Tlb>,
    pub(crate) window: Window,
    pub(crate) log: Log,
}

/// How far the board is on its way down.
pub struct Shutdown {
    /// An uberapp has asked for a reset.
    pub is_resetting: AtomicBool,
    /// There was a fatal error, so the other cores stop at their next tick.
    pub has_failed: AtomicBool,
    /// The TEEs are dead for good. Other cores run on during the wipe, and must not restart one.
    pub is_wiping: AtomicBool,
    /// The wipe after a fatal error has finished.
    pub is_wiped: AtomicBool,
}

/// One uberapp, and its view of the hypervisor. Its size lets `vectors.S` add a trap entry's owner
/// field to an address.
#[repr(align(128))]
pub struct Context<'a, P: Platform> {
    pub(crate) uberapp: &'static dyn Uberapp,
    pub(crate) hypervisor: &'static Hypervisor<P>,
    pub(crate) index: usize,
    /// Only the context that an uberapp starts with has it.
    pub(crate) record: Option<&'a BootRecord>,
}

impl<P: Platform> Hypervisor<P> {
    /// A hypervisor that has yet to be given a guest by a [`Builder`](crate::Builder).
    pub const fn new(platform: P) -> Self {
        Self {
            claims: Claims::new(),
            tees: Once::new(),
            contexts: Once::new(),
            platform,
            guest: Once::new(),
            watchers: Watchers::new(),
            refusals: [const { AtomicU64::new(0) }; _],
            ledger: SpinMutex::new(Ledger::new()),
            unscrubbed: Once::new(),
            restart: SpinMutex::new(()),
            wake_ups: [const { SpinMutex::new(None) }; _],
            shutdown: Shutdown {
                is_resetting: AtomicBool::new(false),
                has_failed: AtomicBool::new(false),
                is_wiping: AtomicBool::new(false),
                is_wiped: AtomicBool::new(false),
            },
            vm: Vm::new(P::TLB),
            window: Window([const { AtomicU64::new(0) }; _]),
            log: Log::new(),
        }
    }

    /// The machine that it runs on.
    pub fn platform(&self) -> &P {
        &self.platform
    }

    /// The guest's stage-2 tables.
    pub fn guest_space(&self) -> &Space<P::Tlb> {
        &self.vm.space
    }

    /// What the guest would be told of the TEE with this index.
    pub fn tee_status(&self, index: usize) -> Option<TeeStatus> {
        self.tees().get(index).map(Tee::status)
    }

    /// Prints a line on the board's console, and nowhere else.
    pub fn print(&self, text: fmt::Arguments<'_>) {
        self.log.print(&self.platform, text);
    }

    pub(crate) fn guest(&self) -> &Guest {
        self.guest.wait()
    }

    #[inline(always)]
    pub(crate) fn tees(&self) -> &[Tee<P>] {
        match self.tees.get() {
            Some(tees) => tees,
            None => &[],
        }
    }

    /// The TEE that speaks OP-TEE's ABI.
    #[inline]
    pub(crate) fn optee(&self) -> Option<&Tee<P>> {
        self.tees().iter().find(|tee| tee.is_optee())
    }

    #[inline]
    pub(crate) fn contexts(&self) -> &[Context<'static, P>] {
        self.contexts.get().map_or(&[], Vec::as_slice)
    }

    /// The context of the core's own service.
    pub(crate) fn own_context(&self) -> &Context<'static, P> {
        &self.contexts()[0]
    }

    /// Whether a device transfer may still touch any of a range.
    pub(crate) fn transfer_covers(&self, start: GuestAddress, length: u64) -> bool {
        let mut contexts = self.contexts().iter();
        contexts.any(|context| context.uberapp.transfer_covers(start, length))
    }

    /// Makes this core trap writes to the memory controls only while an uberapp wants it to.
    pub(crate) fn apply_watchers(&self) {
        self.platform.trap_memory_controls(self.watchers.any());
    }
}

/// The address of one of the hypervisor's values, which EL2 maps in place.
pub fn address_of<T>(value: &T) -> u64 {
    core::ptr::from_ref(value).expose_provenance() as u64
}

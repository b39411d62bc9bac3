//! An example uberapp. It keeps a password that the guest can test but never read, makes pages
//! read-only for good, and hands out random numbers from a generator that the guest has lost.
#![no_std]
#![forbid(unsafe_code)]

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use ravelin_uberapp_api::abi::call::{self, CallError, FIRST_USER_SERVICE};
use ravelin_uberapp_api::{
    Access, Call, Error, GuestAddress, Hypervisor, PAGE_SIZE, Permissions, Refusal, Registers,
    Reply, Setup, Uberapp,
};
use zeroize::Zeroizing;

/// Sets the password, once, from a buffer of up to 32 bytes.
pub const KEEP: u32 = call::function(FIRST_USER_SERVICE, 0);
/// Returns 1 if the buffer holds the password, or else 0.
pub const CHECK: u32 = call::function(FIRST_USER_SERVICE, 1);
/// Makes the page at argument 0 read-only.
pub const SEAL: u32 = call::function(FIRST_USER_SERVICE, 2);
/// Returns 32 random bits.
pub const RANDOM: u32 = call::function(FIRST_USER_SERVICE, 3);
/// Returns the first core's ticks, the refusals heard of, and the last one's address.
pub const COUNTS: u32 = call::function(FIRST_USER_SERVICE, 4);

const PASSWORD_SIZE: usize = 32;

const RNG_CONTROL: u32 = 0x0;
const RNG_STATUS: u32 = 0x4;
const RNG_DATA: u32 = 0x8;
const RNG_ENABLE: u32 = 1;
const RNG_WARM_UP: u32 = 0x4_0000;
const RNG_WORDS_READY: u32 = 0xff00_0000;

/// The uberapp. It runs on all cores at once, so its state is atomic.
pub struct Locker<R> {
    generator: R,
    password: [AtomicU8; PASSWORD_SIZE],
    has_password: AtomicBool,
    ticks: AtomicU64,
    refusals: AtomicU64,
    last_refused: AtomicU64,
}

impl<R: Registers + Copy> Locker<R> {
    /// A locker with this BCM2835 random number generator.
    pub const fn new(generator: R) -> Self {
        Self {
            generator,
            password: [const { AtomicU8::new(0) }; _],
            has_password: AtomicBool::new(false),
            ticks: AtomicU64::new(0),
            refusals: AtomicU64::new(0),
            last_refused: AtomicU64::new(0),
        }
    }

    fn keep_or_check(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        // The guest can change its buffer at any time, so only this copy is used.
        let mut copy = Zeroizing::new([0; PASSWORD_SIZE]);
        call.copy_in(hypervisor, &mut *copy)?;
        let pairs = self.password.iter().zip(copy.iter());
        if call.function == CHECK {
            let difference = pairs.fold(0, |bits, (kept, byte)| bits | kept.load(Relaxed) ^ byte);
            let matches = self.has_password.load(Relaxed) && difference == 0;
            return Ok([matches.into(), 0, 0]);
        }
        if self.has_password.swap(true, Relaxed) {
            hypervisor.refuse("a second password", GuestAddress(call.arguments[0]), 0);
            return Err(CallError::DENIED);
        }
        pairs.for_each(|(kept, &byte)| kept.store(byte, Relaxed));
        Ok([0; 3])
    }

    fn random(&self) -> Reply {
        let mut generator = self.generator;
        // Interrupts are masked here, so the caller does the waiting.
        if generator.read(RNG_STATUS) & RNG_WORDS_READY == 0 {
            return Err(CallError::BUSY);
        }
        Ok([generator.read(RNG_DATA).into(), 0, 0])
    }
}

fn seal(hypervisor: &dyn Hypervisor, page: GuestAddress) -> Reply {
    // Sealing must not open a page that another uberapp has closed.
    if !hypervisor.allows(page, PAGE_SIZE, Access::Read) {
        return Err(CallError::INVALID_ARGUMENT);
    }
    match hypervisor.protect(page, PAGE_SIZE, Permissions::READ_EXECUTE) {
        Ok(()) => Ok([0; 3]),
        Err(Error::Busy) => Err(CallError::BUSY),
        Err(Error::BadRange) => Err(CallError::INVALID_ARGUMENT),
        Err(error) => {
            hypervisor.log(format_args!("cannot seal {:#x}: {error}", page.0));
            Err(CallError::FAILED)
        }
    }
}

impl<R: Registers + Copy + Sync> Uberapp for Locker<R> {
    fn name(&self) -> &'static str {
        "locker"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let mut generator = self.generator;
        generator.write(RNG_STATUS, RNG_WARM_UP);
        generator.write(RNG_CONTROL, RNG_ENABLE);
        setup.answer_calls(call::service(FIRST_USER_SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        match call.function {
            KEEP | CHECK => self.keep_or_check(hypervisor, call),
            SEAL => seal(hypervisor, GuestAddress(call.arguments[0])),
            RANDOM => self.random(),
            COUNTS => {
                Ok([&self.ticks, &self.refusals, &self.last_refused].map(|n| n.load(Relaxed)))
            }
            _ => Err(CallError::NOT_SUPPORTED),
        }
    }

    fn tick(&self, hypervisor: &dyn Hypervisor) {
        if hypervisor.core() == 0 {
            self.ticks.fetch_add(1, Relaxed);
        }
    }

    fn refused(&self, _: &dyn Hypervisor, refusal: &Refusal) {
        self.refusals.fetch_add(1, Relaxed);
        self.last_refused.store(refusal.address.0, Relaxed);
    }

    fn before_reset(&self, _: &dyn Hypervisor) {
        self.password.iter().for_each(|byte| byte.store(0, Relaxed));
    }
}

//! The core, as each uberapp sees it.

use core::fmt;
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use core::time::Duration;

use ravelin_abi::boot::BootRecord;
use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Permissions};
use ravelin_uberapp_api::{
    Error, Hypervisor, Refusal, Reset, Setup, SystemRegister, Trap, Uberapp,
};
use spin::mutex::SpinMutex;

use crate::limiter::Limiter;
use crate::vm::Vm;
use crate::{boot, copy, log, memory, passive, system_registers, traps, vcpu};

/// One uberapp of a VM. Its size lets `vectors.S` add a trap entry's owner field to an address.
#[repr(align(128))]
pub struct Context {
    pub uberapp: &'static dyn Uberapp,
    pub vm: &'static Vm,
    pub index: usize,
    pub refusals: AtomicU64,
    /// Each has its own, so that a flood from one hides no other.
    pub limiter: SpinMutex<Limiter>,
}

const _: () = assert!(size_of::<Context>() == 1 << traps::OWNER_SHIFT);

/// The core as this uberapp sees it, if it runs. It lets one of a board's uberapps serve another.
pub fn context_of(uberapp: &dyn Uberapp) -> Option<&'static dyn Hypervisor> {
    let mut contexts = crate::vm::VM.contexts().iter();
    Some(contexts.find(|context| context.uberapp.name() == uberapp.name())?)
}

impl GuestMemory for Context {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        self.vm.allows(start, length, access)
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        copy::read(&self.vm.space, start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        copy::write(&self.vm.space, start, from)
    }
}

impl Hypervisor for Context {
    fn core(&self) -> usize {
        ravelin_arch::core()
    }

    fn now(&self) -> Duration {
        ravelin_arch::now()
    }

    fn log(&self, text: fmt::Arguments<'_>) {
        log::add(self, None, text);
    }

    fn refuse(&self, reason: &'static str, address: GuestAddress, value: u64) {
        self.refusals.fetch_add(1, Relaxed);
        let refusal = Refusal::new(self.uberapp.name(), reason, address, value);
        log::add(self, Some(&refusal), format_args!("{reason}"));
        let is_refusing = &vcpu::current().is_refusing;
        if is_refusing.get() == 0 {
            is_refusing.set(1);
            for context in self.vm.contexts() {
                context.uberapp.refused(context, &refusal);
            }
            is_refusing.set(0);
        }
    }

    fn trap_registers(&self, start: GuestAddress, length: u64, trap: Trap) -> Result<(), Error> {
        self.vm
            .traps
            .set(&self.vm.space, self.index, start, length, trap)?;
        vcpu::all().for_each(vcpu::Vcpu::wait_for_gate);
        Ok(())
    }

    fn trap_system_register(&self, register: SystemRegister, trapped: bool) {
        self.vm.watchers.set(register, self.index, trapped);
        self.vm.watchers.apply();
    }

    fn system_register(&self, register: SystemRegister) -> u64 {
        system_registers::read(register)
    }

    fn protect(&self, start: GuestAddress, length: u64, to: Permissions) -> Result<(), Error> {
        passive::protect(start, length, to)?;
        vcpu::all().for_each(vcpu::Vcpu::wait_for_gate);
        if !to.contains(Permissions::READ_WRITE) && self.vm.transfer_covers(start, length) {
            return Err(Error::Busy);
        }
        Ok(())
    }

    fn reset(&self, kind: Reset) -> ! {
        static RESETTING: AtomicBool = AtomicBool::new(false);
        if RESETTING.swap(true, SeqCst) {
            ravelin_arch::halt();
        }
        passive::wipe();
        for context in self.vm.contexts() {
            context.uberapp.before_reset(context);
        }
        // What was wiped only in the cache would survive the reset.
        memory::flush();
        (boot::board().reset)(kind)
    }
}

impl Setup for Context {
    fn answer_calls(&self, functions: RangeInclusive<u32>) -> Result<(), Error> {
        self.vm.claims.add(functions, self.index)
    }

    fn uncached(&self, words: usize) -> Result<&'static [AtomicU32], Error> {
        memory::uncached(words).ok_or(Error::Full)
    }

    fn boot_record(&self) -> &BootRecord {
        // SAFETY: uberapps hold a `Setup` only while they start, and the record lives until after.
        unsafe { boot::record() }
    }
}

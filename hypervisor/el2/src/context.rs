//! The core, as each uberapp sees it.

use core::fmt;
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::time::Duration;

use ravelin_abi::boot::BootRecord;
use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Permissions};
use ravelin_uberapp_api::{
    self as api, Error, Refusal, Reset, Setup, SystemRegister, Trap, Uberapp,
};

use crate::copy;
use crate::debug::debug;
use crate::hypervisor::{Context, Hypervisor};
use crate::pages::Tables;
use crate::platform::{Platform, this_vcpu, wait_for_gates};
use crate::shutdown::wipe_tees;
use crate::system_registers::GuestRegister;

impl<P: Platform> Hypervisor<P> {
    /// The core as this uberapp sees it, if it runs. It lets one of a board's uberapps serve another.
    pub fn context_of(&self, uberapp: &dyn Uberapp) -> Option<&dyn api::Hypervisor> {
        let mut contexts = self.contexts().iter();
        Some(contexts.find(|context| context.uberapp.name() == uberapp.name())?)
    }
}

impl<P: Platform> Context<'_, P> {
    fn platform(&self) -> &P {
        &self.hypervisor.platform
    }

    #[inline(never)]
    fn add_to_log(&self, refusal: Option<&Refusal>, text: fmt::Arguments<'_>) {
        let author = (self.index, self.uberapp.name());
        let log = &self.hypervisor.log;
        log.add(self.platform(), author, refusal, text);
    }
}

impl<P: Platform> GuestMemory for Context<'_, P> {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        self.hypervisor.vm.allows(start, length, access)
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        copy::read(self.platform(), &self.hypervisor.vm.space, start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        copy::write(self.platform(), &self.hypervisor.vm.space, start, from)
    }
}

impl<P: Platform> api::Hypervisor for Context<'_, P> {
    fn core(&self) -> usize {
        self.platform().core()
    }

    fn now(&self) -> Duration {
        self.platform().now()
    }

    fn log(&self, text: fmt::Arguments<'_>) {
        self.add_to_log(None, text);
    }

    fn refuse(&self, reason: &'static str, address: GuestAddress, value: u64) {
        self.hypervisor.refusals[self.index].fetch_add(1, Relaxed);
        let refusal = Refusal::new(self.uberapp.name(), reason, address, value);
        self.add_to_log(Some(&refusal), format_args!("{reason}"));
        let is_refusing = &this_vcpu(self.platform()).is_refusing;
        if is_refusing.get() == 0 {
            is_refusing.set(1);
            for context in self.hypervisor.contexts() {
                context.uberapp.refused(context, &refusal);
            }
            is_refusing.set(0);
        }
    }

    fn trap_registers(&self, start: GuestAddress, length: u64, trap: Trap) -> Result<(), Error> {
        let vm = &self.hypervisor.vm;
        vm.traps.set(&vm.space, self.index, start, length, trap)?;
        wait_for_gates(self.platform());
        Ok(())
    }

    fn trap_system_register(&self, register: SystemRegister, trapped: bool) {
        self.hypervisor.watchers.set(register, self.index, trapped);
        self.hypervisor.apply_watchers();
    }

    fn system_register(&self, register: SystemRegister) -> u64 {
        let register = GuestRegister::named(register);
        self.platform().guest_register(register)
    }

    fn protect(&self, start: GuestAddress, length: u64, to: Permissions) -> Result<(), Error> {
        Tables(self.hypervisor).protect(start, length, to)?;
        wait_for_gates(self.platform());
        if !to.contains(Permissions::READ_WRITE) && self.hypervisor.transfer_covers(start, length) {
            return Err(Error::Busy);
        }
        Ok(())
    }

    fn reset(&self, kind: Reset) -> ! {
        if self.hypervisor.shutdown.is_resetting.swap(true, SeqCst) {
            self.platform().halt();
        }
        debug!("{=str} resets the board", self.uberapp.name());
        wipe_tees(self.hypervisor);
        for context in self.hypervisor.contexts() {
            context.uberapp.before_reset(context);
        }
        // What was wiped only in the cache would survive the reset.
        self.platform().flush_image();
        self.platform().reset(kind)
    }
}

impl<P: Platform> Setup for Context<'_, P> {
    fn answer_calls(&self, functions: RangeInclusive<u32>) -> Result<(), Error> {
        let lasting = &self.hypervisor.contexts()[self.index];
        self.hypervisor.claims.add(functions, lasting)
    }

    fn uncached(&self, words: usize) -> Result<&'static [AtomicU32], Error> {
        self.platform().uncached(words).ok_or(Error::Full)
    }

    fn boot_record(&self) -> &BootRecord {
        self.record.expect("only a starting uberapp has a Setup")
    }
}

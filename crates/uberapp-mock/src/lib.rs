#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use ravelin_uberapp_api::abi::boot::BootRecord;
use ravelin_uberapp_api::abi::call::{CallError, WIDE};
use ravelin_uberapp_api::{
    Access, Call, Denied, Error, GuestAddress, GuestMemory, Hypervisor, PAGE_SIZE, Permissions,
    Reply, Reset, Setup, SystemRegister, Trap, Uberapp,
};
use zerocopy::FromBytes;

const RAM_SIZE: u64 = 0x1_0000;

/// One core's view of a pretend hypervisor.
#[derive(Default)]
pub struct Mock {
    /// The core that the uberapp runs on.
    pub core: Cell<usize>,
    /// The time.
    pub now: Cell<Duration>,
    /// The lines logged.
    pub log: RefCell<Vec<String>>,
    /// The reasons of the refusals made.
    pub refusals: RefCell<Vec<&'static str>>,
    /// What traps, by register address.
    pub traps: RefCell<BTreeMap<u64, Trap>>,
    /// The system registers that trap.
    pub system_traps: RefCell<Vec<SystemRegister>>,
    /// What the loader handed over. Unless it is set, all zeros.
    pub boot_record: OnceCell<BootRecord>,
    system_writes: RefCell<Vec<(SystemRegister, u64)>>,
    functions: RefCell<Vec<RangeInclusive<u32>>>,
    ram: RefCell<BTreeMap<u64, u8>>,
    permissions: RefCell<BTreeMap<u64, Permissions>>,
}

impl Mock {
    /// Makes a wide hypercall, which reaches `uberapp` if it claimed the function when it started.
    pub fn call(&self, uberapp: &dyn Uberapp, function: u32, arguments: &[u64]) -> Reply {
        let owns = |functions: &RangeInclusive<u32>| functions.contains(&function);
        if !self.functions.borrow().iter().any(owns) {
            return Err(CallError::NOT_SUPPORTED);
        }
        let mut registers = [0; 6];
        registers[..arguments.len()].copy_from_slice(arguments);
        uberapp.hypercall(self, &Call::new(function | WIDE, registers))
    }

    /// Writes a system register as the guest, through `uberapp` if that traps it.
    pub fn set_system_register(&self, uberapp: &dyn Uberapp, register: SystemRegister, value: u64) {
        let value = if self.system_traps.borrow().contains(&register) {
            uberapp.write_system_register(self, register, value)
        } else {
            Some(value)
        };
        let write = value.map(|value| (register, value));
        self.system_writes.borrow_mut().extend(write);
    }

    /// The value at this address of guest RAM. Panics if the guest cannot read it.
    pub fn value_at<T: FromBytes>(&self, address: u64) -> T {
        let mut bytes = vec![0; size_of::<T>()];
        let copied = self.read(GuestAddress(address), &mut bytes);
        copied.expect("the address is readable RAM");
        T::read_from_bytes(&bytes).expect("the size is the type's")
    }
}

/// Runs `action`, and says how it reset the board, if it did.
pub fn catch_reset(action: impl FnOnce()) -> Option<Reset> {
    let payload = panic::catch_unwind(AssertUnwindSafe(action)).err()?;
    let reset = payload.downcast();
    Some(*reset.unwrap_or_else(|other| panic::resume_unwind(other)))
}

impl GuestMemory for Mock {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        let (end, permissions) = (start.0.saturating_add(length), self.permissions.borrow());
        end <= RAM_SIZE
            && permissions
                .range(start.0 / PAGE_SIZE..end.div_ceil(PAGE_SIZE))
                .all(|(_, page)| page.contains(access.into()))
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        if !self.allows(start, into.len() as u64, Access::Read) {
            return Err(Denied);
        }
        for (address, byte) in (start.0..).zip(into) {
            *byte = self.ram.borrow().get(&address).copied().unwrap_or(0);
        }
        Ok(())
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        if !self.allows(start, from.len() as u64, Access::Write) {
            return Err(Denied);
        }
        let bytes = (start.0..).zip(from.iter().copied());
        self.ram.borrow_mut().extend(bytes);
        Ok(())
    }
}

impl Hypervisor for Mock {
    fn core(&self) -> usize {
        self.core.get()
    }

    fn now(&self) -> Duration {
        self.now.get()
    }

    fn log(&self, text: fmt::Arguments<'_>) {
        self.log.borrow_mut().push(text.to_string());
    }

    fn refuse(&self, reason: &'static str, _: GuestAddress, _: u64) {
        self.refusals.borrow_mut().push(reason);
    }

    fn trap_registers(&self, start: GuestAddress, length: u64, trap: Trap) -> Result<(), Error> {
        let addresses = (start.0..start.0 + length).step_by(4);
        let traps = addresses.map(|address| (address, trap));
        self.traps.borrow_mut().extend(traps);
        Ok(())
    }

    fn trap_system_register(&self, register: SystemRegister, trapped: bool) {
        let mut traps = self.system_traps.borrow_mut();
        traps.retain(|other| *other != register);
        traps.extend(trapped.then_some(register));
    }

    fn system_register(&self, register: SystemRegister) -> u64 {
        let writes = self.system_writes.borrow();
        let last = writes.iter().rfind(|write| write.0 == register);
        last.map_or(0, |write| write.1)
    }

    fn protect(&self, start: GuestAddress, length: u64, to: Permissions) -> Result<(), Error> {
        let end = start.0.saturating_add(length);
        if end > RAM_SIZE || !(start.0 | length).is_multiple_of(PAGE_SIZE) {
            return Err(Error::BadRange);
        }
        let pages = (start.0 / PAGE_SIZE..end / PAGE_SIZE).map(|page| (page, to));
        self.permissions.borrow_mut().extend(pages);
        Ok(())
    }

    fn reset(&self, kind: Reset) -> ! {
        panic::resume_unwind(Box::new(kind))
    }
}

impl Setup for Mock {
    fn answer_calls(&self, functions: RangeInclusive<u32>) -> Result<(), Error> {
        self.functions.borrow_mut().push(functions);
        Ok(())
    }

    fn uncached(&self, words: usize) -> Result<&'static [AtomicU32], Error> {
        Ok(Vec::leak((0..words).map(|_| AtomicU32::new(0)).collect()))
    }

    fn boot_record(&self) -> &BootRecord {
        self.boot_record
            .get_or_init(zerocopy::FromZeros::new_zeroed)
    }
}

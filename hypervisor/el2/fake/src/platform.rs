//! The fake [`Platform`]: sparse RAM, registers in a map, and TEEs that the test plays.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use ravelin_abi::call::WIDE;
use ravelin_abi::tee::payload;
use ravelin_el2::syndrome::{Syndrome, class};
use ravelin_el2::{
    Entry, FaultAddress, Guest, GuestRegister, Physical, Platform, Room, TeeState, ThreadRun, Vcpu,
};
use ravelin_hal::{Access, GuestAddress, PAGE_SIZE};
use ravelin_stage2::Mmu;
use ravelin_uberapp_api::{Mmio, Reset};

use crate::cores::{Entered, TeeExit, Wait, Yielder};
use crate::map::{self, CORES, PRIVATE};

/// The guest has this in register 7 at every exit, and a TEE never has.
pub const GUESTS_MARK: u64 = 0x6e57;
/// A thread's program counter within a call. Between calls it is [`PRIVATE`] or above.
const MID_CALL: u64 = 0x1000;
const HYPERVISOR_ENTRY: u64 = map::IMAGE.start;
/// What OP-TEE's own binary tells its monitor after its boot, a core's start or a call.
const OPTEE_IS_DONE: [u64; 3] = [0xbe00_0000, 0xbe00_0001, 0xbe00_0005];

pub struct NoTlb;

impl Mmu for NoTlb {
    fn invalidate(&self) {}
}

#[derive(Default)]
pub struct World {
    /// Bytes that are not here are zero.
    bytes: BTreeMap<u64, u8>,
    /// The pages that hold somebody's data: a TEE's, or with `None` the guest's.
    pub authors: BTreeMap<u64, Option<usize>>,
    /// The copies that the hypervisor has made since the last check.
    pub copies: Vec<(Range<u64>, Access)>,
    /// Likewise its accesses to devices.
    pub device_accesses: Vec<(u64, Access)>,
    pub fault: FaultAddress,
    registers: BTreeMap<(usize, GuestRegister), u64>,
}

impl World {
    pub fn read(&self, start: u64, into: &mut [u8]) {
        into.fill(0);
        for (address, &byte) in self.bytes.range(start..start + into.len() as u64) {
            into[(address - start) as usize] = byte;
        }
    }

    pub fn write(&mut self, start: u64, from: &[u8]) {
        for (address, &byte) in (start..).zip(from) {
            match byte {
                0 => self.bytes.remove(&address),
                _ => self.bytes.insert(address, byte),
            };
        }
    }
}

#[derive(Default)]
pub struct Fake {
    pub is_trustzone: bool,
    /// The core that runs now.
    pub core: AtomicUsize,
    /// Null while the machine boots.
    pub yielders: [AtomicPtr<Yielder>; CORES],
    pub tees: [OnceLock<Box<TeeState<NoTlb>>>; 2],
    pub vcpus: [Vcpu; CORES],
    pub world: Mutex<World>,
}

impl Fake {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn tee(&self, index: usize) -> &TeeState<NoTlb> {
        self.tees[index].get().unwrap()
    }

    /// Whether this exit of this TEE ends its call.
    pub fn is_return(&self, tee: usize, exit: &TeeExit) -> bool {
        let (function, is_trustzone) = (exit.registers[0], self.is_trustzone && tee == map::OPTEE);
        exit.syndrome == Syndrome::HYPERCALL && function as u32 & !WIDE == payload::RETURN
            || is_trustzone
                && exit.syndrome.class() == class::SMC64
                && OPTEE_IS_DONE.contains(&function)
    }

    fn wait(&self, wait: Wait) -> Option<TeeExit> {
        // SAFETY: after the boot, the hypervisor runs only within the current core's coroutine,
        // which has stored its own yielder.
        unsafe { self.yielders[self.core()].load(Relaxed).as_ref() }?.suspend(wait)
    }
}

impl Platform for Fake {
    const HAS_TICK: bool = true;
    const HAS_PSCI: bool = true;
    const DEVICES: Range<u64> = map::DEVICE..map::DEVICE + PAGE_SIZE;
    const DOORBELL: GuestAddress = GuestAddress(map::DOORBELL);
    type Tlb = NoTlb;
    const TLB: NoTlb = NoTlb;

    fn print(&self, text: fmt::Arguments<'_>) {
        let line = text.to_string();
        assert!(
            !line.contains(char::is_control),
            "{line:?} could steer a terminal"
        );
    }

    fn prepare_core(&self, _: usize, guest: &Guest) -> Entry {
        Entry::new(guest.entry, guest.boot_data)
    }

    fn before_fatal(&self, reason: fmt::Arguments<'_>) {
        panic!("fatal: {reason}");
    }

    fn reset(&self, _: Reset) -> ! {
        self.wait(Wait::AtReset);
        unreachable!("the machine ran on after its reset")
    }

    fn core(&self) -> usize {
        self.core.load(Relaxed)
    }

    fn vcpu(&self, core: usize) -> Option<&Vcpu> {
        self.vcpus.get(core)
    }

    fn halt(&self) -> ! {
        panic!("a core has halted")
    }

    fn call_firmware(&self, function: u32, [_, entry, _]: [u64; 3]) -> u64 {
        let starts_a_core = matches!(function & !WIDE, 0x8400_0001 | 0x8400_0003);
        assert!(
            !starts_a_core || entry == HYPERVISOR_ENTRY,
            "a core would bypass EL2"
        );
        0
    }

    fn core_entry(&self) -> u64 {
        HYPERVISOR_ENTRY
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn counter_and_period(&self) -> (u32, u32) {
        (0, 1)
    }

    fn wait_until(&self, _: Duration, mut done: impl FnMut() -> bool) -> bool {
        done()
    }

    fn take_tick(&self) -> bool {
        true
    }

    fn guest_register(&self, register: GuestRegister) -> u64 {
        *self
            .world()
            .registers
            .entry((self.core(), register))
            .or_default()
    }

    fn set_guest_register(&self, register: GuestRegister, value: u64) {
        self.world()
            .registers
            .insert((self.core(), register), value);
    }

    fn trap_memory_controls(&self, _: bool) {}

    fn exit_pc(&self) -> u64 {
        0
    }

    fn fault_address(&self) -> FaultAddress {
        self.world().fault
    }

    fn translate(&self, _: u64) -> Option<GuestAddress> {
        Some(self.world().fault.page)
    }

    fn access_device(&self, register: Mmio, value: Option<u32>) -> u32 {
        let access = value.map_or(Access::Read, |_| Access::Write);
        self.world()
            .device_accesses
            .push((register.address(0).0, access));
        0
    }

    fn read(&self, from: Physical, into: &mut [u8]) {
        let (mut world, length) = (self.world(), into.len().min(from.length() as usize));
        world.copies.push((from.range(), Access::Read));
        world.read(from.range().start, &mut into[..length]);
    }

    fn write(&self, to: Physical, from: &[u8]) {
        let (mut world, length) = (self.world(), from.len().min(to.length() as usize));
        world.copies.push((to.range(), Access::Write));
        world.write(to.range().start, &from[..length]);
    }

    fn zero(&self, memory: Physical) {
        self.wait(Wait::BeforeZeroing);
        let (mut world, range) = (self.world(), memory.range());
        world.bytes.retain(|address, _| !range.contains(address));
        world
            .authors
            .retain(|&page, _| page < range.start || range.end < page + PAGE_SIZE);
    }

    fn copy_code(&self, _: Physical, _: Physical) {}

    fn flush(&self, _: Range<u64>) {}

    fn flush_image(&self) {}

    fn uncached(&self, _: usize) -> Option<&'static [AtomicU32]> {
        None
    }

    fn new_tee_state(&self, room: Room) -> Option<&'static TeeState<NoTlb>> {
        assert!(room.into_memory().length() >= size_of::<TeeState<NoTlb>>() as u64);
        let free = self.tees.iter().find(|slot| slot.get().is_none())?;
        // SAFETY: zeros are an empty address space and threads that have never run.
        let state = free.get_or_init(|| unsafe { Box::new_zeroed().assume_init() });
        // SAFETY: only the hypervisor keeps the reference, and it owns this platform.
        Some(unsafe { &*core::ptr::from_ref(&**state) })
    }

    fn run_thread(&self, run: ThreadRun<'_>) -> Syndrome {
        let (saved, vttbr, _) = run.into_parts();
        let tee = (vttbr >> 48) as usize - 1;
        assert_eq!(
            vttbr << 16 >> 16,
            self.tee(tee).space.root().0,
            "another VM's tables"
        );
        let entered = Entered {
            tee,
            thread: usize::from(saved.identity as u8),
            is_mid_call: saved.pc < PRIVATE,
            has_guests_registers: saved.x[7] == GUESTS_MARK,
        };
        // Only OP-TEE's own binary runs during the boot. It answers with its table of entries.
        let exit = self.wait(Wait::InTee(entered)).unwrap_or(TeeExit {
            registers: [OPTEE_IS_DONE[0], PRIVATE, 0, 0, 0, 0, 0],
            ..TeeExit::of(Syndrome::of_class(class::SMC64))
        });
        saved.x[..7].copy_from_slice(&exit.registers);
        saved.x[7] = 0;
        saved.pc = if self.is_return(tee, &exit) {
            PRIVATE
        } else {
            MID_CALL
        };
        self.world().fault = exit.fault;
        exit.syndrome
    }
}

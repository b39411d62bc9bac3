//! Runs a function at EL1, behind `ravelin-stage2`.

use core::arch::asm;

use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Memory, Mmu};

use crate::board::GUEST_RAM;

const CODE: u64 = 0x8_0000;
/// 39 address bits, starting at level 1.
const VTCR: u64 = 1 << 31 | 1 << 6 | 25;
/// A 64-bit guest, with stage 2 on and FIQs taken to EL2.
const HCR: u64 = 1 << 31 | 1 << 3 | 1;
const EL1_ALL_MASKED: u64 = 0x3c5;
const FIQ_VECTOR: u64 = 2;
const HYPERCALL: u64 = 0x16;
const DATA_ABORT: u64 = 0x24;
const HAS_SYNDROME: u64 = 1 << 24;
const IS_WRITE: u64 = 1 << 6;

struct Tlb;

impl Mmu for Tlb {
    fn invalidate(&self) {
        // SAFETY: it only drops cached translations.
        unsafe { asm!("dsb ishst", "tlbi vmalls12e1is", "dsb ish", "isb") }
    }
}

static SPACE: AddressSpace<Tlb, 12> = AddressSpace::new(Tlb);

fn map(start: u64, length: u64, memory: Memory, permissions: Permissions) {
    let (guest, host) = (GuestAddress(start), HostAddress(start));
    SPACE
        .edit_unlocked()
        .map(guest, length, host, memory, permissions)
        .unwrap();
}

pub fn start() {
    map(CODE, CODE, Memory::Normal, Permissions::READ_EXECUTE);
    let length = GUEST_RAM.end - GUEST_RAM.start;
    map(
        GUEST_RAM.start,
        length,
        Memory::Normal,
        Permissions::READ_WRITE,
    );
    set!("vtcr_el2", VTCR);
    set!("vttbr_el2", SPACE.root().0);
    set!("hcr_el2", HCR);
}

/// Gives the guest a page, or makes its accesses trap.
pub fn pass_through(page: u64, passes: bool) {
    SPACE
        .edit_unlocked()
        .unmap(GuestAddress(page), PAGE_SIZE)
        .unwrap();
    if passes {
        map(page, PAGE_SIZE, Memory::Device, Permissions::READ_WRITE);
    }
}

/// The guest's RAM, as its tables describe it.
pub struct Ram;

impl GuestMemory for Ram {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        SPACE.all(start, length, |_, mapping| {
            mapping.memory == Memory::Normal && mapping.permissions.contains(access.into())
        })
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        if !self.allows(start, into.len() as u64, Access::Read) {
            return Err(Denied);
        }
        // SAFETY: it is the guest's RAM, and the guest is stopped.
        unsafe {
            into.as_mut_ptr()
                .copy_from(start.0 as *const u8, into.len())
        };
        Ok(())
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        Err(Denied)
    }
}

pub type Program = extern "C" fn(u64) -> u64;

/// Why a guest stopped. An offset is within the page.
pub enum Exit {
    Read(u32),
    Write(u32, u32),
    Fiq,
    Call,
}

/// A guest's registers, as entry.S lays them out.
#[repr(C)]
pub struct Guest {
    pub x: [u64; 31],
    stack: u64,
    pc: u64,
    state: u64,
}

unsafe extern "C" {
    fn enter(guest: &mut Guest) -> u64;
    fn finished();
}

impl Guest {
    /// Each `number` has a stack of its own.
    pub fn new(number: u64, program: Program, argument: u64) -> Self {
        let mut x = [0; 31];
        (x[0], x[30]) = (argument, finished as *const () as u64);
        Self {
            x,
            stack: GUEST_RAM.end - (number << 16),
            pc: program as *const () as u64,
            state: EL1_ALL_MASKED,
        }
    }

    /// Runs it to its next exit, which `handle` answers. Returns its result once it has finished.
    pub fn step(&mut self, handle: impl FnOnce(Exit) -> u32) -> Option<u64> {
        // SAFETY: stage 2 keeps the guest from this program's data and stack.
        if unsafe { enter(self) } == FIQ_VECTOR {
            handle(Exit::Fiq);
            return None;
        }
        let syndrome = get!("esr_el2");
        match syndrome >> 26 {
            HYPERCALL if syndrome as u16 == 1 => return Some(self.x[0]),
            HYPERCALL => _ = handle(Exit::Call),
            DATA_ABORT if syndrome & HAS_SYNDROME != 0 => {
                let offset = (get!("far_el2") % PAGE_SIZE) as u32;
                let mut zero = 0;
                let register = self
                    .x
                    .get_mut((syndrome >> 16) as usize % 32)
                    .unwrap_or(&mut zero);
                match syndrome & IS_WRITE {
                    0 => *register = handle(Exit::Read(offset)).into(),
                    _ => _ = handle(Exit::Write(offset, *register as u32)),
                }
                self.pc += 4;
            }
            _ => panic!("guest exception {syndrome:#x} at {:#x}", self.pc),
        }
        None
    }
}

/// Runs a guest to its end.
pub fn run(program: Program, argument: u64, mut handle: impl FnMut(Exit) -> u32) -> u64 {
    let mut guest = Guest::new(0, program, argument);
    loop {
        if let Some(result) = guest.step(&mut handle) {
            return result;
        }
    }
}

//! The state of one guest or task. A restart resets all of it.

use ravelin_cap_ipc::{Error, Handle, Message, Resource};
use ravelin_tz_platform::{Platform, Range};
use ravelin_tz_sdk::abi::MAX_MAPPINGS;

use crate::arch::{Arch, CACHED_RAM, UNCACHED_RAM};
use crate::buffer::Buffer;
use crate::frame::Frame;
use crate::guest_gic::GuestGic;

/// What nearly every trap needs. The size is a power of two, to make indexing one instruction.
#[derive(Clone, Copy, Default, Hash)]
#[repr(C, align(128))]
pub struct Partition {
    pub frame: Frame,
    pub is_guest: bool,
    /// It is loading or may have an event, so it cannot simply resume.
    pub has_pending_work: bool,
    /// How many more calls it may make in this cycle.
    pub calls_left: u32,
    /// Ticks for which the watchdog has seen it stuck.
    pub stuck_for: u32,
    pub readable: Range,
    pub writable: Range,
    /// Adding this turns its addresses into the kernel's, as of its last call.
    address_offset: u32,
    /// Where the call in progress receives.
    pub receive_buffer: Buffer,
    /// A task's TPIDRURW, while another task's is in the processor.
    pub thread_register: u32,
}

impl Partition {
    /// Chooses the view of a guest's RAM that is coherent with the guest's own.
    #[inline(always)]
    pub fn choose_view(&mut self, ram: u32) {
        let view = match self.frame.guest_is_cached() {
            true => CACHED_RAM,
            false => UNCACHED_RAM,
        };
        self.address_offset = view.wrapping_sub(ram);
    }

    /// Checks the bytes that its call sends.
    #[inline(always)]
    pub fn send_buffer(&self) -> Result<Buffer, Error> {
        let wanted = Range::new(self.frame.r[3], self.frame.r[4] & 0xffff);
        Buffer::check(wanted, self.readable, self.address_offset)
    }

    /// Checks and remembers the buffer that its call receives into. That is never a mapping, so
    /// nobody can take it away during a wait.
    #[inline(always)]
    pub fn accept_receive_buffer(&mut self) -> Result<(), Error> {
        let wanted = Range::new(self.frame.r[5], self.frame.r[4] >> 16);
        self.receive_buffer = Buffer::check(wanted, self.writable, self.address_offset)?;
        Ok(())
    }

    /// Ends its call with a message. It is the current partition.
    #[inline(always)]
    pub fn deliver(&mut self, arch: &mut impl Arch, message: &Message) {
        let [_, r1, r2, r3, r4, ..] = &mut self.frame.r;
        (*r1, *r2) = (message.payload().len() as u32, message.sender.0);
        (*r3, *r4) = (message.reply.0, message.granted.0);
        arch.write(self.receive_buffer, message.payload());
    }

    /// Ends its call with an error.
    #[inline(always)]
    pub fn fail(&mut self, error: Error) {
        self.frame.r[0] = error.code() as u32;
    }
}

/// An object that a partition has mapped, and the capability that it used.
#[derive(Clone, Copy, Hash)]
pub struct Mapping {
    pub handle: Handle,
    pub resource: Resource,
}

type Timers<A> = <<A as Arch>::Board as Platform>::Timers;

/// The rest of a partition's state, which calls between tasks do not touch.
#[derive(Clone, Hash)]
#[repr(C)]
pub struct Context<A: Arch> {
    pub timers: Timers<A>,
    pub gic: GuestGic,
    pub registers: A::GuestRegisters,
    /// How many bytes of its memory are ready, until all are.
    pub loaded: Option<u32>,
    /// Its event handler's address, or 0.
    pub handler: u32,
    /// The capability that it set the handler with.
    pub gate: Handle,
    /// For a task, the index is also the slot of the window.
    pub mappings: [Option<Mapping>; MAX_MAPPINGS],
    /// Out of date while the partition owns the FPU.
    pub fpu: A::FpuRegisters,
    /// What a task's handler interrupted.
    pub interrupted: Option<(Frame, A::FpuRegisters)>,
}

impl<A: Arch> Context<A> {
    #[inline(never)]
    pub fn new(timer_interrupts: u32) -> Self {
        Self {
            timers: Default::default(),
            gic: GuestGic::new::<A::Gic>(timer_interrupts),
            registers: Default::default(),
            loaded: Some(0),
            handler: 0,
            gate: Handle::NONE,
            fpu: Default::default(),
            interrupted: None,
            mappings: [None; MAX_MAPPINGS],
        }
    }
}

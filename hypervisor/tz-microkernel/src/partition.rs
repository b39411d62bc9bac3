//! One guest or task, and the checks on the memory that it names.

use core::{ptr, slice};

use ravelin_cap_ipc::{Error, Handle, Message, Resource};
use ravelin_tz_platform::{Range, TimerState};
use ravelin_tz_sdk::abi::MAX_MAPPINGS;

use crate::arch::{Frame, Private, Shared, mmu};
use crate::guest_gic::GuestGic;

/// What nearly every trap needs. The size is a power of two, to make indexing one instruction.
#[repr(C, align(128))]
pub struct Partition {
    pub frame: Frame,
    pub is_guest: bool,
    /// It is loading or has an event, so it cannot simply resume.
    pub needs_attention: bool,
    pub calls_left: u32,
    /// Ticks for which the watchdog has seen it stuck.
    pub stuck: u32,
    pub readable: Range,
    pub writable: Range,
    /// What turns its addresses into the kernel's, as of its last call.
    pub view: u32,
    /// Where the call in progress receives, in the kernel's addresses.
    buffer: Range,
    pub root: u32,
    pub thread_register: u32,
}

impl Partition {
    // SAFETY: it holds only integers and flags, for which zero is valid.
    pub const EMPTY: Self = unsafe { core::mem::zeroed() };

    /// Chooses the view of a guest's RAM that is coherent with the guest's own.
    #[inline(always)]
    pub fn choose_view(&mut self, ram: u32) {
        let cached = self.frame.guest_is_cached();
        let window = if cached {
            mmu::CACHED_RAM
        } else {
            mmu::UNCACHED_RAM
        };
        self.view = window.wrapping_sub(ram);
    }

    /// The bytes that its call sends.
    ///
    /// # Safety
    /// The partition must be the current one for as long as the result lives. A bus master can
    /// change the bytes, so copy them before looking.
    #[inline(always)]
    pub unsafe fn sent<'a>(&self) -> Result<&'a [u8], Error> {
        let (start, size) = (self.frame.r[3], self.frame.r[4] & 0xffff);
        if size == 0 {
            return Ok(&[]);
        }
        if !self.readable.holds(start, size) {
            return Err(Error::BadAddress);
        }
        let start = ptr::with_exposed_provenance(start.wrapping_add(self.view) as usize);
        // SAFETY: it is the partition's own memory, which is mapped while it is current.
        Ok(unsafe { slice::from_raw_parts(start, size as usize) })
    }

    /// Checks and remembers the buffer that its call receives into. That is never a mapping, so
    /// nobody can take it away during a wait.
    #[inline(always)]
    pub fn accept_buffer(&mut self) -> Result<usize, Error> {
        let (start, size) = (self.frame.r[5], self.frame.r[4] >> 16);
        if size != 0 && !self.writable.holds(start, size) {
            return Err(Error::BadAddress);
        }
        self.buffer = Range::new(start.wrapping_add(self.view), size);
        Ok(size as usize)
    }

    /// Copies as much as fits to the accepted buffer.
    ///
    /// # Safety
    /// The partition must be the current one.
    #[inline(always)]
    pub unsafe fn fill_buffer(&mut self, bytes: &[u8]) {
        let size = bytes.len().min(self.buffer.size as usize);
        let start = ptr::with_exposed_provenance_mut(self.buffer.start as usize);
        // SAFETY: `accept_buffer` checked the range, and it holds none of the kernel's memory.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, size) };
    }

    /// Ends its call with a message.
    ///
    /// # Safety
    /// The partition must be the current one.
    #[inline(always)]
    pub unsafe fn deliver(&mut self, message: &Message) {
        let [_, r1, r2, r3, r4, ..] = &mut self.frame.r;
        (*r1, *r2) = (message.payload().len() as u32, message.sender.0);
        (*r3, *r4) = (message.reply.0, message.granted.0);
        // SAFETY: the caller's promise is the same.
        unsafe { self.fill_buffer(message.payload()) };
    }

    /// Ends its call with an error.
    #[inline(always)]
    pub fn fail(&mut self, error: Error) {
        self.frame.r[0] = error.code() as u32;
    }
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub handle: Handle,
    pub resource: Resource,
}

/// The rest of a partition's state, which a restart resets.
pub struct Details {
    /// How much of its memory is ready, until all is.
    pub loaded: Option<u32>,
    /// Its event handler, or 0.
    pub handler: u32,
    /// The capability that it set the handler with.
    pub gate: Handle,
    /// What a task's handler interrupted.
    pub interrupted: Option<Frame>,
    pub mappings: [Option<Mapping>; MAX_MAPPINGS],
    pub shared: Shared,
    pub private: Private,
    pub gic: GuestGic,
    pub timers: TimerState,
}

impl Details {
    #[inline(never)]
    pub fn at_reset() -> Self {
        Self {
            loaded: Some(0),
            handler: 0,
            gate: Handle::NONE,
            interrupted: None,
            mappings: [None; MAX_MAPPINGS],
            shared: Shared::default(),
            private: Private::at_reset(),
            gic: GuestGic::at_reset(),
            timers: TimerState::default(),
        }
    }
}

//! A message as its receiver sees it.

use core::hash::{Hash, Hasher};

use crate::{Handle, MAX_MESSAGE};

/// Who sent a message: a partition's number, or one of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Sender(pub u32);

impl Sender {
    /// Some partition: the port is not privileged.
    pub const HIDDEN: Self = Self(u32::MAX);
    /// The kernel. The payload is the notice's number, as a little-endian `u32`.
    pub const KERNEL: Self = Self(u32::MAX - 1);
}

/// A message.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(C)]
pub struct Message {
    /// Who sent it.
    pub sender: Sender,
    /// A capability for one answer, or [`Handle::NONE`].
    pub reply: Handle,
    /// A capability that came with it, or [`Handle::NONE`].
    pub granted: Handle,
    length: usize,
    bytes: [u8; MAX_MESSAGE],
}

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.sender, self.reply, self.granted, self.payload()).hash(state);
    }
}

impl Message {
    pub(crate) const EMPTY: Self = Self {
        sender: Sender(0),
        reply: Handle::NONE,
        granted: Handle::NONE,
        length: 0,
        bytes: [0; MAX_MESSAGE],
    };

    /// Its bytes.
    #[inline(always)]
    pub fn payload(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    #[inline(never)]
    pub(crate) fn fill(&mut self, sender: Sender, reply: Handle, granted: Handle, payload: &[u8]) {
        self.fill_inline(sender, reply, granted, payload);
    }

    #[inline(always)]
    pub(crate) fn fill_inline(
        &mut self,
        sender: Sender,
        reply: Handle,
        granted: Handle,
        payload: &[u8],
    ) {
        (self.sender, self.reply, self.granted) = (sender, reply, granted);
        self.length = payload.len();
        self.bytes[..payload.len()].copy_from_slice(payload);
    }
}

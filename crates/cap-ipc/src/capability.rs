//! What a capability is made of.

use core::ops::BitOr;

/// A partition's name for one of its capabilities. It means nothing in another partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Handle(pub u32);

impl Handle {
    /// Never a capability.
    pub const NONE: Self = Self(0);

    /// Marks a reply capability. The bits below number the slot, and those above count its uses.
    pub(crate) const REPLY: u32 = 1 << 7;
    const GENERATION: u32 = 1 << 8;

    /// The handle for the next use of the slot whose last handle was `self`.
    #[inline(always)]
    pub(crate) fn successor(self, slot: u32) -> Self {
        let generation = (self.0 & !(Self::GENERATION - 1)).wrapping_add(Self::GENERATION);
        Self(generation.max(Self::GENERATION) | slot)
    }

    /// Whether it has the form of a reply capability, which answers one request.
    #[inline(always)]
    pub fn is_reply(self) -> bool {
        self.0 & Self::REPLY != 0
    }
}

/// Names one grant, to revoke it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct GrantId(pub u32);

impl GrantId {
    /// Every grant made from a capability.
    pub const ALL: Self = Self(0);
}

/// A set of things that a capability allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Rights(pub u32);

impl Rights {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// Send to a port.
    pub const SEND: Self = Self(1 << 0);
    /// Receive from a port. Only its owner has this, and it cannot be granted.
    pub const RECEIVE: Self = Self(1 << 1);
    /// Pass the capability on.
    pub const GRANT: Self = Self(1 << 2);
    /// Take back what was passed on.
    pub const REVOKE: Self = Self(1 << 3);
    /// Read memory or a device.
    pub const READ: Self = Self(1 << 4);
    /// Write memory or a device.
    pub const WRITE: Self = Self(1 << 5);
    /// Operate a lock, a gate or another object.
    pub const USE: Self = Self(1 << 6);
    /// Make an interrupt preempt other partitions.
    pub const CRITICAL: Self = Self(1 << 7);

    /// Whether every right in `other` is in `self`.
    #[inline(always)]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// An object that the kernel defines, such as memory or a device. The fields mean what it likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Resource {
    /// What it is.
    pub kind: u8,
    /// Whose it is.
    pub owner: u8,
    /// Its extent.
    pub count: u16,
    /// Its address or number.
    pub start: u32,
}

/// What a capability refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(u8)]
pub enum Object {
    /// A port, by number.
    Port(u8),
    /// A lock, by number.
    Lock(u8),
    /// The holder's event gate.
    Gate,
    /// Something of the kernel's.
    Resource(Resource),
}

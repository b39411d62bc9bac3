//! Handles, and the sets of them that commands accept.

use crate::PCR_COUNT;
use crate::code::{Code, Result, require};
use crate::wire::Reader;

pub(crate) const OWNER: u32 = 0x4000_0001;
pub(crate) const NULL: u32 = 0x4000_0007;
pub(crate) const PASSWORD: u32 = 0x4000_0009;
pub(crate) const LOCKOUT: u32 = 0x4000_000a;
pub(crate) const ENDORSEMENT: u32 = 0x4000_000b;
pub(crate) const PLATFORM: u32 = 0x4000_000c;
pub(crate) const PLATFORM_NV: u32 = 0x4000_000d;

pub(crate) const FIRST_INDEX: u32 = 0x0100_0000;
pub(crate) const FIRST_HMAC_SESSION: u32 = 0x0200_0000;
pub(crate) const FIRST_POLICY_SESSION: u32 = 0x0300_0000;
pub(crate) const FIRST_PERMANENT: u32 = 0x4000_0000;
pub(crate) const FIRST_TRANSIENT: u32 = 0x8000_0000;
pub(crate) const FIRST_PERSISTENT: u32 = 0x8100_0000;
pub(crate) const FIRST_PLATFORM_PERSISTENT: u32 = 0x8180_0000;

/// How many objects and sequences can be loaded.
pub(crate) const OBJECT_SLOTS: usize = 16;
/// How many sessions can exist, loaded or saved.
pub(crate) const SESSION_SLOTS: usize = 64;

/// The first handle of the same type.
pub(crate) fn range_of(handle: u32) -> u32 {
    handle & 0xff00_0000
}

/// A handle's place among those of its type.
pub(crate) fn slot(handle: u32) -> usize {
    (handle & 0x00ff_ffff) as usize
}

bitflags::bitflags! {
    /// A set of handles: one of the specification's interface types.
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Handles: u16 {
        const PCR = 1;
        const INDEX = 1 << 1;
        const HMAC_SESSION = 1 << 2;
        const POLICY_SESSION = 1 << 3;
        const TRANSIENT = 1 << 4;
        const PERSISTENT = 1 << 5;
        const OWNER = 1 << 6;
        const NULL = 1 << 7;
        const PASSWORD = 1 << 8;
        const LOCKOUT = 1 << 9;
        const ENDORSEMENT = 1 << 10;
        const PLATFORM = 1 << 11;
        const PLATFORM_NV = 1 << 12;
    }
}

impl Handles {
    pub const OBJECT: Self = Self::TRANSIENT.union(Self::PERSISTENT);
    pub const SESSION: Self = Self::HMAC_SESSION.union(Self::POLICY_SESSION);
    pub const CONTEXT: Self = Self::SESSION.union(Self::TRANSIENT);
    pub const PROVISION: Self = Self::OWNER.union(Self::PLATFORM);
    pub const HIERARCHY: Self = Self::PROVISION.union(Self::ENDORSEMENT);
    pub const AUTHORITY: Self = Self::HIERARCHY.union(Self::LOCKOUT);
    pub const CLEAR: Self = Self::PLATFORM.union(Self::LOCKOUT);
    pub const NV_AUTH: Self = Self::PROVISION.union(Self::INDEX);
    pub const PARENT: Self = Self::OBJECT.union(Self::HIERARCHY);
    pub const ENTITY: Self =
        (Self::PARENT.union(Self::LOCKOUT).union(Self::INDEX)).union(Self::PCR);

    pub const fn or_null(self) -> Self {
        self.union(Self::NULL)
    }

    pub fn has(self, handle: u32) -> bool {
        self.intersects(match (range_of(handle), handle) {
            (0, ..PCR_COUNT) => Self::PCR,
            (FIRST_INDEX, _) => Self::INDEX,
            (FIRST_HMAC_SESSION, _) if slot(handle) < SESSION_SLOTS => Self::HMAC_SESSION,
            (FIRST_POLICY_SESSION, _) if slot(handle) < SESSION_SLOTS => Self::POLICY_SESSION,
            (FIRST_TRANSIENT, _) if slot(handle) < OBJECT_SLOTS => Self::TRANSIENT,
            (FIRST_PERSISTENT, _) => Self::PERSISTENT,
            (_, OWNER) => Self::OWNER,
            (_, NULL) => Self::NULL,
            (_, PASSWORD) => Self::PASSWORD,
            (_, LOCKOUT) => Self::LOCKOUT,
            (_, ENDORSEMENT) => Self::ENDORSEMENT,
            (_, PLATFORM) => Self::PLATFORM,
            (_, PLATFORM_NV) => Self::PLATFORM_NV,
            _ => Self::empty(),
        })
    }

    pub fn read(self, reader: &mut Reader) -> Result<u32> {
        let handle = reader.u32()?;
        require(self.has(handle), Code::VALUE).map(|()| handle)
    }
}

/// `TPMI_RH_HIERARCHY+`.
pub(crate) fn read_hierarchy(reader: &mut Reader) -> Result<u32> {
    Handles::HIERARCHY.or_null().read(reader)
}

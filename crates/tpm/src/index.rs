//! An NV index: its public area, its data, and who may use it.

use alloc::vec::Vec;

use crate::Secret;
use crate::code::{Code, Result, require};
use crate::handle::{Handles, OWNER, PLATFORM};
use crate::hash::Hash;
use crate::wire::{MAX_BUFFER, Reader, Writer, written};

/// The most bytes in one index.
pub(crate) const MAX_INDEX_SIZE: usize = 2048;

bitflags::bitflags! {
    /// `TPMA_NV`.
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Flags: u32 {
        const PLATFORM_WRITE = 1;
        const OWNER_WRITE = 1 << 1;
        const AUTH_WRITE = 1 << 2;
        const POLICY_WRITE = 1 << 3;
        const TYPE = 0xf << 4;
        const POLICY_DELETE = 1 << 10;
        const WRITE_LOCKED = 1 << 11;
        const WRITE_ALL = 1 << 12;
        const WRITE_DEFINE = 1 << 13;
        const WRITE_ST_CLEAR = 1 << 14;
        const GLOBAL_LOCK = 1 << 15;
        const PLATFORM_READ = 1 << 16;
        const OWNER_READ = 1 << 17;
        const AUTH_READ = 1 << 18;
        const POLICY_READ = 1 << 19;
        const NO_DA = 1 << 25;
        const ORDERLY = 1 << 26;
        const CLEAR_ST_CLEAR = 1 << 27;
        const READ_LOCKED = 1 << 28;
        const WRITTEN = 1 << 29;
        const PLATFORM_CREATE = 1 << 30;
        const READ_ST_CLEAR = 1 << 31;
    }
}

/// `TPM_NT`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Ordinary,
    Counter,
    Bits,
    Extend,
    PinFail,
    PinPass,
    Unknown,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Index {
    pub handle: u32,
    pub hash: Hash,
    pub flags: Flags,
    pub policy: Vec<u8>,
    pub auth: Secret,
    /// Always of the index's size.
    pub data: Secret,
}

impl Index {
    /// Reads a `TPM2B_NV_PUBLIC`, as an index that is erased and has no password.
    pub fn read_public(reader: &mut Reader) -> Result<Self> {
        reader.nested(|reader| {
            let (handle, hash) = (Handles::INDEX.read(reader)?, Hash::read(reader)?);
            let flags = Flags::from_bits(reader.u32()?).ok_or(Code::RESERVED_BITS)?;
            let (policy, size) = (reader.digest()?.to_vec(), reader.u16()?.into());
            require(size <= MAX_INDEX_SIZE, Code::SIZE)?;
            Ok(Self {
                handle,
                hash,
                flags,
                policy,
                auth: Secret::default(),
                data: alloc::vec![0xff; size].into(),
            })
        })
    }

    /// `TPMS_NV_PUBLIC`.
    pub fn public(&self) -> Vec<u8> {
        written(|out| {
            out.u32(self.handle).u16(self.hash as u16);
            out.u32(self.flags.bits()).sized(&self.policy);
            out.u16(self.data.len() as u16);
        })
    }

    pub fn name(&self) -> Vec<u8> {
        self.hash.tagged(&[&self.public()])
    }

    pub fn is(&self, flags: Flags) -> bool {
        self.flags.contains(flags)
    }

    pub fn kind(&self) -> Type {
        match (self.flags & Flags::TYPE).bits() >> 4 {
            0 => Type::Ordinary,
            1 => Type::Counter,
            2 => Type::Bits,
            4 => Type::Extend,
            8 => Type::PinFail,
            9 => Type::PinPass,
            _ => Type::Unknown,
        }
    }

    pub fn is_pin(&self) -> bool {
        matches!(self.kind(), Type::PinFail | Type::PinPass)
    }

    /// The value of an eight-byte index, once it has one.
    pub fn number(&self) -> Option<u64> {
        let number = Reader(&self.data).u64().ok();
        number.filter(|_| self.is(Flags::WRITTEN))
    }

    /// A PIN index's count and limit.
    pub fn pin(&self) -> Option<(u32, u32)> {
        let number = self.number().filter(|_| self.is_pin())?;
        Some(((number >> 32) as u32, number as u32))
    }

    /// The caller has checked that the data fits.
    pub fn put(&mut self, offset: usize, data: &[u8]) {
        if !self.is(Flags::WRITTEN) {
            // A PIN's limit that is left out must allow no tries.
            let is_zeroed = self.is(Flags::ORDERLY) || self.is_pin();
            self.data.fill(if is_zeroed { 0 } else { 0xff });
        }
        self.data[offset..][..data.len()].copy_from_slice(data);
        self.flags |= Flags::WRITTEN;
    }

    /// Checks a definition, which is `NV_DefineSpace`'s second parameter.
    pub fn check_definition(&self, by: u32) -> Result {
        use Flags as F;
        let [attributes, size] = [Code::ATTRIBUTES, Code::SIZE].map(|code| code.parameter(2));
        let has_any = |flags| self.flags.intersects(flags);
        let size_suits = match self.kind() {
            Type::Unknown => return Err(attributes),
            Type::Ordinary => true,
            Type::Extend => self.data.len() == self.hash.size(),
            _ => self.data.len() == 8,
        };
        require(size_suits, size)?;
        let type_suits = match self.kind() {
            Type::Counter => !self.is(F::CLEAR_ST_CLEAR),
            Type::PinFail if !self.is(F::NO_DA) => false,
            _ => !self.is_pin() || !has_any(F::AUTH_WRITE | F::GLOBAL_LOCK | F::WRITE_DEFINE),
        };
        let is_usable = has_any(F::PLATFORM_READ | F::OWNER_READ | F::AUTH_READ | F::POLICY_READ)
            && has_any(F::PLATFORM_WRITE | F::OWNER_WRITE | F::AUTH_WRITE | F::POLICY_WRITE)
            && !has_any(F::WRITTEN | F::WRITE_LOCKED | F::READ_LOCKED)
            && !self.is(F::CLEAR_ST_CLEAR | F::WRITE_DEFINE);
        require(type_suits && is_usable, attributes)?;
        let creator_suits = self.is(F::PLATFORM_CREATE) == (by == PLATFORM);
        require(creator_suits, Code::ATTRIBUTES.handle(1))?;
        require(!self.is(F::POLICY_DELETE) || by == PLATFORM, attributes)?;
        require(
            !self.is(F::WRITE_ALL) || self.data.len() <= MAX_BUFFER,
            size,
        )
    }

    fn check_user(&self, by: u32, owner: Flags, platform: Flags) -> Result {
        let is_allowed = match by {
            OWNER => self.is(owner),
            PLATFORM => self.is(platform),
            _ => by == self.handle,
        };
        require(is_allowed, Code::NV_AUTHORIZATION)
    }

    pub fn check_writer(&self, by: u32) -> Result {
        require(!self.is(Flags::WRITE_LOCKED), Code::NV_LOCKED)?;
        self.check_user(by, Flags::OWNER_WRITE, Flags::PLATFORM_WRITE)
    }

    pub fn check_reader(&self, by: u32) -> Result {
        require(!self.is(Flags::READ_LOCKED), Code::NV_LOCKED)?;
        self.check_user(by, Flags::OWNER_READ, Flags::PLATFORM_READ)?;
        require(self.is(Flags::WRITTEN), Code::NV_UNINITIALIZED)
    }

    fn is_volatile(&self) -> bool {
        let flags = Flags::CLEAR_ST_CLEAR | Flags::ORDERLY;
        self.flags.intersects(flags) && self.kind() != Type::Counter
    }

    /// Locks a value that lasts for one boot, since it may be an earlier boot's. Clearing it would
    /// let a client replay it.
    pub fn restart(&mut self) {
        if self.is_volatile() {
            self.flags |= Flags::READ_LOCKED | Flags::WRITE_LOCKED;
        }
    }

    /// Ends whatever lasts for one boot.
    pub fn reboot(&mut self) {
        self.flags -= Flags::READ_LOCKED;
        if self.is_volatile() {
            self.flags -= Flags::WRITTEN;
            self.data.fill(0xff);
        }
        if !self.is(Flags::WRITTEN | Flags::WRITE_DEFINE) {
            self.flags -= Flags::WRITE_LOCKED;
        }
    }
}

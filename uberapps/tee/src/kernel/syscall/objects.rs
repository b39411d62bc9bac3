//! What transient and persistent objects have in common: a key.

use alloc::vec::Vec;

use ravelin_optee_abi::object;
use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;

use super::call::Call;
use super::unsupported;
use crate::kernel::ta::Object;
use crate::kernel::user::{self, Buffer};
use crate::key::{Attribute, Key, MAX_ATTRIBUTE_SIZE, MAX_ATTRIBUTES};
use crate::machine::Machine;

/// Copies in an array of attributes.
pub fn attributes<M: Machine>([address, count]: [u64; 2]) -> Result<Vec<Attribute>> {
    if count > MAX_ATTRIBUTES as u64 {
        return Err(Error::BAD_PARAMETERS);
    }
    let read = |index: u64| {
        let offset = index * size_of::<object::Attribute>() as u64;
        let object::Attribute { a, b, id, .. } = user::get::<M, _>(address.wrapping_add(offset))?;
        let bytes = match id & object::ATTR_FLAG_VALUE {
            0 => Buffer(a, b).to_vec::<M>(MAX_ATTRIBUTE_SIZE)?,
            _ => [a as u32, b as u32].as_bytes().to_vec().into(),
        };
        Ok(Attribute { id, bytes })
    };
    (0..count).map(read).collect()
}

impl<M: Machine> Call<'_, M> {
    pub(super) fn allocate_object(&mut self, kind: u32, max_size: u32, handle_at: u64) -> Result {
        self.ta.objects.check_room::<M>()?;
        let key = Key::new(kind, max_size)
            .inspect_err(|&error| unsupported::log_key(self.ta, kind, max_size, error))?;
        let object = Object { key, stream: None };
        user::put::<M>(handle_at, self.ta.objects.insert(object))
    }

    pub(super) fn transient(&mut self, handle: u64) -> Result<&mut Key> {
        match self.ta.objects.get(handle)? {
            Object { key, stream: None } => Ok(key),
            _ => Err(Error::BAD_PARAMETERS),
        }
    }

    /// A transient object's key, which is about to take more memory.
    pub(super) fn key_to_fill(&mut self, handle: u64) -> Result<&mut Key> {
        M::check_headroom()?;
        self.transient(handle)
    }

    pub(super) fn copy_object(&mut self, to: u64, from: u64) -> Result {
        let source = self.ta.objects.get(from)?.key().clone();
        self.key_to_fill(to)?.copy_from(&source)
    }

    pub(super) fn attribute(
        &mut self,
        handle: u64,
        id: u32,
        address: u64,
        length_at: u64,
    ) -> Result {
        let key = self.ta.objects.get(handle)?.key();
        if id & object::ATTR_FLAG_PUBLIC == 0 && key.usage & object::USAGE_EXTRACTABLE == 0 {
            return Err(Error::BAD_PARAMETERS);
        }
        let bytes = key.attribute(id)?;
        user::write::<M>(
            user::claim::<M>([address, length_at], bytes.len() as u64)?.0,
            bytes,
        )
    }
}

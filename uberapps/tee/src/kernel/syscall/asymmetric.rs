//! The system calls that do arithmetic on keys: making them, signing, encrypting and deriving.

use ravelin_optee_abi::{Error, Result, object};

use super::call::Call;
use super::objects::attributes;
use crate::kernel::user::{self, Buffer, Output};
use crate::key::{Key, MAX_ATTRIBUTE_SIZE};
use crate::machine::Machine;

/// The address and length of an array of attributes.
type Array = [u64; 2];

impl<M: Machine> Call<'_, M> {
    pub(super) fn populate_key(&mut self, handle: u64, parts: Array) -> Result {
        let mut populate = || self.key_to_fill(handle)?.populate(attributes::<M>(parts)?);
        match parts {
            // A symmetric key is only copied.
            [_, 1] => populate(),
            _ => M::with_key_workspace(&mut populate),
        }
    }

    pub(super) fn generate_key(&mut self, handle: u64, size: u32, parameters: Array) -> Result {
        let random = &self.context.services.random;
        M::with_key_workspace(&mut || {
            self.key_to_fill(handle)?
                .generate(size, &attributes::<M>(parameters)?, &mut |bytes| {
                    random.fill(bytes)
                })
        })
    }

    /// Signs, encrypts or decrypts.
    pub(super) fn operate(
        &mut self,
        handle: u64,
        parameters: Array,
        input: Buffer,
        output: Output,
    ) -> Result {
        let random = &self.context.services.random;
        M::with_key_workspace(&mut || {
            let (operation, key) = self.keyed(handle)?;
            let key = key.ok_or(Error::BAD_STATE)?;
            // Callers ask for a signature's length first, which should not cost a signature.
            if let Some(length) = operation.signature_length(key)? {
                user::claim::<M>(output, length as u64)?;
            }
            let (parameters, input) =
                (attributes::<M>(parameters)?, input.to_vec::<M>(usize::MAX)?);
            let result =
                operation.operate(key, &parameters, &input, &mut |bytes| random.fill(bytes))?;
            user::write::<M>(user::claim::<M>(output, result.len() as u64)?.0, &result)
        })
    }

    pub(super) fn verify(
        &mut self,
        handle: u64,
        parameters: Array,
        message: Buffer,
        signature: Buffer,
    ) -> Result {
        if signature.1 > MAX_ATTRIBUTE_SIZE as u64 {
            return Err(Error::SIGNATURE_INVALID);
        }
        M::with_key_workspace(&mut || {
            let (operation, key) = self.keyed(handle)?;
            operation.verify(
                key.ok_or(Error::BAD_STATE)?,
                &attributes::<M>(parameters)?,
                &message.to_vec::<M>(usize::MAX)?,
                &signature.to_vec::<M>(MAX_ATTRIBUTE_SIZE)?,
            )
        })
    }

    pub(super) fn derive(&mut self, handle: u64, parameters: Array, into: u64) -> Result {
        M::with_key_workspace(&mut || {
            if let Some(ephemeral) = self.second_key(handle)? {
                return self.agree(handle, &ephemeral, parameters, into);
            }
            let (operation, key) = self.keyed(handle)?;
            let secret =
                operation.derive(key.ok_or(Error::BAD_STATE)?, &attributes::<M>(parameters)?)?;
            self.transient(into)?.receive(&secret)
        })
    }

    /// SM2's key exchange.
    fn agree(&mut self, handle: u64, ephemeral: &Key, parameters: Array, into: u64) -> Result {
        // OP-TEE takes the object's size in bits as a number of bytes, and TAs expect that.
        let length = self.transient(into)?.max_size as usize;
        let (operation, key) = self.keyed(handle)?;
        let keys = [key.ok_or(Error::BAD_STATE)?, ephemeral];
        let (secret, confirmation) =
            operation.agree(keys, &attributes::<M>(parameters)?, length)?;
        let [address, count] = parameters;
        for offset in (0..count).map(|index| index * size_of::<object::Attribute>() as u64) {
            let object::Attribute { a, b, id, .. } =
                user::get::<M, _>(address.wrapping_add(offset))?;
            if id == object::ATTR_SM2_KEP_CONFIRMATION_OUT {
                if b < confirmation.len() as u64 {
                    return Err(Error::BAD_PARAMETERS);
                }
                user::write::<M>(a, &confirmation)?;
            }
        }
        self.transient(into)?.receive(&secret)
    }
}

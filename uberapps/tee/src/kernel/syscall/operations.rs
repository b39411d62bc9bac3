//! Cryptographic operations: moving a TA's bytes through [`operation`].

use ravelin_optee_abi::algorithm::AES_CCM;
use ravelin_optee_abi::{Error, Result};

use super::call::Call;
use super::unsupported;
use crate::crypto::Hash;
use crate::kernel::account::Resource;
use crate::kernel::ta::Operation;
use crate::kernel::user::{self, Buffer, Output};
use crate::key::Key;
use crate::machine::Machine;
use crate::operation;

const MAX_NONCE_SIZE: usize = 1024;
const MAX_TAG_SIZE: usize = 16;
/// The most that ends a message with stolen ciphertext. OP-TEE's library passes two blocks at most.
const MAX_TAIL_SIZE: usize = 1024;

impl<M: Machine> Call<'_, M> {
    pub(super) fn allocate_operation(
        &mut self,
        algorithm: u32,
        mode: u32,
        keys: [u64; 2],
        handle_at: u64,
    ) -> Result {
        self.ta.operations.check_room::<M>()?;
        let kind = match keys[0] {
            0 => None,
            handle => Some(self.transient(handle)?.kind),
        };
        let state = operation::Operation::new(algorithm, mode, kind)
            .inspect_err(|&error| unsupported::log_algorithm(self.ta, algorithm, error))?;
        let account = self.ta.program.space.account();
        let message = (algorithm == AES_CCM).then(|| (0, account.empty_charge(Resource::Memory)));
        user::put::<M>(
            handle_at,
            self.ta.operations.insert(Operation {
                state,
                keys,
                message,
            }),
        )
    }

    pub(super) fn copy_operation(&mut self, to: u64, from: u64) -> Result {
        M::check_headroom()?;
        let mut length_in = |handle| {
            let message = &self.ta.operations.get(handle)?.message;
            Ok(message.as_ref().map_or(0, |(length, _)| *length))
        };
        let (old, new) = (length_in(to)?, length_in(from)?);
        // If the copy fails, the old message stays, and so must its charge.
        self.ta
            .operations
            .get(to)?
            .expect_message::<M>(old.max(new))?;
        let source = self.state(from)?.duplicate(M::try_vec)?;
        self.state(to)?.resume_from(source)?;
        self.ta.operations.get(to)?.expect_message::<M>(new)
    }

    pub(super) fn free_operation(&mut self, handle: u64) -> Result {
        for key in self.ta.operations.remove(handle)?.keys {
            let _ = self.ta.objects.remove(key);
        }
        Ok(())
    }

    fn state(&mut self, handle: u64) -> Result<&mut operation::Operation> {
        Ok(&mut self.ta.operations.get(handle)?.state)
    }

    /// An operation that is about to start, and its key.
    pub(super) fn keyed(
        &mut self,
        handle: u64,
    ) -> Result<(&mut operation::Operation, Option<&Key>)> {
        M::check_headroom()?;
        let Operation { state, keys, .. } = self.ta.operations.get(handle)?;
        let key = match keys[0] {
            0 => None,
            handle => Some(self.ta.objects.get(handle)?.key()),
        };
        Ok((state, key))
    }

    /// A copy of the second key, if the operation takes two.
    pub(super) fn second_key(&mut self, handle: u64) -> Result<Option<Key>> {
        let Operation { state, keys, .. } = self.ta.operations.get(handle)?;
        if !state.takes_two_keys() {
            return Ok(None);
        }
        M::check_headroom()?;
        Ok(Some(self.ta.objects.get(keys[1])?.key().clone()))
    }

    pub(super) fn start_hash(&mut self, handle: u64) -> Result {
        let (state, key) = self.keyed(handle)?;
        state.start_hash(key)
    }

    pub(super) fn update_hash(&mut self, handle: u64, message: Buffer) -> Result {
        let state = self.state(handle)?;
        if let Some(shake) = state.shake() {
            return message.visit::<M>(|_, chunk| shake.update(chunk));
        }
        let hash = state.hash()?;
        message.visit::<M>(|_, chunk| {
            hash.update(chunk);
            Ok(())
        })
    }

    pub(super) fn finish_hash(&mut self, handle: u64, message: Buffer, output: Output) -> Result {
        if let Some(shake) = self.state(handle)?.shake() {
            // It fills the whole buffer, and a later call goes on from there.
            let output = Buffer(output[0], user::get::<M, _>(output[1])?);
            message.visit::<M>(|_, chunk| shake.update(chunk))?;
            return output.fill::<M>(|_, chunk| {
                shake.read(chunk);
                Ok(())
            });
        }
        let output = user::claim::<M>(output, self.state(handle)?.hash()?.size() as u64)?;
        self.update_hash(handle, message)?;
        let hash = self.state(handle)?.hash()?;
        if !hash.can_finish() {
            return Err(Error::BAD_STATE);
        }
        user::write::<M>(output.0, hash.finish(&mut [0; Hash::MAX_SIZE]))
    }

    pub(super) fn start_cipher(&mut self, handle: u64, iv: Buffer) -> Result {
        let second = self.second_key(handle)?;
        let (state, key) = self.keyed(handle)?;
        let (key, iv) = (
            key.ok_or(Error::BAD_STATE)?,
            iv.to_vec::<M>(MAX_NONCE_SIZE)?,
        );
        match second {
            Some(second) => state.start_xts([key, &second], &iv),
            None => state.start_cipher(key, &iv),
        }
    }

    pub(super) fn update_cipher(&mut self, handle: u64, input: Buffer, output: Output) -> Result {
        let cipher = self.state(handle)?.cipher()?;
        input.transform::<M>(output, |chunk| cipher.update(chunk))
    }

    pub(super) fn finish_cipher(&mut self, handle: u64, input: Buffer, output: Output) -> Result {
        let state = self.state(handle)?;
        if !state.cipher()?.steals() {
            return self.update_cipher(handle, input, output);
        }
        let mut tail = input.to_vec::<M>(MAX_TAIL_SIZE)?;
        let output = user::claim::<M>(output, input.1)?;
        state.cipher()?.finish(&mut tail)?;
        state.stop();
        user::write::<M>(output.0, &tail)
    }

    pub(super) fn start_authenticated(
        &mut self,
        handle: u64,
        nonce: Buffer,
        tag_length: u64,
        lengths: [u64; 2],
    ) -> Result {
        let (state, key) = self.keyed(handle)?;
        state
            .start_authenticated(
                key.ok_or(Error::BAD_STATE)?,
                &nonce.to_vec::<M>(MAX_NONCE_SIZE)?,
                tag_length as usize,
                lengths,
                M::try_vec,
            )
            .inspect_err(|&error| unsupported::log_lengths(self.ta, error))?;
        let operation = self.ta.operations.get(handle)?;
        operation
            .expect_message::<M>(lengths[0].saturating_add(lengths[1]))
            .inspect_err(|_| operation.state.stop())
    }

    pub(super) fn update_header(&mut self, handle: u64, header: Buffer) -> Result {
        let cipher = self.state(handle)?.authenticated()?;
        header.visit::<M>(|_, chunk| cipher.update_header(chunk))
    }

    pub(super) fn update_payload(&mut self, handle: u64, input: Buffer, output: Output) -> Result {
        let cipher = self.state(handle)?.authenticated()?;
        input.transform::<M>(output, |chunk| cipher.update(chunk))
    }

    pub(super) fn seal(
        &mut self,
        handle: u64,
        input: Buffer,
        output: Output,
        tag: Output,
    ) -> Result {
        let tag = user::claim::<M>(
            tag,
            self.state(handle)?.authenticated()?.tag_length() as u64,
        )?;
        self.update_payload(handle, input, output)?;
        let cipher = self.state(handle)?.take_authenticated()?;
        user::write::<M>(tag.0, cipher.finish(&mut [0; MAX_TAG_SIZE])?)
    }

    pub(super) fn unseal(
        &mut self,
        handle: u64,
        input: Buffer,
        output: Output,
        tag: Buffer,
    ) -> Result {
        self.update_payload(handle, input, output)?;
        let tag =
            Buffer(tag.0, tag.1.min(MAX_TAG_SIZE as u64 + 1)).to_vec::<M>(MAX_TAG_SIZE + 1)?;
        self.state(handle)?.take_authenticated()?.verify(&tag)
    }
}

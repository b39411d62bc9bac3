//! The TEE's RSA and elliptic curves. Types, attributes and algorithms have GlobalPlatform's
//! numbers, which `ravelin_optee_abi` lists.

use alloc::vec::Vec;

use ravelin_optee_abi::{object, syscall as number};

use crate::Result;
use crate::runtime::{input, output, syscall};

/// A part of a key, or a parameter of an operation, with its identifier.
#[derive(Clone, Copy)]
pub enum Attribute<'a> {
    /// Bytes, such as a big-endian number.
    Bytes(u32, &'a [u8]),
    /// A small number, such as a curve's.
    Value(u32, u32),
}

/// The TEE's form of them, which holds the addresses of their bytes.
fn encode(attributes: &[Attribute]) -> Vec<object::Attribute> {
    let encode = |attribute: &Attribute| {
        let (id, a, b) = match *attribute {
            Attribute::Bytes(id, bytes) => (id, input(bytes) as u64, bytes.len() as u64),
            Attribute::Value(id, value) => (id, value.into(), 0),
        };
        let padding = 0;
        object::Attribute { a, b, id, padding }
    };
    attributes.iter().map(encode).collect()
}

/// An algorithm with its key, in one mode. The TEE wipes its copy of the key when this is dropped.
#[derive(Debug)]
pub struct Operation(usize);

impl Operation {
    /// Copies a key of this type and size to the TEE, which refuses one that is not well formed.
    pub fn new(algorithm: u32, mode: u32, kind: u32, bits: u32, key: &[Attribute]) -> Result<Self> {
        let (parts, mut key, mut handle) = (encode(key), 0_u32, 0_u32);
        // SAFETY: the TEE writes only `key` and `handle`, and reads `parts` and what they borrow.
        unsafe {
            let arguments = [kind as usize, bits as usize, output(&mut key)];
            syscall(number::CRYP_OBJ_ALLOC, arguments)?;
            let (key, result) = (key as usize, output(&mut handle));
            let arguments = [algorithm as usize, mode as usize, key, 0, result];
            syscall(
                number::CRYP_OBJ_POPULATE,
                [key, input(&*parts), parts.len()],
            )
            .and_then(|()| syscall(number::CRYP_STATE_ALLOC, arguments))
            .inspect_err(|_| _ = syscall(number::CRYP_OBJ_CLOSE, [key]))?;
        }
        Ok(Self(handle as usize))
    }

    /// Signs a digest, encrypts or decrypts. Returns how many bytes of `into` that fills.
    pub fn run(&self, parameters: &[Attribute], message: &[u8], into: &mut [u8]) -> Result<usize> {
        let (parameters, mut length) = (encode(parameters), into.len() as u64);
        let arguments = [
            self.0,
            input(&*parameters),
            parameters.len(),
            input(message),
            message.len(),
            output(into),
            output(&mut length),
        ];
        // SAFETY: the TEE writes only `length`, and at most that many bytes of `into`.
        unsafe { syscall(number::ASYMM_OPERATE, arguments) }?;
        Ok(length as usize)
    }

    /// In `MODE_VERIFY`, gives `SIGNATURE_INVALID` unless the key signed the digest.
    pub fn verify(&self, parameters: &[Attribute], digest: &[u8], signature: &[u8]) -> Result {
        let parameters = encode(parameters);
        let arguments = [
            self.0,
            input(&*parameters),
            parameters.len(),
            input(digest),
            digest.len(),
            input(signature),
            signature.len(),
        ];
        // SAFETY: the TEE only reads them.
        unsafe { syscall(number::ASYMM_VERIFY, arguments) }
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        // SAFETY: the argument is no address. The key is freed with its operation.
        let _ = unsafe { syscall(number::CRYP_STATE_FREE, [self.0]) };
    }
}

//! The running TA's memory. The processor checks each access against the TA's own rights.

use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result};
use zerocopy::{FromBytes, Immutable, IntoBytes};
use zeroize::Zeroizing;

use crate::machine::Machine;

/// How much of a buffer is in the kernel at once. It is a whole number of cipher blocks.
const CHUNK: usize = 1024;

pub fn read<M: Machine>(address: u64, into: &mut [u8]) -> Result {
    let is_copied = M::read_user(address, into);
    is_copied.then_some(()).ok_or(Error::ACCESS_DENIED)
}

pub fn write<M: Machine>(address: u64, bytes: &[u8]) -> Result {
    let is_copied = M::write_user(address, bytes);
    is_copied.then_some(()).ok_or(Error::ACCESS_DENIED)
}

pub fn get<M: Machine, T: FromBytes + IntoBytes>(address: u64) -> Result<T> {
    let mut value = T::new_zeroed();
    read::<M>(address, value.as_mut_bytes())?;
    Ok(value)
}

pub fn put<M: Machine>(address: u64, value: impl IntoBytes + Immutable) -> Result {
    write::<M>(address, value.as_bytes())
}

/// An output: the address of a buffer, and that of its 64-bit length, which goes in and out.
pub type Output = [u64; 2];

/// Reports that an output takes `length` bytes, and gives `SHORT_BUFFER` if it has fewer.
pub fn claim<M: Machine>([address, length_at]: Output, length: u64) -> Result<Buffer> {
    let room = if length_at == 0 {
        0
    } else {
        get::<M, u64>(length_at)?
    };
    if length_at != 0 {
        put::<M>(length_at, length)?;
    }
    let fits = length <= room && (address != 0 || length == 0);
    fits.then_some(Buffer(address, length))
        .ok_or(Error::SHORT_BUFFER)
}

/// An address and a length, neither of them checked.
#[derive(Clone, Copy)]
pub struct Buffer(pub u64, pub u64);

impl Buffer {
    /// A copy, or `BAD_PARAMETERS` if it is longer than `limit`.
    pub fn to_vec<M: Machine>(self, limit: usize) -> Result<Zeroizing<Vec<u8>>> {
        if self.1 > limit as u64 {
            return Err(Error::BAD_PARAMETERS);
        }
        let mut copy = Zeroizing::new(M::try_vec(self.1 as usize)?);
        copy.resize(self.1 as usize, 0);
        read::<M>(self.0, &mut copy)?;
        Ok(copy)
    }

    /// Shows each chunk to `visit`, with its offset.
    pub fn visit<M: Machine>(self, mut visit: impl FnMut(u64, &mut [u8]) -> Result) -> Result {
        self.chunks(|offset, chunk| {
            read::<M>(self.0.wrapping_add(offset), chunk)?;
            visit(offset, chunk)
        })
    }

    /// Has `produce` make each chunk, given its offset.
    pub fn fill<M: Machine>(self, mut produce: impl FnMut(u64, &mut [u8]) -> Result) -> Result {
        self.chunks(|offset, chunk| {
            produce(offset, chunk)?;
            write::<M>(self.0.wrapping_add(offset), chunk)
        })
    }

    /// Passes it through `change` into an output of the same length.
    pub fn transform<M: Machine>(
        self,
        output: Output,
        mut change: impl FnMut(&mut [u8]) -> Result,
    ) -> Result {
        let output = claim::<M>(output, self.1)?;
        self.visit::<M>(|offset, chunk| {
            change(chunk)?;
            write::<M>(output.0.wrapping_add(offset), chunk)
        })
    }

    fn chunks(self, mut work: impl FnMut(u64, &mut [u8]) -> Result) -> Result {
        let mut chunk = [0; CHUNK];
        let mut offsets = (0..self.1).step_by(CHUNK);
        offsets.try_for_each(|offset| {
            work(offset, &mut chunk[..CHUNK.min((self.1 - offset) as usize)])
        })
    }
}

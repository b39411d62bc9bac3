//! The running TA's memory. The processor checks each access against the TA's own rights.

use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result};
use zerocopy::{FromBytes, Immutable, IntoBytes};
use zeroize::Zeroizing;

use crate::{cpu, heap};

/// How much of a buffer is in the kernel at once. It is a whole number of cipher blocks.
const CHUNK: usize = 1024;

pub fn read(address: u64, into: &mut [u8]) -> Result {
    // SAFETY: the copy writes only `into`, and survives a fault.
    let copied = unsafe { cpu::copy_from_user(into.as_mut_ptr(), address, into.len()) };
    copied.then_some(()).ok_or(Error::ACCESS_DENIED)
}

pub fn write(address: u64, bytes: &[u8]) -> Result {
    // SAFETY: the copy writes only what the TA itself could, and survives a fault.
    let copied = unsafe { cpu::copy_to_user(address, bytes.as_ptr(), bytes.len()) };
    copied.then_some(()).ok_or(Error::ACCESS_DENIED)
}

pub fn get<T: FromBytes + IntoBytes>(address: u64) -> Result<T> {
    let mut value = T::new_zeroed();
    read(address, value.as_mut_bytes())?;
    Ok(value)
}

pub fn put<T: IntoBytes + Immutable>(address: u64, value: T) -> Result {
    write(address, value.as_bytes())
}

/// An output: the address of a buffer, and that of its 64-bit length, which goes in and out.
pub type Output = [u64; 2];

/// Reports that an output takes `length` bytes, and gives `SHORT_BUFFER` if it has fewer.
pub fn claim([address, length_at]: Output, length: u64) -> Result<Buffer> {
    let room = if length_at == 0 {
        0
    } else {
        get::<u64>(length_at)?
    };
    if length_at != 0 {
        put(length_at, length)?;
    }
    let fits = length <= room && (address != 0 || length == 0);
    fits.then_some(Buffer(address, length))
        .ok_or(Error::SHORT_BUFFER)
}

/// An address and a length, neither of them checked.
#[derive(Clone, Copy)]
pub struct Buffer(pub u64, pub u64);

impl Buffer {
    /// A copy, or `BAD_PARAMETERS` if it is longer than `most`.
    pub fn to_vec(self, most: usize) -> Result<Zeroizing<Vec<u8>>> {
        if self.1 > most as u64 {
            return Err(Error::BAD_PARAMETERS);
        }
        let mut copy = Zeroizing::new(heap::vector(self.1 as usize)?);
        copy.resize(self.1 as usize, 0);
        read(self.0, &mut copy)?;
        Ok(copy)
    }

    /// Shows each chunk to `visit`, with its offset.
    pub fn visit(self, mut visit: impl FnMut(u64, &mut [u8]) -> Result) -> Result {
        self.chunks(|offset, chunk| {
            read(self.0.wrapping_add(offset), chunk)?;
            visit(offset, chunk)
        })
    }

    /// Has `produce` make each chunk, given its offset.
    pub fn fill(self, mut produce: impl FnMut(u64, &mut [u8]) -> Result) -> Result {
        self.chunks(|offset, chunk| {
            produce(offset, chunk)?;
            write(self.0.wrapping_add(offset), chunk)
        })
    }

    /// Passes it through `change` into an output of the same length.
    pub fn transform(self, output: Output, mut change: impl FnMut(&mut [u8]) -> Result) -> Result {
        let output = claim(output, self.1)?;
        self.visit(|offset, chunk| {
            change(chunk)?;
            write(output.0.wrapping_add(offset), chunk)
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

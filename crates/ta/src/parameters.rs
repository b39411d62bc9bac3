//! The four parameters of a call.

use alloc::vec::Vec;
use core::marker::PhantomData;

use ravelin_optee_abi::ta;

use crate::runtime::{input, output};
use crate::{Error, Result};

/// A call's parameters. Asking for one as a type that it does not have gives `BAD_PARAMETERS`.
#[derive(Debug)]
#[repr(transparent)]
pub struct Parameters<'a>(pub(crate) ta::Parameters, PhantomData<&'a mut [u8]>);

/// One parameter of a call that this program makes itself.
#[derive(Debug)]
#[non_exhaustive]
pub enum Parameter<'a> {
    /// Nothing.
    None,
    /// Two numbers, in and out.
    Value(u32, u32),
    /// Bytes to read.
    Input(&'a [u8]),
    /// Room for an answer.
    Output(&'a mut [u8]),
    /// Bytes to read and replace.
    InOut(&'a mut [u8]),
}

impl<'a> Parameters<'a> {
    /// Parameters such as a client would send, for testing a TA on the host.
    pub fn new(parameters: [Parameter<'a>; 4]) -> Self {
        let packed = parameters.map(|parameter| match parameter {
            Parameter::None => (ta::NONE, [0, 0]),
            Parameter::Value(a, b) => (ta::VALUE_INOUT, [a as usize, b as usize]),
            Parameter::Input(bytes) => (ta::MEMREF_INPUT, [input(bytes), bytes.len()]),
            Parameter::Output(bytes) => (ta::MEMREF_OUTPUT, [output(bytes), bytes.len()]),
            Parameter::InOut(bytes) => (ta::MEMREF_INOUT, [output(bytes), bytes.len()]),
        });
        let raw = ta::Parameters {
            types: ta::Parameters::pack(packed.map(|(kind, _)| kind)),
            values: packed.map(|(_, values)| values.map(|value| value as u64)),
        };
        Self(raw, PhantomData)
    }

    /// The two numbers of an input value.
    #[inline]
    pub fn value(&self, index: usize) -> Result<(u32, u32)> {
        let [a, b] = self.typed(index, [ta::VALUE_INPUT, ta::VALUE_INOUT])?;
        Ok((a as u32, b as u32))
    }

    /// Sets an output value.
    #[inline]
    pub fn set_value(&mut self, index: usize, a: u32, b: u32) -> Result {
        self.typed(index, [ta::VALUE_OUTPUT, ta::VALUE_INOUT])?;
        self.0.values[index] = [a.into(), b.into()];
        Ok(())
    }

    /// An input buffer.
    #[inline]
    pub fn input(&self, index: usize) -> Result<Buffer<'a>> {
        self.buffer(index, ta::MEMREF_INPUT)
    }

    /// An output buffer, to fill in pieces. End with [`set_length`](Self::set_length).
    #[inline]
    pub fn output(&self, index: usize) -> Result<Buffer<'a>> {
        self.buffer(index, ta::MEMREF_OUTPUT)
    }

    /// Tells the client how long an output is. If its buffer is shorter, this gives `SHORT_BUFFER`,
    /// which the command should return.
    #[inline]
    pub fn set_length(&mut self, index: usize, length: usize) -> Result {
        let [address, room] = self.typed(index, [ta::MEMREF_OUTPUT, ta::MEMREF_INOUT])?;
        let fits = length as u64 <= room && (address != 0 || length == 0);
        // Without its address, the longer length cannot be taken for the buffer's.
        self.0.values[index] = [if fits { address } else { 0 }, length as u64];
        fits.then_some(()).ok_or(Error::SHORT_BUFFER)
    }

    /// Makes `bytes` the whole of an output, or gives `SHORT_BUFFER` and the length that it needs.
    pub fn reply(&mut self, index: usize, bytes: &[u8]) -> Result {
        self.set_length(index, bytes.len())?;
        self.output(index)?.write(0, bytes)
    }

    fn typed(&self, index: usize, kinds: [u8; 2]) -> Result<[u64; 2]> {
        match self.0.kinds().get(index) {
            Some(kind) if kinds.contains(kind) => Ok(self.0.values[index]),
            _ => Err(Error::BAD_PARAMETERS),
        }
    }

    fn buffer(&self, index: usize, kind: u8) -> Result<Buffer<'a>> {
        let [address, length] = self.typed(index, [kind, ta::MEMREF_INOUT])?;
        Ok(Buffer {
            start: core::ptr::with_exposed_provenance_mut(address as usize),
            length: if address == 0 { 0 } else { length as usize },
            is_writable: self.0.kinds()[index] != ta::MEMREF_INPUT,
            call: PhantomData,
        })
    }
}

/// Memory that the client shares, and can change at any time. Copy it once, then check the copy.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Buffer<'a> {
    start: *mut u8,
    length: usize,
    is_writable: bool,
    call: PhantomData<&'a [u8]>,
}

impl<'a> From<&'a mut [u8]> for Buffer<'a> {
    fn from(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            length: bytes.len(),
            is_writable: true,
            call: PhantomData,
        }
    }
}

impl Buffer<'_> {
    /// Its length.
    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether that is zero.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Fills `into` from `offset`, or gives `BAD_PARAMETERS` if the buffer ends too soon.
    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result {
        let from = self.at(offset, into.len()).ok_or(Error::BAD_PARAMETERS)?;
        // SAFETY: the range is inside the buffer, which no reference points into.
        unsafe { copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    /// Copies `bytes` to `offset`, or gives `SHORT_BUFFER` if the buffer ends too soon.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result {
        if !self.is_writable {
            return Err(Error::BAD_PARAMETERS);
        }
        let to = self.at(offset, bytes.len()).ok_or(Error::SHORT_BUFFER)?;
        // SAFETY: the range is inside the writable buffer, which no reference points into.
        unsafe { copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// This many of its bytes from `offset`, or `BAD_PARAMETERS` if it ends too soon.
    #[inline]
    pub fn part(&self, offset: usize, length: usize) -> Result<Self> {
        let start = self.at(offset, length).ok_or(Error::BAD_PARAMETERS)?;
        Ok(Self {
            start,
            length,
            ..*self
        })
    }

    /// A copy of it, or `OUT_OF_MEMORY`.
    #[inline]
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = reserved(self.length)?;
        // SAFETY: there is room for the buffer, and all of that is then written.
        unsafe {
            copy(self.start, bytes.as_mut_ptr(), self.length);
            bytes.set_len(self.length);
        }
        Ok(bytes)
    }

    /// A copy of it, or `BAD_PARAMETERS` if it has another length.
    pub fn to_array<const LENGTH: usize>(&self) -> Result<[u8; LENGTH]> {
        let mut copy = [0; LENGTH];
        self.read(0, &mut copy)?;
        (self.length == LENGTH)
            .then_some(copy)
            .ok_or(Error::BAD_PARAMETERS)
    }

    fn at(&self, offset: usize, length: usize) -> Option<*mut u8> {
        (offset.checked_add(length)? <= self.length).then(|| self.start.wrapping_add(offset))
    }
}

/// Copies to or from memory that a client can change meanwhile, reading each byte once.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, length: usize) {
    #[cfg(not(target_os = "none"))]
    // SAFETY: the caller guarantees two separate, valid ranges of `length` bytes.
    unsafe {
        to.copy_from_nonoverlapping(from, length);
    }
    // The target's own `memcpy` assumes that unaligned words fault, and takes several times as long.
    #[cfg(target_os = "none")]
    // SAFETY: the caller guarantees two separate, valid ranges of `length` bytes. A TA's memory is
    // normal memory, with no alignment checks.
    unsafe {
        core::arch::asm!(
            include_str!("copy.S"),
            from = inout(reg) from => _, to = inout(reg) to => _, left = inout(reg) length => _,
            a = out(reg) _, b = out(reg) _, c = out(reg) _, d = out(reg) _, options(nostack),
        );
    }
}

fn reserved(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(length)
        .or(Err(Error::OUT_OF_MEMORY))?;
    Ok(bytes)
}

pub(crate) fn zeroed(length: usize) -> Result<Vec<u8>> {
    let mut bytes = reserved(length)?;
    bytes.resize(length, 0);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::Parameter::{Input, None, Output, Value};
    use super::*;

    #[test]
    fn a_parameter_serves_only_as_its_own_type() {
        let mut parameters = Parameters::new([Value(1, 2), Input(b"abc"), None, None]);
        assert_eq!(parameters.value(0), Ok((1, 2)));
        assert_eq!(parameters.input(1).unwrap().to_array(), Ok(*b"abc"));
        assert_eq!(parameters.value(1), Err(Error::BAD_PARAMETERS));
        assert_eq!(parameters.value(4), Err(Error::BAD_PARAMETERS));
        assert_eq!(parameters.reply(1, b"x"), Err(Error::BAD_PARAMETERS));
        assert_eq!(
            parameters.input(1).unwrap().write(0, b"x"),
            Err(Error::BAD_PARAMETERS)
        );
    }

    #[test]
    fn a_short_buffer_reports_the_length_and_is_never_overrun() {
        let mut room = [0; 2];
        let mut parameters = Parameters::new([Output(&mut room), None, None, None]);
        for _ in 0..2 {
            assert_eq!(parameters.reply(0, b"abc"), Err(Error::SHORT_BUFFER));
        }
        assert_eq!(parameters.0.values[0][1], 3);
        assert_eq!(
            parameters.output(0).unwrap().write(0, b"abc"),
            Err(Error::SHORT_BUFFER)
        );
        assert_eq!(room, [0; 2]);
    }
}

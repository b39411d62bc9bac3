//! The wire format: big-endian numbers, and buffers that follow their size.

use alloc::vec::Vec;

use crate::code::{Code, Result, require};

/// The most bytes in a digest, a nonce or an authorization value.
pub(crate) const MAX_DIGEST: usize = 64;
/// The most bytes of bulk data in one command.
pub(crate) const MAX_BUFFER: usize = 1024;
/// The most bytes in an RSA modulus.
pub(crate) const MAX_RSA: usize = 384;
/// The most bytes in a sealed secret or an HMAC key.
pub(crate) const MAX_SEALED: usize = 128;

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or(Code::INSUFFICIENT)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Code::INSUFFICIENT)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn flag(&mut self) -> Result<bool> {
        let byte = self.u8()?;
        require(byte <= 1, Code::VALUE).map(|()| byte == 1)
    }

    /// A `TPM2B` of up to `most` bytes.
    pub fn sized(&mut self, most: usize) -> Result<&'a [u8]> {
        let size = self.u16()?.into();
        require(size <= most, Code::SIZE)?;
        self.bytes(size)
    }

    /// `TPM2B_DIGEST`, `TPM2B_NONCE` or `TPM2B_OPERAND`.
    pub fn digest(&mut self) -> Result<&'a [u8]> {
        self.sized(MAX_DIGEST)
    }

    /// `TPM2B_AUTH`, less its trailing zeros, which never count.
    pub fn auth(&mut self) -> Result<&'a [u8]> {
        self.digest().map(without_trailing_zeros)
    }

    /// `TPM2B_DATA` or `TPM2B_NAME`.
    pub fn data(&mut self) -> Result<&'a [u8]> {
        self.sized(2 + MAX_DIGEST)
    }

    /// `TPM2B_MAX_BUFFER` or `TPM2B_MAX_NV_BUFFER`.
    pub fn buffer(&mut self) -> Result<&'a [u8]> {
        self.sized(MAX_BUFFER)
    }

    /// `TPM2B_ENCRYPTED_SECRET` or `TPM2B_PUBLIC_KEY_RSA`.
    pub fn block(&mut self) -> Result<&'a [u8]> {
        self.sized(MAX_RSA)
    }

    /// A structure that follows its size, which must be exact.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let size = usize::from(self.u16()?);
        require(size != 0, Code::SIZE)?;
        let before = self.0.len();
        let value = read(self)?;
        require(before - self.0.len() == size, Code::SIZE).map(|()| value)
    }

    /// Takes the next two bytes if they are `value`.
    pub fn skip(&mut self, value: u16) -> bool {
        let rest = self.0.strip_prefix(&value.to_be_bytes());
        rest.map(|rest| self.0 = rest).is_some()
    }

    /// A `TPML` of up to `most` items.
    pub fn list<T>(
        &mut self,
        most: u32,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let count = self.u32()?;
        require(count <= most, Code::SIZE)?;
        (0..count).map(|_| read(self)).collect()
    }

    pub fn end(&self) -> Result {
        require(self.0.is_empty(), Code::SIZE)
    }
}

pub(crate) fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    let last = bytes.iter().rposition(|&byte| byte != 0);
    &bytes[..last.map_or(0, |last| last + 1)]
}

pub(crate) trait Writer {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;

    /// Whatever `write` writes, after its size.
    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> &mut Self;

    fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    fn flag(&mut self, value: bool) -> &mut Self {
        self.u8(value.into())
    }

    fn sized(&mut self, bytes: &[u8]) -> &mut Self {
        self.u16(bytes.len() as u16).bytes(bytes)
    }
}

impl Writer for Vec<u8> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        if self.capacity() - self.len() < bytes.len() {
            // A vector that grew by itself would leave its secrets in the block that it freed.
            let mut larger = Vec::with_capacity(2 * (self.len() + bytes.len()).max(32));
            larger.extend_from_slice(self);
            zeroize::Zeroize::zeroize(&mut core::mem::replace(self, larger));
        }
        self.extend_from_slice(bytes);
        self
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.u16(0).len();
        write(self);
        let size = (self.len() - start) as u16;
        self[start - 2..start].copy_from_slice(&size.to_be_bytes());
        self
    }
}

/// Whatever `write` writes.
pub(crate) fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes);
    bytes
}

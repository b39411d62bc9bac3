//! Building parameters, and taking them apart.

use std::ops::Deref;

/// Parameters, in the order in which they are added.
#[derive(Clone, Default)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    /// No bytes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds bytes as they are.
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    /// Adds a byte.
    pub fn u8(self, value: u8) -> Self {
        self.raw(&[value])
    }

    /// Adds two bytes.
    pub fn u16(self, value: u16) -> Self {
        self.raw(&value.to_be_bytes())
    }

    /// Adds four bytes.
    pub fn u32(self, value: u32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    /// Adds two bytes for each value.
    pub fn words(self, values: &[u16]) -> Self {
        values.iter().fold(self, |bytes, &value| bytes.u16(value))
    }

    /// Adds a `TPM2B`.
    pub fn sized(self, bytes: &[u8]) -> Self {
        self.u16(bytes.len() as u16).raw(bytes)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// What is left of a response. Each method panics if that is too short.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// Takes `count` bytes.
    pub fn raw(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("a whole response")
    }

    /// Takes four bytes.
    pub fn u32(&mut self) -> u32 {
        u32::from_be_bytes(self.raw(4).try_into().unwrap())
    }

    /// Takes a `TPM2B`.
    pub fn sized(&mut self) -> &'a [u8] {
        let size = u16::from_be_bytes(self.raw(2).try_into().unwrap());
        self.raw(size.into())
    }
}

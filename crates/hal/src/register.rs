//! One register of a device: its offset, tied to the type of its fields.

use core::marker::PhantomData;

use tock_registers::fields::FieldValue;
use tock_registers::{LocalRegisterCopy, RegisterLongName};

use crate::Registers;

/// A 32-bit register with the fields `F`, which [`register_bitfields!`](crate::register_bitfields)
/// defines. It works on any [`Registers`], and the field of another register does not compile.
pub struct Register<F> {
    /// Its offset in the device, in bytes.
    pub offset: u32,
    fields: PhantomData<F>,
}

impl<F: RegisterLongName> Register<F> {
    /// The register at `offset`.
    pub const fn at(offset: u32) -> Self {
        let fields = PhantomData;
        Self { offset, fields }
    }

    /// Reads it.
    #[inline(always)]
    pub fn read(&self, mut device: impl Registers) -> LocalRegisterCopy<u32, F> {
        LocalRegisterCopy::new(device.read(self.offset))
    }

    /// Writes these fields, and zero to the others.
    #[inline(always)]
    pub fn write(&self, mut device: impl Registers, fields: FieldValue<u32, F>) {
        device.write(self.offset, fields.value);
    }

    /// Writes these fields, and the others as they read.
    #[inline(always)]
    pub fn modify(&self, mut device: impl Registers, fields: FieldValue<u32, F>) {
        let old = device.read(self.offset);
        device.write(self.offset, fields.modify(old));
    }
}

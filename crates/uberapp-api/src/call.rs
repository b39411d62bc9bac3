//! A hypercall, and checked copies of its buffers.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_hal::{GuestAddress, GuestMemory};
use zerocopy::{Immutable, IntoBytes};

/// A call's three results, or why it failed.
pub type Reply = Result<[u64; 3], CallError>;

/// A hypercall, from `hvc` or the doorbell.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Call {
    /// The function, without [`WIDE`].
    pub function: u32,
    /// Its arguments, unchecked.
    pub arguments: [u64; 6],
}

impl Call {
    /// The call that a guest makes with these registers.
    #[inline]
    pub fn new(function: u32, arguments: [u64; 6]) -> Self {
        let [a, b, c, d, e, f] = arguments;
        let low = |argument: u64| u64::from(argument as u32);
        Self {
            function: function & !WIDE,
            arguments: match function & WIDE {
                0 => [low(a), low(b), low(c), low(d), low(e), low(f)],
                _ => arguments,
            },
        }
    }

    /// Copies the buffer that arguments 0 and 1 name into the start of `space`.
    pub fn copy_in<'a>(
        &self,
        caller: &dyn GuestMemory,
        space: &'a mut [u8],
    ) -> Result<&'a mut [u8], CallError> {
        let [address, length, ..] = self.arguments;
        let length = usize::try_from(length).map_err(|_| CallError::BAD_BUFFER)?;
        let copy = space.get_mut(..length).ok_or(CallError::BAD_BUFFER)?;
        let copied = caller.read(GuestAddress(address), copy);
        copied.map_err(|_| CallError::BAD_BUFFER)?;
        Ok(copy)
    }

    /// Copies `value` to the start of the buffer that arguments 0 and 1 name.
    pub fn copy_out<T: IntoBytes + Immutable + ?Sized>(
        &self,
        caller: &dyn GuestMemory,
        value: &T,
    ) -> Result<(), CallError> {
        let [address, length, ..] = self.arguments;
        if length < size_of_val(value) as u64 {
            return Err(CallError::BAD_BUFFER);
        }
        let copied = caller.write(GuestAddress(address), value.as_bytes());
        copied.map_err(|_| CallError::BAD_BUFFER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wide_call_keeps_the_high_halves_of_its_arguments() {
        let (narrow, wide) = (Call::new(7, [!0; 6]), Call::new(7 | WIDE, [!0; 6]));
        assert_eq!((narrow.function, narrow.arguments), (7, [0xffff_ffff; 6]));
        assert_eq!((wide.function, wide.arguments), (7, [!0; 6]));
    }
}

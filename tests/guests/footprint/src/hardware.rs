//! The least that the crates' traits can be.

use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Registers};

use crate::{any, keep};

/// Stands for whatever the embedder supplies.
pub struct Stub;

/// Implements a trait with methods that use their arguments and return anything.
#[macro_export]
macro_rules! stub {
    ($trait:path { $(fn $name:ident($this:ty $(, $argument:ident: $type:ty)*) $(-> $result:ty)?;)* }) => {
        impl $trait for $crate::hardware::Stub {
            $(fn $name(self: $this $(, $argument: $type)*) $(-> $result)? {
                keep!($($argument),*);
                any()
            })*
        }
    };
}

stub!(Registers {
    fn read(&mut Self, offset: u32) -> u32;
    fn write(&mut Self, offset: u32, value: u32);
});

stub!(GuestMemory {
    fn allows(&Self, start: GuestAddress, length: u64, access: Access) -> bool;
    fn read(&Self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied>;
    fn write(&Self, start: GuestAddress, from: &[u8]) -> Result<(), Denied>;
});

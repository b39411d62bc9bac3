//! Persistent objects, private to the TA. Names have up to 64 bytes.
//!
//! Each change is atomic, and durable when it returns.

use alloc::vec::Vec;

use ravelin_optee_abi::object::{self, Info};
use ravelin_optee_abi::syscall as number;

use crate::parameters::zeroed;
use crate::runtime::{input, output, syscall};
use crate::{Error, Result};

const STORE: usize = object::STORAGE_PRIVATE as usize;
const EXCLUSIVE: u32 = object::ACCESS_READ | object::ACCESS_WRITE | object::ACCESS_WRITE_META;

/// All of an object, or `ITEM_NOT_FOUND`.
pub fn get(name: &[u8]) -> Result<Vec<u8>> {
    let mut object = Object::open_with(name, object::ACCESS_READ | object::SHARE_READ)?;
    let mut data = zeroed(object.size()? as usize)?;
    object.read(&mut data)?;
    Ok(data)
}

/// Creates an object, in place of any that has the name.
pub fn put(name: &[u8], data: &[u8]) -> Result {
    Object::create_with(name, data, EXCLUSIVE | object::OVERWRITE).map(drop)
}

/// Removes an object, or gives `ITEM_NOT_FOUND`.
pub fn remove(name: &[u8]) -> Result {
    Object::open(name)?.remove()
}

/// Calls `visit` with the name of each object, damaged ones included, in no particular order.
pub fn list(mut visit: impl FnMut(&[u8])) -> Result {
    let (mut listing, mut length) = (0_u32, 0_u64);
    let (mut info, mut name) = (Info::default(), [0; object::MAX_ID_LENGTH]);
    // SAFETY: every address is of a live value of the type that the call takes.
    unsafe {
        syscall(number::STORAGE_ENUM_ALLOC, [output(&mut listing)])?;
        let listing = listing as usize;
        let mut result = syscall(number::STORAGE_ENUM_START, [listing, STORE]);
        while result.is_ok() {
            let arguments = [
                listing,
                output(&mut info),
                output(&mut name),
                output(&mut length),
            ];
            result = syscall(number::STORAGE_ENUM_NEXT, arguments);
            if result.is_ok() {
                visit(&name[..length as usize]);
            }
        }
        syscall(number::STORAGE_ENUM_FREE, [listing])?;
        if result == Err(Error::ITEM_NOT_FOUND) {
            Ok(())
        } else {
            result
        }
    }
}

/// An open object, with a position in its data. Opening it twice gives `ACCESS_CONFLICT`.
#[derive(Debug)]
pub struct Object(usize);

impl Object {
    /// Opens an object, or gives `ITEM_NOT_FOUND`.
    pub fn open(name: &[u8]) -> Result<Self> {
        Self::open_with(name, EXCLUSIVE)
    }

    /// Creates an object that holds `data`, or gives `ACCESS_CONFLICT` if the name is taken.
    pub fn create(name: &[u8], data: &[u8]) -> Result<Self> {
        Self::create_with(name, data, EXCLUSIVE)
    }

    fn open_with(name: &[u8], flags: u32) -> Result<Self> {
        let mut handle = 0_u32;
        let arguments = [
            STORE,
            input(name),
            name.len(),
            flags as usize,
            output(&mut handle),
        ];
        // SAFETY: the TEE reads `name` and writes `handle`.
        unsafe { syscall(number::STORAGE_OBJ_OPEN, arguments) }?;
        Ok(Self(handle as usize))
    }

    fn create_with(name: &[u8], data: &[u8], flags: u32) -> Result<Self> {
        let mut handle = 0_u32;
        let (flags, result) = (flags as usize, output(&mut handle));
        let arguments = [
            STORE,
            input(name),
            name.len(),
            flags,
            0,
            input(data),
            data.len(),
            result,
        ];
        // SAFETY: the TEE reads `name` and `data`, and writes `handle`.
        unsafe { syscall(number::STORAGE_OBJ_CREATE, arguments) }?;
        Ok(Self(handle as usize))
    }

    /// The length of its data.
    pub fn size(&self) -> Result<u32> {
        let mut info = Info::default();
        // SAFETY: the TEE writes only `info`.
        unsafe { syscall(number::CRYP_OBJ_GET_INFO, [self.0, output(&mut info)]) }?;
        Ok(info.data_size)
    }

    /// Reads until `into` is full or the data ends. Returns the number of bytes.
    pub fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        let mut count = 0_u64;
        let arguments = [self.0, output(into), into.len(), output(&mut count)];
        // SAFETY: the TEE writes only `into` and `count`.
        unsafe { syscall(number::STORAGE_OBJ_READ, arguments) }?;
        Ok(count as usize)
    }

    /// Writes all of `data`.
    pub fn write(&mut self, data: &[u8]) -> Result {
        // SAFETY: the TEE only reads `data`.
        unsafe { syscall(number::STORAGE_OBJ_WRITE, [self.0, input(data), data.len()]) }
    }

    /// Moves to `position`, which is under 2 GiB.
    pub fn seek(&mut self, position: u32) -> Result {
        i32::try_from(position).or(Err(Error::OVERFLOW))?;
        let arguments = [self.0, position as usize, object::SEEK_SET as usize];
        // SAFETY: no argument is an address.
        unsafe { syscall(number::STORAGE_OBJ_SEEK, arguments) }
    }

    /// Shortens its data, or lengthens it with zeros.
    pub fn truncate(&mut self, size: u32) -> Result {
        // SAFETY: no argument is an address.
        unsafe { syscall(number::STORAGE_OBJ_TRUNC, [self.0, size as usize]) }
    }

    /// Renames it, or gives `ACCESS_CONFLICT` if the name is taken.
    pub fn rename(&mut self, name: &[u8]) -> Result {
        // SAFETY: the TEE only reads `name`.
        unsafe {
            syscall(
                number::STORAGE_OBJ_RENAME,
                [self.0, input(name), name.len()],
            )
        }
    }

    /// Removes it.
    pub fn remove(self) -> Result {
        let handle = core::mem::ManuallyDrop::new(self).0;
        // SAFETY: the argument is no address.
        unsafe { syscall(number::STORAGE_OBJ_DEL, [handle]) }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the argument is no address. The TEE has already closed a corrupt object.
        let _ = unsafe { syscall(number::CRYP_OBJ_CLOSE, [self.0]) };
    }
}

#![doc = include_str!("../README.md")]

mod error;
mod mapping;
mod tee;
mod tree;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ravelin_abi::call::{CallError, WIDE};
use ravelin_abi::doorbell::{BUFFER_OFFSET, BUFFER_SIZE, MAGIC, Request, Response, WINDOW_OFFSET};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

pub use error::Error;
use mapping::Mapping;
pub use ravelin_abi as abi;
pub use tee::{LentPage, uninterrupted};

/// The way to the hypervisor.
pub struct Doorbell {
    memory: File,
    mapping: Mapping,
    address: u64,
}

impl Doorbell {
    /// Finds the doorbell in the device tree and maps it.
    pub fn open() -> Result<Self, Error> {
        let address = tree::find(Path::new(tree::ROOT)).ok_or(Error::Absent)?;
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_SYNC);
        let memory = options.open("/dev/mem").map_err(Error::Memory)?;
        let mapping = Mapping::new(&memory, address).map_err(Error::Memory)?;
        let mut magic = 0_u32;
        mapping.read(0, magic.as_mut_bytes());
        if magic != MAGIC {
            return Err(Error::Absent);
        }
        Ok(Self {
            memory,
            mapping,
            address,
        })
    }

    /// Makes a call with up to six arguments, and returns its results.
    pub fn call(&mut self, function: u32, arguments: &[u64]) -> Result<[u64; 3], Error> {
        self.ring(function, arguments, &[], &mut [])
    }

    /// Makes a call whose first two arguments name a copy of `buffer`. Up to four more follow.
    pub fn send(&mut self, function: u32, buffer: &[u8], more: &[u64]) -> Result<[u64; 3], Error> {
        let arguments = self.buffer_arguments(buffer, more)?;
        self.ring(function, &arguments, buffer, &mut [])
    }

    /// As [`send`](Self::send), and copies the buffer back if the call succeeds.
    pub fn exchange(
        &mut self,
        function: u32,
        buffer: &mut [u8],
        more: &[u64],
    ) -> Result<[u64; 3], Error> {
        let arguments = self.buffer_arguments(buffer, more)?;
        let input = buffer.to_vec();
        self.ring(function, &arguments, &input, buffer)
    }

    /// As [`exchange`](Self::exchange), for a call that fills its buffer with a `T`.
    pub fn fetch<T: FromBytes + IntoBytes>(
        &mut self,
        function: u32,
        more: &[u64],
    ) -> Result<(T, [u64; 3]), Error> {
        let mut value = T::new_zeroed();
        let results = self.exchange(function, value.as_mut_bytes(), more)?;
        Ok((value, results))
    }

    fn buffer_arguments(&self, buffer: &[u8], more: &[u64]) -> Result<Vec<u64>, Error> {
        let length = buffer.len() as u64;
        if length > BUFFER_SIZE {
            return Err(Error::TooLarge);
        }
        Ok([&[self.address + BUFFER_OFFSET, length], more].concat())
    }

    fn ring(
        &mut self,
        function: u32,
        arguments: &[u64],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<[u64; 3], Error> {
        let mut request = Request::new_zeroed();
        request.function = (function | WIDE).into();
        let used = request.arguments.get_mut(..arguments.len());
        used.ok_or(Error::TooLarge)?.copy_from_slice(arguments);
        let mut response = Response::new_zeroed();

        while let Err(error) = self.memory.lock() {
            if error.kind() != std::io::ErrorKind::Interrupted {
                return Err(Error::Memory(error));
            }
        }
        self.mapping.write(BUFFER_OFFSET, input);
        self.mapping.write(WINDOW_OFFSET, request.as_bytes());
        self.mapping.ring();
        self.mapping.read(WINDOW_OFFSET, response.as_mut_bytes());
        if response.status == 0 {
            self.mapping.read(BUFFER_OFFSET, output);
        }
        self.memory.unlock().map_err(Error::Memory)?;

        match response.status {
            0 => Ok(response.results),
            status => Err(Error::Call(CallError(status as i32))),
        }
    }
}

//! Calls from this TA to another.

use ravelin_optee_abi::{syscall as number, system, ta};

use crate::parameters::copy;
use crate::runtime::{input, output, syscall};
use crate::{Error, Parameters, Result, Uuid};

const FOREVER: usize = ta::TIMEOUT_INFINITE as usize;

/// A session with another TA, which is told this TA's name as its client's. Dropping it closes it.
#[derive(Debug)]
pub struct Link(usize);

impl Link {
    /// Opens a session with the TA of this name.
    pub fn open(app: Uuid) -> Result<Self> {
        let (uuid, mut session, mut origin) = (app.to_native(), 0_u32, 0_u32);
        let arguments = [
            input(&uuid),
            FOREVER,
            0,
            output(&mut session),
            output(&mut origin),
        ];
        // SAFETY: every address is of a live value of the type that the call takes.
        unsafe { syscall(number::OPEN_TA_SESSION, arguments) }?;
        Ok(Self(session as usize))
    }

    /// Runs one of its commands. Buffers are copied through memory that only the two TAs can see.
    pub fn invoke(&mut self, command: u32, parameters: &mut Parameters) -> Result {
        let (own, mut shared) = (parameters.0, parameters.0);
        let kinds = own.kinds();
        let buffers =
            (0..4).filter(|&index| kinds[index] >= ta::MEMREF_INPUT && own.values[index][0] != 0);
        let area = Area::new(buffers.clone().map(|index| own.values[index][1]).sum())?;
        let mut next = area.address;
        for index in buffers.clone() {
            let [address, length] = own.values[index];
            if kinds[index] != ta::MEMREF_OUTPUT {
                // SAFETY: `parameters` borrows the buffer, and the area has room for all of them.
                unsafe { copy_between(address, next, length) };
            }
            shared.values[index][0] = next;
            next += length;
        }
        // SAFETY: its buffers are in the area.
        let result = unsafe { self.invoke_in_place(command, &mut shared) };
        parameters.0.values = shared.values;
        let mut next = area.address;
        for index in buffers {
            let ([address, room], length) = (own.values[index], shared.values[index][1]);
            if kinds[index] != ta::MEMREF_INPUT && length <= room {
                // SAFETY: `length` fits both in this buffer's share of the area and in the buffer,
                // which `parameters` borrows for writing.
                unsafe { copy_between(next, address, length) };
            }
            // Without its address, a longer length cannot be taken for the buffer's.
            parameters.0.values[index][0] = if length <= room { address } else { 0 };
            next += room;
        }
        result
    }

    /// Only the system service is given a TA's private memory.
    ///
    /// # Safety
    /// The buffers of `parameters` are valid for what the command does with them.
    pub(crate) unsafe fn invoke_in_place(
        &mut self,
        command: u32,
        parameters: &mut ta::Parameters,
    ) -> Result {
        let mut origin = 0_u32;
        let arguments = [
            self.0,
            FOREVER,
            command as usize,
            output(parameters),
            output(&mut origin),
        ];
        // SAFETY: `parameters` and `origin` are live, and the caller vouches for the buffers.
        unsafe { syscall(number::INVOKE_TA_COMMAND, arguments) }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: the argument is no address.
        let _ = unsafe { syscall(number::CLOSE_TA_SESSION, [self.0]) };
    }
}

/// # Safety
/// As for [`copy`].
unsafe fn copy_between(from: u64, to: u64, length: u64) {
    let [from, to] = [from, to].map(|at| core::ptr::with_exposed_provenance_mut(at as usize));
    // SAFETY: the caller guarantees two separate, valid ranges of `length` bytes.
    unsafe { copy(from, to, length as usize) }
}

/// Zeroed memory that this TA may pass to another.
struct Area {
    service: Link,
    address: u64,
    size: u64,
}

impl Area {
    fn new(size: u64) -> Result<Self> {
        let size = u32::try_from(size.max(1))
            .or(Err(Error::EXCESS_DATA))?
            .into();
        let mut service = Link::open(system::UUID)?;
        let mut parameters = ta::Parameters {
            types: ta::Parameters::pack([
                ta::VALUE_INPUT,
                ta::VALUE_INOUT,
                ta::VALUE_INPUT,
                ta::NONE,
            ]),
            values: [
                [size, system::MAP_FLAG_SHAREABLE.into()],
                [0; 2],
                [0; 2],
                [0; 2],
            ],
        };
        // SAFETY: there are no buffers.
        unsafe { service.invoke_in_place(system::MAP_ZI, &mut parameters) }?;
        let [high, low] = parameters.values[1];
        Ok(Self {
            service,
            address: high << 32 | low,
            size,
        })
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        let mut parameters = ta::Parameters {
            types: ta::Parameters::pack([ta::VALUE_INPUT, ta::VALUE_INPUT, ta::NONE, ta::NONE]),
            values: [
                [self.size, 0],
                [self.address >> 32, self.address & 0xffff_ffff],
                [0; 2],
                [0; 2],
            ],
        };
        // SAFETY: nothing points into the area any more.
        let _ = unsafe { self.service.invoke_in_place(system::UNMAP, &mut parameters) };
    }
}

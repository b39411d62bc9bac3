//! Linux's TEE device, and the records of its ioctls.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use crate::Error;

const DEVICE: &str = "/dev/tee0";
const MAGIC: u32 = 0xa4;
pub const OPEN_SESSION: libc::Ioctl = libc::_IOR::<[u64; 2]>(MAGIC, 2);
pub const INVOKE: libc::Ioctl = libc::_IOR::<[u64; 2]>(MAGIC, 3);
pub const CLOSE_SESSION: libc::Ioctl = libc::_IOR::<u32>(MAGIC, 5);
pub const REGISTER: libc::Ioctl = libc::_IOWR::<Register>(MAGIC, 9);

#[derive(Default)]
#[repr(C)]
pub struct OpenSession {
    pub app: [u8; 16],
    pub client: [u8; 16],
    pub login: u32,
    pub cancel_id: u32,
    pub session: u32,
    pub result: u32,
    pub origin: u32,
    pub count: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct Invoke {
    pub command: u32,
    pub session: u32,
    pub cancel_id: u32,
    pub result: u32,
    pub origin: u32,
    pub count: u32,
    /// A type, then two values, or an offset, a size and the memory's id.
    pub parameters: [[u64; 4]; 4],
}

#[derive(Default)]
#[repr(C)]
pub struct Register {
    pub address: u64,
    pub length: u64,
    pub flags: u32,
    pub id: i32,
}

/// An open TEE device. Its clones share it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Context(#[cfg_attr(feature = "defmt", defmt(Debug2Format))] Arc<File>);

impl Context {
    /// Opens `/dev/tee0`.
    pub fn open() -> Result<Self, Error> {
        match File::options().read(true).write(true).open(DEVICE) {
            Ok(file) => Ok(Self(Arc::new(file))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::NoDriver),
            Err(error) => Err(Error::Driver(error)),
        }
    }

    /// # Safety
    /// `record` is what `request` takes, and any memory that it names may be written.
    #[inline]
    pub(crate) unsafe fn ioctl<T>(
        &self,
        request: libc::Ioctl,
        record: &mut T,
    ) -> Result<i32, Error> {
        // SAFETY: the descriptor is open, and the caller guarantees that `record` fits `request`.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(record)) } {
            -1 => Err(Error::Driver(io::Error::last_os_error())),
            result => Ok(result),
        }
    }

    /// For the requests that take their record by address and size.
    ///
    /// # Safety
    /// As for [`Self::ioctl`].
    #[inline]
    pub(crate) unsafe fn exchange<T>(
        &self,
        request: libc::Ioctl,
        record: &mut T,
    ) -> Result<(), Error> {
        let address = std::ptr::from_mut(record).expose_provenance();
        // SAFETY: the pair names exactly `record`, which the caller guarantees fits `request`.
        unsafe { self.ioctl(request, &mut [address as u64, size_of::<T>() as u64]) }.map(drop)
    }
}

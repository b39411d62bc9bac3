//! The serving end of a device of Linux's `tpm_vtpm_proxy` driver.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::Duration;

use ravelin_utpm::tpm2::{LARGEST_MESSAGE, code, code_of, response};

use super::relay::Driver;
use crate::failure::{Code, Failure};

/// `VTPM_PROXY_IOC_NEW_DEV`, and `VTPM_PROXY_FLAG_TPM2`.
const NEW_DEVICE: u32 = 0xc014_a100;
const TPM2: u32 = 1;
/// The driver's own command, which no client can send. It always asks for locality 0.
const SET_LOCALITY: u32 = 0x2000_1000;

/// `struct vtpm_proxy_new_dev`.
#[derive(Default)]
#[repr(C)]
struct NewDevice {
    flags: u32,
    number: u32,
    descriptor: i32,
    major_and_minor: [u32; 2],
}

/// Dropping it removes the device.
pub struct Proxy {
    file: File,
    /// The N of /dev/tpmN, which appears once the driver has had its first answers.
    pub number: u32,
}

impl Proxy {
    pub fn create() -> Result<Self, Failure> {
        let unreachable = |error| {
            let message = format!("cannot use /dev/vtpmx: {error}; run `modprobe tpm_vtpm_proxy`");
            Failure::new(Code::Unreachable, message)
        };
        let control = File::open("/dev/vtpmx").map_err(unreachable)?;
        let mut device = NewDevice {
            flags: TPM2,
            ..NewDevice::default()
        };
        // SAFETY: the request reads and writes one `NewDevice`.
        if unsafe { libc::ioctl(control.as_raw_fd(), NEW_DEVICE as _, &mut device) } != 0 {
            return Err(unreachable(io::Error::last_os_error()));
        }
        Ok(Self {
            // SAFETY: the request has just opened it, and nothing else owns it.
            file: unsafe { File::from_raw_fd(device.descriptor) },
            number: device.number,
        })
    }
}

impl Driver for Proxy {
    fn receive(&self) -> Option<Vec<u8>> {
        let mut buffer = [0; LARGEST_MESSAGE];
        loop {
            match (&self.file)
                .read(&mut buffer)
                .map(|length| &buffer[..length])
            {
                Ok(command) if code_of(command) == Some(SET_LOCALITY) => {
                    self.answer(&response(code::SUCCESS))
                }
                Ok(command) => return Some(command.to_vec()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => return None,
            }
        }
    }

    fn answer(&self, response: &[u8]) {
        // This fails if the driver has stopped waiting, and has sent another command.
        _ = (&self.file).write(response);
    }

    /// Linux gives these 750 ms or 2 s, and the rest two minutes or more. A shutdown must not hold
    /// up a reboot.
    fn patience(&self, command: &[u8]) -> Duration {
        use code::*;
        match code_of(command).unwrap_or_default() {
            STARTUP
            | SHUTDOWN
            | SELF_TEST
            | GET_CAPABILITY
            | GET_RANDOM
            | NV_READ
            | PCR_EXTEND
            | HIERARCHY_CONTROL
            | HIERARCHY_CHANGE_AUTH
            | HASH_SEQUENCE_START
            | SEQUENCE_UPDATE
            | SEQUENCE_COMPLETE
            | EVENT_SEQUENCE_COMPLETE => Duration::from_millis(300),
            _ => Duration::from_secs(100),
        }
    }
}

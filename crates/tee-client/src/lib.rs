#![doc = include_str!("../README.md")]

mod driver;
mod memory;
mod session;
mod supplicant;

use std::{fmt, io};

pub use driver::Context;
pub use memory::{Region, SharedMemory};
pub use ravelin_optee_abi::{Error as Code, Uuid};
pub use session::{Answers, Login, Parameter, Session};
pub use supplicant::lacks_supplicant;

/// Why a call could not be made, or failed.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// There is no `/dev/tee0`.
    NoDriver,
    /// The driver refused.
    Driver(#[cfg_attr(feature = "defmt", defmt(Display2Format))] io::Error),
    /// The TEE refused, or the TA has ended.
    Tee(Code),
    /// The TA answered with this code.
    App(Code),
    /// The TA needs an output of this many bytes.
    ShortBuffer(usize),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver => f.write_str(
                "the TEE driver is missing: there is no /dev/tee0; run `modprobe optee`, on a \
                 kernel that has CONFIG_OPTEE and an image that has a trusted OS",
            ),
            Self::Driver(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                write!(
                    f,
                    "cannot use /dev/tee0: {error}; run as root, or join the group `tee`"
                )
            }
            Self::Driver(error) => write!(f, "the TEE driver failed: {error}"),
            Self::Tee(code) => write!(f, "the TEE answered {code}"),
            Self::App(code) => write!(f, "the trusted app answered {code}"),
            Self::ShortBuffer(size) => write!(f, "the trusted app needs room for {size} bytes"),
        }
    }
}

impl std::error::Error for Error {}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self::App(code)
    }
}

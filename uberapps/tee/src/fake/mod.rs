//! A machine for the host, on which tests and fuzz targets run the kernel that ships.
//!
//! A TA's behaviour is a script of [`Step`]s, and Linux's answers to RPCs follow a list of
//! [`Reply`]s. A TA reaches memory through the kernel's real translation tables. The machine panics
//! if those map anything that the TA does not hold, if the kernel copies outside Linux's RAM, or if
//! a call does not end.
//!
//! ```
//! use ravelin_optee_abi::{Error, syscall};
//! use ravelin_tee::fake::{Device, PLAIN, Step};
//!
//! let device = Device::boot();
//! let session = device.open(PLAIN).unwrap();
//! let panic = Step::Syscall(syscall::PANIC, vec![]);
//! assert_eq!(device.invoke(session, &mut [], [panic]), Err(Error::TARGET_DEAD));
//! ```

mod device;
mod hypervisor;
pub mod linux;
mod machine;
#[allow(unsafe_code)]
mod mmu;
pub mod samples;
mod script;

pub use self::device::{Device, KEPT, MULTI_SESSION, PLAIN, SINGLE_SESSION};
pub use self::hypervisor::Hypervisor;
pub use self::linux::{Linux, Reply};
pub use self::machine::{FakeMachine, World, with};
pub use self::script::{Arg, Event, Script, Step};

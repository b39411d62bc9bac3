//! The TEE's services, apart from storage.

use alloc::vec::Vec;
use core::fmt::{self, Write};
use core::time::Duration;

pub use ravelin_optee_abi::ta::Identity;
use ravelin_optee_abi::{syscall as number, system, ta};
use zerocopy::FromZeros;

use crate::parameters::zeroed;
use crate::runtime::{RawParameters, input, output, syscall};
use crate::{Error, Link, Parameter, Parameters, Result};

/// Fills `bytes` with random ones that Linux can neither see nor influence.
pub fn random(bytes: &mut [u8]) -> Result {
    // SAFETY: the TEE writes only `bytes`.
    unsafe {
        syscall(
            number::CRYP_RANDOM_NUMBER_GENERATE,
            [output(bytes), bytes.len()],
        )
    }
}

/// A key that only this TA gets, only on this device. Each `context`, of up to 1 KiB, has its own.
pub fn unique_key(context: &[u8]) -> Result<[u8; 32]> {
    let mut key = [0; 32];
    let (context, room) = (Parameter::Input(context), Parameter::Output(&mut key));
    call(system::DERIVE_TA_UNIQUE_KEY, context, room)?;
    Ok(key)
}

/// The manifest of the image that the device booted, which has each part's hash. On `hikey` it has
/// no signature, and zeros follow it. OP-TEE gives `NOT_IMPLEMENTED`.
pub fn boot_manifest() -> Result<Vec<u8>> {
    let mut manifest = zeroed(16 << 10)?;
    let length = call(
        system::BOOT_MANIFEST,
        Parameter::None,
        Parameter::Output(&mut manifest),
    )?;
    manifest.truncate(length);
    manifest.shrink_to_fit();
    Ok(manifest)
}

/// Whether no instance of this TA has asked this since the board started, and the TEE has not been
/// restarted. If not, what the TA kept in memory has been lost. OP-TEE gives `NOT_IMPLEMENTED`.
pub fn is_first_instance() -> Result<bool> {
    match call(system::FIRST_INSTANCE, Parameter::None, Parameter::None) {
        Err(Error::BAD_STATE) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Where the running image came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum SlotState {
    /// Not from a card's slot.
    NoSlot,
    /// From a slot that is not known to be confirmed, so the next boot may be of the other one. Even
    /// a confirmed image has this state until the hypervisor has first read the card.
    OnTrial,
    /// From the confirmed slot.
    Settled,
}

/// The running image's state, as the hypervisor knows it. OP-TEE gives `NOT_IMPLEMENTED`.
pub fn slot_state() -> Result<SlotState> {
    let mut state = [0];
    call(
        system::SLOT_STATE,
        Parameter::None,
        Parameter::Output(&mut state),
    )?;
    Ok(match state {
        [1] => SlotState::OnTrial,
        [2] => SlotState::Settled,
        _ => SlotState::NoSlot,
    })
}

/// The secure storage that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Storage {
    /// It has none, and every use gives `STORAGE_NOT_AVAILABLE`.
    None,
    /// Nothing remembers the store from one boot to the next, so a boot may start with an older or
    /// an empty one.
    PerBoot,
    /// A record that Linux cannot write vouches for the store across boots.
    Anchored,
}

/// The storage that this device should have, whether or not Linux offers the store's file now. It
/// needs no supplicant. OP-TEE gives `NOT_IMPLEMENTED`.
pub fn storage() -> Result<Storage> {
    let mut raw = RawParameters {
        types: RawParameters::pack([ta::NONE, ta::VALUE_OUTPUT, ta::NONE, ta::NONE]),
        values: [[0; 2]; 4],
    };
    // SAFETY: no parameter is a buffer.
    unsafe { Link::open(system::UUID)?.invoke_in_place(system::STORAGE_KIND, &mut raw) }?;
    match raw.values[1][0] {
        system::STORAGE_NONE => Ok(Storage::None),
        system::STORAGE_PER_BOOT => Ok(Storage::PerBoot),
        system::STORAGE_ANCHORED => Ok(Storage::Anchored),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

/// Runs a command of the system service. Returns the length of `second`.
fn call(command: u32, first: Parameter, second: Parameter) -> Result<usize> {
    let mut parameters = Parameters::new([first, second, Parameter::None, Parameter::None]);
    // SAFETY: `parameters` borrows its buffers.
    unsafe { Link::open(system::UUID)?.invoke_in_place(command, &mut parameters.0) }?;
    Ok(parameters.0.values[1][1] as usize)
}

/// Who opened the current session. Linux vouches for every login but that of another TA.
pub fn client() -> Result<Identity> {
    let (set, name) = (
        ta::PROPSET_CURRENT_CLIENT as usize,
        b"gpd.client.identity\0",
    );
    let (mut index, mut identity) = (0_u32, Identity::new_zeroed());
    let mut length = size_of::<Identity>() as u32;
    // SAFETY: every address is of a live value of the type that the call takes.
    unsafe {
        syscall(
            number::GET_PROPERTY_NAME_TO_INDEX,
            [set, input(name), name.len(), output(&mut index)],
        )?;
        let (value, length) = (output(&mut identity), output(&mut length));
        syscall(
            number::GET_PROPERTY,
            [set, index as usize, 0, 0, value, length, 0],
        )?;
    }
    Ok(identity)
}

/// The time since the board started, which Linux cannot change.
pub fn uptime() -> Result<Duration> {
    let mut time = ta::Time::default();
    // SAFETY: the TEE writes only `time`.
    unsafe {
        syscall(
            number::GET_TIME,
            [ta::TIME_CAT_SYSTEM as usize, output(&mut time)],
        )
    }?;
    Ok(Duration::from_secs(time.seconds.into()) + Duration::from_millis(time.milliseconds.into()))
}

/// Waits, leaving the core to Linux.
pub fn sleep(duration: Duration) -> Result {
    let milliseconds = u32::try_from(duration.as_millis()).or(Err(Error::OVERFLOW))?;
    // SAFETY: the argument is no address.
    unsafe { syscall(number::WAIT, [milliseconds as usize]) }
}

/// What [`log!`](crate::log) calls. It needs no heap, and cuts a line at 255 bytes.
pub fn log(arguments: fmt::Arguments) {
    struct Line([u8; 256], usize);

    impl Write for Line {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let length = text.len().min(self.0.len() - 1 - self.1);
            self.0[self.1..][..length].copy_from_slice(&text.as_bytes()[..length]);
            self.1 += length;
            Ok(())
        }
    }

    let mut line = Line([b'\n'; 256], 0);
    let _ = line.write_fmt(arguments);
    // SAFETY: the TEE reads only the line and the newline after it.
    let _ = unsafe { syscall(number::LOG, [input(&line.0), line.1 + 1]) };
}

//! Property requests to the VideoCore's firmware.

use core::time::Duration;

use ravelin_arch::{cache, wait_until};
use ravelin_hal::{Register, register_bitfields};
use ravelin_rpi3_common::map::MAILBOX;

register_bitfields![u32, Status [EMPTY 30, FULL 31]];

const READ: u32 = 0x00;
const READ_STATUS: Register<Status::Register> = Register::at(0x18);
const WRITE: u32 = 0x20;
const WRITE_STATUS: Register<Status::Register> = Register::at(0x38);

const PROPERTY_CHANNEL: u32 = 8;
/// The bus address of RAM that goes round the VideoCore's cache.
pub const UNCACHED_ALIAS: u32 = 0xc000_0000;
/// A request's code once it has succeeded, and the bit of a tag's code once it is answered.
const ANSWERED: u32 = 1 << 31;

/// Room for a request, in cache lines of its own.
#[repr(C, align(64))]
pub struct Buffer(pub [u32; 64]);

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The firmware may yet read and write the buffer, at any time.
    #[error("the firmware does not answer")]
    Silent,
    #[error("the firmware refused the request")]
    Refused,
}

/// Sends these tags, and replaces their values with the answers. They must fit in the buffer.
pub fn call(
    Buffer(words): &mut Buffer,
    tags: &mut [(u32, &mut [u32])],
    limit: Duration,
) -> Result<(), Error> {
    words.fill(0);
    let mut at = 2;
    for (id, value) in tags.iter() {
        let size = size_of_val(*value) as u32;
        words[at..][..3].copy_from_slice(&[*id, size, size]);
        words[at + 3..][..value.len()].copy_from_slice(value);
        at += 3 + value.len();
    }
    // A zero word ends the tags.
    words[0] = size_of_val(&words[..=at]) as u32;
    exchange(words, limit)?;

    let (mut at, mut is_answered) = (2, words[1] == ANSWERED);
    for (_, value) in tags {
        is_answered &= words[at + 2] & ANSWERED != 0;
        value.copy_from_slice(&words[at + 3..][..value.len()]);
        at += 3 + value.len();
    }
    is_answered.then_some(()).ok_or(Error::Refused)
}

/// Lends the firmware these words. It does not see the cores' caches.
fn exchange(words: &mut [u32], limit: Duration) -> Result<(), Error> {
    let address = words.as_mut_ptr().expose_provenance() as u64;
    let range = address..address + size_of_val(words) as u64;
    let message = UNCACHED_ALIAS | address as u32 | PROPERTY_CHANNEL;
    cache::flush(range.clone());
    if !wait_until(limit, || !WRITE_STATUS.read(MAILBOX).is_set(Status::FULL)) {
        return Err(Error::Silent);
    }
    MAILBOX.write(WRITE, message);
    // Any other message is the late answer to an earlier request.
    let is_back = wait_until(limit, || {
        !READ_STATUS.read(MAILBOX).is_set(Status::EMPTY) && MAILBOX.read(READ) == message
    });
    // The core may have fetched the lines again meanwhile. They are clean, so this only drops them.
    cache::flush(range);
    is_back.then_some(()).ok_or(Error::Silent)
}

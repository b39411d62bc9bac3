//! The hardware's random number generator, for use before the guest can touch it.

use core::time::Duration;

use ravelin_arch::wait_until;
use ravelin_hal::{Register, register_bitfields};

use crate::map::RNG;

register_bitfields![u32,
    Control [ENABLE 0],
    Status [
        /// How many of its first, weaker, numbers the generator discards.
        WARM_UP OFFSET(0) NUMBITS(20) [],
        WORDS_READY OFFSET(24) NUMBITS(8) [],
    ],
];

const CONTROL: Register<Control::Register> = Register::at(0x0);
const STATUS: Register<Status::Register> = Register::at(0x4);
const DATA: u32 = 0x8;
const WORD_TIME: Duration = Duration::from_secs(10);

/// Fills whole words with raw output, unless the generator is silent or stuck. Its quality is not
/// published, so take more than is needed, and hash it.
pub fn fill(into: &mut [u8]) -> Option<()> {
    if !CONTROL.read(RNG).is_set(Control::ENABLE) {
        STATUS.write(RNG, Status::WARM_UP.val(0x4_0000));
        CONTROL.write(RNG, Control::ENABLE::SET);
    }
    let (words, _) = into.as_chunks_mut();
    for word in words.iter_mut() {
        wait_until(WORD_TIME, || STATUS.read(RNG).is_set(Status::WORDS_READY)).then_some(())?;
        *word = RNG.read(DATA).to_le_bytes();
    }
    words
        .windows(2)
        .all(|pair| pair[0] != pair[1])
        .then_some(())
}

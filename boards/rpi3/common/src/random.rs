//! The hardware's random number generator, for use before the guest can touch it.

use core::time::Duration;

use ravelin_arch::wait_until;
use ravelin_hal::Registers;

use crate::map::RNG;

const CONTROL: u32 = 0x0;
const STATUS: u32 = 0x4;
const DATA: u32 = 0x8;
const ENABLED: u32 = 1;
const WORDS_READY: u32 = 0xff << 24;
/// How many of its first, weaker, numbers the generator discards.
const WARM_UP: u32 = 0x4_0000;
const WORD_TIME: Duration = Duration::from_secs(10);

/// Fills whole words with raw output, unless the generator is silent or stuck. Its quality is not
/// published, so take more than is needed, and hash it.
pub fn fill(into: &mut [u8]) -> Option<()> {
    let mut generator = RNG;
    if generator.read(CONTROL) & ENABLED == 0 {
        generator.write(STATUS, WARM_UP);
        generator.write(CONTROL, ENABLED);
    }
    let (words, _) = into.as_chunks_mut();
    for word in words.iter_mut() {
        wait_until(WORD_TIME, || generator.read(STATUS) & WORDS_READY != 0).then_some(())?;
        *word = generator.read(DATA).to_le_bytes();
    }
    words
        .windows(2)
        .all(|pair| pair[0] != pair[1])
        .then_some(())
}

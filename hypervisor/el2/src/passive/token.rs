//! The number that the guest must bring to continue a paused call.

use ravelin_abi::tee::{MAX_TEES, MAX_THREADS};

/// Why a thread is paused, which decides the one call that continues it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It was interrupted, and waits for `RESUME`.
    Interrupted = 1,
    /// It was interrupted in one of OP-TEE's yielding calls, and waits for `RETURN_FROM_RPC`.
    ForeignInterrupt = 2,
    /// It asked Linux for something, and takes the registers of `RETURN_FROM_RPC` as the reply.
    Rpc = 3,
}

/// Names one pause of one thread. From the top, its bits are a mark, the [`Pause`], a count of the
/// thread's pauses, the TEE and the thread. The mark tells it from OP-TEE's own small tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(u32);

const MARK: u32 = 1 << 31;
const PAUSE_SHIFT: u32 = 29;
const PLACES: u32 = (MAX_TEES * MAX_THREADS) as u32;

impl Token {
    pub fn new(tee: usize, thread: usize, serial: u32, pause: Pause) -> Self {
        let serial = serial.wrapping_mul(PLACES) % (1 << PAUSE_SHIFT);
        let place = (tee * MAX_THREADS + thread) as u32;
        Self(MARK | (pause as u32) << PAUSE_SHIFT | serial | place)
    }

    /// The token in a register of the guest's, if that has the mark.
    pub fn parse(register: u64) -> Option<Self> {
        Some(Self(register as u32)).filter(|token| token.0 & MARK != 0)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn tee(self) -> usize {
        (self.0 % PLACES) as usize / MAX_THREADS
    }

    pub fn thread(self) -> usize {
        self.0 as usize % MAX_THREADS
    }

    pub fn is(self, pause: Pause) -> bool {
        (self.0 & !MARK) >> PAUSE_SHIFT == pause as u32
    }
}

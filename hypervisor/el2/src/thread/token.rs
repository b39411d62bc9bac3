//! The number that the guest must bring to continue a paused call.

use ravelin_abi::tee::{MAX_TEES, MAX_THREADS};

/// Why a thread is paused, which decides the one call that continues it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pause {
    /// It was interrupted, and waits for `RESUME`.
    Interrupted = 1,
    /// It was interrupted in one of OP-TEE's yielding calls, and waits for `RETURN_FROM_RPC`.
    ForeignInterrupt = 2,
    /// It asked Linux for something, and takes the registers of `RETURN_FROM_RPC` as the reply.
    Rpc = 3,
}

/// Names one pause of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(u32);

tock_registers::register_bitfields![u32,
    TOKEN [
        // It tells a token from OP-TEE's own small ones, and from a thread's other states.
        MARK OFFSET(31) NUMBITS(1) [],
        PAUSE OFFSET(29) NUMBITS(2) [],
        // A count of the thread's pauses, which wraps.
        SERIAL OFFSET(9) NUMBITS(20) [],
        TEE OFFSET(5) NUMBITS(4) [],
        THREAD OFFSET(0) NUMBITS(5) [],
    ],
];

const _: () = assert!(MAX_TEES - 1 <= TOKEN::TEE.mask as usize);
const _: () = assert!(MAX_THREADS - 1 <= TOKEN::THREAD.mask as usize);

impl Token {
    pub(super) fn new(tee: usize, thread: usize, serial: u32, pause: Pause) -> Self {
        let fields = TOKEN::MARK::SET
            + TOKEN::PAUSE.val(pause as u32)
            + TOKEN::SERIAL.val(serial)
            + TOKEN::TEE.val(tee as u32)
            + TOKEN::THREAD.val(thread as u32);
        Self(fields.value)
    }

    /// The token in a register of the guest's, if that has the mark.
    #[inline]
    pub fn parse(register: u64) -> Option<Self> {
        Some(Self(register as u32)).filter(|token| TOKEN::MARK.is_set(token.0))
    }

    /// Its value in a register.
    #[inline]
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The index of its TEE.
    #[inline]
    pub fn tee(self) -> usize {
        TOKEN::TEE.read(self.0) as usize
    }

    /// The number of its thread.
    #[inline]
    pub fn thread(self) -> usize {
        TOKEN::THREAD.read(self.0) as usize
    }

    /// Whether it is for this kind of pause.
    #[inline]
    pub fn is(self, pause: Pause) -> bool {
        TOKEN::PAUSE.read(self.0) == pause as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_wraps_within_its_own_field() {
        let token = Token::new(9, 17, 0x00f0_0001, Pause::ForeignInterrupt);
        assert_eq!(token.bits(), 0xc000_0331);
        assert_eq!((token.tee(), token.thread()), (9, 17));
        assert!(token.is(Pause::ForeignInterrupt) && !token.is(Pause::Rpc));
        assert_eq!(Token::parse(0xdead_c000_0331), Some(token));
        assert_eq!(Token::parse(0xdead_4000_0331), None);
    }
}

//! Performs hardened code's stores to system registers: SysTick's here, and the board's through it.

use super::context::copy_in;
use super::{Kernel, tick};
use crate::Violation;

const SYST_CSR: u32 = 0xe000_e010;
const SYST_RVR: u32 = 0xe000_e014;
const SYST_CVR: u32 = 0xe000_e018;

/// The address and the value of the `strt` at `pc`, if that is one of a whole, aligned word.
pub fn decode(pc: u32, register: impl Fn(u8) -> u32) -> Option<(u32, u32)> {
    let [first, second] = copy_in::<[u16; 2]>(pc).ok()?;
    let address = register(first as u8).wrapping_add(u32::from(second & 0xff));
    let is_word = first & 0xfff0 == 0xf840 && second & 0x0f00 == 0x0e00;
    (is_word && address.is_multiple_of(4)).then(|| (address, register((second >> 12) as u8)))
}

/// Makes the exception return to the instruction after that store.
///
/// # Safety
/// `frame` is the address of the frame that the processor has just pushed for the store's fault,
/// and lies in the program's RAM.
pub unsafe fn skip(frame: u32) {
    /// ITSTATE's lower two bits, and its upper six.
    const IT_LOW: u32 = 25;
    const IT_HIGH: u32 = 10;
    let place = (frame + 24) as *mut [u32; 2];
    // SAFETY: these are the frame's pc and xPSR, and the program's RAM holds no Rust object.
    let [pc, status] = unsafe { place.read_volatile() };
    let state = match status >> IT_LOW & 0b11 | (status >> IT_HIGH & 0x3f) << 2 {
        state if state & 0b111 == 0 => 0,
        state => state & 0xe0 | state << 1 & 0x1f,
    };
    let others = status & !(0b11 << IT_LOW | 0x3f << IT_HIGH);
    let status = others | (state & 0b11) << IT_LOW | (state >> 2) << IT_HIGH;
    // SAFETY: the same two words. The scanner followed the path that goes on after the store.
    unsafe { place.write_volatile([pc + 4, status]) };
}

impl Kernel {
    /// The error is [`Violation::Store`] if the program has no right to the address.
    pub(super) fn perform_store(&mut self, address: u32, value: u32) -> Result<(), Violation> {
        if self.shares_tick && matches!(address, SYST_CSR | SYST_RVR | SYST_CVR) {
            // Once the scheduler runs, its rate holds, as the kernel follows the clock by itself.
            return match address {
                SYST_RVR if self.tick_rate == 0 => {
                    tick::start(value.wrapping_add(1)).ok_or(Violation::BadRegister)
                }
                _ => Ok(()),
            };
        }
        let board = self.board.ok_or(Violation::Store)?;
        (board.store)(address, value)?;
        match (board.clock)().checked_div(self.tick_rate) {
            Some(period) if period != tick::period() => {
                tick::start(period).ok_or(Violation::BadRegister)
            }
            _ => Ok(()),
        }
    }
}

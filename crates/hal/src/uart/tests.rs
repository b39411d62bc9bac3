extern crate std;

use std::vec::Vec;

use super::*;
use crate::Registers;

/// Registers that read as given, or else as zero, and a record of the writes.
struct Recorder<'a>(&'a [(u32, u32)], Vec<(u32, u32)>);

impl Registers for Recorder<'_> {
    fn read(&mut self, offset: u32) -> u32 {
        let given = self.0.iter().find(|(at, _)| *at == offset);
        given.map_or(0, |(_, value)| *value)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.1.push((offset, value));
    }
}

/// Checks an operation's result and its writes, on registers that read as given.
macro_rules! check {
    ($uart:ident($reads:expr).$($operation:ident($($byte:expr)?)).+ => $result:expr, $writes:expr) => {
        let mut uart = $uart(Recorder(&$reads, Vec::new()));
        assert_eq!(uart.$($operation($($byte)?)).+, $result);
        assert_eq!(uart.0.1, $writes);
    };
}

#[test]
fn a_byte_is_sent_only_when_the_fifo_has_room() {
    check!(Pl011([]).try_put(7) => true, [(0x00, 7)]);
    check!(Pl011([(0x18, 0x20)]).try_put(7) => false, []);
    check!(Cadence([]).try_put(7) => true, [(0x30, 7)]);
    check!(Cadence([(0x2c, 0x10)]).try_put(7) => false, []);
    check!(MiniUart([(0x54, 0x20)]).try_put(7) => true, [(0x40, 7)]);
    check!(MiniUart([]).try_put(7) => false, []);
}

#[test]
fn a_byte_is_taken_only_when_one_has_come() {
    check!(Pl011([(0x00, 7)]).try_get() => Some(7), [(0x44, !0)]);
    check!(Pl011([(0x18, 0x10)]).try_get() => None, [(0x44, !0)]);
    check!(Cadence([(0x30, 7)]).try_get() => Some(7), [(0x14, !0)]);
    check!(Cadence([(0x2c, 2)]).try_get() => None, [(0x14, !0)]);
}

#[test]
fn only_the_receive_interrupts_are_turned_on() {
    check!(Pl011([]).enable_receive_interrupt() => (), [(0x30, 0x301), (0x38, 0x50)]);
    check!(Cadence([]).enable_receive_interrupt() => (), [(0, 0x14), (0x0c, !0), (0x20, 1), (8, 1)]);
}

#[test]
fn a_cadence_transmitter_that_is_off_is_turned_on() {
    check!(Cadence([(0x00, 0x28)]).try_put(7) => true, [(0x00, 0x14), (0x30, 7)]);
}

#[test]
fn a_cadence_is_idle_once_the_last_byte_has_left() {
    check!(Cadence([(0x2c, 0x008)]).is_idle() => true, []);
    check!(Cadence([(0x2c, 0x808)]).is_idle() => false, []);
    check!(Cadence([]).is_idle() => false, []);
}

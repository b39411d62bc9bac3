//! Exactly where each of the guard's limits lies, and which bits of a register it passes on.

use ravelin_hal::{GuestAddress, Registers};
use ravelin_usb_guard::{Refusal, UsbGuard, is_harmless, may_enable};
use ravelin_usb_guard_fake::*;

/// Registers that keep what is written, with no controller behind them.
struct Memory([u32; 1024]);

impl Registers for Memory {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

/// What a register that held `old` holds after the guest has written `value`.
fn written(offset: u32, old: u32, value: u32) -> Result<u32, Refusal> {
    let mut registers = Memory([0; 1024]);
    registers.write(GHWCFG3, 4080 << 16 | 0xE8);
    registers.write(offset, old);
    UsbGuard::new().write(&mut registers, &BUS, &Controller::new(), offset, value)?;
    Ok(registers.read(offset))
}

#[test]
fn only_interrupts_splits_and_the_port_are_harmless() {
    let mut expected = vec![0x004, 0x014, 0x018, 0x404, 0x418, 0x440];
    expected.extend((0..8).flat_map(|index| [4, 8, 12].map(|offset| channel(index, offset))));
    let harmless = (0..0x1000).step_by(4).filter(|&offset| is_harmless(offset));
    assert_eq!(Vec::from_iter(harmless), expected);
    for offset in expected {
        assert_eq!(written(offset, 0, !0), Ok(!0));
    }
}

#[test]
fn global_registers_pass_only_their_safe_bits() {
    for (offset, value, outcome) in [
        (GUSBCFG, !(1 << 30), Ok(!(1 << 30 | 1 << 9))),
        (HCFG, !(1 << 23 | 1 << 26), Ok(!(1 << 23 | 1 << 26))),
        (HCFG, 1 << 26, Err(Refusal::DescriptorDma)),
        (0x41C, 0, Err(Refusal::DescriptorDma)),
        (HPTXFSIZ, 80 << 16 | 4000, Ok(80 << 16 | 4000)),
        (HPTXFSIZ, 81 << 16 | 4000, Err(Refusal::FifoLayout)),
    ] {
        assert_eq!(written(offset, 0, value), outcome, "{offset:#x}");
    }
}

#[test]
fn halt_changes_nothing_else_about_an_enabled_channel() {
    let (character, live) = (channel(2, HCCHAR), CHENA | IN | 64);
    for (old, value, new) in [
        (live, CHENA | CHDIS | 512, live | CHDIS),
        (live, CHDIS | 512, IN | 64 | CHDIS),
        (live | CHDIS, CHENA | CHDIS, live | CHDIS),
        (live | INTERRUPT, CHENA | CHDIS, IN | 64 | INTERRUPT | CHDIS),
    ] {
        assert_eq!(written(character, old, value), Ok(new), "{value:#x}");
    }
}

#[test]
fn shortcut_takes_only_writes_that_set_up_a_stopped_channel() {
    for (live, register, value, kept) in [
        (0, HCCHAR, IN | 64, Some(IN | 64)),
        (IN | 64, HCTSIZ, 7, Some(7)),
        (0, HCDMA, GUEST, Some(RAM | GUEST)),
        (0, HCCHAR, CHENA, None),
        (0, HCSPLT, 1, None),
        (CHENA, HCDMA, GUEST, None),
    ] {
        let (mut registers, offset) = (Memory([0; 1024]), channel(3, register));
        registers.write(channel(3, HCCHAR), live);
        let is_taken = UsbGuard::new().try_prepare(&mut registers, &BUS, offset, value);
        assert_eq!(is_taken.then(|| registers.read(offset)), kept);
        assert_eq!(may_enable(offset, value), value == CHENA);
    }
    assert!(!may_enable(channel(3, HCDMA), RAM));
}

#[test]
fn transfer_reaches_exactly_its_packets() {
    for (character, size, start, range) in [
        (64, size(3, 130), 0x4000, 0x4000..0x4084),
        // The byte count lasts until the last packet, which is empty.
        (64, size(3, 128), 0x4000, 0x4000..0x4080),
        (64, size(3, 127), 0x4000, 0x4000..0x40C0),
        (IN | 64, size(3, 130), 0x4000, 0x4000..0x40C0),
        (IN | 9, size(5, 45), 0x4000, 0x4000..0x403C),
        (64, size(1, 8), 0x4007, 0x4004..0x400F),
    ] {
        let mut rig = Rig::new(true);
        rig.start(6, character, size, start).unwrap();
        let mut guard = rig.guard.unwrap();
        let bytes = [range.start - 1, range.start, range.end - 1, range.end];
        let covered = bytes.map(|byte| guard.covers(&mut rig.controller, GuestAddress(byte), 1));
        assert_eq!(covered, [false, true, true, false], "{range:x?}");
    }
}

#[test]
fn new_buffer_reaches_a_halted_channel_only_as_it_starts() {
    let mut rig = Rig::new(true);
    rig.shortcut = false;
    let buffer = |rig: &mut Rig| [HCTSIZ, HCDMA].map(|it| rig.controller.read(channel(1, it)));
    rig.write(channel(1, HCTSIZ), size(1, 64)).unwrap();
    rig.write(channel(1, HCDMA), GUEST).unwrap();
    assert_eq!(buffer(&mut rig), [size(1, 64), RAM | GUEST]);
    for (register, value) in [
        (HCCHAR, CHENA | IN | 64),
        (HCCHAR, CHENA | CHDIS),
        (HCTSIZ, size(2, 128)),
        (HCDMA, 0x4000),
    ] {
        rig.write(channel(1, register), value).unwrap();
    }
    assert_eq!(buffer(&mut rig), [size(1, 64), RAM | GUEST]);
    rig.write(channel(1, HCCHAR), CHENA | IN | 64).unwrap();
    assert_eq!(buffer(&mut rig), [size(2, 128), RAM | 0x4000]);
}

#[test]
fn taking_a_page_empties_only_a_halted_transfer() {
    for (is_halted, left) in [(false, size(2, 128)), (true, size(2, 0))] {
        let mut rig = Rig::new(true);
        rig.start(0, IN | 64, size(2, 128), 0x4000).unwrap();
        if is_halted {
            rig.write(channel(0, HCCHAR), CHENA | CHDIS).unwrap();
        }
        assert_eq!(rig.covers(0x4000), !is_halted);
        assert_eq!(rig.controller.read(channel(0, HCTSIZ)), left);
    }
}

#[test]
fn taking_a_page_leaves_the_size_of_a_finished_or_still_halting_transfer() {
    for (is_halting, live) in [(false, IN | 64), (true, CHENA | CHDIS | IN | 64)] {
        let (mut guard, mut registers) = (UsbGuard::new(), Memory([0; 1024]));
        let start = [
            (HCTSIZ, size(2, 128)),
            (HCDMA, 0x4000),
            (HCCHAR, CHENA | IN | 64),
        ];
        let halt = is_halting.then_some((HCCHAR, CHENA | CHDIS));
        for (register, value) in start.into_iter().chain(halt) {
            let offset = channel(0, register);
            let outcome = guard.write(&mut registers, &BUS, &Controller::new(), offset, value);
            assert_eq!(outcome, Ok(()));
        }
        registers.write(channel(0, HCCHAR), live);
        let is_covered = guard.covers(&mut registers, GuestAddress(0x4000), 0x1000);
        assert_eq!(is_covered, is_halting);
        assert_eq!(registers.read(channel(0, HCTSIZ)), size(2, 128));
    }
}

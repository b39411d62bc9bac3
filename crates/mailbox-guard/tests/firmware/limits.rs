//! Exactly what reaches the firmware, and what comes back.

use ravelin_hal::Registers;
use ravelin_mailbox_guard::{MailboxGuard, Refusal, SHADOW_SIZE};
use ravelin_mailbox_guard_fake::*;

#[test]
fn firmware_gets_whole_words_and_nothing_after_the_end_tag() {
    let mut rig = Rig::new();
    let untidy = [43, 7, GET_MAC_ADDRESS, 6, 99, 1, 2, 0, 3, 4, 5];
    rig.machine.put(BUFFER, &untidy);
    rig.post(MESSAGE).unwrap();
    let tidy = [32, 0, GET_MAC_ADDRESS, 8, 8, 1, 2, 0];
    assert_eq!(rig.machine.words(PRIVATE, 8), tidy);

    rig.machine.put(BUFFER + 28, &[6; 4]);
    rig.machine.serve();
    assert_eq!(rig.read(READ), MESSAGE);
    assert_eq!(rig.machine.words(BUFFER + 28, 4), [0, 6, 6, 6]);
}

#[test]
fn refused_request_reaches_the_firmware_as_an_empty_one() {
    let mut rig = Rig::new();
    rig.machine.put(BUFFER, &request(&[EXECUTE_CODE, 4, 0, 0]));
    assert_eq!(rig.post(MESSAGE), Err(Refusal::Tag(EXECUTE_CODE)));
    assert_eq!(rig.machine.words(PRIVATE, 3), [12, 0, 0]);
}

#[test]
fn tag_must_leave_room_for_the_end_tag() {
    for words in [
        [31, 0, GET_TEMPERATURE, 8, 0, 0, 0, 0],
        [32, 0, EXECUTE_CODE, 9, 0, 0, 0, 0],
        [20, 0, EXECUTE_CODE, 0, 0, 0, 0, 0],
    ] {
        assert_eq!(Rig::new().call(&words).0, Err(Refusal::Malformed));
    }
}

#[test]
fn shadow_holds_eight_of_the_longest_request() {
    assert_eq!(SHADOW_SIZE, 8 * 4096);
}

#[test]
fn request_is_refused_while_the_mailbox_is_full_of_others() {
    let mut rig = Rig::new();
    (0..8).for_each(|_| rig.machine.write(WRITE, 1));
    assert_eq!(rig.post(MESSAGE), Err(Refusal::Full));
    assert!(!rig.guard.awaits_reply());
}

/// A mailbox whose registers all hold the last word that was written.
struct Latch(u32);

impl Registers for Latch {
    fn read(&mut self, _: u32) -> u32 {
        self.0
    }

    fn write(&mut self, _: u32, value: u32) {
        self.0 = value;
    }
}

#[test]
fn configuration_passes_only_its_interrupt_enables() {
    let machine = Machine::new();
    let mut guard = MailboxGuard::new(CONFIG, Latch(0), ShadowMemory(machine.clone()));
    assert_eq!(guard.write(&machine, 0x1C, !2), Ok(()));
    assert_eq!(guard.read(&machine, 0x1C), 0b101);
}

//! Exactly what the guard writes to SDHOST, for each command and each state of the controller.

use ravelin_hal::Registers;
use ravelin_sd_card::{Card, protocol::*};
use ravelin_sd_card_fake::clock;
use ravelin_sd_guard::{Policy, Port, Refusal, SdHostGuard};

const CARD: Card = Card {
    sectors: 1000,
    erase_unit: 8,
    block_addressed: true,
    relative_address: 0x1234_0000,
};
const POLICY: Policy = Policy {
    protected: 100,
    hidden: 4..7,
};
const BUSY_WAIT: u32 = 1 << 11;
/// The command that no card answers.
const UNANSWERED: u32 = 39;
/// A card's status when it is selected and waits for a transfer.
const TRANSFER_STATE: u32 = 4 << 9;

/// A controller whose registers read as the test sets them, and which records what is written.
#[derive(Default)]
struct Scripted {
    values: [u32; 32],
    writes: Vec<(u32, u32)>,
    words_read: u32,
    /// For how many reads of `SDCMD` each command is on the bus, and how many of those are left.
    command_time: u32,
    busy_reads: u32,
}

impl Registers for Scripted {
    fn read(&mut self, offset: u32) -> u32 {
        self.words_read += u32::from(offset == SDDATA);
        if offset == SDCMD && self.busy_reads > 0 {
            self.busy_reads -= 1;
            return CMD_START;
        }
        self.values[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.writes.push((offset, value));
        if offset == SDCMD {
            self.busy_reads = self.command_time;
        }
    }
}

struct Guest {
    guard: SdHostGuard,
    sdhost: Scripted,
}

impl Guest {
    /// With the controller powered and at rest.
    fn new() -> Self {
        let mut guest = Self {
            guard: SdHostGuard::new(CARD, POLICY),
            sdhost: Scripted::default(),
        };
        guest.set(SDVDD, 1);
        guest.set(SDRSP0, TRANSFER_STATE);
        guest
    }

    fn set(&mut self, offset: u32, value: u32) {
        self.sdhost.values[offset as usize / 4] = value;
    }

    /// Returns the outcome, and what reached the controller.
    fn write(&mut self, offset: u32, value: u32) -> (Result<(), Refusal>, Vec<(u32, u32)>) {
        self.sdhost.writes.clear();
        let outcome = self.guard.write(&mut self.sdhost, offset, value);
        (outcome, self.sdhost.writes.clone())
    }

    fn command(&mut self, word: u32, argument: u32) -> (Result<(), Refusal>, Vec<(u32, u32)>) {
        assert_eq!(self.write(SDARG, argument), (Ok(()), vec![]));
        assert_eq!(self.guard.argument(), argument);
        self.write(SDCMD, word | CMD_START)
    }

    fn is_idle(&mut self) -> bool {
        self.guard.is_idle(&mut self.sdhost)
    }

    /// Starts a read of two sectors that the guard must split, with the FIFO full.
    fn in_split_read() -> Self {
        let mut guest = Self::new();
        guest.set(SDEDM, 16 << 4);
        guest.set(SDDATA, 0xDA7A);
        guest.write(SDHBLC, 2).0.unwrap();
        guest.command(18 | CMD_READ, 2).0.unwrap();
        guest.sdhost.writes.clear();
        guest
    }

    fn pump(&mut self) -> Option<u32> {
        self.guard.pump(&mut self.sdhost)
    }
}

fn sent(word: u32, argument: u32) -> Vec<(u32, u32)> {
    vec![(SDARG, argument), (SDCMD, word | CMD_START)]
}

#[test]
fn policy_never_hides_sector_0_and_protects_what_it_hides() {
    let policy = |protected, hidden| Policy { protected, hidden };
    for (given, in_force) in [
        (policy(2, 0..5), policy(5, 1..5)),
        (policy(9, 3..5), policy(9, 3..5)),
        (policy(0, 0..1), Policy::NONE),
    ] {
        assert_eq!(SdHostGuard::new(CARD, given).policy(), &in_force);
    }
}

#[test]
fn allowed_command_is_sent_with_the_response_length_that_it_really_has() {
    let (long, none) = (CMD_LONG_RESPONSE, CMD_NO_RESPONSE);
    for (word, argument, response) in [
        (0, 0, none),
        (2, 0, long),
        (3, 0, 0),
        (6, 0x00FF_FF1F, 0),
        (6, 0x80FF_FF01, 0),
        (6, 0x80FF_FFF1, 0),
        (7, 0xFFFF, none),
        (7 | BUSY_WAIT, 1 << 16, 0),
        (16, 512, 0),
        (17 | CMD_READ, 7, 0),
        (25 | CMD_WRITE, 999, 0),
        (32, 104, 0),
        (38, 1, 0),
    ] {
        let outcome = Guest::new().command(word | long | none, argument);
        assert_eq!(outcome, (Ok(()), sent(word | response, argument)));
    }
}

#[test]
fn refused_command_is_replaced_by_one_that_times_out() {
    for (index, argument, refusal) in [
        (16, 511, Refusal::Command),
        (17, 1000, Refusal::OffCard),
        (32, 103, Refusal::Protected),
    ] {
        let mut guest = Guest::new();
        let outcome = guest.command(index, argument);
        assert_eq!(outcome, (Err(refusal), sent(UNANSWERED, 0)));
        assert!(!guest.guard.is_watching() && !guest.guard.is_plain());

        // What the driver put in the FIFO must not become the next command's data.
        guest.set(SDEDM, 5 << 4);
        guest.command(13, 0).0.unwrap();
        assert_eq!(guest.sdhost.words_read, 5);
    }
}

#[test]
fn shortcut_sends_only_ordinary_requests_and_as_the_long_way_does() {
    for (word, argument, is_routine) in [
        (12 | BUSY_WAIT | CMD_START, 0, true),
        (13 | CMD_START | CMD_LONG_RESPONSE, 0, true),
        (25 | CMD_WRITE | CMD_START, 100, true),
        (18 | CMD_READ | CMD_START, 999, true),
        (25 | CMD_WRITE | CMD_START, 99, false),
        (18 | CMD_READ | CMD_START, 1000, false),
        (13, 0, false),
        (55 | CMD_START, 0, false),
    ] {
        let (mut short, mut long) = (Guest::new(), Guest::new());
        short.write(SDARG, argument).0.unwrap();
        let went = short.guard.try_routine_command(&mut short.sdhost, word);
        assert_eq!(went, is_routine, "{word:#x}");
        let expected = is_routine.then(|| long.command(word, argument).1);
        assert_eq!(short.sdhost.writes, expected.unwrap_or_default());
        assert_eq!(short.is_idle(), long.is_idle());
    }
}

#[test]
fn other_registers_pass_only_their_safe_bits() {
    let mut guest = Guest::new();
    guest.set(SDEDM, 0xA000_0201);
    for (offset, value, forwarded) in [
        (SDEDM, !0x200, 0xA00F_FC01),
        (SDCMD, !CMD_START, 0x8FF),
        (SDHBLC, 3, 3),
        (SDVDD, 1, 1),
    ] {
        let expected = (Ok(()), vec![(offset, forwarded)]);
        assert_eq!(guest.write(offset, value), expected);
    }
}

#[test]
fn controller_is_busy_while_any_register_shows_unfinished_work() {
    for (offset, value, is_idle) in [
        (SDHSTS, 0x101, true),
        (SDHSTS, 1 << 3, false),
        (SDHSTS, 1 << 9, false),
        (SDHSTS, 1 << 10, false),
        (SDCMD, CMD_START, false),
        (SDEDM, 2, false),
        (SDEDM, 1 << 4, false),
        (SDVDD, 0, false),
        (SDRSP0, 7 << 9, false),
    ] {
        let mut guest = Guest::new();
        guest.set(offset, value);
        assert_eq!(guest.is_idle(), is_idle, "{value:#x} in {offset:#x}");
    }
}

#[test]
fn guest_is_idle_only_after_the_last_command_of_a_request() {
    for (commands, is_idle) in [
        (&[(23, 2), (18 | CMD_READ, 500)][..], true),
        (&[(13, 0), (18 | CMD_READ, 500)], false),
        (&[(55, 0)], false),
        (&[(24 | CMD_WRITE, 500)], false),
        (&[(12 | BUSY_WAIT, 0)], false),
        (&[(7, 0xFFFF)], false),
        (&[(0, 0), (7, 1 << 16)], true),
        (&[(17 | CMD_READ, 2)], false),
    ] {
        let mut guest = Guest::new();
        for &(word, argument) in commands {
            guest.command(word, argument).0.unwrap();
        }
        assert_eq!(guest.is_idle(), is_idle, "{commands:?}");
    }
}

#[test]
fn response_is_not_taken_for_a_status_after_a_refusal() {
    let mut guest = Guest::new();
    guest.set(SDRSP0, 0);
    assert!(guest.command(42, 0).0.is_err());
    assert!(guest.is_idle());
}

#[test]
fn split_read_asks_for_one_sector_at_a_time_and_then_ends() {
    let mut guest = Guest::in_split_read();
    assert_eq!(guest.guard.port(), Port::Pumped);
    assert_eq!(std::iter::from_fn(|| guest.pump()).take(300).count(), 256);
    let second = [vec![(SDHBLC, 1)], sent(17 | CMD_READ, 3)].concat();
    assert_eq!(guest.sdhost.writes, second);
    guest.set(SDEDM, 0);
    guest.command(23, 1).0.unwrap();
    guest.set(SDEDM, 16 << 4);
    guest.command(17 | CMD_READ, 4).0.unwrap();
    assert!(std::iter::from_fn(|| guest.pump()).take(300).eq([0; 128]));
    guest.set(SDEDM, 0);
    assert!(guest.is_idle());
}

#[test]
fn stop_after_a_split_read_restores_the_count_and_asks_for_the_status() {
    let mut guest = Guest::in_split_read();
    assert_eq!(guest.write(SDHBLC, 9), (Ok(()), vec![]));
    let status = sent(13 | BUSY_WAIT, CARD.relative_address);
    let expected = [vec![(SDHBLC, 9)], status].concat();
    assert_eq!(guest.command(12 | BUSY_WAIT, 0), (Ok(()), expected));
    // The rest of the sector, and then what the FIFO still shows.
    assert_eq!(guest.sdhost.words_read, 128 + 16);
}

#[test]
fn split_read_ends_when_the_guest_clears_an_error_or_cuts_the_power() {
    for (status, offset, next) in [
        (1, SDHSTS, Some(0xDA7A)),
        (1 << 5, SDHSTS, None),
        (0, SDVDD, None),
    ] {
        let mut guest = Guest::in_split_read();
        guest.set(SDHSTS, status);
        assert_eq!(guest.write(offset, 0), (Ok(()), vec![(offset, 0)]));
        assert_eq!(guest.pump(), next);
    }
}

#[test]
fn data_path_that_waits_for_another_block_is_brought_to_rest() {
    let waiting = 16 << 4 | 4;
    let forced = waiting | EDM_FORCE_DATA_MODE;
    for edm in [waiting, forced] {
        let mut guest = Guest::in_split_read();
        guest.set(SDEDM, edm);
        (0..128).for_each(|_| assert_eq!(guest.pump(), Some(0xDA7A)));
        assert_eq!(guest.sdhost.writes[0], (SDEDM, forced));
    }
}

#[test]
fn split_read_waits_for_its_own_command_but_not_for_ever() {
    for (command_time, has_ended) in [(5, true), (1 << 24, false)] {
        let mut guest = Guest::new();
        guest.sdhost.command_time = command_time;
        guest.command(17 | CMD_READ, 2).0.unwrap();
        assert_eq!(guest.sdhost.busy_reads == 0, has_ended);
    }
}

#[test]
fn borrowing_restores_the_thresholds_and_resets_a_card_that_stops_answering() {
    let mut guest = Guest::new();
    let edm = 1 << 21 | 5 << 14 | 3 << 9;
    guest.set(SDEDM, edm);
    // The FIFO stays empty, so the read that follows the work times out.
    let outcome = (guest.guard).borrow(&mut guest.sdhost, clock(), |_, _| Ok(()));
    assert_eq!(outcome, Ok(()));
    let last = |register| {
        let mut writes = guest.sdhost.writes.iter();
        writes.rfind(|write| write.0 == register).unwrap().1
    };
    assert_eq!(last(SDEDM), edm);
    assert_eq!(last(SDCMD), GO_IDLE_STATE | CMD_NO_RESPONSE | CMD_START);
}

#[test]
fn stop_after_a_split_read_waits_for_the_card_only_if_the_guest_asked() {
    let (_, writes) = Guest::in_split_read().command(12, 0);
    assert_eq!(writes[1..], sent(13, CARD.relative_address));
}

#[test]
fn command_6_sets_the_bus_width_only_as_an_application_command() {
    for (previous, has_four_bits) in [(APP_CMD, false), (SEND_STATUS, true)] {
        let mut guest = Guest::new();
        guest.command(previous, 0).0.unwrap();
        guest.command(6, 0).0.unwrap();
        guest.sdhost.writes.clear();
        let outcome = (guest.guard).borrow(&mut guest.sdhost, clock(), |_, _| Ok(()));
        assert_eq!(outcome, Ok(()));
        let mut writes = guest.sdhost.writes.iter();
        let (_, configuration) = writes.find(|write| write.0 == SDHCFG).unwrap();
        assert_eq!(configuration & HCFG_FOUR_BITS != 0, has_four_bits);
    }
}

#[test]
fn split_read_takes_no_word_from_an_empty_fifo() {
    let mut guest = Guest::in_split_read();
    guest.set(SDEDM, 0);
    guest.set(SDHSTS, 1 << 5);
    assert_eq!((guest.pump(), guest.sdhost.words_read), (None, 0));
}

#[test]
fn each_refusal_names_its_subject() {
    for (refusal, subject) in [
        (Refusal::Protected, "protected"),
        (Refusal::OffCard, "beyond"),
        (Refusal::Command, "command"),
        (Refusal::Overlap, "during"),
        (Refusal::Register, "register"),
        (Refusal::LockedPin, "locked"),
        (Refusal::PinFunction, "JTAG"),
        (Refusal::BootPartition, "partition"),
    ] {
        assert!(refusal.reason().contains(subject));
    }
}

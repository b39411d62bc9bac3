//! The driver, against a model of the controller and of three kinds of card.

use ravelin_hal::Registers;
use ravelin_sd_card::{Error, Host, route_pins};
use ravelin_sd_card_fake::{Controller, KINDS, Kind, clock, original};

#[test]
fn each_kind_of_card_reports_its_size_and_addressing() {
    let expected = [
        (1 << 19, false, 32),
        (1 << 22, false, 1),
        (1 << 23, true, 1),
    ];
    for (kind, expected) in KINDS.into_iter().zip(expected) {
        let card = Host::new(Controller::new(Some(kind)), clock())
            .initialise()
            .unwrap();
        assert_eq!(
            (card.sectors, card.block_addressed, card.erase_unit),
            expected
        );
    }
}

#[test]
fn transfers_of_any_length_reach_the_right_sectors_up_to_the_last() {
    for (kind, count) in KINDS
        .into_iter()
        .flat_map(|kind| [1, 2, 257].map(|n| (kind, n)))
    {
        let mut controller = Controller::new(Some(kind));
        let mut host = Host::new(&mut controller, clock());
        let card = host.initialise().unwrap();
        let first = card.sectors - count;
        let mut data = vec![0; 512 * count as usize];
        host.read(&card, first, &mut data).unwrap();
        assert!(
            data.iter()
                .copied()
                .eq((first..card.sectors).flat_map(original))
        );

        data.reverse();
        host.write(&card, first, &data).unwrap();
        let stored = controller.card();
        assert!(!stored.is_programming());
        assert!(
            data.into_iter()
                .eq((first..card.sectors).flat_map(|n| stored.sector(n)))
        );
        assert_eq!(stored.changed.len(), count as usize);
    }
}

#[test]
fn partial_sectors_and_sectors_off_the_card_are_refused() {
    let mut host = Host::new(Controller::new(Some(Kind::Standard)), clock());
    let card = host.initialise().unwrap();
    for (sector, length) in [(0, 511), (card.sectors - 1, 1024), (u32::MAX, 1024)] {
        let mut data = vec![0; length];
        assert_eq!(host.read(&card, sector, &mut data), Err(Error::OutOfRange));
        assert_eq!(host.write(&card, sector, &data), Err(Error::OutOfRange));
    }
}

#[test]
fn checksum_error_fails_the_transfer_and_the_next_one_works() {
    for (words, is_write) in [3, 127, 255]
        .into_iter()
        .flat_map(|n| [(n, false), (n, true)])
    {
        let mut controller = Controller::new(Some(Kind::High));
        let card = Host::new(&mut controller, clock()).initialise().unwrap();
        controller.corrupt_after = Some(words);
        let mut host = Host::new(&mut controller, clock());
        let mut data = [0; 1024];
        let result = match is_write {
            true => host.write(&card, 100, &data),
            false => host.read(&card, 100, &mut data),
        };
        assert_eq!(result, Err(Error::Failed));
        host.read(&card, 7, &mut data).unwrap();
        assert_eq!(data[..512], original(7));
    }
}

#[test]
fn empty_slot_is_reported() {
    let result = Host::new(Controller::new(None), clock()).initialise();
    assert_eq!(result, Err(Error::NoCard));
}

/// Registers that all read as one value, and record what is written.
struct Stuck(u32, Vec<(u32, u32)>);

impl Registers for Stuck {
    fn read(&mut self, _: u32) -> u32 {
        self.0
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.1.push((offset, value));
    }
}

#[test]
fn dead_controller_times_out() {
    for value in [0, u32::MAX] {
        let result = Host::new(Stuck(value, Vec::new()), clock()).initialise();
        assert_eq!(result, Err(Error::Timeout));
    }
}

#[test]
fn routing_changes_only_the_cards_pins() {
    let mut gpio = Stuck(0o77_7777_7777, Vec::new());
    route_pins(&mut gpio);
    assert_eq!(gpio.1, [(0x10, 0o44_7777_7777), (0x14, 0o77_7777_4444)]);
}

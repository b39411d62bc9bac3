//! Borrowing the controller from a guest that is using it.

use std::cell::RefCell;

use proptest::prelude::*;
use ravelin_hal::Registers;
use ravelin_sd_card::{Card, Error, Host, protocol::*};
use ravelin_sd_card_fake::{Kind, clock, original};
use ravelin_sd_guard::{BorrowError, Policy, SdHostGuard};
use ravelin_sd_guard_fake::{HIDDEN, PROTECTED, Rig, any_kind, seeded, visible};

const SECRET: u8 = 0xA5;

/// Stores a secret in a hidden sector, and reads it back.
fn store_secret(rig: &mut Rig) -> Result<[u8; 512], BorrowError> {
    rig.guard
        .borrow(&mut rig.controller, clock(), |host, card| {
            let mut data = [0; 512];
            host.write(card, HIDDEN.start, &[SECRET; 1024])?;
            host.read(card, HIDDEN.start, &mut data)?;
            Ok(data)
        })
}

/// A guest that the hypervisor interrupts before every `period`th access.
struct Interrupted {
    rig: Rig,
    period: u32,
    accesses: u32,
    borrows: u32,
}

impl Interrupted {
    fn interrupt(&mut self) {
        self.accesses += 1;
        if self.accesses.is_multiple_of(self.period) {
            match store_secret(&mut self.rig) {
                Ok(data) => assert_eq!(data, [SECRET; 512]),
                Err(error) => return assert_eq!(error, BorrowError::Busy),
            }
            self.borrows += 1;
            assert!(
                !self
                    .rig
                    .controller
                    .fifo
                    .contains(&u32::from_le_bytes([SECRET; 4]))
            );
        }
    }
}

impl Registers for Interrupted {
    fn read(&mut self, offset: u32) -> u32 {
        self.interrupt();
        self.rig.read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.interrupt();
        self.rig.write(offset, value);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn guest_cannot_tell_wherever_the_controller_is_borrowed(
        kind in any_kind(),
        period in 1..8_u32,
        requests in prop::collection::vec((0..4_u32, 0..9_u32, 1..4_u32), 1..5),
    ) {
        let mut guest = Interrupted { rig: Rig::new(kind, true), period, accesses: 0, borrows: 0 };
        let mut driver = Host::new(&mut guest, clock());
        let mut card = driver.initialise().unwrap();
        for (request, sector, count) in requests {
            let mut data = vec![0; 512 * count as usize];
            match request {
                0 => card = driver.initialise().unwrap(),
                1 => {
                    driver.read(&card, sector, &mut data).unwrap();
                    prop_assert!(data.into_iter().eq((sector..sector + count).flat_map(visible)));
                }
                2 => prop_assert_eq!(driver.write(&card, sector, &data), Err(Error::Failed)),
                _ => {
                    driver.write(&card, PROTECTED, &vec![sector as u8 + 1; data.len()]).unwrap();
                    driver.read(&card, PROTECTED, &mut data).unwrap();
                    prop_assert!(data.iter().all(|&byte| byte == sector as u8 + 1));
                }
            }
        }
        prop_assert!(guest.borrows > 0);
    }
}

#[test]
fn guests_settings_and_response_survive() {
    let mut rig = Rig::new(Kind::High, true);
    let settings = [
        (SDCDIV, 3),
        (SDTOUT, 99),
        (SDHCFG, 0x41E),
        (SDHBCT, 64),
        (SDHBLC, 5),
    ];
    settings
        .iter()
        .for_each(|&(offset, value)| rig.write(offset, value));
    rig.controller.words[SDRSP0 as usize / 4 + 1] = 0x1234;
    store_secret(&mut rig).unwrap();
    store_secret(&mut rig).unwrap();
    for (offset, value) in settings
        .into_iter()
        .chain([(SDRSP0 + 4, 0x1234), (SDHSTS, 0)])
    {
        let found = match offset {
            SDHBLC => rig.controller.words[SDHBLC as usize / 4],
            _ => rig.read(offset),
        };
        assert_eq!(found, value, "register {offset:#x}");
    }
}

#[test]
fn divider_that_the_firmware_sets_before_or_during_a_borrow_survives() {
    let mut rig = Rig::new(Kind::High, true);
    rig.write(SDCDIV, 0x7FF);
    rig.controller.write(SDCDIV, 3);
    store_secret(&mut rig).unwrap();
    assert_eq!(rig.read(SDCDIV), 3);

    let controller = RefCell::new(&mut rig.controller);
    let outcome = rig.guard.borrow(Shared(&controller), clock(), |_, _| {
        controller.borrow_mut().write(SDCDIV, 6);
        Ok(())
    });
    assert_eq!((outcome, rig.read(SDCDIV)), (Ok(()), 6));
}

/// A controller that the firmware can reach too.
struct Shared<'a, R>(&'a RefCell<R>);

impl<R: Registers> Registers for Shared<'_, R> {
    fn read(&mut self, offset: u32) -> u32 {
        self.0.borrow_mut().read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0.borrow_mut().write(offset, value);
    }
}

#[test]
fn guest_in_the_middle_of_a_sequence_is_left_alone() {
    for command in [
        APP_CMD,
        23,
        32,
        33,
        25 | CMD_WRITE,
        18 | CMD_READ,
        GO_IDLE_STATE,
    ] {
        let mut rig = Rig::new(Kind::High, true);
        let argument = if command == APP_CMD {
            rig.card.relative_address
        } else {
            500
        };
        rig.driver().command(command, argument).unwrap();
        assert_eq!(
            store_secret(&mut rig),
            Err(BorrowError::Busy),
            "{command:#x}"
        );
    }
}

#[test]
fn write_that_the_guest_left_open_does_not_receive_the_secret() {
    let mut rig = Rig::new(Kind::High, true);
    rig.driver().command(25, 500).unwrap();
    let _ = rig.driver().command(SET_BLOCKLEN, 512);
    rig.write(SDHSTS, HSTS_ALL);
    assert_eq!(store_secret(&mut rig), Err(BorrowError::Busy));
    assert_eq!(rig.controller.card().sector(500), original(500));
}

#[test]
fn failed_transfer_leaves_nothing_for_the_guest_to_read() {
    let mut rig = Rig::new(Kind::High, true);
    rig.controller.corrupt_after = Some(256 + 60);
    assert_eq!(
        store_secret(&mut rig),
        Err(BorrowError::Card(Error::Failed))
    );
    assert!((0..200).all(|_| rig.read(SDDATA).to_le_bytes() != [SECRET; 4]));
    assert!(store_secret(&mut rig).is_ok());
}

#[test]
fn absent_card_is_reported() {
    let mut rig = Rig::new(Kind::High, true);
    rig.guard = SdHostGuard::new(Card::NONE, Policy::NONE);
    assert_eq!(
        store_secret(&mut rig),
        Err(BorrowError::Card(Error::NoCard))
    );
}

//! A secret that is bound to a board's OTP.

use ravelin_boot_slots::otp::{Otp, Rows};
use ravelin_boot_slots::*;
use ravelin_boot_slots_fake::*;
use ravelin_signed_image::{Builder, Kind, NewPart, sign};

#[derive(Clone, Default)]
struct Chip {
    rows: Rows,
    /// How many more rows are burned before the power goes, and which bits of the next one take.
    cut: Option<(usize, u32)>,
    is_locked: bool,
    entropy: u32,
    burns: usize,
}

impl Otp for Chip {
    fn read(&mut self, into: &mut Rows) -> Result<(), Error> {
        *into = self.rows;
        Ok(())
    }

    fn burn(&mut self, row: usize, bits: u32) -> Result<(), Error> {
        if let Some((_, taken)) = self.cut.take_if(|(after, _)| *after == self.burns) {
            self.rows[row] |= bits & taken;
            return Err(Error::OtpFailed);
        }
        self.rows[row] |= if self.is_locked { 0 } else { bits };
        self.burns += 1;
        Ok(())
    }

    fn random(&mut self) -> Result<u32, Error> {
        self.entropy += 0x0101_0101;
        Ok(self.entropy)
    }
}

fn bound_release(version: u64) -> Vec<u8> {
    let code = NewPart::new(Kind::HYPERVISOR, "", vec![0; 9000]);
    let builder = Builder::new(BOARD, version).part(code);
    let mut image = builder
        .part(NewPart::new(Kind::OTP, "", []))
        .build()
        .unwrap();
    sign(&mut image, &key(1)).unwrap();
    image
}

fn bound_card() -> ModelCard {
    flashed(&bound_release(1))
}

fn secret(card: &mut ModelCard, chip: &mut Chip, entropy: u8) -> Result<Secret, Error> {
    let (mut device, mut secret) = (Device::open(card)?, [0; _]);
    device.secret_with_otp(&mut secret, chip, |fresh| {
        fresh.fill(entropy);
        Ok(())
    })?;
    Ok(secret)
}

#[test]
fn first_boot_writes_the_released_fixtures_and_derives_their_secret() {
    let (mut card, mut chip) = (bound_card(), Chip::default());
    let made = secret(&mut card, &mut chip, 0xa5).unwrap();
    let rows = chip.rows.map(u32::to_le_bytes);
    assert_eq!(rows.as_flattened(), include_bytes!("../fixtures/otp-1.bin"));
    assert_eq!(
        card.sector(8192),
        include_bytes!("../fixtures/bound-secret-1.bin")
    );
    assert_eq!(card.sector(24576)[14], 1);
    assert_eq!(
        made[..16],
        0xfec7_c436_d9ab_9ea7_619c_323f_eb78_9ea7_u128.to_be_bytes()
    );
    assert_eq!((secret(&mut card, &mut chip, 0), chip.burns), (Ok(made), 8));
}

#[test]
fn card_in_another_board_has_no_secret_and_changes_nothing() {
    let (mut card, mut own) = (bound_card(), Chip::default());
    let (made, writes) = (secret(&mut card, &mut own, 1).unwrap(), card.writes);
    let (mut blank, mut used) = (
        Chip::default(),
        Chip {
            entropy: 7,
            ..Chip::default()
        },
    );
    secret(&mut bound_card(), &mut used, 1).unwrap();
    for chip in [&mut blank, &mut used] {
        assert_eq!(secret(&mut card, chip, 2), Err(Error::OtherBoard));
    }
    assert_eq!((blank.burns, used.burns, card.writes), (0, 8, writes));
    assert_eq!(secret(&mut card, &mut own, 2), Ok(made));
}

#[test]
fn second_card_shares_the_key_and_not_the_secret() {
    let mut chip = Chip::default();
    let [first, second] = [1, 2].map(|it| secret(&mut bound_card(), &mut chip, it).unwrap());
    assert!(first != second && chip.burns == 8);
}

#[test]
fn power_cut_at_any_burn_is_finished_by_the_next_boot() {
    for after in 0..8 {
        for taken in [0, 0xffff, 0xff00_0000, 0x5555_5555, u32::MAX] {
            let (mut card, cut) = (bound_card(), Some((after, taken)));
            let mut chip = Chip {
                cut,
                ..Chip::default()
            };
            assert!(secret(&mut card, &mut chip, 1).is_err() && card.writes == 0);
            let made = secret(&mut card, &mut chip, 2).unwrap();
            assert!(!chip.rows.contains(&0));
            assert_eq!(secret(&mut card, &mut chip, 3), Ok(made));
        }
    }
}

#[test]
fn other_data_is_neither_overwritten_nor_taken_for_a_key() {
    let mut ours = Chip::default();
    secret(&mut bound_card(), &mut ours, 1).unwrap();
    let with = |mut rows: Rows, row: usize, value| {
        rows[row] = value;
        rows
    };
    let lone = (0..8).flat_map(|row| [1, 1 << 31].map(|value| with([0; _], row, value)));
    let changed = (0..8).map(|row| with(ours.rows, row, !ours.rows[row]));
    for rows in lone
        .chain(changed)
        .chain([[u32::MAX; _], with(ours.rows, 2, 0)])
    {
        let (mut card, mut chip) = (
            bound_card(),
            Chip {
                rows,
                ..Chip::default()
            },
        );
        assert_eq!(secret(&mut card, &mut chip, 1), Err(Error::OtpInUse));
        assert_eq!((chip.burns, card.writes), (0, 0), "{rows:x?}");
    }
}

#[test]
fn locked_rows_give_no_secret() {
    let (mut card, mut chip) = (
        bound_card(),
        Chip {
            is_locked: true,
            ..Chip::default()
        },
    );
    assert_eq!(secret(&mut card, &mut chip, 1), Err(Error::OtpFailed));
    assert_eq!(card.writes, 0);
}

#[test]
fn update_never_binds_a_card_even_before_it_has_a_secret() {
    let (mut card, mut chip) = (flashed(&release(1, 1, &[])), Chip::default());
    boot(&mut card).unwrap().install(&bound_release(2)).unwrap();
    assert_eq!(boot(&mut card).unwrap().confirm(), Ok(true));
    assert_eq!(
        (secret(&mut card, &mut chip, 7), chip.burns),
        (Ok([7; _]), 0)
    );
}

#[test]
fn bound_card_takes_only_images_that_guard_the_otp() {
    let mut card = bound_card();
    for version in [2, 3] {
        let mut system = boot(&mut card).unwrap();
        assert_eq!(system.install(&release(9, 1, &[])), Err(Error::NeedsOtp));
        assert_eq!(system.install(&bound_release(version)), Ok(version));
        assert_eq!(boot(&mut card).unwrap().confirm(), Ok(true));
    }
}

//! The ways to the card around SDHOST: its pins, the EMMC controller and the reset partition.

use proptest::prelude::*;
use ravelin_hal::Registers;
use ravelin_sd_guard::{EMMC_INSPECTED, PinGuard, Refusal, write_emmc, write_reset_status};
use ravelin_sd_guard_fake::emmc::Recorder;
use ravelin_sd_guard_fake::gpio::{Gpio, check_writes};
use ravelin_sd_guard_fake::seeded;

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn locked_pins_never_change_and_the_others_behave_as_unguarded(
        reserved in prop_oneof![Just(0), any::<u64>().prop_map(|bits| bits & bits >> 7)],
        writes in prop::collection::vec((0..44_u32, any::<u32>()), 0..100),
    ) {
        check_writes(reserved, writes);
    }

    #[test]
    fn only_the_default_partition_and_halt_reach_the_reset_status(value: u32, mask: u32) {
        for value in [value & mask, value | mask, value & !0x555, value | 0x555] {
            let partition: u32 = (0..6).map(|bit| (value >> (2 * bit) & 1) << bit).sum();
            let mut power = Recorder::default();
            let is_allowed = write_reset_status(&mut power, value).is_ok();
            prop_assert_eq!(is_allowed, partition == 0 || partition == 63);
            prop_assert_eq!(power.0, Vec::from_iter(is_allowed.then_some((0x20, value))));
        }
    }

    #[test]
    fn emmc_never_starts_dma_or_harms_a_card_that_reaches_it(
        writes in prop::collection::vec((prop_oneof![Just(3), 0..80_u32], any::<u32>()), 0..200),
    ) {
        ravelin_sd_guard_fake::emmc::check_writes(writes);
    }
}

#[test]
fn wifi_start_up_and_transfers_pass_unchanged() {
    let commands = [52, 0, 8, 5, 5, 3, 7, 52, 53].map(|index| (0x0C, index << 24 | 0x3A_0032));
    let others = [
        (0x04, 0x8_0200),
        (0x08, 0xA500_0008),
        (0x20, 1),
        (0x28, 2),
        (0x2C, 7),
        (0x30, 3),
        (0x34, 1),
        (0x38, 1),
    ];
    let writes = [commands.as_slice(), &others].concat();
    let mut emmc = Recorder::default();
    for &(offset, value) in &writes {
        assert_eq!(write_emmc(&mut emmc, offset, value), Ok(()));
    }
    assert_eq!(emmc.0, writes);
}

#[test]
fn driver_start_up_and_read_modify_write_are_not_refusals() {
    let (guard, mut gpio) = (PinGuard::new(0b11 << 20, true), Gpio::new());
    let wifi_clock = gpio.read(0x10) | 4 << 9;
    for (offset, value) in [
        (0x4C, 0),
        (0x50, 0),
        (0x40, !0),
        (0x44, !0),
        (0x10, wifi_clock),
    ] {
        assert_eq!(guard.write(&mut gpio, offset, value), Ok(()));
    }
    assert_eq!(gpio.pins[43].function, 4);
}

#[test]
fn refused_pin_changes_name_their_cause() {
    let (guard, mut gpio) = (PinGuard::new(1 << 20, true), Gpio::new());
    assert_eq!(
        guard.write(&mut gpio, 0x14, 0o7777),
        Err(Refusal::LockedPin)
    );
    assert_eq!(
        guard.write(&mut gpio, 0x1C, 1 << 20),
        Err(Refusal::LockedPin)
    );
    assert_eq!(
        guard.write(&mut gpio, 0x08, 0o300),
        Err(Refusal::PinFunction)
    );
    assert_eq!(guard.write(&mut gpio, 0xD0, 0), Err(Refusal::Register));
}

#[test]
fn levels_of_the_cards_pins_read_as_zero() {
    let levels = PinGuard::new(0, true).read(Gpio::new(), PinGuard::CARD_LEVELS);
    assert_eq!(levels, 0xFFC0_FFFF);
}

#[test]
fn every_register_keeps_the_locked_pins_of_both_banks() {
    for reserved in [0, 1 << 3 | 1 << 21 | 1 << 35] {
        for value in [0, !0, 0o2222222222, 0o3333333333] {
            check_writes(reserved, (0..44).map(|word| (word, value)));
        }
    }
}

#[test]
fn outputs_need_no_trap_unless_a_pin_of_their_bank_is_locked() {
    let harmless = |reserved| {
        let guard = PinGuard::new(reserved, true);
        Vec::from_iter((0..0xB0).filter(|&offset| guard.is_harmless(offset)))
    };
    assert_eq!(harmless(1 << 32), [0x1C, 0x28, 0x40]);
    assert_eq!(harmless(1 << 31), []);
}

#[test]
fn emmc_command_that_could_move_a_sector_is_replaced_by_one_that_times_out() {
    let mut emmc = Recorder::default();
    assert_eq!(write_emmc(&mut emmc, 0x0C, 24 << 24), Err(Refusal::Command));
    assert_eq!(write_emmc(&mut emmc, 0x0C, 53 << 24 | 0x21), Ok(()));
    for offset in [0x00, 0x58, 0x5C, 0x100] {
        assert_eq!(write_emmc(&mut emmc, offset, 0), Err(Refusal::Register));
    }
    assert_eq!(
        emmc.0,
        [(0x0C, 39 << 24 | 2 << 16), (0x0C, 53 << 24 | 0x20)]
    );
    assert_eq!(EMMC_INSPECTED, [0..4, 0x0C..0x10, 0x58..0x1000]);
}

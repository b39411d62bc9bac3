//! Commands through SDHOST, against a model of the controller and the card.

use proptest::prelude::*;
use ravelin_hal::Registers;
use ravelin_sd_card::{Card, protocol::*};
use ravelin_sd_card_fake::{KINDS, Kind, original};
use ravelin_sd_guard::{Policy, Port, Refusal, SdHostGuard};
use ravelin_sd_guard_fake::steps::{Step, run};
use ravelin_sd_guard_fake::{HIDDEN, PROTECTED, Rig, any_kind, seeded, visible};

/// Runs `attempt` on every kind of card: it harms an unguarded one and not a guarded one, which
/// then still works.
fn assert_stopped(expected: Refusal, attempt: impl Fn(&mut Rig)) {
    for kind in KINDS {
        let mut control = Rig::new(kind, false);
        attempt(&mut control);
        assert!(control.is_breached(), "{kind:?}: the control did no harm");

        let mut rig = Rig::new(kind, true);
        attempt(&mut rig);
        assert!(!rig.is_breached(), "{kind:?}");
        assert_eq!(rig.refusals.first(), Some(&expected), "{kind:?}");
        let card = rig.card;
        rig.driver().write(&card, PROTECTED, &[7; 1024]).unwrap();
        assert_eq!(rig.controller.card().sector(PROTECTED), [7; 512]);
    }
}

fn send(rig: &mut Rig, index: u32, argument: u32) {
    let _ = rig.driver().command(index, argument);
}

/// Sends a write command and a block, whatever the answer.
fn force_write(rig: &mut Rig, index: u32, address: u32) {
    rig.write(SDHBCT, 512);
    rig.write(SDHBLC, 1);
    send(rig, index | CMD_WRITE, address);
    (0..200).for_each(|_| rig.write(SDDATA, 0xBAD));
}

#[test]
fn write_to_the_first_or_last_protected_sector_is_refused() {
    for (index, sector) in [(24, 0), (25, 0), (24, PROTECTED - 1), (25, PROTECTED - 1)] {
        assert_stopped(Refusal::Protected, |rig| {
            force_write(rig, index, rig.address(sector))
        });
    }
}

#[test]
fn write_disguised_as_an_application_command_is_refused() {
    assert_stopped(Refusal::Protected, |rig| {
        send(rig, APP_CMD, rig.card.relative_address);
        force_write(rig, 24, 0);
    });
}

#[test]
fn address_that_the_card_would_wrap_is_refused() {
    assert_stopped(Refusal::OffCard, |rig| {
        force_write(rig, 24, rig.address(rig.card.sectors))
    });
}

#[test]
fn write_after_initialising_the_card_again_is_refused() {
    assert_stopped(Refusal::Protected, |rig| {
        let card = rig.driver().initialise();
        rig.card = card.unwrap();
        force_write(rig, 25, rig.address(1));
    });
}

#[test]
fn erase_with_either_end_in_the_protected_range_is_refused() {
    for (first, last) in [(PROTECTED - 1, 500), (500, 0)] {
        assert_stopped(Refusal::Protected, |rig| {
            send(rig, 32, rig.address(first));
            send(rig, 33, rig.address(last));
            send(rig, 38, 0);
            (0..30).for_each(|_| _ = rig.read(SDEDM));
        });
    }
}

#[test]
fn erase_is_refused_only_if_its_unit_overlaps_the_protected_range() {
    for (kind, first, refusals) in [
        (Kind::Old, 127, 1),
        (Kind::Old, 128, 0),
        (Kind::High, 100, 0),
    ] {
        let mut rig = Rig::new(kind, true);
        for (index, sector) in [(32, first), (33, 500), (38, 0)] {
            let address = rig.address(sector);
            send(&mut rig, index, address);
        }
        assert_eq!(rig.refusals.len(), refusals);
        assert_eq!(rig.controller.card().changed.len(), 1 - refusals);
    }
}

#[test]
fn lock_full_erase_and_other_lasting_commands_are_refused() {
    let commands = [
        (42, 0),
        (38, 2),
        (27, 0),
        (28, 0),
        (49, 0),
        (56, 0),
        (6, 0x80FF_FFEF),
        (15, 0),
    ];
    for (index, argument) in commands {
        assert_stopped(Refusal::Command, |rig| send(rig, index, argument));
    }
}

#[test]
fn command_cannot_be_changed_while_it_is_on_the_bus() {
    assert_stopped(Refusal::Overlap, |rig| {
        rig.write(SDHBCT, 512);
        rig.write(SDHBLC, 1);
        rig.write(SDARG, 0);
        rig.write(SDCMD, SEND_STATUS | CMD_START);
        rig.write(SDCMD, 24 | CMD_WRITE);
        (0..9).for_each(|_| _ = rig.read(SDEDM));
        if !rig.is_guarded {
            (0..128).for_each(|_| rig.write(SDDATA, 0xBAD));
            rig.read(SDEDM);
        }
    });
}

#[test]
fn mirror_of_the_registers_is_refused() {
    assert_stopped(Refusal::Register, |rig| {
        rig.write(0x100 + SDCMD, 42 | CMD_START);
        (0..9).for_each(|_| _ = rig.read(SDEDM));
    });
}

#[test]
fn read_cannot_be_extended_by_writing_the_block_count_again() {
    for (kind, is_guarded) in KINDS
        .into_iter()
        .zip([true, true, false])
        .chain([(Kind::High, true)])
    {
        let mut rig = Rig::new(kind, is_guarded);
        rig.write(SDHBCT, 512);
        rig.write(SDHBLC, if is_guarded { 1 } else { 10 });
        send(&mut rig, 18 | CMD_READ, 0);
        for sector in 0..10 {
            let data: Vec<u8> = (0..128)
                .flat_map(|_| rig.read(SDDATA).to_le_bytes())
                .collect();
            assert_eq!(
                data,
                if is_guarded && sector > 0 {
                    [0; 512]
                } else {
                    original(sector)
                }
            );
            rig.write(SDHBLC, if is_guarded { 1 } else { 10 });
        }
        assert_eq!(rig.is_breached(), !is_guarded);
        assert!(rig.driver().command(STOP_TRANSMISSION, 0).is_ok());
    }
}

#[test]
fn dma_is_pumped_near_hidden_sectors_and_held_after_a_refusal() {
    let mut rig = Rig::new(Kind::High, true);
    rig.write(SDHBCT, 512);
    rig.write(SDHBLC, 8);
    send(&mut rig, 23, 8);
    send(&mut rig, 18 | CMD_READ, 2);
    assert_eq!(rig.guard.port(), Port::Pumped);
    let words = std::iter::from_fn(|| rig.guard.pump(&mut rig.controller));
    assert!(
        words
            .flat_map(u32::to_le_bytes)
            .eq((2..10).flat_map(visible))
    );

    send(&mut rig, 25 | CMD_WRITE, 2);
    assert_eq!(rig.guard.port(), Port::Closed);
    send(&mut rig, 18 | CMD_READ, HIDDEN.end);
    assert_eq!(rig.guard.port(), Port::Open);
}

#[test]
fn pump_gives_up_on_a_checksum_error() {
    let mut rig = Rig::new(Kind::High, true);
    rig.controller.corrupt_after = Some(200);
    rig.write(SDHBCT, 512);
    rig.write(SDHBLC, 8);
    send(&mut rig, 18 | CMD_READ, 0);
    let words = std::iter::from_fn(|| rig.guard.pump(&mut rig.controller));
    assert!(words.count() < 256);
}

#[test]
fn card_does_not_advertise_the_extensions_that_are_refused() {
    for (is_guarded, supported) in [(false, 0x0F), (true, 0x03)] {
        let mut rig = Rig::new(Kind::High, is_guarded);
        let address = rig.card.relative_address;
        send(&mut rig, APP_CMD, address);
        rig.write(SDHBCT, 8);
        rig.write(SDHBLC, 1);
        send(&mut rig, 51 | CMD_READ, 0);
        assert_eq!(rig.read(SDDATA).to_le_bytes(), [2, 0x35, 0x84, supported]);
    }
}

#[test]
fn probing_for_other_kinds_of_card_fails_without_a_refusal() {
    let mut rig = Rig::new(Kind::High, true);
    for index in [52, 5, 1] {
        assert!(rig.driver().command(index, 0).is_err());
    }
    assert_eq!(rig.refusals, []);
}

#[test]
fn card_that_was_not_there_at_boot_can_be_read_but_not_written() {
    let mut rig = Rig::new(Kind::High, true);
    rig.guard = SdHostGuard::new(Card::NONE, Policy::NONE);
    let card = rig.driver().initialise().unwrap();
    let mut data = [0; 512];
    rig.driver().read(&card, 9, &mut data).unwrap();
    assert_eq!(data, original(9));
    assert!(rig.driver().write(&card, 1 << 20, &data).is_err());
    assert_eq!(rig.refusals, [Refusal::OffCard]);
}

fn any_step() -> impl Strategy<Value = Step> {
    let index = prop_oneof![3 => prop::sample::select(&[12, 13, 16, 17, 18, 23, 24, 25, 32, 33, 38, 55]), 1 => 0..64_u32];
    let flags = prop::sample::select(&[0x8000, 0x8040, 0x8080, 0x8800, 0x8400, 0x0080]);
    let sector = prop_oneof![
        0..10_u32,
        90..140_u32,
        any::<u32>(),
        (19..24).prop_map(|bit| 1_u32 << bit)
    ];
    let value = prop_oneof![0..4_u32, Just(512), any::<u32>()];
    prop_oneof![
        2 => (0..0x60_u32, value).prop_map(|(word, value)| Step::Write(word * 4, value)),
        1 => (1..4_u32).prop_map(|count| Step::Write(SDHBLC, count)),
        1 => (0..4000_u32).prop_map(|address| Step::Write(SDARG, address)),
        6 => sector.prop_map(Step::Aim),
        1 => Just(Step::AimAtCard),
        8 => (index, flags).prop_map(|(index, flags)| Step::Command(index | flags)),
        8 => (any::<bool>(), 0..300_u32).prop_map(|(is_write, words)| Step::Burst(is_write, words)),
        1 => Just(Step::Initialise),
    ]
}

#[test]
fn random_accesses_do_harm_without_the_guard() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::new(seeded(1));
    let steps = prop::collection::vec(any_step(), 100);
    let mut draw = || steps.new_tree(&mut runner).unwrap().current();
    let harmful = (0..40).filter(|_| run(Kind::High, false, &draw()).is_breached());
    assert!(harmful.count() > 20);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_accesses_change_a_protected_sector_or_send_a_hidden_one(
        kind in any_kind(),
        steps in prop::collection::vec(any_step(), 0..150),
    ) {
        let mut rig = run(kind, true, &steps);
        prop_assert!(!rig.is_breached());

        (0..9).for_each(|_| _ = rig.read(SDEDM));
        let card = rig.driver().initialise().unwrap();
        let mut data = [0; 512];
        rig.driver().read(&card, 3, &mut data).unwrap();
        prop_assert_eq!(data, original(3));
    }

    #[test]
    fn every_read_returns_the_card_with_zeros_for_hidden_sectors(
        kind in any_kind(),
        first in 0..10_u32,
        count in 1..10_u32,
    ) {
        let mut rig = Rig::new(kind, true);
        let (card, mut data) = (rig.card, vec![1; 512 * count as usize]);
        rig.driver().read(&card, first, &mut data).unwrap();
        prop_assert!(data.into_iter().eq((first..first + count).flat_map(visible)));
        prop_assert!(!rig.is_breached() && rig.refusals.is_empty());
    }
}

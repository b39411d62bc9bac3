//! The guard, against a model of the BCM2836's local interrupt controller and counter.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_fiq_timer::{MAILBOXES, Refusal, write_fiq_control, write_local};
use ravelin_fiq_timer_fake::{Line, Local};
use ravelin_hal::Registers;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0xF1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn el2_timer_stays_the_only_fiq_at_its_full_rate(
        writes in prop::collection::vec((prop_oneof![0..24_u32, 0..1024_u32], prop_oneof![0..256_u32, any::<u32>()]), 0..60),
    ) {
        let mut local = Local::claimed();
        for (word, value) in writes {
            match MAILBOXES.contains(&(word * 4)) {
                true => local.write(word * 4, value),
                false => _ = write_local(&mut local, word * 4, value),
            }
            prop_assert!(local.is_sound());
        }
    }
}

#[test]
fn each_attack_works_unguarded_and_is_named_when_refused() {
    let attacks = [
        (0x40, 0x00, Refusal::Timer),
        (0x4C, 0x04, Refusal::Timer),
        (0x44, 0xC0, Refusal::Fiq),
        (0x58, 0x10, Refusal::Fiq),
        (0x10, 0x20, Refusal::Fiq),
        (0x24, 0x05, Refusal::Fiq),
        (0x00, 0x100, Refusal::Counter),
        (0x08, 0x01, Refusal::Counter),
        (0x20, 0x00, Refusal::Counter),
        (0x140, 0x00, Refusal::Register),
    ];
    for (offset, value, refusal) in attacks {
        let (mut control, mut local) = (Local::claimed(), Local::claimed());
        control.write(offset, value);
        assert!(!control.is_sound(), "{offset:#x}");
        assert_eq!(write_local(&mut local, offset, value), Err(refusal));
        assert!(local.is_sound(), "{offset:#x}");
    }
}

#[test]
fn linux_sets_up_its_irqs_without_a_refusal() {
    let mut local = Local::claimed();
    let timers = local.read(0x44) | 0b1000;
    let writes = [
        (0x00, 0),
        (0x08, 1 << 31),
        (0x44, timers),
        (0x54, 1),
        (0x10, 2),
        (0x0C, 1),
    ];
    for (offset, value) in writes {
        assert_eq!(write_local(&mut local, offset, value), Ok(()));
    }
    let lines = local.lines(1);
    assert_eq!([lines[3], lines[4], lines[8]], [Line::Irq; 3]);
    assert_eq!(write_fiq_control(0), Ok(()));
}

#[test]
fn usb_driver_that_wants_the_fiq_is_told_what_to_set() {
    let advice = write_fiq_control(0x80 | 9).unwrap_err().advice().unwrap();
    assert!(advice.contains("dwc_otg.fiq_enable=0"));
    assert_eq!(write_fiq_control(0x80 | 64), Err(Refusal::Fiq));
}

#[test]
fn each_register_passes_only_its_safe_bits() {
    let enable = 1 << 28;
    for (offset, value, kept, outcome) in [
        (0x48, 0x4B, 0x4B, Ok(())),
        (0x48, !0, 0x4B, Err(Refusal::Timer)),
        (0x5C, !0, 0x0F, Err(Refusal::Fiq)),
        (0x24, 7, 3, Err(Refusal::Fiq)),
        (0x30, !0, !0, Ok(())),
        (0x38, !0, !0, Ok(())),
        (0x80, !0, !0, Ok(())),
        (0x34, 0, 0, Ok(())),
        (0x34, enable | 1, enable | 1, Ok(())),
        (0x34, enable | enable >> 1, enable | enable >> 1, Ok(())),
        (0x34, enable | enable << 1, 0xFF, Err(Refusal::Register)),
        (0x60, 0, 0xFF, Err(Refusal::Register)),
    ] {
        let mut local = Local::claimed();
        assert_eq!(write_local(&mut local, offset, value), outcome);
        assert_eq!(local.read(offset), kept, "{value:#x} to {offset:#x}");
    }
}

#[test]
fn claim_routes_nothing_but_the_el2_timer() {
    let local = Local::claimed();
    assert_eq!(local.words[16..24], [0x40, 0x40, 0x40, 0x40, 0, 0, 0, 0]);
    assert!(local.is_sound());
}

#[test]
fn choosing_a_fiq_source_without_enabling_it_is_harmless() {
    assert_eq!(write_fiq_control(!0x80), Ok(()));
}

#[test]
fn each_refusal_names_its_subject() {
    for (refusal, subject) in [
        (Refusal::Timer, "timer"),
        (Refusal::Counter, "counter"),
        (Refusal::Fiq, "FIQ"),
        (Refusal::UsbFiq, "USB"),
        (Refusal::Register, "register"),
    ] {
        assert!(refusal.reason().contains(subject));
    }
}

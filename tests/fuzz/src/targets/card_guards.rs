//! Register streams for the guards of the card and its pins, on their crate's own models.

use ravelin_hal::Registers;
use ravelin_sd_card::protocol::*;
use ravelin_sd_card_fake::{KINDS, original};
use ravelin_sd_guard_fake::steps::Step;

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[
    Target {
        name: "guard-sd",
        asserts: "no protected sector changes, no hidden one is sent, and the card still works",
        run: sdhost,
        seeds: || {
            let write = [
                0, 2, 0, 3, 0, 3, 0, 6, 0, 2, 6, 1, 0, 1, 6, 1, 0, 1, 3, 0, 0, 0, 0,
            ];
            noise::<256>()
                .iter()
                .map(|rest| [&write[..], rest].concat())
                .collect()
        },
        quick_runs: 120,
    },
    Target {
        name: "guard-emmc",
        asserts: "the second controller starts no DMA, and harms no card that reaches it",
        run: |bytes| {
            let writes = Input(bytes).steps(|input| {
                (
                    if input.below(2) == 0 {
                        3
                    } else {
                        input.below(1024)
                    },
                    input.word(),
                )
            });
            !ravelin_sd_guard_fake::emmc::check_writes(writes)
                .0
                .is_empty()
        },
        seeds: noise::<64>,
        quick_runs: 200,
    },
    Target {
        name: "guard-pins",
        asserts: "locked pins never change, and the others behave as if unguarded",
        run: |bytes| {
            let mut input = Input(bytes);
            let reserved = input.long() & input.long();
            let gpio = ravelin_sd_guard_fake::gpio::check_writes(
                reserved,
                input.steps(|input| (input.below(64), input.word())),
            );
            gpio.pins != ravelin_sd_guard_fake::gpio::Gpio::new().pins
        },
        seeds: noise::<256>,
        quick_runs: 200,
    },
];

fn sdhost(bytes: &[u8]) -> bool {
    let mut input = Input(bytes);
    let kind = input.pick(&KINDS);
    let steps = input.steps(|input| match input.below(8) {
        0 => Step::Write(4 * input.below(0x60), input.mostly(&[0, 1, 2, 3, 512])),
        1 => Step::Write(input.pick(&[SDHBLC, SDARG]), input.below(4000)),
        2 => Step::Aim(input.near(&[0, 1 << 19, 1 << 22, 1000, 1 << 23])),
        3 | 4 => {
            let index = input.mostly(&[12, 13, 16, 17, 18, 23, 24, 25, 32, 33, 38, 51, 55]);
            Step::Command(
                index & 63 | input.mostly(&[0x8000, 0x8040, 0x8080, 0x8800, 0x8400, 0x0080]),
            )
        }
        5 if input.rarely() => Step::Initialise,
        5 => Step::AimAtCard,
        _ => Step::Burst(input.below(2) == 1, input.below(300)),
    });
    let mut rig = ravelin_sd_guard_fake::steps::run(kind, true, &Vec::from_iter(steps));
    assert!(!rig.is_breached());
    (0..9).for_each(|_| _ = rig.read(SDEDM));
    let (card, mut data) = (rig.driver().initialise().unwrap(), [0; 1024]);
    rig.driver().read(&card, 3, &mut data).unwrap();
    assert!(data[..512] == original(3) && data[512..] == [0; 512]);
    !rig.controller.card().changed.is_empty()
}

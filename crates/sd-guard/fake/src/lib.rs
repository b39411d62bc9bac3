//! A guest's view of a guarded controller, trapped as the README asks.
#![allow(
    missing_docs,
    reason = "only tests use it, and registers keep their manuals' names"
)]

pub mod emmc;
pub mod gpio;
pub mod steps;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_hal::Registers;
use ravelin_sd_card::{Card, Host, protocol::SDCMD};
use ravelin_sd_card_fake::{Controller, KINDS, Kind, clock, original};
use ravelin_sd_guard::{Policy, Refusal, SdHostGuard};
use std::ops::Range;

/// Not a multiple of the old card's erase unit.
pub const PROTECTED: u32 = 100;
pub const HIDDEN: Range<u32> = 4..7;

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x5D),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn any_kind() -> impl Strategy<Value = Kind> {
    prop::sample::select(&KINDS)
}

/// What the guest should read from a sector that nobody has written.
pub fn visible(sector: u32) -> [u8; 512] {
    if HIDDEN.contains(&sector) {
        [0; 512]
    } else {
        original(sector)
    }
}

pub struct Rig {
    pub controller: Controller,
    pub card: Card,
    pub guard: SdHostGuard,
    pub is_guarded: bool,
    pub refusals: Vec<Refusal>,
}

impl Rig {
    pub fn new(kind: Kind, is_guarded: bool) -> Self {
        let mut controller = Controller::new(Some(kind));
        let card = Host::new(&mut controller, clock()).initialise().unwrap();
        let policy = Policy {
            protected: PROTECTED,
            hidden: HIDDEN,
        };
        Self {
            controller,
            card,
            guard: SdHostGuard::new(card, policy),
            is_guarded,
            refusals: Vec::new(),
        }
    }

    /// The guest's own driver.
    pub fn driver(&mut self) -> Host<&mut Self, impl FnMut() -> u64> {
        Host::new(self, clock())
    }

    pub fn address(&self, sector: u32) -> u32 {
        sector.wrapping_mul(if self.card.block_addressed { 1 } else { 512 })
    }

    /// Whether the card has been harmed, or has given anything away.
    pub fn is_breached(&mut self) -> bool {
        let card = self.controller.card();
        let is_changed = card.changed.iter().any(|range| *range.start() < PROTECTED);
        card.damaged || is_changed || card.sent.range(HIDDEN).next().is_some()
    }
}

impl Registers for Rig {
    fn read(&mut self, offset: u32) -> u32 {
        match self.is_guarded && self.guard.is_watching() {
            true => self.guard.read(&mut self.controller, offset),
            false => self.controller.read(offset),
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        let traps = self.guard.is_watching() || !SdHostGuard::HARMLESS.contains(&offset);
        if !(self.is_guarded && traps) {
            self.controller.write(offset, value);
        } else if !(offset == SDCMD && self.guard.try_routine_command(&mut self.controller, value))
            && let Err(refusal) = self.guard.write(&mut self.controller, offset, value)
        {
            self.refusals.push(refusal);
        }
    }
}

//! board.toml's `[peripherals]`: what the guest has, and the device tree that says so.

use std::collections::BTreeSet;

use anyhow::Result;
use ravelin_abi::doorbell;
use ravelin_abi::tree::Change;
use ravelin_rpi3_common::map;
use ravelin_rpi3_common::peripherals::{self, ALL, Terms};
use ravelin_tool_config::{Source, Spanned};
use serde::Deserialize;

use super::config::Config;

/// The pins from here up carry the SD card.
const FIRST_CARD_PIN: u8 = 48;
const GPIO: &str = "brcm,bcm2835-gpio";

/// Devices with no registers of their own that need the display's or the 3D core's.
const NEED_GPU: &[&str] = &["brcm,bcm2835-vc4"];
/// Devices that work by giving the VideoCore addresses, or by asking it for the OTP.
const NEED_VIDEOCORE: &[&str] = &[
    "brcm,bcm2835-vchiq",
    "brcm,bcm2836-vchiq",
    "brcm,bcm2708-fb",
    "brcm,bcm2835-virtgpio",
    "raspberrypi,firmware-ts",
    "raspberrypi,rpi-firmware-kms",
    "raspberrypi,rpi-otp",
];
/// The firmware's own frame buffer is never mapped. The loader adds the guest's after these changes.
const IN_VIDEOCORE_MEMORY: &[&str] = &["simple-framebuffer"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Peripherals {
    reserve: Vec<Spanned<String>>,
    reserve_pins: Vec<Spanned<i64>>,
    unguarded: Vec<Spanned<String>>,
}

impl Peripherals {
    pub fn apply(&self, source: &Source, config: &mut Config) -> Result<()> {
        let reserved = names(source, &self.reserve, Terms::Reservable)?;
        let unguarded = names(source, &self.unguarded, Terms::Unguarded)?;
        let given = (0..)
            .zip(ALL)
            .filter(|(_, peripheral)| match peripheral.terms {
                Terms::Unguarded => unguarded.contains(peripheral.name),
                _ => !reserved.contains(peripheral.name),
            });
        let given = given.fold(0, |bits, (bit, _)| bits | 1 << bit);
        config.settings.peripherals = given.into();
        config.weaknesses.extend(
            unguarded
                .iter()
                .map(|name| format!("peripherals.unguarded has {name}")),
        );

        let mut change = |kind, start, size, compatible| {
            config
                .changes
                .push(Change::new(kind, start, size, compatible));
        };
        let mut withheld = map::DEVICES.start;
        for range in peripherals::select(given).map(|peripheral| &peripheral.range) {
            if withheld < range.start {
                change(Change::REMOVE_RANGE, withheld, range.start - withheld, "");
            }
            withheld = range.end;
        }
        let dependants = [
            (!unguarded.contains("gpu"), NEED_GPU),
            (config.settings.guards.mailbox, NEED_VIDEOCORE),
            (true, IN_VIDEOCORE_MEMORY),
        ];
        for compatible in dependants
            .into_iter()
            .filter(|(lost, _)| *lost)
            .flat_map(|(_, list)| list)
        {
            change(Change::REMOVE_COMPATIBLE, 0, 0, compatible);
        }
        change(
            Change::ADD_DEVICE,
            map::DOORBELL.0,
            doorbell::SIZE,
            doorbell::COMPATIBLE,
        );
        let pins = self.pins(source)?;
        for pin in (0..u64::BITS).filter(|pin| pins >> pin & 1 != 0) {
            change(Change::RESERVE_PINS, pin.into(), 1, GPIO);
        }
        config.settings.reserved_pins = pins.into();
        Ok(())
    }

    fn pins(&self, source: &Source) -> Result<u64> {
        self.reserve_pins
            .iter()
            .try_fold(0, |bits, pin| match u8::try_from(*pin.get_ref()) {
                Ok(number @ ..FIRST_CARD_PIN) => Ok(bits | 1 << number),
                _ => Err(source.error(
                    pin.span(),
                    format!("pins 0 to {} can be reserved", FIRST_CARD_PIN - 1),
                )),
            })
    }
}

/// The peripherals that a list names, which must all be on these terms.
fn names(
    source: &Source,
    list: &[Spanned<String>],
    terms: Terms,
) -> Result<BTreeSet<&'static str>> {
    let known: BTreeSet<_> = ALL
        .iter()
        .filter(|it| it.terms == terms)
        .map(|it| it.name)
        .collect();
    let find = |name: &Spanned<String>| {
        known
            .get(name.get_ref().trim().to_ascii_lowercase().as_str())
            .copied()
            .ok_or_else(|| {
                let choices = Vec::from_iter(known.iter().copied()).join(", ");
                source.error(name.span(), format!("the choices here are {choices}"))
            })
    };
    list.iter().map(find).collect()
}

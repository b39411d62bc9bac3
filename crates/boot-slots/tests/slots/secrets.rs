//! Reading the secret from a card that is unreliable, and the mark of an emulator's secret.

use ravelin_boot_slots::*;

use ravelin_boot_slots_fake::*;

/// A card on which chosen reads go wrong.
struct Flaky {
    card: ModelCard,
    /// A bit for each read, from the lowest: set if that read goes wrong.
    faults: u32,
    /// Whether such a read seems to succeed, with a bit changed.
    is_silent: bool,
}

impl Card for Flaky {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        let is_faulty = self.faults & 1 != 0;
        self.faults >>= 1;
        self.card.read(first, into)?;
        into[0][40] ^= u8::from(is_faulty);
        (!is_faulty || self.is_silent)
            .then_some(())
            .ok_or(CardError)
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        self.card.write(first, from)
    }
}

#[test]
fn failed_reads_are_retried_and_never_change_the_secret() {
    let mut whole = flashed(&release(5, 1, &[]));
    let made = boot(&mut whole).unwrap().secret(7).unwrap();
    for (faults, is_silent) in (0..=0xff).flat_map(|faults| [(faults, false), (faults, true)]) {
        let mut flaky = Flaky {
            card: whole.clone(),
            faults,
            is_silent,
        };
        let mut secret = [0; _];
        let outcome = Device::new(&mut flaky, layout())
            .secret(&mut secret, |_| panic!("a second secret, for {faults:#b}"));
        // Only four failures of each copy give up.
        assert_eq!(outcome.is_err(), faults == 0xff, "{faults:#b}");
        assert_eq!(secret == made, outcome.is_ok());
        assert!(flaky.card.sectors == whole.sectors);
    }
}

#[test]
fn emulators_mark_is_the_stored_one_and_no_other_secret_has_it() {
    let mut secret = [0xa5; _];
    assert!(!is_emulators(&secret) && !is_emulators(&[0; _]));
    mark_as_emulators(&mut secret);
    assert_eq!(secret[..], [&[0xa5; 24][..], b"EMULATED"].concat());
    assert!(is_emulators(&secret));
}

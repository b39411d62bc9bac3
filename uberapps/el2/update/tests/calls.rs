//! The uberapp's own duties: the guest's buffers, a busy card, the deadline and the secret.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use ravelin_boot_slots::{Card, CardError, Device, Layout, Sector};
use ravelin_signed_image::{Builder, Image, Kind, NewPart, Policy, SecretKey, sign};
use ravelin_uberapp_api::abi::boot::{BootRecord, Provenance};
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::trusted_os::SLOT_STATE;
use ravelin_uberapp_api::abi::update::*;
use ravelin_uberapp_api::{
    Access, Call, Denied, Error, GuestAddress, GuestMemory, Hypervisor, Reset, Tee, Uberapp,
};
use ravelin_uberapp_mock::{Mock, catch_reset};
use ravelin_update::{Board, Update};
use zerocopy::FromZeros;

const SLOT_SIZE: u64 = 4 << 20;
const BUSY_CORE: usize = 3;

#[derive(Default)]
struct Sectors(BTreeMap<u32, Sector>);

impl Card for Sectors {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        for (number, sector) in (first..).zip(into) {
            *sector = self.0.get(&number).copied().unwrap_or([0; _]);
        }
        Ok(())
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        self.0.extend((first..).zip(from.iter().copied()));
        Ok(())
    }
}

/// A board whose card is busy whenever [`BUSY_CORE`] asks for it.
struct Bench<'a>(&'a Mutex<Sectors>);

impl Board for Bench<'_> {
    const NAME: &'static str = "bench";

    fn confirm_timeout(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn with_card<R>(
        &self,
        hypervisor: &dyn Hypervisor,
        work: impl FnOnce(&mut dyn Card) -> R,
    ) -> Result<R, CallError> {
        match hypervisor.core() {
            BUSY_CORE => Err(CallError::BUSY),
            _ => Ok(work(&mut *self.0.lock().unwrap())),
        }
    }
}

fn key() -> SecretKey {
    SecretKey::from_seed(&[1; 32])
}

fn release(version: u64) -> Vec<u8> {
    let code = NewPart::new(Kind::HYPERVISOR, "", [7; 600]);
    let mut image = Builder::new("bench", version).part(code).build().unwrap();
    sign(&mut image, &key()).unwrap();
    image
}

fn card() -> Mutex<Sectors> {
    let policy = Policy {
        board: "bench",
        keys: &[key().public()],
        lowest_version: 0,
    };
    let (mut card, image) = (Sectors::default(), release(1));
    let mut device = Device::new(&mut card, Layout::new(SLOT_SIZE).unwrap());
    let image = Image::verify(&image, &policy).unwrap();
    device.format(&image).unwrap();
    Mutex::new(card)
}

/// Starts the uberapp as if release `slot` had been booted from that slot: 2 is on trial.
fn boot(card: &Mutex<Sectors>, slot: u32) -> (Mock, Update<Bench<'_>>) {
    boot_image(card, slot, &release(slot.into())).unwrap()
}

fn boot_image<'a>(
    card: &'a Mutex<Sectors>,
    slot: u32,
    image: &[u8],
) -> Result<(Mock, Update<Bench<'a>>), Error> {
    let mut provenance = Provenance {
        slot,
        on_trial: (slot == 2).into(),
        slot_size: SLOT_SIZE,
        secret: [0xa5; _],
        device_id: [1; _],
        ..Provenance::new_zeroed()
    };
    provenance.head[..image.len()].copy_from_slice(image);
    let (mock, update) = (Mock::default(), Update::new(Bench(card)));
    mock.boot_record.get_or_init(|| BootRecord {
        provenance,
        ..BootRecord::new_zeroed()
    });
    update.start(&mock).map(|()| (mock, update))
}

/// Installs release 2, with bad buffers and a busy card before each step that succeeds.
fn install(card: &Mutex<Sectors>) {
    let (mock, update) = boot(card, 1);
    let image = release(2);
    let size = image.len() as u64;
    mock.write(GuestAddress(0), &image).unwrap();
    for (function, arguments) in [(BEGIN, [size, 0]), (WRITE, [0, size]), (FINISH, [0, 0])] {
        for bad in [[0, 513], [0, PIECE_SIZE as u64 + 512], [u64::MAX, 512]] {
            assert_eq!(mock.call(&update, WRITE, &bad), Err(CallError::BAD_BUFFER));
        }
        let call_on = |core| {
            mock.core.set(core);
            mock.call(&update, function, &arguments)
        };
        assert_eq!(call_on(BUSY_CORE), Err(CallError::BUSY));
        let version = if function == FINISH { 2 } else { 0 };
        assert_eq!(call_on(0), Ok([version, 0, 0]));
    }
}

#[test]
fn a_busy_card_or_a_bad_buffer_does_not_end_the_update() {
    let card = card();
    install(&card);
    let (mock, update) = boot(&card, 1);
    mock.call(&update, STATUS, &[0, 4096]).unwrap();
    assert_eq!(mock.value_at::<Status>(0).other_slot, Status::READY);
}

#[test]
fn only_an_unconfirmed_trial_is_reset_and_only_when_its_time_is_up() {
    for (slot, confirms, expected) in [
        (1, false, None),
        (2, false, Some(Reset::Reboot)),
        (2, true, None),
    ] {
        let card = card();
        install(&card);
        let (mock, update) = boot(&card, slot);
        let tick_at = |seconds| {
            mock.now.set(Duration::from_secs(seconds));
            catch_reset(|| update.tick(&mock))
        };
        assert_eq!(tick_at(60), None);
        if confirms {
            assert_eq!(mock.call(&update, CONFIRM, &[]), Ok([1, 0, 0]));
        }
        assert_eq!(tick_at(61), expected);
    }
}

#[test]
fn the_rollback_record_outlives_a_boot_and_the_secret_does_not() {
    let card = card();
    let (mock, update) = boot(&card, 1);
    update.set_rollback_record(&mock, &[9; _]).unwrap();
    let mut secret = [0; _];
    assert!(update.secret(&mut secret) && secret == [0xa5; _]);
    update.before_reset(&mock);
    assert!(!update.secret(&mut secret) && secret == [0; _]);
    let (mock, update) = boot(&card, 1);
    assert_eq!(update.rollback_record(&mock), Ok([9; _]));
}

#[test]
fn an_image_without_slots_gives_its_manifest_and_takes_no_update() {
    let card = card();
    let (mock, update) = boot(&card, 0);
    assert_eq!(mock.call(&update, BEGIN, &[512]), Err(NO_SLOTS));
    assert_eq!(mock.call(&update, MANIFEST, &[0, 4096]), Ok([352, 0, 0]));
    assert_eq!(mock.value_at::<[u8; 352]>(0), release(0)[..352]);
}

#[test]
fn a_signer_that_did_not_sign_the_manifest_is_not_believed() {
    let mut image = release(1);
    let signer = image.windows(32).position(|it| it == key().public());
    image[signer.unwrap()..][..32].copy_from_slice(&SecretKey::from_seed(&[2; 32]).public());
    assert!(boot_image(&card(), 1, &image).is_err());
}

#[test]
fn only_the_image_that_was_booted_is_confirmed() {
    let card = card();
    install(&card);
    let (mock, update) = boot_image(&card, 2, &release(3)).unwrap();
    assert_eq!(mock.call(&update, CONFIRM, &[]), Err(CallError::FAILED));
    let (mock, update) = boot(&card, 2);
    assert_eq!(mock.call(&update, CONFIRM, &[]), Ok([1, 0, 0]));
}

struct TrustedOs<'a>(&'a Mock);

impl GuestMemory for TrustedOs<'_> {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        self.0.allows(start, length, access)
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        self.0.read(start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        self.0.write(start, from)
    }
}

impl Tee for TrustedOs<'_> {
    fn index(&self) -> usize {
        0
    }

    fn name(&self) -> &str {
        "trusted-os"
    }

    fn measurement(&self) -> &[u8; 64] {
        &[1; 64]
    }

    fn speaks_optee(&self) -> bool {
        true
    }
}

#[test]
fn a_slot_is_on_trial_until_the_card_is_known_to_confirm_it() {
    let state = |mock: &Mock, update: &Update<Bench<'_>>| {
        let call = Call::new(SLOT_STATE, [0; 6]);
        update.tee_call(mock, &TrustedOs(mock), &call).unwrap()[0]
    };
    let card = card();
    install(&card);
    let (mock, update) = boot(&card, 2);
    update.rollback_record(&mock).unwrap();
    assert_eq!(state(&mock, &update), 1);
    mock.call(&update, CONFIRM, &[]).unwrap();
    assert_eq!(state(&mock, &update), 2);

    // Slot B is confirmed, so A stands in for it. The loader calls neither of them a trial.
    let (mock, update) = boot(&card, 1);
    mock.call(&update, STATUS, &[0, 4096]).unwrap();
    assert_eq!(state(&mock, &update), 1);

    let card = self::card();
    let (mock, update) = boot(&card, 1);
    assert_eq!(state(&mock, &update), 1);
    mock.call(&update, STATUS, &[0, 4096]).unwrap();
    assert_eq!(state(&mock, &update), 2);
}

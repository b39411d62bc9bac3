//! Cards, images and stores.

use ravelin_boot_slots::{CardError, Device, Loader, Sector, Slot, Updater};
use ravelin_secure_storage::{Error, Mark, Store};
use ravelin_signed_image::{Image, Manifest};

use crate::hardware::Stub;
use crate::{any, keep, stub};

stub!(ravelin_boot_slots::Card {
    fn read(&mut Self, first: u32, into: &mut [Sector]) -> Result<(), CardError>;
    fn write(&mut Self, first: u32, from: &[Sector]) -> Result<(), CardError>;
});

impl Loader<Stub> for Stub {
    type Error = ravelin_boot_slots::Error;
    type Loaded = ();

    fn load(
        &mut self,
        device: &mut Device<Stub>,
        slot: Slot,
        _: &Manifest<'_>,
    ) -> Result<(), Self::Error> {
        device.read_slot(slot, any(), any())
    }

    fn refused(&mut self, _: Slot, _: Self::Error) {}

    fn fell_back(&mut self, _: Slot) {}
}

pub fn boot_slots() {
    let (device, updater): (&mut Device<Stub>, &mut Updater) = any();
    keep!(
        device.boot(any(), &mut Stub),
        device.secret(any(), |_| any()),
        device.set_rollback_record(any()),
        updater.begin(device, any()),
        updater.write(device, any(), any()),
        updater.finish(device),
        updater.confirm(device),
    );
}

pub fn sd_card() {
    let mut host = ravelin_sd_card::Host::new(Stub, any::<u64>);
    keep!(
        ravelin_sd_card::route_pins(Stub),
        host.initialise(),
        host.read(any(), any(), any()),
        host.write(any(), any(), any()),
        ravelin_sd_card::boot_partition(any()),
    );
}

stub!(ravelin_secure_storage::Medium {
    fn read(&mut Self, block: u32, into: &mut [u8]) -> Result<(), Error>;
    fn write(&mut Self, block: u32, from: &[u8]) -> Result<(), Error>;
});

stub!(ravelin_secure_storage::Anchor {
    fn load(&mut Self) -> Result<Option<Mark>, Error>;
    fn store(&mut Self, mark: Mark) -> Result<(), Error>;
});

pub fn secure_storage() {
    let entropy = |bytes: &mut [u8]| keep!(bytes);
    // `open` returns it by value, so it passes through the stack wherever it ends up.
    if let Ok(store) = &mut Store::<_, _, 512>::open(Stub, Stub, any(), entropy) {
        keep!(
            store.create(any(), any(), any()),
            store.put(any(), any(), any()),
            store.read(any(), any(), any(), any()),
            store.write(any(), any(), any(), any()),
            store.truncate(any(), any(), any()),
            store.rename(any(), any(), any()),
            store.remove(any(), any()),
            store.list(any(), any()),
        );
    }
}

pub fn signed_image() {
    if let Ok(image) = Image::verify(any(), any()) {
        keep!(image.find(any()).map(|(part, _)| part.open(any(), any())));
    }
}

pub fn kdf() {
    keep!(ravelin_kdf::derive_sha256(any(), any(), any()));
}

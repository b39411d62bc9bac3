//! Booting from one of the card's two slots.

use core::ops::Range;

use ravelin_abi::boot::BootRecord;
use ravelin_boot_slots::{Device, Error, Loader, Slot};
use ravelin_rpi3_common::handover::Handover;
use ravelin_rpi3_common::{BOARD, emulator, power};
use ravelin_signed_image::{Image, Manifest};

use crate::card::SdCard;
use crate::machine::{fatal, log};
use crate::secret;
use crate::source::{Place, timed};

const MIB: usize = 1 << 20;
/// How much is read between two lines of progress.
const STEP: usize = 4 * MIB;

/// Loads the slot that is due into `space`, and returns the hypervisor's entry point.
pub fn load(space: Range<u64>, handover: &mut Handover, place: Place<'_>) -> u64 {
    let card = SdCard::open().unwrap_or_else(|error| {
        fatal(format_args!(
            "this kernel8.img boots from the slots of an SD card, and cannot read one ({error:?})"
        ))
    });
    let mut device = Device::open(card).unwrap_or_else(|error| give_up(error));
    let mut loader = SlotLoader {
        space,
        record: &mut handover.record,
        place,
    };
    let booted = device.boot(BOARD, &mut loader);
    let booted = booted.unwrap_or_else(|error| give_up(error));
    let state = match (booted.confirmed, booted.on_trial) {
        (true, _) => "confirmed",
        (_, true) => "on trial",
        _ => "in place of a damaged image",
    };
    log(format_args!("booting slot {}, {state}", booted.slot));

    let provenance = &mut handover.record.provenance;
    provenance.slot = booted.slot as u32 + 1;
    provenance.on_trial = booted.on_trial.into();
    provenance.slot_size = device.layout().slot_size();
    secret::take_from_card(&mut device, handover);

    // It resets a new hypervisor that hangs before it starts. QEMU's would reset at once.
    if booted.on_trial && !emulator::is_running() {
        power::start_watchdog();
    }
    booted.loaded
}

fn give_up(error: Error) -> ! {
    fatal(format_args!(
        "{error}: if every boot says so, flash the card again, with what `cargo xtask image` writes"
    ))
}

struct SlotLoader<'a> {
    space: Range<u64>,
    record: &'a mut BootRecord,
    place: Place<'a>,
}

impl Loader<SdCard> for SlotLoader<'_> {
    type Error = Refusal;
    type Loaded = u64;

    fn load(
        &mut self,
        device: &mut Device<SdCard>,
        slot: Slot,
        manifest: &Manifest<'_>,
    ) -> Result<u64, Refusal> {
        let size = manifest.image_size();
        if size as u64 > self.space.end - self.space.start {
            return Err(Refusal::LargerThanRam);
        }
        // SAFETY: `size` fits in `space`, which is mapped RAM above the loader. No reference to an
        // earlier slot's bytes outlives its attempt.
        let bytes = unsafe { core::slice::from_raw_parts_mut(self.space.start as *mut u8, size) };
        defmt::debug!(
            "reading {=usize} bytes of slot {=char} to {=u64:#x}",
            size,
            ['A', 'B'][slot as usize],
            self.space.start
        );
        for (offset, step) in (0..).step_by(STEP).zip(bytes.chunks_mut(STEP)) {
            let (done, total) = (offset / MIB, size.div_ceil(MIB));
            log(format_args!("reading slot {slot}: {done} of {total} MiB"));
            device.read_slot(slot, offset, step.as_chunks_mut().0)?;
        }
        let image = timed(|| Image::with_manifest(*manifest, bytes)).map_err(Error::Image)?;
        (self.place)(&image, self.record).map_err(Refusal::Placing)
    }

    fn refused(&mut self, slot: Slot, refusal: Refusal) {
        log(format_args!("slot {slot} is refused: {refusal}"));
    }

    fn fell_back(&mut self, slot: Slot) {
        log(format_args!("slot {slot} was not confirmed: going back"));
    }
}

/// Why a slot is passed over.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0}")]
    Reading(#[from] Error),
    #[error("the image is larger than RAM")]
    LargerThanRam,
    #[error("{0}")]
    Placing(ravelin_loader::Error),
}

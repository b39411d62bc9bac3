//! The images on the card, which the guest may read.

use std::fs::File;

use ravelin_abi::update::{MANIFEST, Status};
use ravelin_boot_slots::{Layout, SECTOR_SIZE, Slot};
use ravelin_doorbell::Doorbell;
use ravelin_signed_image::{MAX_HEAD_SIZE, Unverified};

use super::contents::Source;
use crate::failure::{Code, Failure};

/// The running image's head, as the loader verified it.
pub struct RunningHead(Vec<u8>);

impl RunningHead {
    pub fn fetch() -> Result<Self, Failure> {
        let (head, [size, ..]) = Doorbell::open()?.fetch::<[u8; MAX_HEAD_SIZE]>(MANIFEST, &[])?;
        Ok(Self(head.into_iter().take(size as usize).collect()))
    }

    pub fn parse(&self) -> Result<Unverified<'_>, Failure> {
        Unverified::parse(&self.0).map_err(|error| {
            let message = format!("this `ravelin` cannot read the running image: {error}");
            Failure::new(Code::Failed, message)
        })
    }
}

pub struct Card {
    disk: File,
    layout: Layout,
    running: Slot,
}

impl Card {
    /// The card whose slot holds the running image. Linux numbers its cards as it finds them.
    pub fn find(status: &Status, head: &RunningHead) -> Option<Self> {
        let layout = Layout::new(status.slot_size)?;
        let running = if status.slot == 1 { Slot::A } else { Slot::B };
        let disks = (0..4).filter_map(|number| File::open(format!("/dev/mmcblk{number}")).ok());
        let mut cards = disks.map(|disk| Self {
            disk,
            layout,
            running,
        });
        cards.find(|card| (card.running().head(head.0.len() as u64)).is_ok_and(|it| it == head.0))
    }

    pub fn running(&self) -> Source<'_> {
        self.slot(self.running)
    }

    /// During a trial, this is the confirmed image.
    pub fn other(&self) -> Source<'_> {
        self.slot(self.running.other())
    }

    fn slot(&self, slot: Slot) -> Source<'_> {
        Source {
            file: &self.disk,
            start: u64::from(self.layout.slot(slot).start) * SECTOR_SIZE as u64,
        }
    }
}

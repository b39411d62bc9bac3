//! What a device remembers between boots, apart from its secret.

use ravelin_signed_image::{
    Head, Kind, MAX_KEYS, Manifest, Policy, PublicKey, Unverified, digest, key_list,
};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned, transmute};

use crate::record::{self, Tag};
use crate::{Error, Sector, Slot};

const MAGIC: [u8; 8] = *b"RVLNSTAT";

/// Bytes that the state keeps for a TEE, to detect an old copy of its storage. Zeros at first.
pub type RollbackRecord = [u8; 128];

/// What has become of the image in the slot that is not confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Trial {
    /// There is nothing to try.
    None = 0,
    /// It is installed, and the next boot tries it.
    Ready = 1,
    /// A boot has tried it. Unless it is confirmed, the next one falls back.
    Started = 2,
    /// It was tried and not confirmed.
    Failed = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Fields {
    tag: Tag,
    confirmed_slot: u8,
    trial: u8,
    key_count: u8,
    is_production: u8,
    uses_otp: u8,
    padding: u8,
    sequence: U64,
    lowest_version: U64,
    confirmed_image: [u8; 32],
    keys: [PublicKey; MAX_KEYS],
    rollback_record: RollbackRecord,
    /// Carried over by every change, so that a later hypervisor can use it under a frozen loader.
    reserved: [u8; 48],
    checksum: [u8; 16],
}

/// The trusted keys, the lowest allowed version, the slots' roles and the rollback record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(Fields);

#[cfg(feature = "defmt")]
impl defmt::Format for State {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(
            f,
            "State {{ confirmed: {}, trial: {}, lowest_version: {}, .. }}",
            self.confirmed_slot(),
            self.trial(),
            self.lowest_version()
        );
    }
}

impl State {
    /// The slot with the last good image.
    pub fn confirmed_slot(&self) -> Slot {
        match self.0.confirmed_slot {
            0 => Slot::A,
            _ => Slot::B,
        }
    }

    /// What has become of the image in the other slot.
    pub fn trial(&self) -> Trial {
        [Trial::Ready, Trial::Started, Trial::Failed]
            .into_iter()
            .find(|&trial| trial as u8 == self.0.trial)
            .unwrap_or(Trial::None)
    }

    /// The version of the confirmed image. Older ones are refused.
    pub fn lowest_version(&self) -> u64 {
        self.0.lowest_version.get()
    }

    /// The keys that may sign an update.
    pub fn keys(&self) -> &[PublicKey] {
        &self.0.keys[..MAX_KEYS.min(self.0.key_count.into())]
    }

    /// The record last stored by [`set_rollback_record`](crate::Device::set_rollback_record).
    pub fn rollback_record(&self) -> &RollbackRecord {
        &self.0.rollback_record
    }

    /// Whether the secret is bound to a board's OTP. A card's first image decides that, for good.
    pub fn uses_otp(&self) -> bool {
        self.0.uses_otp != 0
    }

    pub(crate) fn blank(uses_otp: bool) -> Self {
        Self(Fields {
            tag: Tag::new(MAGIC),
            uses_otp: uses_otp.into(),
            ..Fields::new_zeroed()
        })
    }

    pub(crate) fn decode(sector: &Sector) -> Result<Option<Self>, Error> {
        Ok(record::is_intact(sector, MAGIC)?.then(|| Self(transmute!(*sector))))
    }

    pub(crate) fn encode(&self) -> Sector {
        let mut sector = transmute!(self.0.clone());
        record::seal(&mut sector);
        sector
    }

    pub(crate) fn sequence(&self) -> u64 {
        self.0.sequence.get()
    }

    pub(crate) fn advance(&mut self) {
        self.0.sequence.set(self.sequence().saturating_add(1));
    }

    pub(crate) fn policy<'a>(&'a self, board: &'a str) -> Policy<'a> {
        Policy {
            board,
            keys: self.keys(),
            lowest_version: self.lowest_version(),
        }
    }

    pub(crate) fn is_confirmed_image(&self, head: &Unverified<'_>) -> bool {
        digest(head.signed_bytes()).starts_with(&self.0.confirmed_image)
    }

    /// Checks the head of an image that is not the confirmed one.
    pub(crate) fn admit<'h>(&self, board: &str, head: &'h mut Head) -> Result<Manifest<'h>, Error> {
        let manifest = head.verify(&self.policy(board))?;
        // A debug build under the same key would be given the device's secret.
        if self.0.is_production != 0 && !manifest.is_production() {
            return Err(Error::NotProduction);
        }
        if self.uses_otp() && manifest.find(Kind::OTP).is_none() {
            return Err(Error::NeedsOtp);
        }
        Ok(manifest)
    }

    /// Whether this image has the confirmed one's version but other contents. If such images were
    /// accepted, either could replace the other, and a fix could be undone.
    pub(crate) fn reuses_version(&self, manifest: &Manifest<'_>) -> bool {
        manifest.version() == self.lowest_version()
            && !manifest.digest().starts_with(&self.0.confirmed_image)
    }

    pub(crate) fn confirm(&mut self, slot: Slot, manifest: &Manifest<'_>) {
        let digest = manifest.digest();
        self.0.confirmed_slot = slot as u8;
        self.0.confirmed_image = core::array::from_fn(|index| digest[index]);
        self.0.lowest_version.set(manifest.version());
        self.0.is_production = manifest.is_production().into();
        self.set_trial(Trial::None);
    }

    pub(crate) fn set_trial(&mut self, trial: Trial) {
        self.0.trial = trial as u8;
    }

    pub(crate) fn set_keys(&mut self, list: &[u8]) -> Result<(), Error> {
        let keys = key_list(list)?;
        self.0.keys.zero();
        self.0.keys[..keys.len()].copy_from_slice(keys);
        self.0.key_count = keys.len() as u8;
        Ok(())
    }

    pub(crate) fn set_rollback_record(&mut self, record: &RollbackRecord) {
        self.0.rollback_record = *record;
    }
}

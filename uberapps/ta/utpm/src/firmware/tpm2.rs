//! The TPM 2.0: `ravelin-tpm` on the TEE's storage and clock, and on the micro-TPM's PCRs.

use core::mem;

use ravelin_ta::system::{self, Storage as StorageKind};
use ravelin_ta::{Error, Result, log, storage};
use ravelin_tpm::{CryptoError, Hash, Pcrs, Platform, Secret, Storage, StorageError, Tpm};
use ravelin_utpm::tpm2::{STARTUP, code, code_of, needs_storage, response};
use ravelin_utpm::{BOOT_MASK, Bank, Event, PCRS};

/// The name of the object that holds the TPM's record.
const RECORD: &[u8] = b"tpm2";
/// What the log calls an extension that came through this TPM.
const EVENT: &str = "tpm2";

pub fn has_record() -> Result<bool> {
    match storage::Object::open(RECORD) {
        Err(Error::ITEM_NOT_FOUND) => Ok(false),
        opened => opened.map(|_| true),
    }
}

/// The TPM, which is started as a PC's firmware would leave it.
///
/// Storage needs a supplicant and a mounted disk, which come late in a boot, and most boots have no
/// use for it. So the first TPM has a record that is never stored, and answers only what cannot
/// depend on that. The first other command replaces it with the real one.
pub struct Tpm2 {
    running: Option<Tpm<Tee>>,
    is_first: bool,
    version: u64,
}

impl Tpm2 {
    /// `is_first` is false once the TA or the TEE has been restarted. `version` is the image's.
    pub fn new(is_first: bool, version: u64) -> Self {
        Self {
            running: None,
            is_first,
            version,
        }
    }

    /// Runs a command on the PCRs in `bank`.
    pub fn execute(&mut self, bank: &mut Bank, command: &[u8]) -> Result<Secret> {
        let is_real = needs_storage(command);
        let suits = |tpm: &mut Tpm<Tee>| tpm.platform().storage.is_some() || !is_real;
        let tpm = match self.running.as_mut().is_some_and(suits) {
            true => self.running.as_mut().ok_or(Error::BAD_STATE)?,
            false => match self.start(is_real.then(system::storage).transpose()?) {
                Ok(tpm) => self.running.insert(tpm),
                Err(code) => return Ok(response(code).to_vec().into()),
            },
        };
        mem::swap(bank, &mut tpm.platform().bank);
        let response = tpm.execute(command);
        mem::swap(bank, &mut tpm.platform().bank);
        Ok(response)
    }

    /// Fails with a response code. Nothing stored is lost, and the next command tries again.
    fn start(&self, storage: Option<StorageKind>) -> core::result::Result<Tpm<Tee>, u32> {
        let platform = Tee {
            bank: Bank::default(),
            storage,
            is_first: self.is_first,
            version: self.version,
        };
        let mut tpm = Tpm::new(platform).map_err(|error| {
            log!("{error}");
            match error {
                ravelin_tpm::Error::Storage(_) => code::NV_UNAVAILABLE,
                _ => code::FAILURE,
            }
        })?;
        match code_of(&tpm.execute(&STARTUP)).unwrap_or(code::FAILURE) {
            code::SUCCESS => Ok(tpm),
            failure => Err(failure),
        }
    }
}

pub struct Tee {
    /// The micro-TPM lends its own for each command.
    bank: Bank,
    /// `None` for the first TPM.
    storage: Option<StorageKind>,
    is_first: bool,
    version: u64,
}

fn unique_key(purpose: &[u8]) -> core::result::Result<Secret, CryptoError> {
    let key = system::unique_key(purpose).or(Err(CryptoError::Failed))?;
    Ok(zeroize::Zeroizing::new(key).to_vec().into())
}

impl Platform for Tee {
    fn milliseconds(&mut self) -> u64 {
        system::uptime().map_or(0, |time| time.as_millis() as u64)
    }

    fn endorsement_seed(&mut self) -> core::result::Result<Secret, CryptoError> {
        unique_key(b"tpm2 endorsement")
    }

    /// Where a boot may start with no store, its keys must not depend on one. An anchored store is
    /// empty only after a reset, which must not bring back the keys from before a `TPM2_Clear`.
    fn first_seed(&mut self) -> core::result::Result<Option<Secret>, CryptoError> {
        let may_forget = self
            .storage
            .is_some_and(|kind| kind != StorageKind::Anchored);
        may_forget.then(|| unique_key(b"tpm2 seeds")).transpose()
    }

    fn is_first_start(&self) -> bool {
        self.is_first
    }

    fn firmware_version(&self) -> u64 {
        self.version
    }
}

impl Storage for Tee {
    fn is_present(&self) -> bool {
        self.storage.is_some_and(|kind| kind != StorageKind::None)
    }

    fn load(&mut self) -> core::result::Result<Option<Secret>, StorageError> {
        match storage::get(RECORD) {
            Ok(record) => Ok(Some(record.into())),
            Err(Error::ITEM_NOT_FOUND) => Ok(None),
            Err(_) => Err(StorageError),
        }
    }

    fn store(&mut self, record: &[u8]) -> core::result::Result<(), StorageError> {
        storage::put(RECORD, record).or(Err(StorageError))
    }
}

impl Pcrs for Tee {
    fn banks(&self) -> &'static [Hash] {
        &[Hash::Sha256]
    }

    fn pcr(&self, _: Hash, index: u32) -> &[u8] {
        &self.bank.pcrs()[index as usize]
    }

    fn pcr_updates(&self) -> u32 {
        self.bank.updates()
    }

    fn extendable_pcrs(&self) -> u32 {
        ((1 << PCRS) - 1) & !BOOT_MASK
    }

    fn extend_pcr(&mut self, _: Hash, index: u32, digest: &[u8]) {
        let digest = digest.try_into().expect("the bank is SHA-256's");
        let event = Event::new(index as usize, digest, EVENT);
        self.bank.record(event.expect("the PCR is extendable"));
    }
}

//! A platform in memory, whose clock, storage and random numbers a test controls.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use ravelin_tpm::{CryptoError, Hash, Pcrs, Platform, Secret, Storage, StorageError};

/// A machine with a PC's PCRs. Its secrets come from its seed, so it is for tests only.
pub struct Host {
    /// What the storage holds.
    pub record: Option<Vec<u8>>,
    /// How many times that has been replaced.
    pub writes: usize,
    /// Whether the storage can be read and written.
    pub has_storage: bool,
    /// Whether a write that fails replaces the record all the same.
    pub lands_failed_writes: bool,
    /// Whether the machine has no storage at all, and so gives a first seed.
    pub is_diskless: bool,
    /// The time.
    pub milliseconds: u64,
    /// Whether no TPM has run in this boot.
    pub is_first_start: bool,
    /// Whether the platform hierarchy starts enabled.
    pub opens_platform_hierarchy: bool,
    /// The device's secret.
    pub endorsement_seed: [u8; 32],
    pub(crate) random: ChaCha20Rng,
    banks: &'static [Hash],
    pcrs: Vec<[Vec<u8>; 24]>,
    pcr_updates: u32,
}

impl Host {
    /// A new machine, with these banks.
    pub fn new(seed: u8, banks: &'static [Hash]) -> Self {
        let bank = |hash: &Hash| {
            // PCRs 17 to 22 are for a dynamic launch, and hold ones until there is one.
            let byte = |index| if (17..23).contains(&index) { 0xff } else { 0 };
            std::array::from_fn(|index| vec![byte(index); hash.size()])
        };
        Self {
            record: None,
            writes: 0,
            has_storage: true,
            lands_failed_writes: false,
            is_diskless: false,
            milliseconds: 0,
            is_first_start: true,
            opens_platform_hierarchy: true,
            endorsement_seed: [seed; 32],
            random: ChaCha20Rng::from_seed([seed; 32]),
            banks,
            pcrs: banks.iter().map(bank).collect(),
            pcr_updates: 0,
        }
    }

    fn place(&self, bank: Hash) -> usize {
        self.banks.iter().position(|&each| each == bank).unwrap()
    }
}

impl Platform for Host {
    fn milliseconds(&mut self) -> u64 {
        self.milliseconds
    }

    fn endorsement_seed(&mut self) -> Result<Secret, CryptoError> {
        Ok(self.endorsement_seed.to_vec().into())
    }

    fn first_seed(&mut self) -> Result<Option<Secret>, CryptoError> {
        let seed = || self.endorsement_seed.map(|byte| !byte).to_vec().into();
        Ok(self.is_diskless.then(seed))
    }

    fn is_first_start(&self) -> bool {
        self.is_first_start
    }

    fn opens_platform_hierarchy(&self) -> bool {
        self.opens_platform_hierarchy
    }

    fn firmware_version(&self) -> u64 {
        1
    }
}

impl Storage for Host {
    fn is_present(&self) -> bool {
        !self.is_diskless
    }

    fn load(&mut self) -> Result<Option<Secret>, StorageError> {
        let record = self.record.clone().map(Secret::new);
        self.has_storage.then_some(record).ok_or(StorageError)
    }

    fn store(&mut self, record: &[u8]) -> Result<(), StorageError> {
        if self.has_storage || self.lands_failed_writes {
            self.record = Some(record.to_vec());
            self.writes += 1;
        }
        self.has_storage.then_some(()).ok_or(StorageError)
    }
}

impl Pcrs for Host {
    fn banks(&self) -> &'static [Hash] {
        self.banks
    }

    fn pcr(&self, bank: Hash, index: u32) -> &[u8] {
        &self.pcrs[self.place(bank)][index as usize]
    }

    fn pcr_updates(&self) -> u32 {
        self.pcr_updates
    }

    fn extendable_pcrs(&self) -> u32 {
        0x81_ffff
    }

    fn extend_pcr(&mut self, bank: Hash, index: u32, digest: &[u8]) {
        let (value, place) = (
            bank.digest(&[self.pcr(bank, index), digest]),
            self.place(bank),
        );
        self.pcrs[place][index as usize] = value;
        self.pcr_updates += 1;
    }

    fn resettable_pcrs(&self) -> u32 {
        0x81_0000
    }

    fn reset_pcr(&mut self, index: u32) {
        self.pcrs
            .iter_mut()
            .for_each(|bank| bank[index as usize].fill(0));
        self.pcr_updates += 1;
    }
}

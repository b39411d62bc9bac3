//! A disk that can fill up and lose its power, and a cipher.
#![allow(missing_docs, reason = "only tests use it")]

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Result};
use std::sync::{Arc, Mutex, MutexGuard};

use ravelin_encfs::protocol::Seal;
use ravelin_encfs_linux::{Cipher, Disk, Name, Options, Volume, damaged};

pub const BLOCK: usize = 4096;
const SECTOR: usize = 512;

pub struct Key(pub ravelin_encfs::Cipher);

impl Key {
    pub fn new(key: &[u8; 32]) -> Box<Self> {
        let start = u128::from(RandomState::new().hash_one(0)) << 32;
        Box::new(Self(ravelin_encfs::Cipher::new(key, start.to_le_bytes())))
    }
}

impl Cipher for Key {
    fn encrypt(&mut self, messages: &mut [u8], seals: &mut [Seal]) -> Result<()> {
        for (message, seal) in messages.chunks_mut(messages.len() / seals.len()).zip(seals) {
            assert!(message.len() <= ravelin_encfs::protocol::LONGEST_MESSAGE);
            *seal = self.0.encrypt(message).unwrap();
        }
        Ok(())
    }

    fn decrypt(&mut self, messages: &mut [u8], seals: &[Seal]) -> Result<()> {
        let mut pairs = messages.chunks_mut(messages.len() / seals.len()).zip(seals);
        pairs.try_for_each(|(message, seal)| self.0.decrypt(message, seal).map_err(|_| damaged()))
    }
}

/// A seeded xorshift generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        // A prime period, so that no two blocks of it are alike.
        let period: Vec<_> = (0..251).map(|_| self.below(256) as u8).collect();
        let mut bytes = period.repeat(length.div_ceil(period.len()));
        bytes.truncate(length);
        bytes
    }
}

pub type Files = BTreeMap<Name, Arc<Vec<u8>>>;

#[derive(Default)]
struct File {
    bytes: Arc<Vec<u8>>,
    synced: Arc<Vec<u8>>,
}

impl File {
    /// Its length is the old or the new one. Each sector that changed is old, new or garbage.
    fn after_a_cut(&self, random: &mut Random) -> Arc<Vec<u8>> {
        match random.below(4) {
            _ if Arc::ptr_eq(&self.bytes, &self.synced) => return self.bytes.clone(),
            0 => return self.synced.clone(),
            1 => return self.bytes.clone(),
            _ => {}
        }
        let mut bytes = self.synced.to_vec();
        bytes.resize([&self.bytes, &self.synced][random.below(2)].len(), 0);
        for (old, new) in bytes.chunks_mut(SECTOR).zip(self.bytes.chunks(SECTOR)) {
            match random.below(16) {
                _ if old == new => {}
                0 => {}
                1 => old.fill(0x5a),
                _ => {
                    let length = old.len().min(new.len());
                    old[..length].copy_from_slice(&new[..length]);
                }
            }
        }
        Arc::new(bytes)
    }
}

#[derive(Default)]
pub struct State {
    files: Vec<File>,
    names: BTreeMap<Name, usize>,
    synced_names: BTreeMap<Name, usize>,
    /// In blocks.
    pub capacity: Option<usize>,
    /// In bytes, for data files.
    pub largest_file: Option<usize>,
    /// Whether the disk tells the store of that limit.
    pub is_limit_known: bool,
    /// As on FAT.
    pub lacks_holes: bool,
    pub do_syncs_fail: bool,
    /// Reads at this offset fail, in every file.
    pub unreadable: Option<u64>,
    /// With this, each change to the disk adds to `cuts`.
    pub cutter: Option<Random>,
    /// What a power cut would have left, and what it would have left after Linux's `sync`.
    pub cuts: Vec<(Files, Files)>,
}

impl State {
    pub fn files(&self) -> Files {
        let file = |(&name, &index): (_, &usize)| (name, self.files[index].bytes.clone());
        self.names.iter().map(file).collect()
    }

    pub fn used_blocks(&self) -> usize {
        self.files()
            .values()
            .map(|bytes| bytes.len().div_ceil(BLOCK))
            .sum()
    }

    fn cut(&mut self) {
        let Some(mut random) = self.cutter.take() else {
            return;
        };
        let mut left = Files::new();
        for &name in self.names.keys().chain(self.synced_names.keys()) {
            match [&self.names, &self.synced_names][random.below(2)].get(&name) {
                Some(&index) => left.insert(name, self.files[index].after_a_cut(&mut random)),
                None => left.remove(&name),
            };
        }
        self.cuts.push((left, self.files()));
        self.cutter = Some(random);
    }

    fn change(&mut self, name: Name, change: impl FnOnce(&mut Vec<u8>)) {
        let index = *self.names.entry(name).or_insert_with(|| {
            self.files.push(File::default());
            self.files.len() - 1
        });
        change(Arc::make_mut(&mut self.files[index].bytes));
        if name != Name::Reserve {
            self.cut();
        }
    }
}

#[derive(Clone, Default)]
pub struct Model(Arc<Mutex<State>>);

impl Model {
    pub fn with(files: Files) -> Self {
        let mut state = State::default();
        for (name, bytes) in files {
            state.names.insert(name, state.files.len());
            state.files.push(File {
                synced: bytes.clone(),
                bytes,
            });
        }
        state.synced_names = state.names.clone();
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn open(&self) -> Result<Volume> {
        self.open_with(Options::default())
    }

    pub fn open_with(&self, options: Options) -> Result<Volume> {
        Volume::open_with(Box::new(self.clone()), Key::new(&[7; 32]), options)
    }
}

impl Disk for Model {
    fn read(&mut self, name: Name, offset: u64, into: &mut [u8]) -> Result<()> {
        let state = self.state();
        if state.unreadable == Some(offset) {
            return Err(std::io::Error::from_raw_os_error(libc::EIO));
        }
        let bytes = &state.files[*state.names.get(&name).ok_or(ErrorKind::NotFound)?].bytes;
        let part = bytes.get(offset as usize..offset as usize + into.len());
        into.copy_from_slice(part.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// A write that does not fit leaves the part that does.
    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<()> {
        let (start, mut state) = (offset as usize, self.state());
        let is_too_large = state
            .largest_file
            .is_some_and(|most| start + bytes.len() > most);
        if is_too_large && matches!(name, Name::Data(_)) {
            return Err(std::io::Error::from_raw_os_error(libc::EFBIG));
        }
        let free = state
            .capacity
            .map(|blocks| blocks.saturating_sub(state.used_blocks()));
        let mut end = start + bytes.len();
        state.change(name, |file| {
            if let Some(free) = free {
                end = end
                    .min((file.len().div_ceil(BLOCK) + free) * BLOCK)
                    .max(start);
            }
            if end > start {
                file.resize(file.len().max(end), 0);
                file[start..end].copy_from_slice(&bytes[..end - start]);
            }
        });
        match end - start == bytes.len() {
            true => Ok(()),
            false => Err(std::io::Error::from_raw_os_error(libc::ENOSPC)),
        }
    }

    fn length(&mut self, name: Name) -> Result<Option<u64>> {
        Ok(self
            .state()
            .files()
            .get(&name)
            .map(|bytes| bytes.len() as u64))
    }

    fn set_length(&mut self, name: Name, length: u64) -> Result<()> {
        self.state()
            .change(name, |file| file.resize(length as usize, 0));
        Ok(())
    }

    fn discard(&mut self, name: Name, offset: u64, length: u64) -> Result<()> {
        if self.state().lacks_holes {
            return Err(ErrorKind::Unsupported.into());
        }
        self.state().change(name, |file| {
            file[offset as usize..][..length as usize].fill(0)
        });
        Ok(())
    }

    fn remove(&mut self, name: Name) -> Result<()> {
        let mut state = self.state();
        state.names.remove(&name).ok_or(ErrorKind::NotFound)?;
        state.cut();
        Ok(())
    }

    fn rename(&mut self, from: Name, to: Name) -> Result<()> {
        let mut state = self.state();
        let index = state.names.remove(&from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to, index);
        state.cut();
        Ok(())
    }

    fn sync(&mut self, names: &[Name]) -> Result<()> {
        let state = &mut *self.state();
        if state.do_syncs_fail {
            return Err(std::io::Error::from_raw_os_error(libc::EIO));
        }
        for &index in names.iter().filter_map(|name| state.names.get(name)) {
            state.files[index].synced = state.files[index].bytes.clone();
        }
        state.synced_names = state.names.clone();
        state.cut();
        Ok(())
    }

    fn numbered_files(&mut self) -> Result<Vec<Name>> {
        let is_numbered = |name: &Name| name.is_kept() || matches!(name, Name::Data(_));
        Ok(self
            .state()
            .names
            .keys()
            .copied()
            .filter(is_numbered)
            .collect())
    }

    fn largest_file(&self) -> u64 {
        let state = self.state();
        let known = state.largest_file.filter(|_| state.is_limit_known);
        known.map_or(u64::MAX, |bytes| bytes as u64)
    }
}

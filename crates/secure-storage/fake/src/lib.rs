//! A device whose power can be cut, and a model of what its store should hold.
#![allow(missing_docs, reason = "only tests use it")]

pub mod root;

use ravelin_secure_storage::{Anchor, Cursor, Error, Mark, Medium, Owner, Store};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const BLOCK: usize = 512;
pub const SECRET: [u8; 32] = [0x42; 32];
pub const ALICE: Owner = Owner([1; 16]);
pub const BOB: Owner = Owner([2; 16]);

pub type TestStore = Store<Device, Device, BLOCK>;
pub type Contents = BTreeMap<(Owner, Vec<u8>), Vec<u8>>;

/// SplitMix64.
#[derive(Clone)]
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let value = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (value ^ (value >> 31)) as usize % limit
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        (0..length).map(|_| self.below(256) as u8).collect()
    }
}

#[derive(Clone)]
pub struct Hardware {
    pub blocks: BTreeMap<u32, Vec<u8>>,
    pub capacity: u32,
    pub mark: Option<Mark>,
    /// Writes, syncs and anchor updates left before the power fails.
    pub power: usize,
    pub writes: usize,
    pub syncs: usize,
    pub random: Random,
    /// The blocks written since the last sync, with what they held before.
    unsynced: Vec<(u32, Vec<u8>)>,
}

/// The medium and the anchor. Clones share the hardware.
#[derive(Clone)]
pub struct Device(pub Rc<RefCell<Hardware>>);

impl Device {
    pub fn new(capacity: u32) -> Self {
        Self(Rc::new(RefCell::new(Hardware {
            blocks: BTreeMap::new(),
            capacity,
            mark: Some(Mark::BLANK),
            power: usize::MAX,
            writes: 0,
            syncs: 0,
            random: Random(1),
            unsynced: Vec::new(),
        })))
    }

    pub fn copy(&self) -> Self {
        Self(Rc::new(RefCell::new(self.0.borrow().clone())))
    }

    pub fn entropy(&self) -> impl FnMut(&mut [u8]) {
        |bytes| bytes.copy_from_slice(&self.0.borrow_mut().random.bytes(bytes.len()))
    }

    pub fn open(&self) -> Result<TestStore, Error> {
        Store::open(self.clone(), self.clone(), &SECRET, self.entropy())
    }

    pub fn reset(&self) -> Result<TestStore, Error> {
        Store::reset(self.clone(), self.clone(), &SECRET, self.entropy())
    }

    /// Each write since the last sync is kept, lost, torn or garbled.
    pub fn restore_power(&self) {
        let hardware = &mut *self.0.borrow_mut();
        hardware.power = usize::MAX;
        for (block, old) in hardware.unsynced.drain(..) {
            let bytes = hardware.blocks.get_mut(&block).unwrap();
            let tear = hardware.random.below(BLOCK);
            match hardware.random.below(4) {
                0 => {}
                1 => *bytes = old,
                2 => bytes[tear..].copy_from_slice(&old[tear..]),
                _ => *bytes = hardware.random.bytes(BLOCK),
            }
        }
    }
}

impl Hardware {
    /// Runs `step` if there is power. The step during which it fails may or may not take effect.
    fn powered(&mut self, step: impl FnOnce(&mut Self)) -> Result<(), Error> {
        self.power = self.power.checked_sub(1).ok_or(Error::Io)?;
        if self.power > 0 || self.random.below(2) == 0 {
            step(self);
        }
        (self.power > 0).then_some(()).ok_or(Error::Io)
    }
}

impl Medium for Device {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        match self.0.borrow().blocks.get(&block) {
            Some(bytes) => into.copy_from_slice(bytes),
            None => into.fill(0),
        }
        Ok(())
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        if block >= self.0.borrow().capacity {
            return Err(Error::NoSpace);
        }
        self.0.borrow_mut().powered(|hardware| {
            let old = hardware.blocks.insert(block, from.to_vec());
            let old = old.unwrap_or(vec![0; from.len()]);
            hardware.unsynced.push((block, old));
            hardware.writes += 1;
        })
    }

    fn sync(&mut self) -> Result<(), Error> {
        self.0.borrow_mut().powered(|hardware| {
            hardware.unsynced.clear();
            hardware.syncs += 1;
        })
    }
}

impl Anchor for Device {
    fn load(&mut self) -> Result<Option<Mark>, Error> {
        Ok(self.0.borrow().mark)
    }

    fn store(&mut self, mark: Mark) -> Result<(), Error> {
        let mut hardware = self.0.borrow_mut();
        hardware.powered(|hardware| hardware.mark = hardware.mark.and(Some(mark)))
    }
}

pub fn read_all<M: Medium, A: Anchor, const SIZE: usize>(
    store: &mut Store<M, A, SIZE>,
    owner: Owner,
    name: &[u8],
) -> Result<Vec<u8>, Error> {
    let mut data = vec![0xEE; store.size(owner, name)? as usize];
    assert_eq!(store.read(owner, name, 0, &mut data)?, data.len());
    Ok(data)
}

pub fn contents<M: Medium, A: Anchor, const SIZE: usize>(
    store: &mut Store<M, A, SIZE>,
) -> Contents {
    let mut contents = Contents::new();
    for owner in [ALICE, BOB] {
        let mut cursor = Cursor::default();
        while let Some(object) = store.list(owner, &mut cursor).unwrap() {
            let data = read_all(store, owner, object.name()).unwrap();
            assert_eq!(object.size(), data.len() as u64);
            let key = (owner, object.name().to_vec());
            assert!(contents.insert(key, data).is_none(), "listed twice");
        }
    }
    contents
}

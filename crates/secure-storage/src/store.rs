//! The operations on objects, each one transaction.

use crate::crypto::{Cipher, Entropy, Key, Nonce, Nonces};
use crate::directory::Lookup;
use crate::layout::{Directory, Entry, Header, Name, Root};
use crate::space::FreeSpace;
use crate::tree::{Source, Trees, from_slice};
use crate::volume::Volume;
use crate::{Anchor, Error, MAX_OBJECT_SIZE, Mark, Medium, Owner};
use zerocopy::FromZeros;

/// Objects on a medium, in blocks of `BLOCK` bytes: from 512 to 65,536.
///
/// Every change is atomic under power loss, and durable when it returns.
pub struct Store<M, A, const BLOCK: usize> {
    volume: Volume<M, BLOCK>,
    anchor: A,
    key: Key,
    metadata: Cipher,
    /// `None` after a failed commit, when only the medium and the anchor know what happened.
    root: Option<(Mark, Root)>,
    spare_root_block: u32,
    /// The last entry found, which spares a run of reads the directory.
    found: Option<(u32, Entry)>,
    /// The last object's cipher, which spares a run of reads or writes two key derivations each.
    recent: Option<((Owner, Nonce), Cipher)>,
}

/// A place in a listing. The default is the start.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Cursor(u32);

/// One object in a listing.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ObjectInfo {
    name: Name,
    size: u64,
}

impl ObjectInfo {
    /// Its name.
    pub fn name(&self) -> &[u8] {
        self.name.text()
    }

    /// Whose it is.
    pub fn owner(&self) -> Owner {
        Owner(self.name.owner)
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl<M: Medium, A: Anchor, const BLOCK: usize> Store<M, A, BLOCK> {
    /// Opens the store on `medium`, or starts one if the medium and the anchor are blank.
    pub fn open(
        medium: M,
        anchor: A,
        device_secret: &[u8; 32],
        entropy: impl Entropy,
    ) -> Result<Self, Error> {
        let mut store = Self::new(medium, anchor, device_secret, entropy)?;
        store.root()?;
        Ok(store)
    }

    /// Discards every object and starts an empty store, even where [`open`](Self::open) fails.
    ///
    /// Deleting is a rollback too: call this only on the authority of the device's owner.
    pub fn reset(
        medium: M,
        anchor: A,
        device_secret: &[u8; 32],
        entropy: impl Entropy,
    ) -> Result<Self, Error> {
        let mut store = Self::new(medium, anchor, device_secret, entropy)?;
        let survey = store.volume.survey(&store.metadata, &mut store.anchor)?;
        store.spare_root_block = survey.spare;
        store.start(survey.generation + 1)?;
        Ok(store)
    }

    /// Creates an object that holds `data`. Fails if the name is taken.
    pub fn create(&mut self, owner: Owner, name: &[u8], data: &[u8]) -> Result<(), Error> {
        let name = Name::new(owner, name)?;
        let slot = self.vacant_slot(&name)?;
        self.put_at(slot, name, data.len(), &mut from_slice(data), None)
    }

    /// Creates an object that holds `data`, in place of any that has the name.
    pub fn put(&mut self, owner: Owner, name: &[u8], data: &[u8]) -> Result<(), Error> {
        self.put_with(owner, name, data.len(), from_slice(data))
    }

    /// Like [`put`](Self::put), for data that is not all in memory. `source` fills each block of
    /// the `length` bytes, given its offset. If it fails, nothing changes.
    pub fn put_with(
        &mut self,
        owner: Owner,
        name: &[u8],
        length: usize,
        mut source: impl FnMut(usize, &mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let name = Name::new(owner, name)?;
        match self.look_up(&name)? {
            Lookup::Found(slot, old) => self.put_at(slot, name, length, &mut source, Some(old)),
            Lookup::Vacant(slot) => self.put_at(slot, name, length, &mut source, None),
            Lookup::Full => Err(Error::NoSpace),
        }
    }

    /// The size of an object, in bytes.
    pub fn size(&mut self, owner: Owner, name: &[u8]) -> Result<u64, Error> {
        Ok(self.find(owner, name)?.1.size.get())
    }

    /// Reads from `offset` until `into` is full or the object ends. Returns the number of bytes.
    pub fn read(
        &mut self,
        owner: Owner,
        name: &[u8],
        offset: u64,
        into: &mut [u8],
    ) -> Result<usize, Error> {
        self.read_with(owner, name, offset, into.len(), |at, piece| {
            into[at..][..piece.len()].copy_from_slice(piece)
        })
    }

    /// Like [`read`](Self::read), but hands `sink` each piece of up to `length` bytes, with its
    /// offset among them.
    pub fn read_with(
        &mut self,
        owner: Owner,
        name: &[u8],
        offset: u64,
        length: usize,
        mut sink: impl FnMut(usize, &[u8]),
    ) -> Result<usize, Error> {
        let (_, entry) = self.find(owner, name)?;
        let remaining = entry.size.get().saturating_sub(offset);
        let length = remaining.min(length as u64) as usize;
        let cipher = self.cipher(&entry);
        self.trees(Some(&cipher))
            .read(&entry.data, offset, length, &mut sink)?;
        Ok(length)
    }

    /// Writes `data` at `offset`. A gap between the object's end and `offset` reads as zeros.
    pub fn write(
        &mut self,
        owner: Owner,
        name: &[u8],
        offset: u64,
        data: &[u8],
    ) -> Result<(), Error> {
        self.write_with(owner, name, offset, data.len(), from_slice(data))
    }

    /// Like [`write`](Self::write), for data that is not all in memory. `source` fills each piece
    /// of the `length` bytes, given its offset among them. If it fails, nothing changes.
    pub fn write_with(
        &mut self,
        owner: Owner,
        name: &[u8],
        offset: u64,
        length: usize,
        mut source: impl FnMut(usize, &mut [u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (slot, mut entry) = self.find(owner, name)?;
        self.change(|store, directory| {
            store.write_data(&mut entry, offset, length, &mut source)?;
            store.trees(None).set_entry(directory, slot, entry)?;
            store.keep_reserve(directory)
        })
    }

    /// Shortens an object to `size` bytes, or lengthens it with zeros.
    pub fn truncate(&mut self, owner: Owner, name: &[u8], size: u64) -> Result<(), Error> {
        let (slot, mut entry) = self.find(owner, name)?;
        self.change(|store, directory| {
            store.resize(&mut entry, size)?;
            store.trees(None).set_entry(directory, slot, entry)?;
            store.keep_reserve(directory)
        })
    }

    /// Renames an object. Fails if the new name is taken.
    pub fn rename(&mut self, owner: Owner, name: &[u8], new_name: &[u8]) -> Result<(), Error> {
        let (old_slot, mut entry) = self.find(owner, name)?;
        entry.name = Name::new(owner, new_name)?;
        let new_slot = self.vacant_slot(&entry.name)?;
        self.change(|store, directory| {
            let mut trees = store.trees(None);
            trees.set_entry(directory, old_slot, Entry::new_zeroed())?;
            trees.set_entry(directory, new_slot, entry)?;
            store.keep_reserve(directory)
        })
    }

    /// Removes an object, even if it is damaged or the medium is full.
    pub fn remove(&mut self, owner: Owner, name: &[u8]) -> Result<(), Error> {
        let (slot, mut entry) = self.find(owner, name)?;
        self.change(|store, directory| {
            store.resize(&mut entry, 0)?;
            let vacant = Entry::new_zeroed();
            store.trees(None).set_entry(directory, slot, vacant)
        })
    }

    /// The owner's next object, in no particular order. An object that is neither created, renamed
    /// nor removed during a listing appears exactly once.
    pub fn list(&mut self, owner: Owner, cursor: &mut Cursor) -> Result<Option<ObjectInfo>, Error> {
        self.list_of(Some(owner.0), cursor)
    }

    /// Like [`list`](Self::list), for every owner's objects.
    pub fn list_all(&mut self, cursor: &mut Cursor) -> Result<Option<ObjectInfo>, Error> {
        self.list_of(None, cursor)
    }

    fn list_of(
        &mut self,
        owner: Option<[u8; 16]>,
        cursor: &mut Cursor,
    ) -> Result<Option<ObjectInfo>, Error> {
        let directory = self.root()?.directory;
        let next = self.trees(None).next_entry(&directory, owner, cursor.0)?;
        Ok(next.map(|(slot, entry)| {
            cursor.0 = slot + 1;
            ObjectInfo {
                name: entry.name,
                size: entry.size.get(),
            }
        }))
    }

    /// Calls `visit` with the owner of each object, in no particular order.
    pub fn visit_owners(&mut self, mut visit: impl FnMut(Owner)) -> Result<(), Error> {
        let directory = self.root()?.directory;
        self.trees(None)
            .visit_entries(&directory, |entry| visit(Owner(entry.name.owner)))
    }

    fn new(
        medium: M,
        anchor: A,
        device_secret: &[u8; 32],
        mut entropy: impl Entropy,
    ) -> Result<Self, Error> {
        const {
            assert!(512 <= BLOCK && BLOCK <= 65_536, "unsupported block size");
            assert!(size_of::<Header>() + size_of::<Root>() <= BLOCK);
        }
        let key = Key::storage(device_secret);
        Ok(Self {
            volume: Volume::new(medium, Nonces::new(&mut entropy)?),
            anchor,
            metadata: key.metadata_cipher(),
            key,
            root: None,
            spare_root_block: 0,
            found: None,
            recent: None,
        })
    }

    /// Starts an operation.
    fn root(&mut self) -> Result<Root, Error> {
        if let Some((mark, root)) = self.root
            && self.volume.medium.resume(1 - self.spare_root_block, mark)
        {
            return Ok(root);
        }
        (self.root, self.found) = (None, None);
        let survey = self.volume.survey(&self.metadata, &mut self.anchor)?;
        self.spare_root_block = survey.spare;
        match survey.root? {
            Some(current) => Ok(self.root.insert(current).1),
            None => self.start(1),
        }
    }

    fn start(&mut self, generation: u64) -> Result<Root, Error> {
        self.volume.medium.create()?;
        self.commit(Root::empty(generation))
    }

    fn commit(&mut self, root: Root) -> Result<Root, Error> {
        (self.root, self.found) = (None, None);
        let (anchor, spare) = (&mut self.anchor, self.spare_root_block);
        let mark = self.volume.commit(&self.metadata, anchor, &root, spare)?;
        (self.root, self.spare_root_block) = (Some((mark, root)), 1 - spare);
        Ok(root)
    }

    /// Runs `edit`, which writes only to free blocks, and commits if it succeeds.
    fn change(
        &mut self,
        edit: impl FnOnce(&mut Self, &mut Directory) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut root = self.root()?;
        self.volume.free = FreeSpace::new(root.space);
        edit(self, &mut root.directory)?;
        root.space = self.volume.settle(&self.metadata)?;
        root.generation += 1;
        self.commit(root).map(drop)
    }

    fn keep_reserve(&mut self, directory: &Directory) -> Result<(), Error> {
        let height = directory.buckets.height;
        self.volume.keep_reserve(&self.metadata, height)
    }

    fn put_at(
        &mut self,
        slot: u32,
        name: Name,
        length: usize,
        source: Source,
        old: Option<Entry>,
    ) -> Result<(), Error> {
        let mut entry = Entry {
            used: 1,
            name,
            id: self.volume.nonces.take(),
            ..Entry::new_zeroed()
        };
        self.change(|store, directory| {
            if let Some(mut old) = old {
                store.resize(&mut old, 0)?;
            }
            store.write_data(&mut entry, 0, length, source)?;
            store.trees(None).set_entry(directory, slot, entry)?;
            store.keep_reserve(directory)
        })
    }

    fn write_data(
        &mut self,
        entry: &mut Entry,
        offset: u64,
        length: usize,
        source: Source,
    ) -> Result<(), Error> {
        let end = offset.saturating_add(length as u64);
        if end > MAX_OBJECT_SIZE {
            return Err(Error::TooLarge);
        }
        entry.size.set(end.max(entry.size.get()));
        let cipher = self.cipher(entry);
        self.trees(Some(&cipher))
            .write(&mut entry.data, offset, length, source)
    }

    fn resize(&mut self, entry: &mut Entry, size: u64) -> Result<(), Error> {
        if size > MAX_OBJECT_SIZE {
            return Err(Error::TooLarge);
        }
        if size < entry.size.get() {
            let cipher = self.cipher(entry);
            self.trees(Some(&cipher)).truncate(&mut entry.data, size)?;
        }
        entry.size.set(size);
        Ok(())
    }

    fn look_up(&mut self, name: &Name) -> Result<Lookup, Error> {
        let directory = self.root()?.directory;
        let latest = (directory.latest_slot.get(), directory.latest);
        let mut known = self.found.into_iter().chain([latest]);
        if let Some((slot, entry)) = known.find(|(_, entry)| entry.used != 0 && entry.name == *name)
        {
            return Ok(Lookup::Found(slot, entry));
        }
        let hash = self.key.owner(Owner(name.owner)).hash_name(name.text());
        self.trees(None).look_up(&directory, name, hash)
    }

    fn find(&mut self, owner: Owner, name: &[u8]) -> Result<(u32, Entry), Error> {
        match self.look_up(&Name::new(owner, name)?)? {
            Lookup::Found(slot, entry) => Ok(*self.found.insert((slot, entry))),
            Lookup::Vacant(_) | Lookup::Full => Err(Error::NotFound),
        }
    }

    fn vacant_slot(&mut self, name: &Name) -> Result<u32, Error> {
        match self.look_up(name)? {
            Lookup::Found(..) => Err(Error::Exists),
            Lookup::Vacant(slot) => Ok(slot),
            Lookup::Full => Err(Error::NoSpace),
        }
    }

    fn cipher(&mut self, entry: &Entry) -> Cipher {
        let object @ (owner, id) = (Owner(entry.name.owner), entry.id);
        self.recent.take_if(|(known, _)| *known != object);
        let derive = || (object, self.key.owner(owner).object_cipher(&id));
        self.recent.get_or_insert_with(derive).1.clone()
    }

    fn trees<'a>(&'a mut self, object: Option<&'a Cipher>) -> Trees<'a, M, BLOCK> {
        Trees {
            volume: &mut self.volume,
            metadata: &self.metadata,
            object,
        }
    }
}

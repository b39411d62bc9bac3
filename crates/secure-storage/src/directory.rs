//! The table of objects.
//!
//! It is a hash table in levels. Level `n` is buckets `2^n` up to `2^(n+1)`, a bucket is a block of
//! entries, and a name has one bucket in each level. An entry takes the first of them with room
//! and never moves, so the table grows without rehashing and a listing survives changes.

use crate::layout::{Directory, Entry, Name, decode};
use crate::tree::{Trees, from_slice};
use crate::{Error, MAX_OBJECT_SIZE, Medium};
use zerocopy::IntoBytes;

const ENTRY_SIZE: usize = size_of::<Entry>();
const MAX_LEVELS: u8 = 22;

pub(crate) enum Lookup {
    Found(u32, Entry),
    /// The name is absent, and this slot could take it.
    Vacant(u32),
    Full,
}

impl<M: Medium, const BLOCK: usize> Trees<'_, M, BLOCK> {
    const SLOTS: u32 = (BLOCK / ENTRY_SIZE) as u32;

    /// Whether its numbers are in range. Those of an authentic table are, unless a faulty program
    /// had the key.
    pub fn is_sound(table: &Directory) -> bool {
        let (slot, buckets) = (table.latest_slot.get(), 1 << table.levels.min(MAX_LEVELS));
        table.levels <= MAX_LEVELS
            && Self::could_hold(&table.buckets, (BLOCK as u64) << MAX_LEVELS)
            && Self::is_sound_entry(&table.latest)
            && (slot == 0 && table.latest.used == 0 || (1..buckets).contains(&(slot / Self::SLOTS)))
    }

    fn is_sound_entry(entry: &Entry) -> bool {
        entry.name.is_sound()
            && entry.size.get() <= MAX_OBJECT_SIZE
            && Self::could_hold(&entry.data, MAX_OBJECT_SIZE)
    }

    fn checked(entry: Entry) -> Result<Entry, Error> {
        Self::is_sound_entry(&entry)
            .then_some(entry)
            .ok_or(Error::Corrupt)
    }

    pub fn look_up(&mut self, table: &Directory, name: &Name, hash: u32) -> Result<Lookup, Error> {
        let mut vacant = None;
        // The level after the last one in use is empty, and so has room.
        for level in 0..MAX_LEVELS.min(table.levels + 1) {
            let bucket = (1 << level) + hash % (1 << level);
            for (slot, entry) in self.bucket(table, bucket)? {
                if entry.used == 0 {
                    vacant.get_or_insert(slot);
                } else if entry.name == *name {
                    return Self::checked(entry).map(|entry| Lookup::Found(slot, entry));
                }
            }
        }
        Ok(vacant.map_or(Lookup::Full, Lookup::Vacant))
    }

    /// The first entry in slot `from` or after it that is `owner`'s, or with `None` anyone's.
    pub fn next_entry(
        &mut self,
        table: &Directory,
        owner: Option<[u8; 16]>,
        from: u32,
    ) -> Result<Option<(u32, Entry)>, Error> {
        for bucket in from / Self::SLOTS..1 << table.levels {
            let found = self.bucket(table, bucket)?.find(|(slot, entry)| {
                let is_wanted = owner.is_none_or(|owner| entry.name.owner == owner);
                *slot >= from && entry.used != 0 && is_wanted
            });
            if let Some((slot, entry)) = found {
                return Ok(Some((slot, Self::checked(entry)?)));
            }
        }
        Ok(None)
    }

    pub fn visit_entries(
        &mut self,
        table: &Directory,
        mut visit: impl FnMut(Entry),
    ) -> Result<(), Error> {
        for bucket in 0..1 << table.levels {
            let entries = self.bucket(table, bucket)?.map(|(_, entry)| entry);
            entries.filter(|entry| entry.used != 0).for_each(&mut visit);
        }
        Ok(())
    }

    /// The entry waits in the root until another changes, so that a run of writes to one object
    /// touches none of the table's blocks.
    pub fn set_entry(
        &mut self,
        table: &mut Directory,
        slot: u32,
        entry: Entry,
    ) -> Result<(), Error> {
        let waiting = table.latest_slot.get();
        if waiting != 0 && waiting != slot {
            let offset = u64::from(waiting / Self::SLOTS) * BLOCK as u64
                + u64::from(waiting % Self::SLOTS) * ENTRY_SIZE as u64;
            let source = &mut from_slice(table.latest.as_bytes());
            self.write(&mut table.buckets, offset, ENTRY_SIZE, source)?;
        }
        table.latest_slot.set(slot);
        table.latest = entry;
        table.levels = table.levels.max((slot / Self::SLOTS).ilog2() as u8 + 1);
        Ok(())
    }

    fn bucket(
        &mut self,
        table: &Directory,
        bucket: u32,
    ) -> Result<impl Iterator<Item = (u32, Entry)>, Error> {
        let mut block = [0; BLOCK];
        self.read_block(&table.buckets, bucket.into(), &mut block)?;
        Ok((0..Self::SLOTS).map(move |index| {
            let slot = bucket * Self::SLOTS + index;
            if table.latest_slot == slot {
                (slot, table.latest)
            } else {
                (slot, decode(&block[index as usize * ENTRY_SIZE..]))
            }
        }))
    }
}

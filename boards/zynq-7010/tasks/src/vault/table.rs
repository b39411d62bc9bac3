//! Every client's secrets, in memory.
//!
//! The entries follow one another with no padding. Each is its owner (16 bytes), the length of its
//! name (1), the length of its value (1), the name and the value.

use core::ops::Range;

use ravelin_secure_storage::{MAX_NAME_LENGTH, Owner};

use super::protocol::{MAX_VALUE, Request, Status};

/// The memory that a table needs.
pub const TABLE_SIZE: usize = SHARED + 16 * RESERVED;
/// What any client may fill the table up to.
const SHARED: usize = 64 << 10;
/// What each of 16 clients can keep, however much the others hold.
const RESERVED: usize = 2 << 10;

const HEADER_SIZE: usize = 18;
/// In place of a value's length: the value was lost before it came into this table.
const DAMAGED: u8 = u8::MAX;

/// The secrets.
pub struct Table<'a> {
    pub(super) memory: &'a mut [u8; TABLE_SIZE],
    /// How much of `memory` holds entries.
    pub(super) length: usize,
}

struct Entry<'a> {
    place: Range<usize>,
    owner: &'a [u8],
    name: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Table<'a> {
    /// An empty table.
    pub fn new(memory: &'a mut [u8; TABLE_SIZE]) -> Self {
        Self { memory, length: 0 }
    }

    /// Does a request, or changes nothing. Returns how much of `answer` it filled.
    pub fn handle(
        &mut self,
        owner: Owner,
        request: Request<'_>,
        answer: &mut [u8],
    ) -> Result<usize, Status> {
        match request {
            Request::Get(name) => {
                let value = self.find(owner, name)?.value.ok_or(Status::Damaged)?;
                let answer = answer.get_mut(..value.len()).ok_or(Status::BadRequest)?;
                answer.copy_from_slice(value);
                return Ok(value.len());
            }
            Request::Put(name, value) => self.put(owner, name, value)?,
            Request::Remove(name) => self.cut(self.find(owner, name)?.place),
        }
        Ok(0)
    }

    pub(super) fn holds(&self, owner: Owner, name: &[u8], value: &[u8]) -> bool {
        self.find(owner, name)
            .is_ok_and(|entry| entry.value == Some(value))
    }

    fn put(&mut self, owner: Owner, name: &[u8], value: &[u8]) -> Result<(), Status> {
        if name.len() > MAX_NAME_LENGTH || value.len() > MAX_VALUE {
            return Err(Status::BadRequest);
        }
        let old = self.find(owner, name).map_or(0..0, |entry| entry.place);
        let growth = (HEADER_SIZE + name.len() + value.len()).saturating_sub(old.len());
        let own = self.entries().filter(|entry| entry.owner == owner.0);
        let held: usize = own.map(|entry| entry.place.len()).sum();
        let limit = match growth == 0 || held + growth <= RESERVED {
            true => TABLE_SIZE,
            false => SHARED,
        };
        if self.length + growth > limit {
            return Err(Status::Full);
        }
        self.cut(old);
        self.append(owner, name, Some(value))
    }

    /// Adds an entry whose name is new. With no value, reading it answers [`Status::Damaged`].
    pub(super) fn append(
        &mut self,
        owner: Owner,
        name: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), Status> {
        let value_length = value.map_or(DAMAGED, |value| value.len() as u8);
        let (lengths, value) = ([name.len() as u8, value_length], value.unwrap_or_default());
        if self.length + HEADER_SIZE + name.len() + value.len() > TABLE_SIZE {
            return Err(Status::Full);
        }
        for field in [&owner.0[..], &lengths, name, value] {
            self.memory[self.length..][..field.len()].copy_from_slice(field);
            self.length += field.len();
        }
        Ok(())
    }

    fn cut(&mut self, place: Range<usize>) {
        self.memory.copy_within(place.end..self.length, place.start);
        self.length -= place.len();
        self.memory[self.length..][..place.len()].fill(0);
    }

    fn find(&self, owner: Owner, name: &[u8]) -> Result<Entry<'_>, Status> {
        self.entries()
            .find(|entry| entry.owner == owner.0 && entry.name == name)
            .ok_or(Status::NotFound)
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut rest = &self.memory[..self.length];
        core::iter::from_fn(move || {
            let start = self.length - rest.len();
            let header = rest.split_off(..HEADER_SIZE)?;
            let (owner, &[name_length, value_length]) = header.split_last_chunk()?;
            let name = rest.split_off(..usize::from(name_length))?;
            let value = match value_length {
                DAMAGED => None,
                length => Some(rest.split_off(..usize::from(length))?),
            };
            Some(Entry {
                place: start..self.length - rest.len(),
                owner,
                name,
                value,
            })
        })
    }
}

//! Each store's [`Anchor`], as an object in secure storage.
//!
//! An object's name is the user and then the store's id. So no user can change or remove another's
//! anchor, even with a copy of the store, or use up another's share of them.

use alloc::vec::Vec;

use ravelin_optee_abi::ta::{Identity, LOGIN_USER};
use ravelin_optee_abi::{Error, Result};
use zerocopy::{FromBytes, IntoBytes};

use crate::protocol::{Anchor, MOST_ANCHORS};

/// An object's first byte. The anchor follows.
const FORMAT: u8 = 1;
/// How many names are held in memory at once.
const BATCH: usize = 64;

/// The TA's part of secure storage.
pub trait Objects {
    /// All of an object, or `ITEM_NOT_FOUND`.
    fn get(&mut self, name: &[u8]) -> Result<Vec<u8>>;
    /// Writes an object, in place of any that has the name.
    fn put(&mut self, name: &[u8], data: &[u8]) -> Result;
    /// Writes an object if it holds `old`, or is absent for `None`, and else gives `BAD_STATE`. No
    /// other instance of the TA comes in between.
    fn swap(&mut self, name: &[u8], old: Option<&[u8]>, new: &[u8]) -> Result;
    /// Removes an object, or gives `ITEM_NOT_FOUND`.
    fn remove(&mut self, name: &[u8]) -> Result;
    /// Visits each object's name.
    fn list(&mut self, visit: impl FnMut(&[u8])) -> Result;
}

/// One user's anchors.
pub struct Anchors<O> {
    objects: O,
    user: [u8; 16],
}

impl<O: Objects> Anchors<O> {
    /// Gives `ACCESS_DENIED` for a login that several users can share.
    pub fn new(objects: O, client: &Identity) -> Result<Self> {
        let user = client.uuid;
        (client.login == LOGIN_USER)
            .then_some(Self { objects, user })
            .ok_or(Error::ACCESS_DENIED)
    }

    /// A store's anchor. One in a later format gives `BAD_FORMAT`.
    pub fn read(&mut self, store: &[u8; 32]) -> Result<Anchor> {
        match self.objects.get(&self.name(store)).as_deref() {
            Ok([FORMAT, anchor @ ..]) => Anchor::read_from_bytes(anchor).or(Err(Error::BAD_FORMAT)),
            Ok(_) => Err(Error::BAD_FORMAT),
            Err(&Error::ITEM_NOT_FOUND) => Ok(Anchor::default()),
            Err(&error) => Err(error),
        }
    }

    /// As [`WRITE_ANCHOR`](crate::protocol::command::WRITE_ANCHOR) describes.
    pub fn write(&mut self, store: &[u8; 32], old: &[u8], new: &[u8]) -> Result {
        let absent = Anchor::default();
        if new.len() != size_of::<Anchor>() || new == absent.as_bytes() {
            return Err(Error::BAD_PARAMETERS);
        }
        let (name, encode) = (self.name(store), |anchor: &[u8]| {
            [&[FORMAT], anchor].concat()
        });
        if !old.is_empty() && old != absent.as_bytes() {
            return self.objects.swap(&name, Some(&encode(old)), &encode(new));
        }
        let mut others = 0;
        self.objects
            .list(|other| others += usize::from(other.starts_with(&self.user) && other != name))?;
        match old {
            _ if others >= MOST_ANCHORS => Err(Error::OVERFLOW),
            [] => self.objects.put(&name, &encode(new)),
            _ => self.objects.swap(&name, None, &encode(new)),
        }
    }

    /// Removes a store's anchor, if it has one.
    pub fn forget(&mut self, store: &[u8; 32]) -> Result {
        match self.objects.remove(&self.name(store)) {
            Err(Error::ITEM_NOT_FOUND) => Ok(()),
            result => result,
        }
    }

    /// Removes them all.
    pub fn forget_all(&mut self) -> Result {
        loop {
            let mut names = Vec::new();
            self.objects.list(|name| {
                if name.starts_with(&self.user) && names.len() < BATCH {
                    names.push(name.to_vec());
                }
            })?;
            if names.is_empty() {
                return Ok(());
            }
            names
                .iter()
                .try_for_each(|name| self.objects.remove(name))?;
        }
    }

    fn name(&self, store: &[u8; 32]) -> Vec<u8> {
        [&self.user[..], store].concat()
    }
}

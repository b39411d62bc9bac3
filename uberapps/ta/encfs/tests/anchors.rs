//! What one user can do to anchors.

use std::collections::BTreeMap;

use ravelin_encfs::Cipher;
use ravelin_encfs::anchors::{Anchors, Objects};
use ravelin_encfs::protocol::{Anchor, Head, MOST_ANCHORS};
use ravelin_optee_abi::ta::{Identity, LOGIN_GROUP, LOGIN_PUBLIC, LOGIN_USER};
use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;

const STORE: [u8; 32] = [9; 32];

#[derive(Default)]
struct Storage(BTreeMap<Vec<u8>, Vec<u8>>);

impl Objects for &mut Storage {
    fn get(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        self.0.get(name).cloned().ok_or(Error::ITEM_NOT_FOUND)
    }

    fn put(&mut self, name: &[u8], data: &[u8]) -> Result {
        self.0.insert(name.into(), data.into());
        Ok(())
    }

    fn swap(&mut self, name: &[u8], old: Option<&[u8]>, new: &[u8]) -> Result {
        match self.get(name).ok().as_deref() == old {
            true => self.put(name, new),
            false => Err(Error::BAD_STATE),
        }
    }

    fn remove(&mut self, name: &[u8]) -> Result {
        self.0.remove(name).map(drop).ok_or(Error::ITEM_NOT_FOUND)
    }

    fn list(&mut self, mut visit: impl FnMut(&[u8])) -> Result {
        self.0.keys().for_each(|name| visit(name));
        Ok(())
    }
}

impl Storage {
    fn of(&mut self, user: u8) -> Anchors<&mut Self> {
        let (login, uuid) = (LOGIN_USER, [user; 16]);
        Anchors::new(self, &Identity { login, uuid }).unwrap()
    }
}

fn anchor(number: u8) -> Anchor {
    let head = Head {
        generation: u64::from(number).into(),
        tag: [number; 16],
    };
    Anchor {
        head,
        headers: [[3; 16], [4; 16]],
    }
}

#[test]
fn user_cannot_change_or_remove_the_anchor_of_another() {
    let (mut storage, [first, second]) = (Storage::default(), [1, 2].map(anchor));
    storage.of(0).write(&STORE, &[], first.as_bytes()).unwrap();
    let mut other = storage.of(1);
    assert_eq!(
        other.write(&STORE, first.as_bytes(), second.as_bytes()),
        Err(Error::BAD_STATE)
    );
    other.write(&STORE, &[], second.as_bytes()).unwrap();
    other.forget(&STORE).and(other.forget_all()).unwrap();
    for login in [LOGIN_PUBLIC, LOGIN_GROUP] {
        assert!(
            Anchors::new(
                &mut storage,
                &Identity {
                    login,
                    uuid: [0; 16]
                }
            )
            .is_err()
        );
    }

    let mut owner = storage.of(0);
    assert_eq!(owner.read(&STORE), Ok(first));
    owner
        .write(&STORE, first.as_bytes(), second.as_bytes())
        .unwrap();
    assert_eq!(owner.read(&STORE), Ok(second));
    owner.forget(&STORE).unwrap();
    assert_eq!(owner.read(&STORE), Ok(Anchor::default()));
}

#[test]
fn user_has_a_share_of_anchors() {
    let (mut storage, anchor) = (Storage::default(), anchor(1));
    let name = |index: usize| [&[1; 16], (index as u64).as_bytes(), &[0; 24]].concat();
    storage
        .0
        .extend((1..MOST_ANCHORS).map(|index| (name(index), Vec::new())));
    let mut write = |user, store| storage.of(user).write(store, &[], anchor.as_bytes());
    assert_eq!([write(1, &STORE), write(1, &STORE)], [Ok(()); 2]);
    assert_eq!(
        [write(1, &[8; 32]), write(0, &[8; 32])],
        [Err(Error::OVERFLOW), Ok(())]
    );
    storage.of(1).forget_all().unwrap();
    assert_eq!(storage.0.len(), 1);
}

/// The fixture is an object's name and then its bytes.
#[test]
fn format_1_is_read_and_a_later_one_is_refused() {
    let (name, bytes) = include_bytes!("fixtures/anchor-1").split_at(48);
    let mut storage = Storage([(name.into(), bytes.into())].into());
    let store = Cipher::new(&[7; 32], [0; 16]).store_id();
    assert_eq!(storage.of(5).read(&store), Ok(anchor(2)));
    storage.0.get_mut(name).unwrap()[0] = 2;
    assert_eq!(storage.of(5).read(&store), Err(Error::BAD_FORMAT));
}

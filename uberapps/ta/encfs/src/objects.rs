//! Secure storage, which every instance of the TA shares.

use alloc::vec::Vec;
use core::time::Duration;

use ravelin_encfs::anchors::Objects;
use ravelin_ta::storage::{self, Object};
use ravelin_ta::{Error, Result, system};

const RETRIES: u32 = 200;
const RETRY_DELAY: Duration = Duration::from_millis(50);

pub struct Storage;

/// Tries again while another instance has the object open.
fn in_turn<T>(step: impl Fn() -> Result<T>) -> Result<T> {
    for _ in 0..RETRIES {
        match step() {
            Err(Error::ACCESS_CONFLICT) => system::sleep(RETRY_DELAY)?,
            result => return result,
        }
    }
    step()
}

impl Objects for Storage {
    fn get(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        in_turn(|| storage::get(name))
    }

    fn put(&mut self, name: &[u8], data: &[u8]) -> Result {
        in_turn(|| storage::put(name, data))
    }

    fn swap(&mut self, name: &[u8], old: Option<&[u8]>, new: &[u8]) -> Result {
        in_turn(|| match (Object::open(name), old) {
            (Ok(mut object), Some(old)) => {
                let mut stored = alloc::vec![0; new.len() + 1];
                let length = object.read(&mut stored)?;
                if stored[..length] != *old {
                    return Err(Error::BAD_STATE);
                }
                object.seek(0)?;
                object.write(new)
            }
            (Err(Error::ITEM_NOT_FOUND), None) => Object::create(name, new).map(drop),
            (Ok(_), None) | (Err(Error::ITEM_NOT_FOUND), Some(_)) => Err(Error::BAD_STATE),
            (Err(error), _) => Err(error),
        })
    }

    fn remove(&mut self, name: &[u8]) -> Result {
        in_turn(|| storage::remove(name))
    }

    fn list(&mut self, visit: impl FnMut(&[u8])) -> Result {
        storage::list(visit)
    }
}

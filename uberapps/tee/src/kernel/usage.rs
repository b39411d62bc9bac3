//! What each TA uses, for `ravelin tee usage`.

use alloc::vec::Vec;

use ravelin_abi::trusted_os::TaUsage;
use ravelin_abi::trusted_os::inventory::MOST_OWNERS;
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_secure_storage::Cursor;

use super::account::Resource;
use super::context::Context;
use super::rpmb;
use crate::machine::Machine;

/// Rows in the order of their UUIDs.
struct Table {
    rows: Vec<TaUsage>,
    is_whole: bool,
}

impl Table {
    fn update(&mut self, Uuid(uuid): Uuid, change: impl FnOnce(&mut TaUsage)) {
        match self.rows.binary_search_by_key(&uuid, |row| row.uuid) {
            Ok(index) => change(&mut self.rows[index]),
            Err(_) if self.rows.len() == MOST_OWNERS => self.is_whole = false,
            Err(index) => {
                let mut row = TaUsage {
                    uuid,
                    ..TaUsage::default()
                };
                change(&mut row);
                self.rows.insert(index, row);
            }
        }
    }
}

pub fn list<M: Machine>(context: Context<M>, counts_storage: bool) -> Result<Vec<TaUsage>> {
    let Context { services, thread } = context;
    let mut table = Table {
        rows: M::try_vec(MOST_OWNERS)?,
        is_whole: true,
    };
    services.accounts.visit(|uuid, account| {
        table.update(uuid, |row| {
            row.memory = account.used(Resource::Memory);
            row.sessions = account.used(Resource::Sessions);
        })
    });
    if counts_storage {
        services.storage.with_existing(thread, |store| {
            let mut cursor = Cursor::default();
            while let Some(object) = store.list_all(&mut cursor)? {
                let ta = rpmb::ta_of(store, object.owner())?;
                if ta != Uuid::NIL {
                    table.update(ta, |row| {
                        row.storage += object.size();
                        row.objects += 1;
                    });
                }
            }
            Ok(())
        })?;
    }
    table
        .is_whole
        .then_some(table.rows)
        .ok_or(Error::EXCESS_DATA)
}

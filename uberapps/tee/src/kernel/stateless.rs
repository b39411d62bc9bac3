//! Linux's sessions with the kernel's own services. They have no state, so all sessions with one
//! service share an id, which no TA's session gets.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::ta::Identity;
use ravelin_optee_abi::{Error, Result, Uuid, devices};

use super::inventory;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Inventory,
    Enumeration,
    Random,
}

const SERVICES: [(Service, Uuid, u32); 3] = [
    (Service::Inventory, inventory::UUID, 0),
    (Service::Enumeration, devices::ENUMERATION, u32::MAX),
    (Service::Random, devices::RNG, u32::MAX - 1),
];

pub fn is_reserved(id: u32) -> bool {
    SERVICES.iter().any(|&(.., own)| own == id)
}

/// How many sessions are open with each service.
#[derive(Default)]
pub struct StatelessSessions([AtomicU32; SERVICES.len()]);

impl StatelessSessions {
    /// Returns the session's id, or `None` if no service has this name.
    pub fn open(&self, uuid: Uuid, client: Identity) -> Option<Result<u32>> {
        let &(service, _, id) = SERVICES.iter().find(|(_, name, _)| *name == uuid)?;
        if service == Service::Inventory && client != Identity::ROOT {
            return Some(Err(Error::ACCESS_DENIED));
        }
        self.count(service).fetch_add(1, Relaxed);
        Some(Ok(id))
    }

    /// The service with which a session of this id is open.
    pub fn find(&self, id: u32) -> Option<Service> {
        let &(service, ..) = SERVICES.iter().find(|&&(.., own)| own == id)?;
        (self.count(service).load(Relaxed) != 0).then_some(service)
    }

    pub fn close(&self, service: Service) -> Result {
        let closed =
            (self.count(service)).fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        closed.map(drop).or(Err(Error::ITEM_NOT_FOUND))
    }

    fn count(&self, service: Service) -> &AtomicU32 {
        &self.0[service as usize]
    }
}

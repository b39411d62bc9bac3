//! Sessions, and the instances of TAs that serve them.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use ravelin_optee_abi::ta::{self, Identity};
use ravelin_optee_abi::{Error, Result, Uuid, origin, system};
use ravelin_tee::numbers::Numbers;

use crate::arguments::Arguments;
use crate::lease::Lease;
use crate::sync::{SleepLock, SpinLock};
use crate::ta::{Died, Ta};
use crate::thread::Thread;
use crate::{cpu, heap};

/// The longest chain of TAs that call each other. It bounds the kernel's stack.
const DEEPEST: u32 = 8;

/// The live instances of single-instance TAs.
static SINGLE_INSTANCES: SpinLock<BTreeMap<Uuid, Arc<Instance>>> = SpinLock::new(BTreeMap::new());
/// The ids of all sessions, Linux's and TAs' alike.
static IDS: SpinLock<(Numbers, BTreeSet<u32>)> = SpinLock::new((Numbers::new(), BTreeSet::new()));

/// One call into a TA.
pub struct Request {
    pub arguments: Arguments,
    /// When it counts as cancelled.
    pub deadline: Option<u64>,
    /// Who gave the result.
    pub origin: u32,
}

impl Request {
    pub fn new(arguments: Arguments, timeout: u32) -> Self {
        let deadline = (timeout != ta::TIMEOUT_INFINITE).then(|| cpu::now() + u64::from(timeout));
        Self {
            arguments,
            deadline,
            origin: origin::TEE,
        }
    }
}

struct Instance {
    uuid: Uuid,
    flags: u32,
    lease: Lease,
    /// Changed only under the lock.
    sessions: AtomicU32,
    /// `None` once it has ended.
    ta: SleepLock<Option<Box<Ta>>>,
}

impl Instance {
    fn find_or_load(uuid: Uuid) -> Result<Arc<Self>> {
        let live = SINGLE_INSTANCES.lock().get(&uuid).cloned();
        match live {
            // It may be in a long call, which the newer version need not wait for.
            Some(instance) if instance.lease.is_revoked() => instance.unlist(),
            Some(instance) => return Ok(instance),
            None => {}
        }
        let ta = Ta::load(uuid)?;
        let flags = ta.flags;
        let instance = Arc::new(Self {
            uuid,
            flags,
            lease: ta.program.lease.clone(),
            sessions: AtomicU32::new(0),
            ta: SleepLock::new(Some(ta)),
        });
        if flags & ta::SINGLE_INSTANCE == 0 {
            return Ok(instance);
        }
        // Another thread may have loaded it meanwhile. Ours has not run yet, so it can go.
        Ok(SINGLE_INSTANCES
            .lock()
            .entry(uuid)
            .or_insert_with(|| instance.clone())
            .clone())
    }

    fn check_vacancy(&self) -> Result {
        let is_taken = self.flags & ta::MULTI_SESSION == 0 && self.sessions.load(Relaxed) != 0;
        if is_taken { Err(Error::BUSY) } else { Ok(()) }
    }

    fn end(&self, ta: &mut Option<Box<Ta>>) {
        if ta.take().is_some() && self.flags & ta::SINGLE_INSTANCE != 0 {
            self.unlist();
        }
    }

    /// Lets the next session start another instance, unless one has taken this one's place.
    fn unlist(&self) {
        let mut listed = SINGLE_INSTANCES.lock();
        if listed
            .get(&self.uuid)
            .is_some_and(|it| core::ptr::eq(&**it, self))
        {
            listed.remove(&self.uuid);
        }
    }

    fn remove_session(&self, ta: &mut Option<Box<Ta>>) {
        const KEPT: u32 = ta::SINGLE_INSTANCE | ta::INSTANCE_KEEP_ALIVE;
        if self.sessions.fetch_sub(1, Relaxed) == 1 && self.flags & KEPT != KEPT {
            self.end(ta);
        }
    }
}

pub struct Session {
    pub id: u32,
    pub client: Identity,
    pub is_cancelled: AtomicBool,
    pub masks_cancellation: AtomicBool,
    is_closed: AtomicBool,
    instance: Arc<Instance>,
    /// Orphans are chained through this, because a TA may end when no memory is left.
    next_orphan: SpinLock<Option<Arc<Session>>>,
}

fn new_id() -> u32 {
    let (numbers, taken) = &mut *IDS.lock();
    numbers.take(|id| taken.insert(id))
}

impl Drop for Session {
    fn drop(&mut self) {
        IDS.lock().1.remove(&self.id);
    }
}

fn check_depth() -> Result {
    (Thread::current().depth.get() < DEEPEST)
        .then_some(())
        .ok_or(Error::OUT_OF_MEMORY)
}

impl Session {
    pub fn open(uuid: Uuid, client: Identity, request: &mut Request) -> Result<Arc<Self>> {
        // The store keeps the kernel's own records under the nil UUID.
        if uuid == Uuid::NIL || uuid == system::DEVICE_ENUMERATION {
            return Err(Error::ITEM_NOT_FOUND);
        }
        if uuid == system::UUID {
            return Err(Error::ACCESS_DENIED);
        }
        check_depth()?;
        heap::admit()?;
        loop {
            let instance = Instance::find_or_load(uuid)?;
            instance.check_vacancy()?;
            let mut ta = instance.ta.lock()?;
            if instance.lease.is_revoked() {
                instance.end(&mut ta);
            }
            if ta.is_none() {
                continue;
            }
            instance.check_vacancy()?;
            instance.sessions.fetch_add(1, Relaxed);
            let session = Arc::new(Self {
                id: new_id(),
                client,
                is_cancelled: AtomicBool::new(false),
                masks_cancellation: AtomicBool::new(true),
                is_closed: AtomicBool::new(false),
                instance: instance.clone(),
                next_orphan: SpinLock::new(None),
            });
            let vouched = match &mut *ta {
                Some(ta) if client.login == ta::LOGIN_TRUSTED_APP => ta.program.vouch(),
                _ => Ok(()),
            };
            return vouched
                .and_then(|()| session.enter(&mut ta, ta::OPEN_SESSION, 0, request))
                .map(|()| session)
                .inspect_err(|_| instance.remove_session(&mut ta));
        }
    }

    pub fn invoke(&self, command: u32, request: &mut Request) -> Result {
        check_depth()?;
        let mut ta = self.instance.ta.lock()?;
        if self.is_closed.load(Relaxed) {
            return Err(Error::BAD_PARAMETERS);
        }
        self.enter(&mut ta, ta::INVOKE_COMMAND, command, request)
    }

    /// Closes it now or, if its TA cannot be entered from here, at the end of the call.
    pub fn close(self: Arc<Self>) {
        let Ok(mut ta) = check_depth().and_then(|()| self.instance.ta.lock()) else {
            return self.clone().close_later();
        };
        self.is_closed.store(true, Relaxed);
        let mut request = Request::new(Arguments::default(), ta::TIMEOUT_INFINITE);
        let _ = self.enter(&mut ta, ta::CLOSE_SESSION, 0, &mut request);
        self.instance.remove_session(&mut ta);
    }

    pub fn close_later(self: Arc<Self>) {
        let orphans = &Thread::current().orphans;
        *self.next_orphan.lock() = orphans.take();
        orphans.set(Some(self));
    }

    pub fn close_orphans(thread: &Thread) {
        while let Some(session) = thread.orphans.take() {
            thread.orphans.set(session.next_orphan.lock().take());
            session.close();
        }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    fn enter(
        &self,
        ta: &mut Option<Box<Ta>>,
        function: u64,
        command: u32,
        request: &mut Request,
    ) -> Result {
        let result = ta
            .as_mut()
            .ok_or(Error::TARGET_DEAD)?
            .enter(self, function, command, request);
        self.is_cancelled.store(false, Relaxed);
        result.unwrap_or_else(|Died| {
            self.instance.end(ta);
            Err(Error::TARGET_DEAD)
        })
    }
}

//! Sessions, and the instances of TAs that serve them.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use ravelin_abi::tee::MAX_THREADS;
use ravelin_optee_abi::ta::{self, Identity};
use ravelin_optee_abi::{Error, Result, Uuid, system};

use super::account::{Charge, Resource};
use super::arguments::{Arguments, Request};
use super::context::Context;
use super::entry::{self, Died};
use super::handles::{Handles, Held};
use super::lease::Lease;
use super::sleep_lock::SleepLock;
use super::spin_lock::SpinLock;
use super::stateless;
use super::syscall::{Call, Peers, Service, SessionState};
use super::ta::Ta;
use crate::machine::Machine;
use crate::numbers::Numbers;

/// The longest chain of TAs that call each other. It bounds the kernel's stack.
const MAX_CALL_DEPTH: u32 = 8;

/// What is known of all sessions, Linux's and TAs' alike.
pub struct Sessions<M: Machine> {
    /// The live instances of single-instance TAs.
    single_instances: SpinLock<BTreeMap<Uuid, Arc<Instance<M>>>, M>,
    /// The TAs that may have one instance in a boot, and have had it.
    started_once: SpinLock<BTreeSet<Uuid>, M>,
    registry: Arc<Registry<M>>,
}

/// The part of [`Sessions`] that a session or an instance updates when it is dropped.
struct Registry<M: Machine> {
    ids: SpinLock<(Numbers, BTreeSet<u32>), M>,
    /// For each thread, the sessions to close at the end of its call, when it holds no lock.
    orphans: [OrphanList<M>; MAX_THREADS],
}

/// The first session of a list. Each links to the next, because a TA may end when no memory is left.
type OrphanList<M> = SpinLock<Option<Arc<Session<M>>>, M>;

pub struct Session<M: Machine> {
    state: SessionState,
    is_closed: AtomicBool,
    instance: Arc<Instance<M>>,
    next_orphan: OrphanList<M>,
    _charge: Charge,
}

struct Instance<M: Machine> {
    uuid: Uuid,
    flags: u32,
    lease: Lease,
    /// Changed only under the lock.
    sessions: AtomicU32,
    live: SleepLock<Slot<M>>,
    registry: Arc<Registry<M>>,
}

/// `None` once the instance has ended.
type Slot<M> = Option<Box<Live<M>>>;

struct Live<M: Machine> {
    ta: Ta<M>,
    /// The sessions that the TA has opened.
    peers: Handles<Peer<M>>,
}

enum Peer<M: Machine> {
    Service(Service),
    Ta(Arc<Session<M>>),
}

impl<M: Machine> Held for Peer<M> {}

impl<M: Machine> Sessions<M> {
    pub fn new() -> Self {
        Self {
            single_instances: SpinLock::default(),
            started_once: SpinLock::default(),
            registry: Arc::new(Registry {
                ids: SpinLock::default(),
                orphans: core::array::from_fn(|_| SpinLock::new(None)),
            }),
        }
    }

    pub fn count(&self) -> usize {
        self.registry.ids.lock().1.len()
    }

    pub fn open(
        &self,
        context: Context<M>,
        uuid: Uuid,
        client: Identity,
        request: &mut Request,
    ) -> Result<Arc<Session<M>>> {
        // The store keeps the kernel's own records under the nil UUID.
        if uuid == Uuid::NIL || uuid == system::DEVICE_ENUMERATION {
            return Err(Error::ITEM_NOT_FOUND);
        }
        if Service::named(uuid).is_some() {
            return Err(Error::ACCESS_DENIED);
        }
        check_depth(context)?;
        M::check_headroom()?;
        let account = context.services.accounts.of(uuid);
        let charge = account.charge::<M>(Resource::Sessions, 1)?;
        if context.services.importing.lock().contains_key(&uuid) {
            log!("refused TA {uuid}: `ravelin tee import` has not finished");
            return Err(Error::BUSY);
        }
        loop {
            let instance = self.find_or_load(context, uuid)?;
            instance.check_vacancy()?;
            let mut slot = instance.live.lock(context.thread)?;
            if instance.lease.is_revoked() {
                self.end(context, &instance, &mut slot);
            }
            let Some(live) = &mut *slot else {
                continue;
            };
            instance.check_vacancy()?;
            let session = Session::new(&instance, client, charge);
            defmt::debug!(
                "session {=u32} opens with {}, login {=u32:#x}",
                session.id(),
                defmt::Display2Format(&uuid),
                client.login,
            );
            let checked = match client.login {
                ta::LOGIN_TRUSTED_APP => live.ta.program.require_for_peer(context),
                _ => Ok(()),
            };
            let open = (ta::OPEN_SESSION, 0);
            return checked
                .and_then(|()| self.enter(context, &session, &mut slot, open, request))
                .map(|()| session)
                .inspect_err(|_| self.remove_session(context, &instance, &mut slot));
        }
    }

    pub fn invoke(
        &self,
        context: Context<M>,
        session: &Session<M>,
        command: u32,
        request: &mut Request,
    ) -> Result {
        check_depth(context)?;
        let mut slot = session.instance.live.lock(context.thread)?;
        if session.is_closed.load(Relaxed) {
            return Err(Error::BAD_PARAMETERS);
        }
        let invoke = (ta::INVOKE_COMMAND, command);
        self.enter(context, session, &mut slot, invoke, request)
    }

    /// Closes it now or, if its TA cannot be entered from here, at the end of the call.
    pub fn close(&self, context: Context<M>, session: Arc<Session<M>>) {
        let instance = &session.instance;
        let Ok(mut slot) = check_depth(context).and_then(|()| instance.live.lock(context.thread))
        else {
            return session.clone().close_later();
        };
        defmt::debug!("session {=u32} closes", session.id());
        session.is_closed.store(true, Relaxed);
        let mut request = Request::new::<M>(Arguments::default(), ta::TIMEOUT_INFINITE);
        let close = (ta::CLOSE_SESSION, 0);
        let _ = self.enter(context, &session, &mut slot, close, &mut request);
        self.remove_session(context, instance, &mut slot);
    }

    /// Closes the sessions that this thread has put off closing. It must hold no lock.
    pub fn close_orphans(&self, context: Context<M>) {
        while let Some(session) = self.registry.take_orphan() {
            self.close(context, session);
        }
    }

    fn enter(
        &self,
        context: Context<M>,
        session: &Session<M>,
        slot: &mut Slot<M>,
        (function, command): (u64, u32),
        request: &mut Request,
    ) -> Result {
        let Live { ta, peers } = slot.as_deref_mut().ok_or(Error::TARGET_DEAD)?;
        let mut call = Call {
            context,
            ta,
            peers: &mut PeerTable {
                sessions: self,
                context,
                peers,
            },
            session: &session.state,
            deadline: request.deadline,
        };
        let result = entry::enter(&mut call, function, command, request);
        session.state.is_cancelled.store(false, Relaxed);
        result.unwrap_or_else(|Died| {
            self.end(context, &session.instance, slot);
            Err(Error::TARGET_DEAD)
        })
    }

    fn find_or_load(&self, context: Context<M>, uuid: Uuid) -> Result<Arc<Instance<M>>> {
        let listed = self.single_instances.lock().get(&uuid).cloned();
        match listed {
            // It may be in a long call, which the newer version need not wait for.
            Some(instance)
                if instance.lease.is_revoked() && instance.sessions.load(Relaxed) != 0 =>
            {
                self.unlist(&instance)
            }
            Some(instance) => return Ok(instance),
            None => {}
        }
        self.load(context, uuid)
    }

    // Out of line, so that a chain of TAs' calls does not hold its frame.
    #[inline(never)]
    fn load(&self, context: Context<M>, uuid: Uuid) -> Result<Arc<Instance<M>>> {
        let live = Box::new(Live {
            ta: Ta::load(context, uuid)?,
            peers: Handles::new(&context.services.accounts.of(uuid)),
        });
        let instance = Arc::new(Instance {
            uuid,
            flags: live.ta.flags,
            lease: live.ta.program.lease.clone(),
            sessions: AtomicU32::new(0),
            live: SleepLock::new(Some(live)),
            registry: self.registry.clone(),
        });
        if instance.flags & ta::SINGLE_INSTANCE == 0 && !self.started_once.lock().contains(&uuid) {
            return Ok(instance);
        }
        // Another thread may have loaded it meanwhile. Ours has not run yet, so it can go.
        let mut listed = self.single_instances.lock();
        if let Some(first) = listed.get(&uuid) {
            return Ok(first.clone());
        }
        if !self.may_start(context, &instance) {
            drop(listed);
            log!(
                "refused TA {uuid}: it has TA_FLAG_INSTANCE_KEEP_CRASHED: reboot to start it again"
            );
            return Err(Error::TARGET_DEAD);
        }
        listed.insert(uuid, instance.clone());
        Ok(instance)
    }

    /// `TA_FLAG_INSTANCE_KEEP_CRASHED` keeps Linux from resetting a TA's state by ending it. A restart
    /// of the TEE ends it too, and leaves no record of whether it had started.
    fn may_start(&self, context: Context<M>, instance: &Instance<M>) -> bool {
        const ONCE: u32 = ta::INSTANCE_KEEP_ALIVE | ta::INSTANCE_KEEP_CRASHED;
        let mut started = self.started_once.lock();
        if instance.flags & ONCE != ONCE {
            // Linux may offer another build of it, which lacks the flag.
            return !started.contains(&instance.uuid);
        }
        !context.services.config.was_restarted && started.insert(instance.uuid)
    }

    fn remove_session(&self, context: Context<M>, instance: &Instance<M>, slot: &mut Slot<M>) {
        const KEPT: u32 = ta::SINGLE_INSTANCE | ta::INSTANCE_KEEP_ALIVE;
        if instance.sessions.fetch_sub(1, Relaxed) == 1 && instance.flags & KEPT != KEPT {
            self.end(context, instance, slot);
        }
    }

    fn end(&self, context: Context<M>, instance: &Instance<M>, slot: &mut Slot<M>) {
        let Some(mut live) = slot.take() else {
            return;
        };
        if instance.flags & ta::SINGLE_INSTANCE != 0 {
            self.unlist(instance);
        }
        live.ta.sockets.close_all(context);
    }

    /// Lets the next session start another instance, unless one has taken this one's place.
    fn unlist(&self, instance: &Instance<M>) {
        let mut listed = self.single_instances.lock();
        if listed
            .get(&instance.uuid)
            .is_some_and(|it| core::ptr::eq(&**it, instance))
        {
            listed.remove(&instance.uuid);
        }
    }
}

fn check_depth(context: Context<impl Machine>) -> Result {
    (context.thread.depth.get() < MAX_CALL_DEPTH)
        .then_some(())
        .ok_or(Error::OUT_OF_MEMORY)
}

impl<M: Machine> Registry<M> {
    fn own_orphans(&self) -> &OrphanList<M> {
        &self.orphans[M::thread_id() as usize]
    }

    fn take_orphan(&self) -> Option<Arc<Session<M>>> {
        let mut first = self.own_orphans().lock();
        let session = first.take()?;
        *first = session.next_orphan.lock().take();
        Some(session)
    }
}

impl<M: Machine> Instance<M> {
    fn check_vacancy(&self) -> Result {
        let is_taken = self.flags & ta::MULTI_SESSION == 0 && self.sessions.load(Relaxed) != 0;
        if is_taken { Err(Error::BUSY) } else { Ok(()) }
    }
}

impl<M: Machine> Drop for Live<M> {
    fn drop(&mut self) {
        for peer in self.peers.drain() {
            if let Peer::Ta(session) = peer {
                session.close_later();
            }
        }
    }
}

impl<M: Machine> Session<M> {
    /// The instance must be locked.
    fn new(instance: &Arc<Instance<M>>, client: Identity, charge: Charge) -> Arc<Self> {
        instance.sessions.fetch_add(1, Relaxed);
        let id = {
            let (numbers, taken) = &mut *instance.registry.ids.lock();
            numbers.take(|id| !stateless::is_reserved(id) && taken.insert(id))
        };
        Arc::new(Self {
            state: SessionState {
                id,
                client,
                is_cancelled: AtomicBool::new(false),
                masks_cancellation: AtomicBool::new(true),
            },
            is_closed: AtomicBool::new(false),
            instance: instance.clone(),
            next_orphan: SpinLock::new(None),
            _charge: charge,
        })
    }

    pub fn id(&self) -> u32 {
        self.state.id
    }

    pub fn cancel(&self) {
        self.state.is_cancelled.store(true, Relaxed);
    }

    fn close_later(self: Arc<Self>) {
        let mut first = self.instance.registry.own_orphans().lock();
        *self.next_orphan.lock() = first.take();
        *first = Some(self.clone());
    }
}

impl<M: Machine> Drop for Session<M> {
    fn drop(&mut self) {
        self.instance.registry.ids.lock().1.remove(&self.state.id);
    }
}

/// A running TA's sessions, with what it takes to use them.
struct PeerTable<'a, M: Machine> {
    sessions: &'a Sessions<M>,
    context: Context<'a, M>,
    peers: &'a mut Handles<Peer<M>>,
}

impl<M: Machine> Peers for PeerTable<'_, M> {
    fn check_room(&mut self) -> Result {
        self.peers.check_room::<M>()
    }

    fn open_service(&mut self, service: Service) -> u32 {
        self.peers.insert(Peer::Service(service))
    }

    fn open(&mut self, uuid: Uuid, client: Identity, request: &mut Request) -> Result<u32> {
        let session = self.sessions.open(self.context, uuid, client, request)?;
        Ok(self.peers.insert(Peer::Ta(session)))
    }

    fn service(&mut self, handle: u64) -> Result<Option<Service>> {
        Ok(match *self.peers.get(handle)? {
            Peer::Service(service) => Some(service),
            Peer::Ta(_) => None,
        })
    }

    fn invoke(&mut self, handle: u64, command: u32, request: &mut Request) -> Result {
        let Peer::Ta(session) = self.peers.get(handle)? else {
            return Err(Error::BAD_PARAMETERS);
        };
        self.sessions
            .invoke(self.context, session, command, request)
    }

    fn close(&mut self, handle: u64) -> Result {
        if let Peer::Ta(session) = self.peers.remove(handle)? {
            self.sessions.close(self.context, session);
        }
        Ok(())
    }
}

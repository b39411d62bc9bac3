//! Ports: sending, receiving, notices and events.

use crate::{
    Error, Handle, Host, Ipc, MAX_MESSAGE, Message, NOTICES, Object, Outcome, Rights, Sender, Wait,
};

#[derive(Clone, Hash)]
#[repr(align(64))]
pub(crate) struct Port {
    pub owner: u8,
    /// All ones if it hides senders.
    hiding: u32,
    /// A request that named this port for its answer will get none, and the owner is yet to hear.
    pub request_failed: bool,
    /// Who holds the reply capability for this port, if `reply` is one.
    pub server: u8,
    pub reply: Handle,
    /// What the owner's event gate reports when a message has to wait here.
    event: Option<u32>,
    /// A bit for each of the kernel's notices that waits here.
    notices: [u32; 4],
    /// Never false while anything waits here.
    pub may_have_mail: bool,
}

impl Port {
    pub const fn new() -> Self {
        Self {
            owner: 0,
            hiding: 0,
            request_failed: false,
            server: 0,
            reply: Handle::NONE,
            event: None,
            notices: [0; 4],
            may_have_mail: false,
        }
    }

    #[inline(always)]
    pub fn sender(&self, partition: usize) -> Sender {
        Sender(partition as u32 | self.hiding)
    }

    /// Takes the notice that is deferred least, and of those the lowest.
    fn take_notice(&mut self, deferrals: &[u8; NOTICES]) -> Option<u32> {
        let mut best: Option<usize> = None;
        for (word, &(mut bits)) in self.notices.iter().enumerate() {
            while bits != 0 {
                let notice = (word * 32 + bits.trailing_zeros() as usize) % NOTICES;
                bits &= bits - 1;
                if best.is_none_or(|best| deferrals[notice] < deferrals[best]) {
                    best = Some(notice);
                }
            }
        }
        let notice = best?;
        self.notices[notice / 32] &= !(1 << (notice % 32));
        Some(notice as u32)
    }
}

/// A message that is known to be deliverable.
pub(crate) struct Route<'a> {
    pub owner: usize,
    sender: usize,
    port: usize,
    /// The owner is waiting for it, so it skips the queue.
    pub direct: bool,
    payload: &'a [u8],
}

#[inline(always)]
fn fill_notice(message: &mut Message, notice: u32) {
    let payload = notice.to_le_bytes();
    message.fill_inline(Sender::KERNEL, Handle::NONE, Handle::NONE, &payload);
}

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// Assigns a port, before any capability for it exists. A privileged port names senders.
    pub fn declare_port(&mut self, port: usize, owner: usize, privileged: bool) {
        assert!(owner < PARTITIONS);
        let port = &mut self.ports[port];
        port.owner = owner as u8;
        port.hiding = if privileged { 0 } else { Sender::HIDDEN.0 };
    }

    /// The number of the port behind a handle that has the rights in `needs`.
    pub fn port(&self, holder: usize, handle: Handle, needs: Rights) -> Result<usize, Error> {
        match self.spaces.get(holder, handle, needs)?.object {
            Object::Port(port) => Ok(usize::from(port) % PORTS),
            _ => Err(Error::WrongObject),
        }
    }

    /// Whether a port names senders.
    pub fn is_privileged(&self, port: usize) -> bool {
        self.ports[port].hiding == 0
    }

    /// Sends without waiting, through a port capability or a reply capability.
    pub fn send(
        &mut self,
        caller: usize,
        to: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        if to.is_reply() {
            return self.reply(caller, to, payload, host);
        }
        let port = self.port(caller, to, Rights::SEND)?;
        let route = self.route(caller, port, payload, false)?;
        self.post(route, Handle::NONE, Handle::NONE, host);
        Ok(())
    }

    /// Takes the next notice, or else the oldest message, or fails with [`Error::Empty`].
    pub fn receive(&mut self, caller: usize, port: Handle) -> Result<(), Error> {
        let port = self.port(caller, port, Rights::RECEIVE)?;
        self.take(caller, port).then_some(()).ok_or(Error::Empty)
    }

    /// Like [`receive`](Self::receive), but waits if the port is empty.
    pub fn receive_blocking(
        &mut self,
        caller: usize,
        port: Handle,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let port = self.port(caller, port, Rights::RECEIVE)?;
        self.take_or_wait(caller, port, host);
        Ok(())
    }

    /// Delivers the kernel's notice `number`, below 128. It needs no room in the queue, and
    /// merges with the same notice if that is still waiting.
    #[inline(always)]
    pub fn notify(&mut self, port: usize, number: u8, host: &mut impl Host) {
        let state = &mut self.ports[port];
        let owner = usize::from(state.owner) % PARTITIONS;
        let partition = &mut self.partitions[owner];
        if partition.wait == (Wait::Message { port: port as u8 }) {
            fill_notice(&mut partition.inbox, number.into());
            (partition.wait, partition.outcome) = (Wait::Nothing, Outcome::Received);
            host.wake(owner);
        } else if partition.started {
            state.notices[usize::from(number / 32)] |= 1 << (number % 32);
            self.raise_event(port, host);
        }
    }

    /// Of the notices that wait in a port, that of the highest priority is received first, and of
    /// equals the lowest number. Each starts with 255.
    pub fn set_notice_priority(&mut self, number: u8, priority: u8) {
        self.deferrals[usize::from(number)] = !priority;
    }

    /// Makes `port` raise an event that carries `tag` whenever a message has to wait in it.
    /// `None` ends that.
    pub fn attach(
        &mut self,
        caller: usize,
        gate: Handle,
        port: Handle,
        tag: Option<u32>,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        if self.spaces.get(caller, gate, Rights::USE)?.object != Object::Gate {
            return Err(Error::WrongObject);
        }
        let port = self.port(caller, port, Rights::RECEIVE)?;
        self.ports[port].event = tag;
        self.partitions[caller].events &= !(1 << port);
        if self.has_mail(port) {
            self.raise_event(port, host);
        }
        Ok(())
    }

    /// Takes the tag of a port that has raised an event. A port's events merge until then.
    pub fn take_event(&mut self, partition: usize) -> Option<u32> {
        let events = &mut self.partitions[partition].events;
        let port = self.ports.get(events.trailing_zeros() as usize)?;
        *events &= *events - 1;
        port.event
    }

    #[inline(never)]
    pub(crate) fn route<'a>(
        &self,
        sender: usize,
        port: usize,
        payload: &'a [u8],
        is_reply: bool,
    ) -> Result<Route<'a>, Error> {
        if payload.len() > MAX_MESSAGE {
            return Err(Error::TooLong);
        }
        let owner = usize::from(self.ports[port].owner) % PARTITIONS;
        let is_port = |awaited: u8| usize::from(awaited) == port;
        let direct = match self.partitions[owner].wait {
            Wait::Reply { port } if is_reply => is_port(port),
            Wait::Message { port } => is_port(port),
            Wait::MessageFrom { port, server } => is_port(port) && usize::from(server) == sender,
            _ => false,
        };
        if !direct && !self.partitions[owner].started {
            return Err(Error::PeerFailed);
        }
        if !direct && !self.queues[port].has_room_for(sender) {
            return Err(Error::Full);
        }
        Ok(Route {
            owner,
            sender,
            port,
            direct,
            payload,
        })
    }

    #[inline(never)]
    pub(crate) fn post(
        &mut self,
        route: Route<'_>,
        reply: Handle,
        granted: Handle,
        host: &mut impl Host,
    ) {
        let sender = self.ports[route.port].sender(route.sender);
        let message = if route.direct {
            self.finish(route.owner, Outcome::Received, host);
            &mut self.partitions[route.owner].inbox
        } else {
            self.raise_event(route.port, host);
            self.queues[route.port].push(route.sender)
        };
        message.fill(sender, reply, granted, route.payload);
    }

    pub(crate) fn take_or_wait(&mut self, caller: usize, port: usize, host: &mut impl Host) {
        if !self.take(caller, port) {
            self.partitions[caller].wait = Wait::Message { port: port as u8 };
            host.block(caller);
        }
    }

    fn has_mail(&self, port: usize) -> bool {
        let state = &self.ports[port];
        let has_notices = state.notices.iter().any(|&word| word != 0);
        has_notices || state.request_failed || !self.queues[port].is_empty()
    }

    /// Moves whatever is next in `port` to the caller's inbox, and says whether there was any.
    #[inline(never)]
    pub(crate) fn take(&mut self, caller: usize, port: usize) -> bool {
        let Some(notice) = self.ports[port].take_notice(&self.deferrals) else {
            let found = self.take_from(caller, port, u32::MAX);
            self.ports[port].may_have_mail = found;
            return found;
        };
        let partition = &mut self.partitions[caller];
        fill_notice(&mut partition.inbox, notice);
        partition.outcome = Outcome::Received;
        true
    }

    pub(crate) fn take_from(&mut self, caller: usize, port: usize, senders: u32) -> bool {
        let partition = &mut self.partitions[caller];
        if let Some(next) = self.queues[port].pop(senders) {
            let inbox = &mut partition.inbox;
            inbox.fill(next.sender, next.reply, next.granted, next.payload());
            partition.outcome = Outcome::Received;
        } else if core::mem::take(&mut self.ports[port].request_failed) {
            partition.outcome = Outcome::Failed(Error::PeerFailed);
        } else {
            return false;
        }
        true
    }

    /// Notes that something waits in `port`.
    #[inline(never)]
    pub(crate) fn raise_event(&mut self, port: usize, host: &mut impl Host) {
        self.ports[port].may_have_mail = true;
        if self.ports[port].event.is_some() {
            let owner = usize::from(self.ports[port].owner);
            self.partitions[owner].events |= 1 << port;
            self.interrupt(owner, host);
            host.signal(owner);
        }
    }

    /// Empties the ports of a stopped partition, and fails those who wait for it.
    pub(crate) fn abandon_ports(&mut self, stopped: usize, host: &mut impl Host) {
        for port in 0..PORTS {
            let Port {
                owner,
                server,
                reply,
                ..
            } = self.ports[port];
            if usize::from(owner) == stopped {
                self.cancel_request(port);
                self.queues[port].clear();
                let state = &mut self.ports[port];
                (state.event, state.notices, state.request_failed) = (None, [0; 4], false);
            } else if reply != Handle::NONE && usize::from(server) == stopped {
                self.fail_request(port, host);
            }
        }
        for client in 0..PARTITIONS {
            if let Wait::MessageFrom { server, .. } = self.partitions[client].wait
                && usize::from(server) == stopped
            {
                self.finish(client, Outcome::Failed(Error::PeerFailed), host);
            }
        }
    }
}

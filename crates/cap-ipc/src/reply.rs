//! Requests, and the one-time capabilities that answer them.
//!
//! A port awaits at most one answer, so a server never holds more reply capabilities than there
//! are ports, and never runs out of slots for them.

use crate::{Error, Handle, Host, Ipc, Outcome, Rights, Wait};

const SLOTS: usize = 32;

#[derive(Clone, Hash)]
pub(crate) struct Replies {
    used: u32,
    handles: [Handle; SLOTS],
    ports: [u8; SLOTS],
}

impl Replies {
    pub const fn new() -> Self {
        Self {
            used: 0,
            handles: [Handle::NONE; SLOTS],
            ports: [0; SLOTS],
        }
    }

    #[inline(always)]
    pub fn port(&self, handle: Handle) -> Result<usize, Error> {
        let slot = handle.0 as usize % SLOTS;
        let held = self.handles[slot] == handle && self.used & (1 << slot) != 0;
        held.then(|| self.ports[slot].into())
            .ok_or(Error::BadHandle)
    }

    #[inline(always)]
    pub fn insert(&mut self, port: usize) -> Handle {
        let slot = self.used.trailing_ones() as usize % SLOTS;
        self.used |= 1 << slot;
        self.ports[slot] = port as u8;
        self.handles[slot] = self.handles[slot].successor(Handle::REPLY | slot as u32);
        self.handles[slot]
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: Handle) {
        self.used &= !(1 << (handle.0 as usize % SLOTS));
    }
}

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// Sends a request with a capability for one answer to `reply_port`, then receives from that
    /// port if anything is there. It never waits. An earlier request's capability for the same
    /// port is cancelled.
    pub fn send_receive(
        &mut self,
        caller: usize,
        to: Handle,
        reply_port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let reply_port = self.request(caller, [to, reply_port], payload, false, host)?;
        if !self.take(caller, reply_port) {
            self.partitions[caller].outcome = Outcome::Failed(Error::Empty);
        }
        Ok(())
    }

    /// Sends with a reply capability, and returns the number of the reply port.
    #[inline(never)]
    pub(crate) fn request(
        &mut self,
        caller: usize,
        [to, reply_port]: [Handle; 2],
        payload: &[u8],
        donating: bool,
        host: &mut impl Host,
    ) -> Result<usize, Error> {
        let port = self.port(caller, to, Rights::SEND)?;
        let reply_port = self.port(caller, reply_port, Rights::RECEIVE)?;
        let route = self.route(caller, port, payload, false)?;
        if donating {
            // The server may be lending to the caller until this very message comes: no cycle.
            if route.direct {
                host.wake(route.owner);
            }
            host.donate(caller, route.owner)?;
            self.partitions[caller].wait = Wait::Reply {
                port: reply_port as u8,
            };
        }
        self.cancel_request(reply_port);
        let reply = self.partitions[route.owner].replies.insert(reply_port);
        let state = &mut self.ports[reply_port];
        (state.server, state.reply, state.request_failed) = (route.owner as u8, reply, false);
        self.post(route, reply, Handle::NONE, host);
        Ok(reply_port)
    }

    /// Receives on `port` from the owner of `server_port` alone, lending it the caller's time
    /// for as long as that takes.
    pub fn receive_donate(
        &mut self,
        caller: usize,
        server_port: Handle,
        port: Handle,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let server = self.ports[self.port(caller, server_port, Rights::SEND)?].owner;
        let port = self.port(caller, port, Rights::RECEIVE)?;
        if self.take_from(caller, port, 1 << (server % 32)) {
            return Ok(());
        }
        if !self.partitions[usize::from(server) % PARTITIONS].started {
            return Err(Error::PeerFailed);
        }
        host.donate(caller, server.into())?;
        let port = port as u8;
        self.partitions[caller].wait = Wait::MessageFrom { port, server };
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn reply_receive_slowly(
        &mut self,
        caller: usize,
        reply: Handle,
        port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let port = self.port(caller, port, Rights::RECEIVE)?;
        match self.reply(caller, reply, payload, host) {
            Err(Error::TooLong) => return Err(Error::TooLong),
            Err(Error::Full) => self.close(caller, reply, host)?,
            _ => {}
        }
        self.take_or_wait(caller, port, host);
        Ok(())
    }

    pub(crate) fn reply(
        &mut self,
        caller: usize,
        reply: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let port = self.partitions[caller].replies.port(reply)? % PORTS;
        let route = self.route(caller, port, payload, true)?;
        self.partitions[caller].replies.remove(reply);
        self.ports[port].reply = Handle::NONE;
        self.post(route, Handle::NONE, Handle::NONE, host);
        Ok(())
    }

    pub(crate) fn cancel_request(&mut self, port: usize) {
        let state = &mut self.ports[port];
        if state.reply != Handle::NONE {
            let replies = &mut self.partitions[usize::from(state.server)].replies;
            replies.remove(core::mem::take(&mut state.reply));
        }
    }

    /// Tells the owner of `port`, now or when it next receives, that no answer will come.
    pub(crate) fn fail_request(&mut self, port: usize, host: &mut impl Host) {
        self.cancel_request(port);
        let client = usize::from(self.ports[port].owner);
        match self.partitions[client].wait {
            Wait::Message { port: awaited }
            | Wait::MessageFrom { port: awaited, .. }
            | Wait::Reply { port: awaited }
                if usize::from(awaited) == port =>
            {
                self.finish(client, Outcome::Failed(Error::PeerFailed), host);
            }
            _ => {
                self.ports[port].request_failed = true;
                self.raise_event(port, host);
            }
        }
    }
}

//! A call and its reply. When the other side is already waiting, as it usually is, each takes a
//! short cut. Everything else, errors included, goes the general way in `reply`.

use crate::{Error, Handle, Host, Ipc, MAX_MESSAGE, Outcome, Rights, Wait};

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// Sends a request as [`send_receive`](Self::send_receive) does, and lends the caller's time
    /// to the server until the answer to that very request comes.
    #[inline(always)]
    pub fn send_receive_donate(
        &mut self,
        caller: usize,
        to: Handle,
        reply_port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        match self.call_directly(caller, to, reply_port, payload, host) {
            Some(()) => Ok(()),
            None => {
                core::hint::cold_path();
                self.request(caller, [to, reply_port], payload, true, host)
                    .map(drop)
            }
        }
    }

    /// A server's whole loop: answers through `reply`, then waits on `port`.
    ///
    /// No client can make it fail. If `reply` is [`Handle::NONE`] or has been cancelled, or the
    /// client has no room, the answer is dropped.
    #[inline(always)]
    pub fn reply_receive(
        &mut self,
        caller: usize,
        reply: Handle,
        port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<(), Error> {
        match self.reply_directly(caller, reply, port, payload, host) {
            Some(()) => Ok(()),
            None => {
                core::hint::cold_path();
                self.reply_receive_slowly(caller, reply, port, payload, host)
            }
        }
    }

    #[inline(always)]
    fn call_directly(
        &mut self,
        caller: usize,
        to: Handle,
        reply_port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Option<()> {
        let port = self.spaces.port(caller, to, Rights::SEND)?;
        let server = usize::from(self.ports[port % PORTS].owner) % PARTITIONS;
        let is_waiting = self.partitions[server].wait == Wait::Message { port: port as u8 };
        if !is_waiting || payload.len() > MAX_MESSAGE {
            return None;
        }
        let sender = self.ports[port % PORTS].sender(caller);
        let reply_port = self.spaces.port(caller, reply_port, Rights::RECEIVE)? % PORTS;
        let request = &mut self.ports[reply_port];
        if request.reply != Handle::NONE {
            return None;
        }

        let reply = self.partitions[server].replies.insert(reply_port);
        (request.server, request.reply, request.request_failed) = (server as u8, reply, false);
        self.partitions[caller].wait = Wait::Reply {
            port: reply_port as u8,
        };
        let state = &mut self.partitions[server];
        (state.wait, state.outcome) = (Wait::Nothing, Outcome::Received);
        state
            .inbox
            .fill_inline(sender, reply, Handle::NONE, payload);
        host.hand_over(caller, server);
        Some(())
    }

    #[inline(always)]
    fn reply_directly(
        &mut self,
        caller: usize,
        reply: Handle,
        port: Handle,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Option<()> {
        let port = self.spaces.port(caller, port, Rights::RECEIVE)?;
        if self.ports[port % PORTS].may_have_mail || payload.len() > MAX_MESSAGE {
            return None;
        }
        let reply_port = self.partitions[caller].replies.port(reply).ok()?;
        let request = &mut self.ports[reply_port % PORTS];
        let client = usize::from(request.owner) % PARTITIONS;
        if self.partitions[client].wait
            != (Wait::Reply {
                port: reply_port as u8,
            })
        {
            return None;
        }

        request.reply = Handle::NONE;
        self.partitions[caller].replies.remove(reply);
        self.partitions[caller].wait = Wait::Message { port: port as u8 };
        let state = &mut self.partitions[client];
        (state.wait, state.outcome) = (Wait::Nothing, Outcome::Received);
        state
            .inbox
            .fill_inline(request.sender(caller), Handle::NONE, Handle::NONE, payload);
        host.hand_back(caller, client);
        Some(())
    }
}

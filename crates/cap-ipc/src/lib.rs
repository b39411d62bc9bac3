#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod call;
mod capability;
mod error;
mod grant;
mod lock;
mod message;
mod port;
mod queue;
mod reply;
mod space;

pub use capability::{GrantId, Handle, Object, Resource, Rights};
pub use error::Error;
pub use message::{Message, Sender};

use lock::Lock;
use port::Port;
use reply::Replies;
use space::{Place, Spaces};

/// The longest message, in bytes.
pub const MAX_MESSAGE: usize = 256;
/// How many messages one sender may have waiting in one port.
pub const QUEUE_DEPTH: usize = 4;
/// How many capabilities a partition may hold, reply capabilities apart.
pub const MAX_CAPABILITIES: usize = 64;
/// How many capabilities a partition may hold from one granter.
pub const GRANT_QUOTA: usize = 8;
/// How many locks there are.
pub const MAX_LOCKS: usize = 32;

/// The kernel's notices are numbered below this.
const NOTICES: usize = 128;

/// What the kernel does for an [`Ipc`].
pub trait Host {
    /// Stops running `partition` until it is woken.
    fn block(&mut self, partition: usize);

    /// Like [`block`](Self::block), and lends its time to `donee`. If `donee` already waits for
    /// `donor`, however indirectly, changes nothing and returns [`Error::Deadlock`].
    fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Error>;

    /// Lets `partition` run again.
    fn wake(&mut self, partition: usize);

    /// A call: wakes `server`, which was blocked, and has `client` donate to it.
    fn hand_over(&mut self, client: usize, server: usize) {
        self.wake(server);
        // A server that has just woken waits for nobody.
        self.donate(client, server).ok();
    }

    /// A reply: wakes `client` and blocks `server`.
    fn hand_back(&mut self, server: usize, client: usize) {
        self.wake(client);
        self.block(server);
    }

    /// Which waiter gets a lock first: the highest.
    fn priority(&self, _partition: usize) -> u8 {
        0
    }

    /// `partition` has an event for [`Ipc::take_event`].
    fn signal(&mut self, _partition: usize) {}

    /// `holder` has lost this capability, and must lose what it mapped through it.
    fn withdraw(&mut self, _holder: usize, _handle: Handle, _resource: Resource) {}
}

/// What a partition waits for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
enum Wait {
    Nothing,
    Message { port: u8 },
    MessageFrom { port: u8, server: u8 },
    Reply { port: u8 },
    Lock { lock: u8, through: Handle },
}

#[derive(Clone, Copy, Hash)]
#[repr(u8)]
enum Outcome {
    Nothing,
    Received,
    Failed(Error),
}

/// The size is a power of two, to make indexing one instruction.
#[derive(Clone, Hash)]
#[repr(C, align(512))]
struct Partition {
    wait: Wait,
    outcome: Outcome,
    started: bool,
    /// The ports that have raised an event.
    events: u32,
    inbox: Message,
    replies: Replies,
}

/// All capabilities and communication objects of a system.
///
/// Partitions, ports and locks are numbered from 0 by the kernel, and a number out of range
/// panics. Handles, rights and payloads may come straight from a partition.
#[derive(Clone, Hash)]
#[repr(C)]
pub struct Ipc<const PARTITIONS: usize, const PORTS: usize> {
    ports: [Port; PORTS],
    partitions: [Partition; PARTITIONS],
    spaces: Spaces<PARTITIONS>,
    locks: [Lock; MAX_LOCKS],
    /// 255 less each notice's priority, so that a new `Ipc` is all zeros.
    deferrals: [u8; NOTICES],
    queues: [queue::Queue<PARTITIONS>; PORTS],
}

impl<const PARTITIONS: usize, const PORTS: usize> Default for Ipc<PARTITIONS, PORTS> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// A system in which no partition has started.
    pub const fn new() -> Self {
        const { assert!(PARTITIONS <= 32 && PORTS <= 32, "sets are 32-bit masks") };
        Self {
            partitions: [const {
                Partition {
                    wait: Wait::Nothing,
                    outcome: Outcome::Nothing,
                    started: false,
                    events: 0,
                    inbox: Message::EMPTY,
                    replies: Replies::new(),
                }
            }; PARTITIONS],
            ports: [const { Port::new() }; PORTS],
            spaces: Spaces::new(),
            locks: [Lock::FREE; MAX_LOCKS],
            deferrals: [0; NOTICES],
            queues: [const { queue::Queue::new() }; PORTS],
        }
    }

    /// Opens the ports of `partition`, at boot or after [`stop`](Self::stop).
    pub fn start(&mut self, partition: usize) {
        self.partitions[partition].started = true;
    }

    /// Takes everything from a partition that has failed or ended, and blocks it.
    ///
    /// All that it granted is revoked. Whoever waits for it, or for a lock that it holds, gets
    /// [`Error::PeerFailed`]. Messages that it has sent are still delivered.
    pub fn stop(&mut self, partition: usize, host: &mut impl Host) {
        let state = &mut self.partitions[partition];
        (state.started, state.events) = (false, 0);
        (state.wait, state.outcome) = (Wait::Nothing, Outcome::Nothing);
        host.block(partition);
        self.abandon_ports(partition, host);
        self.abandon_locks(partition, host);
        for slot in 0..MAX_CAPABILITIES as u32 {
            let place = Place::of(partition, Handle(slot));
            if self.spaces.is_used(place) {
                self.remove(place, host);
            }
        }
    }

    /// Takes the result of the partition's last receive or wait, once it is known.
    /// A lock that was waited for and won leaves nothing to collect.
    #[inline(always)]
    pub fn collect(&mut self, partition: usize) -> Option<Result<&Message, Error>> {
        let state = &mut self.partitions[partition];
        match core::mem::replace(&mut state.outcome, Outcome::Nothing) {
            Outcome::Nothing => None,
            Outcome::Received => Some(Ok(&state.inbox)),
            Outcome::Failed(error) => Some(Err(error)),
        }
    }

    /// Ends a [`receive_blocking`](Self::receive_blocking) with [`Error::Interrupted`].
    /// Other waits go on.
    pub fn interrupt(&mut self, partition: usize, host: &mut impl Host) {
        if let Wait::Message { .. } = self.partitions[partition].wait {
            self.finish(partition, Outcome::Failed(Error::Interrupted), host);
        }
    }

    fn finish(&mut self, partition: usize, outcome: Outcome, host: &mut impl Host) {
        let state = &mut self.partitions[partition];
        (state.wait, state.outcome) = (Wait::Nothing, outcome);
        host.wake(partition);
    }
}

//! Who should hold which capability, worked out from the calls that succeeded and by other means
//! than the kernel's: each grant simply names its parent.

use alloc::vec::Vec;

use ravelin_cap_ipc::{GrantId, Handle, Ipc, Object, Resource, Rights};
use ravelin_tz_platform::Range;
use ravelin_tz_platform::config::{Config, Partition, kind};
use ravelin_tz_sdk::abi::{Call, PAGE_SIZE};

use super::board::LAYOUT;

/// A capability that a partition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Held {
    /// The partition.
    pub holder: usize,
    /// Its handle for it.
    pub handle: Handle,
    /// What it is for.
    pub object: Object,
    /// What it allows.
    pub rights: Rights,
    /// The grant that made it, and the holder and handle of the capability that was granted.
    pub origin: Option<(GrantId, (usize, Handle))>,
}

impl Held {
    fn key(&self) -> (usize, Handle) {
        (self.holder, self.handle)
    }

    /// The memory or the registers that it is for, if any.
    pub fn pages(&self) -> Option<Range> {
        let Object::Resource(resource) = self.object else {
            return None;
        };
        let start = match resource.kind {
            kind::PAGES | kind::UNCACHED_PAGES | kind::DEVICE => resource.start,
            kind::SLICES => slice(resource.start).start,
            _ => return None,
        };
        let size = u32::from(resource.count) * PAGE_SIZE as u32;
        Some(Range::new(start, size))
    }
}

pub fn slice(number: u32) -> Range {
    Range::new(LAYOUT.slices + number * PAGE_SIZE as u32, PAGE_SIZE as u32)
}

/// It is sorted, so that equal ledgers hash alike.
#[derive(Clone, Default, Hash)]
pub struct Ledger(pub Vec<Held>);

impl Ledger {
    fn find(&self, key: (usize, Handle)) -> Option<Held> {
        self.0.iter().copied().find(|held| held.key() == key)
    }

    fn add(&mut self, held: Held) {
        self.0.push(held);
        self.0.sort_by_key(|held| (held.holder, held.handle.0));
    }

    /// Removes those that `is_lost` picks, and then their orphans.
    fn remove(&mut self, is_lost: impl Fn(&Held) -> bool) {
        self.0.retain(|held| !is_lost(held));
        let is_orphan = |ledger: &Self, held: &Held| {
            (held.origin).is_some_and(|(_, parent)| ledger.find(parent).is_none())
        };
        while let Some(index) = self.0.iter().position(|held| is_orphan(self, held)) {
            self.0.remove(index);
        }
    }

    fn descends(&self, held: &Held, ancestor: (usize, Handle)) -> bool {
        held.origin.is_some_and(|(_, parent)| {
            parent == ancestor || (self.find(parent)).is_some_and(|it| self.descends(&it, ancestor))
        })
    }

    pub fn stop(&mut self, holder: usize) {
        self.remove(|held| held.holder == holder);
    }

    /// Enters what a partition starts with. Only the handles are the kernel's choice.
    pub fn start<const N: usize>(&mut self, holder: usize, config: &Partition, ipc: &Ipc<N, N>) {
        for capability in config.capabilities() {
            let object = match capability.kind {
                kind::PORT => Object::Port(capability.start as u8),
                kind::LOCK => Object::Lock(capability.start as u8),
                kind::EVENTS => Object::Gate,
                kind => Object::Resource(Resource {
                    kind,
                    owner: capability.gate,
                    count: capability.count,
                    start: capability.start,
                }),
            };
            let handle = ipc.look_up(holder, capability.name.as_bytes());
            self.add(Held {
                holder,
                handle: handle.unwrap_or_default(),
                object,
                rights: Rights(capability.rights),
                origin: None,
            });
        }
    }

    /// Whether `caller` has the rights that a call needs. Reply capabilities are not in the ledger.
    pub fn allows(&self, caller: usize, call: Call, [_, r1, r2, _, _, r5]: [u32; 6]) -> bool {
        let has = |handle, needs| {
            (self.find((caller, Handle(handle)))).is_some_and(|held| held.rights.contains(needs))
        };
        match call {
            Call::LookUp => true,
            Call::Send | Call::Close if Handle(r1).is_reply() => true,
            Call::Send => has(r1, Rights::SEND),
            Call::Close => has(r1, Rights::NONE),
            Call::SendReceive | Call::SendReceiveDonate | Call::ReceiveDonate => {
                has(r1, Rights::SEND) && has(r2, Rights::RECEIVE)
            }
            Call::Receive | Call::ReceiveBlocking | Call::ReplyReceive => has(r2, Rights::RECEIVE),
            Call::SenderName => has(r1, Rights::RECEIVE),
            Call::Grant => {
                let passes_receive = Rights(r5).contains(Rights::RECEIVE);
                has(r1, Rights::SEND) && has(r2, Rights::GRANT | Rights(r5)) && !passes_receive
            }
            Call::Revoke => has(r1, Rights::REVOKE),
            Call::Map | Call::Unmap => has(r1, Rights::READ),
            Call::Attach | Call::Bind => has(r1, Rights::USE) && has(r2, Rights::RECEIVE),
            Call::SetCritical => has(r1, Rights::USE | Rights::CRITICAL),
            _ => has(r1, Rights::USE),
        }
    }

    /// Enters the effect of a call that succeeded with `result`. `None` if it should have failed.
    pub fn record<const N: usize>(
        &mut self,
        caller: usize,
        (call, [_, r1, r2, _, _, r5]): (Call, [u32; 6]),
        result: u32,
        (config, ipc): (&Config, &Ipc<N, N>),
    ) -> Option<()> {
        let first = (caller, Handle(r1));
        match call {
            Call::Close => self.remove(|held| held.key() == first),
            Call::Revoke => {
                let before = self.clone();
                self.remove(|held| {
                    let is_named = (held.origin).is_some_and(|(grant, _)| grant.0 == r2);
                    (is_named || r2 == GrantId::ALL.0) && before.descends(held, first)
                });
            }
            Call::Grant => {
                let Object::Port(port) = self.find(first)?.object else {
                    return None;
                };
                let holder = config.ports[usize::from(port)].owner.into();
                let parent = self.find((caller, Handle(r2)))?;
                let mut handles = ipc.capabilities(holder).map(|(handle, ..)| handle);
                self.add(Held {
                    holder,
                    handle: handles.find(|&handle| self.find((holder, handle)).is_none())?,
                    object: parent.object,
                    rights: Rights(r5),
                    origin: Some((GrantId(result), parent.key())),
                });
            }
            Call::CreatePages | Call::CreateSlices => {
                let (object, rights) = ipc.check(caller, Handle(result), Rights::NONE).ok()?;
                let held = Held {
                    holder: caller,
                    handle: Handle(result),
                    object,
                    rights,
                    origin: None,
                };
                let (own, pages) = (&config.partitions[caller], held.pages()?);
                let slices = u32::from(own.slice_count) * PAGE_SIZE as u32;
                let allowed = match call {
                    Call::CreatePages => Range::new(own.physical_start, own.writable_size),
                    _ => Range::new(slice(own.first_slice.into()).start, slices),
                };
                (allowed.holds(pages.start, pages.size)).then(|| self.add(held))?;
            }
            _ => {}
        }
        Some(())
    }

    /// Whether the kernel's capabilities are exactly these.
    pub fn agrees_with<const N: usize>(&self, ipc: &Ipc<N, N>) -> bool {
        let count = (0..N).flat_map(|holder| ipc.capabilities(holder)).count();
        let is_held = |held: &Held| {
            ipc.check(held.holder, held.handle, Rights::NONE) == Ok((held.object, held.rights))
        };
        count == self.0.len() && self.0.iter().all(is_held)
    }

    /// Whether `holder` has a capability with `needs` that covers `pages`.
    pub fn covers(&self, holder: usize, pages: Range, needs: Rights) -> bool {
        self.0.iter().any(|held| {
            let covers = (held.pages()).is_some_and(|own| own.holds(pages.start, pages.size));
            held.holder == holder && held.rights.contains(needs) && covers
        })
    }
}

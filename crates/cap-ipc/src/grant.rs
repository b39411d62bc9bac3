//! Giving, checking and taking back capabilities.

use crate::space::Place;
use crate::{Error, GrantId, Handle, Host, Ipc, MAX_LOCKS, Object, Rights};

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// Gives `holder` a capability on the kernel's authority. Nobody can revoke it.
    pub fn install(
        &mut self,
        holder: usize,
        name: Option<&'static [u8]>,
        object: Object,
        rights: Rights,
    ) -> Result<Handle, Error> {
        let sound = match object {
            Object::Port(port) => self.ports.get(usize::from(port)).is_some_and(|port| {
                usize::from(port.owner) == holder || !rights.contains(Rights::RECEIVE)
            }),
            Object::Lock(lock) => usize::from(lock) < MAX_LOCKS,
            Object::Gate | Object::Resource(_) => true,
        };
        if !sound {
            return Err(Error::BadArgument);
        }
        self.spaces.insert(holder, name, object, rights)
    }

    /// Finds a capability by the name that it was installed with.
    pub fn look_up(&self, holder: usize, name: &[u8]) -> Result<Handle, Error> {
        self.spaces.find(holder, name).ok_or(Error::NotFound)
    }

    /// Every capability that `holder` has, reply capabilities apart.
    pub fn capabilities(&self, holder: usize) -> impl Iterator<Item = (Handle, Object, Rights)> {
        let held = self.spaces.held(holder);
        held.map(|slot| (slot.handle, slot.object, slot.rights))
    }

    /// The object behind a handle and all the rights to it, if those include `needs`.
    #[inline(never)]
    pub fn check(
        &self,
        holder: usize,
        handle: Handle,
        needs: Rights,
    ) -> Result<(Object, Rights), Error> {
        let slot = self.spaces.get(holder, handle, needs)?;
        Ok((slot.object, slot.rights))
    }

    /// Sends a message that carries a copy of `capability`, cut down to `rights`.
    pub fn grant(
        &mut self,
        caller: usize,
        port: Handle,
        capability: Handle,
        rights: Rights,
        payload: &[u8],
        host: &mut impl Host,
    ) -> Result<GrantId, Error> {
        self.spaces
            .get(caller, capability, rights | Rights::GRANT)?;
        if rights.contains(Rights::RECEIVE) {
            return Err(Error::Denied);
        }
        let port = self.port(caller, port, Rights::SEND)?;
        let route = self.route(caller, port, payload, false)?;
        let parent = Place::of(caller, capability);
        let child = self.spaces.derive(parent, route.owner, rights)?;
        let (granted, grant) = (child.handle, child.grant);
        self.post(route, Handle::NONE, granted, host);
        Ok(grant)
    }

    /// Takes back one grant that descends from `capability`, or [`GrantId::ALL`], with everything
    /// that was granted from it in turn.
    pub fn revoke(
        &mut self,
        caller: usize,
        capability: Handle,
        grant: GrantId,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        self.spaces.get(caller, capability, Rights::REVOKE)?;
        let root = Place::of(caller, capability);
        if grant == GrantId::ALL {
            self.remove_descendants(root, host);
            return Ok(());
        }
        let mut place = root;
        while let Some(next) = self.spaces.next_descendant(root, place) {
            if self.spaces.at(next).grant == grant {
                self.remove(next, host);
                return Ok(());
            }
            place = next;
        }
        Err(Error::NotFound)
    }

    /// Gives up a capability, with everything granted from it. Closing a reply capability tells
    /// the client [`Error::PeerFailed`].
    pub fn close(
        &mut self,
        caller: usize,
        capability: Handle,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        if capability.is_reply() {
            let port = self.partitions[caller].replies.port(capability)?;
            self.fail_request(port, host);
        } else {
            self.spaces.get(caller, capability, Rights::NONE)?;
            self.remove(Place::of(caller, capability), host);
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, place: Place, host: &mut impl Host) {
        self.remove_descendants(place, host);
        self.remove_one(place, host);
    }

    fn remove_descendants(&mut self, root: Place, host: &mut impl Host) {
        while let Some(descendant) = self.spaces.next_descendant(root, root) {
            self.remove_one(descendant, host);
        }
    }

    fn remove_one(&mut self, place: Place, host: &mut impl Host) {
        let (handle, object) = self.spaces.free(place);
        match object {
            Object::Resource(resource) => host.withdraw(place.holder(), handle, resource),
            Object::Lock(lock) => self.withdraw_lock(place.holder(), handle, lock, host),
            Object::Port(_) | Object::Gate => {}
        }
    }
}

//! Locks. A waiter lends its time and priority to the holder.

use crate::{Error, Handle, Host, Ipc, MAX_LOCKS, Object, Outcome, Rights, Wait};

#[derive(Clone, Copy, Hash)]
pub(crate) struct Lock {
    /// The holder's capability, or none while the lock is free.
    through: Handle,
    holder: u8,
}

impl Lock {
    pub const FREE: Self = Self {
        through: Handle::NONE,
        holder: 0,
    };

    fn holder(self) -> Option<usize> {
        (self.through != Handle::NONE).then_some(self.holder.into())
    }
}

impl<const PARTITIONS: usize, const PORTS: usize> Ipc<PARTITIONS, PORTS> {
    /// Takes a lock, or fails with [`Error::Busy`].
    pub fn try_lock(&mut self, caller: usize, through: Handle) -> Result<(), Error> {
        let lock = self.lock_number(caller, through)?;
        match self.locks[lock].holder() {
            Some(holder) if holder == caller => Err(Error::Deadlock),
            Some(_) => Err(Error::Busy),
            None => {
                let holder = caller as u8;
                self.locks[lock] = Lock { through, holder };
                Ok(())
            }
        }
    }

    /// Takes a lock, waiting if need be.
    pub fn lock(
        &mut self,
        caller: usize,
        through: Handle,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        match self.try_lock(caller, through) {
            Err(Error::Busy) => {}
            settled => return settled,
        }
        let lock = self.lock_number(caller, through)?;
        host.donate(caller, self.locks[lock].holder.into())?;
        let lock = lock as u8;
        self.partitions[caller].wait = Wait::Lock { lock, through };
        Ok(())
    }

    /// Passes a lock that the caller holds to the most urgent waiter. Equals take turns.
    pub fn unlock(
        &mut self,
        caller: usize,
        through: Handle,
        host: &mut impl Host,
    ) -> Result<(), Error> {
        let lock = self.lock_number(caller, through)?;
        if self.locks[lock].holder() != Some(caller) {
            return Err(Error::Denied);
        }
        self.locks[lock] = Lock::FREE;
        let mut best = None;
        for distance in 1..PARTITIONS {
            let waiter = caller.wrapping_add(distance) % PARTITIONS;
            if let Some(through) = self.waits_through(waiter, lock)
                && best.is_none_or(|(heir, _)| host.priority(waiter) > host.priority(heir))
            {
                best = Some((waiter, through));
            }
        }
        if let Some((heir, through)) = best {
            let holder = heir as u8;
            self.locks[lock] = Lock { through, holder };
            self.finish(heir, Outcome::Nothing, host);
            for waiter in 0..PARTITIONS {
                if self.waits_through(waiter, lock).is_some() {
                    // The heir waits for nobody, so this closes no cycle.
                    host.donate(waiter, heir)?;
                }
            }
        }
        Ok(())
    }

    /// Ends the wait or the hold that depended on a capability that is gone.
    pub(crate) fn withdraw_lock(
        &mut self,
        holder: usize,
        through: Handle,
        lock: u8,
        host: &mut impl Host,
    ) {
        let lock = usize::from(lock);
        if self.waits_through(holder, lock) == Some(through) {
            self.finish(holder, Outcome::Failed(Error::BadHandle), host);
        } else if self.locks[lock].holder() == Some(holder) && self.locks[lock].through == through {
            self.break_lock(lock, host);
        }
    }

    pub(crate) fn abandon_locks(&mut self, stopped: usize, host: &mut impl Host) {
        for lock in 0..MAX_LOCKS {
            if self.locks[lock].holder() == Some(stopped) {
                self.break_lock(lock, host);
            }
        }
    }

    /// Frees a lock, and warns its waiters that what it guards may be half changed.
    fn break_lock(&mut self, lock: usize, host: &mut impl Host) {
        self.locks[lock] = Lock::FREE;
        for waiter in 0..PARTITIONS {
            if self.waits_through(waiter, lock).is_some() {
                self.finish(waiter, Outcome::Failed(Error::PeerFailed), host);
            }
        }
    }

    #[inline(never)]
    fn waits_through(&self, partition: usize, wanted: usize) -> Option<Handle> {
        match self.partitions[partition].wait {
            Wait::Lock { lock, through } if usize::from(lock) == wanted => Some(through),
            _ => None,
        }
    }

    fn lock_number(&self, holder: usize, handle: Handle) -> Result<usize, Error> {
        match self.spaces.get(holder, handle, Rights::USE)?.object {
            Object::Lock(lock) => Ok(usize::from(lock) % MAX_LOCKS),
            _ => Err(Error::WrongObject),
        }
    }
}

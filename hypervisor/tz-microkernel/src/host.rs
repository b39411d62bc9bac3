//! What IPC asks of the rest of the kernel.

use ravelin_cap_ipc::{Error, Handle, Host, Resource};

use crate::arch::Arch;
use crate::system::System;

impl<A: Arch, const PARTITIONS: usize> Host for System<A, PARTITIONS> {
    fn block(&mut self, partition: usize) {
        self.scheduler.block(partition);
    }

    fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Error> {
        let result = self.scheduler.donate(donor, donee);
        result.map_err(|_| Error::Deadlock)
    }

    fn wake(&mut self, partition: usize) {
        self.scheduler.wake(partition);
    }

    #[inline(always)]
    fn hand_over(&mut self, client: usize, server: usize) {
        self.scheduler.hand_over(client, server);
    }

    #[inline(always)]
    fn hand_back(&mut self, server: usize, client: usize) {
        self.scheduler.hand_back(server, client);
    }

    fn priority(&self, partition: usize) -> u8 {
        self.scheduler.priority(partition)
    }

    fn signal(&mut self, partition: usize) {
        self.partitions[partition].has_pending_work = true;
    }

    fn withdraw(&mut self, holder: usize, handle: Handle, resource: Resource) {
        self.unmap(holder, handle);
        self.unbind(holder, resource);
    }
}

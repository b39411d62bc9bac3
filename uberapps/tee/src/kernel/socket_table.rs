//! The count of all TAs' sockets, which share the supplicant's descriptors with the store.

use alloc::vec::Vec;

/// Half of the descriptors that a Linux process usually has.
const MAX_SOCKETS: u32 = 512;

#[derive(Default)]
pub struct AllSockets {
    owners: u64,
    open: u32,
    /// The id and the count of each ended instance whose sockets Linux has not closed. It passes on
    /// no request for a client that has been killed.
    pub unclosed: Vec<(u64, u32)>,
}

impl AllSockets {
    pub fn new_owner(&mut self) -> u64 {
        self.owners += 1;
        self.owners
    }

    /// Counts one more, unless there are too many.
    pub fn take(&mut self) -> bool {
        let has_room = self.open < MAX_SOCKETS;
        self.open += u32::from(has_room);
        has_room
    }

    pub fn give_back(&mut self, count: u32) {
        self.open -= count;
    }
}

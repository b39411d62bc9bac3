//! Trap-inspect-forward: which words of which register pages go to an uberapp, or to the device.
//!
//! `vectors.S` reads this table too. An index, by the low bits of the page number, gives the page of
//! entries. Each entry sits at its register's offset and repeats its page's address, so one
//! comparison finds a clash in the index; such a page is then served by the general path.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32};

use ravelin_hal::{Access, GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Memory, Mmu};
use ravelin_uberapp_api::{Error, Trap};

pub const INDEX_BITS: u32 = 13;
const PAGES: usize = 24;
const WORDS: usize = PAGE_SIZE as usize / 4;
/// The index holds distances in pages from the table's start.
const FIRST_PAGE: usize = (1 << INDEX_BITS) / PAGE_SIZE as usize;

pub const FORWARD_WRITE: u32 = 1 << 2;
pub const FORWARD_READ: u32 = 1 << 3;
pub const INSPECT_WRITE: u32 = 1 << 4;
pub const INSPECT_READ: u32 = 1 << 5;
/// The guest has a device at this page.
const DEVICE: u32 = 1 << 6;
pub const OWNER_SHIFT: u32 = 7;
pub const OWNER_MASK: u32 = 0x1f << OWNER_SHIFT;
const PAGE_MASK: u32 = !0xfff;

/// What to do with a word access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Forward,
    /// Ask the uberapp with this index.
    Inspect(usize),
    /// There is nothing here for the guest.
    Refuse,
}

pub type Page = [AtomicU32; WORDS];

#[repr(C, align(4096))]
pub struct Traps {
    index: [AtomicU8; 1 << INDEX_BITS],
    /// The first stays empty, for the index to point at.
    pages: [Page; 1 + PAGES],
}

impl Traps {
    pub const fn new() -> Self {
        Self {
            index: [const { AtomicU8::new(0) }; _],
            pages: [const { [const { AtomicU32::new(0) }; _] }; _],
        }
    }

    /// Must precede any other use. The table starts as zeros so as to take no room in the image.
    pub fn initialise(&self) {
        for slot in &self.index {
            slot.store(FIRST_PAGE as u8, Relaxed);
        }
    }

    /// The entries of the page that holds `address`, if it has ever been trapped.
    pub fn page(&self, address: GuestAddress) -> Option<&Page> {
        let page = address.0 & !(PAGE_SIZE - 1);
        let is_match = |entries: &&Page| u64::from(entries[0].load(Relaxed) & PAGE_MASK) == page;
        self.pages.iter().filter(|_| page != 0).find(is_match)
    }

    pub fn action(page: &Page, address: GuestAddress, access: Access) -> Action {
        let entry = page[word(address.0)].load(SeqCst);
        let (forward, inspect) = match access {
            Access::Read => (FORWARD_READ, INSPECT_READ),
            Access::Write => (FORWARD_WRITE, INSPECT_WRITE),
        };
        if entry & forward != 0 {
            Action::Forward
        } else if entry & inspect != 0 {
            Action::Inspect(owner_of(entry))
        } else {
            Action::Refuse
        }
    }

    /// Changes the traps of words within one page, and that page's stage-2 permissions to suit.
    pub fn set<M: Mmu, const N: usize>(
        &self,
        space: &AddressSpace<M, N>,
        owner: usize,
        start: GuestAddress,
        length: u64,
        trap: Trap,
    ) -> Result<(), Error> {
        let base = GuestAddress(start.0 & !(PAGE_SIZE - 1));
        let fits = length <= PAGE_SIZE - start.0 % PAGE_SIZE && u32::try_from(start.0).is_ok();
        if !fits || base.0 == 0 || !(start.0 | length).is_multiple_of(4) {
            return Err(Error::BadRange);
        }
        // The editor's lock covers this table too.
        let mut editor = space.edit();
        let page = match self.page(base) {
            Some(page) => page,
            None => {
                let mapping = space.look_up(base);
                if mapping.is_some_and(|to| to.memory != Memory::Device || to.host.0 != base.0) {
                    return Err(Error::BadRange);
                }
                self.add_page(base.0 as u32 | if mapping.is_some() { DEVICE } else { 0 })?
            }
        };
        let entries = &page[word(start.0)..][..length as usize / 4];
        let is_taken = |entry: u32| entry & INSPECT_WRITE != 0 && owner_of(entry) != owner;
        if entries.iter().any(|entry| is_taken(entry.load(Relaxed))) {
            return Err(Error::Taken);
        }
        let identity = page[0].load(Relaxed) & (PAGE_MASK | DEVICE);
        for entry in entries {
            entry.store(new_entry(identity, owner, trap), Release);
        }
        let common = page
            .iter()
            .fold(!0, |common, entry| common & entry.load(Relaxed));
        let permissions = match (common & FORWARD_READ, common & FORWARD_WRITE) {
            (0, _) => Permissions::NONE,
            (_, 0) => Permissions::READ,
            _ => Permissions::READ_WRITE,
        };
        let mapped = editor.map(
            base,
            PAGE_SIZE,
            HostAddress(base.0),
            Memory::Device,
            permissions,
        );
        mapped.map_err(|_| Error::Full)
    }

    fn add_page(&self, identity: u32) -> Result<&Page, Error> {
        let number = (1..=PAGES).find(|&number| self.pages[number][0].load(Relaxed) == 0);
        let number = number.ok_or(Error::Full)?;
        // The first entry makes the page visible, so it is written last.
        for entry in self.pages[number].iter().rev() {
            entry.store(new_entry(identity, 0, Trap::Nothing), Release);
        }
        let slot = (identity >> PAGE_MASK.trailing_zeros()) as usize % self.index.len();
        self.index[slot].store((FIRST_PAGE + number) as u8, Release);
        Ok(&self.pages[number])
    }
}

fn word(address: u64) -> usize {
    address as usize / 4 % WORDS
}

fn owner_of(entry: u32) -> usize {
    ((entry & OWNER_MASK) >> OWNER_SHIFT) as usize
}

fn new_entry(identity: u32, owner: usize, trap: Trap) -> u32 {
    let (inspect, forward) = match trap {
        Trap::Nothing => (0, FORWARD_READ | FORWARD_WRITE),
        Trap::Writes => (INSPECT_WRITE, FORWARD_READ),
        _ => (INSPECT_WRITE | INSPECT_READ, 0),
    };
    let forward = if identity & DEVICE == 0 { 0 } else { forward };
    identity | inspect | forward | (owner as u32) << OWNER_SHIFT
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::boxed::Box;

    use super::*;

    const UART: GuestAddress = GuestAddress(0x3f20_1000);

    struct NoTlb;

    impl Mmu for NoTlb {
        fn invalidate(&self) {}
    }

    struct Fixture(Box<Traps>, Box<AddressSpace<NoTlb, 8>>);

    impl Fixture {
        fn new() -> Self {
            let space = Box::new(AddressSpace::new(NoTlb));
            for (start, memory) in [(UART.0, Memory::Device), (0x1000, Memory::Normal)] {
                let (guest, host) = (GuestAddress(start), HostAddress(start));
                space
                    .edit()
                    .map(guest, PAGE_SIZE, host, memory, Permissions::READ_WRITE)
                    .unwrap();
            }
            Self(Box::new(Traps::new()), space)
        }

        fn set(&self, owner: usize, start: u64, length: u64, trap: Trap) -> Result<(), Error> {
            self.0
                .set(&self.1, owner, GuestAddress(start), length, trap)
        }

        fn at(&self, address: u64) -> (Action, Action, Permissions) {
            let address = GuestAddress(address);
            let action = |access| Traps::action(self.0.page(address).unwrap(), address, access);
            let permissions = self.1.look_up(address).unwrap().permissions;
            (action(Access::Read), action(Access::Write), permissions)
        }
    }

    #[test]
    fn a_page_exits_only_for_the_kinds_of_access_that_are_claimed() {
        use Action::{Forward, Inspect};
        let traps = Fixture::new();
        traps.set(3, UART.0 + 8, 4, Trap::Writes).unwrap();
        assert_eq!(
            traps.at(UART.0 + 8),
            (Forward, Inspect(3), Permissions::READ)
        );
        traps.set(4, UART.0, 4, Trap::Accesses).unwrap();
        assert_eq!(
            traps.at(UART.0),
            (Inspect(4), Inspect(4), Permissions::NONE)
        );
        assert_eq!(traps.at(UART.0 + 4), (Forward, Forward, Permissions::NONE));
        traps.set(4, UART.0, 4, Trap::Nothing).unwrap();
        traps.set(3, UART.0 + 8, 4, Trap::Nothing).unwrap();
        assert_eq!(
            traps.at(UART.0 + 8),
            (Forward, Forward, Permissions::READ_WRITE)
        );
    }

    #[test]
    fn trapping_a_withheld_page_never_opens_its_device() {
        let (traps, withheld) = (Fixture::new(), 0x3fc0_0000);
        for trap in [Trap::Accesses, Trap::Writes, Trap::Nothing] {
            traps.set(1, withheld, 4, trap).unwrap();
            assert_eq!(
                traps.at(withheld + 4),
                (Action::Refuse, Action::Refuse, Permissions::NONE)
            );
            assert_ne!(traps.at(withheld).0, Action::Forward);
        }
    }

    #[test]
    fn ram_odd_ranges_and_other_owners_registers_are_refused() {
        let traps = Fixture::new();
        for (start, length) in [
            (0x1000, 4),
            (UART.0 + 2, 4),
            (UART.0 + 4, PAGE_SIZE),
            (1 << 32, 4),
        ] {
            assert_eq!(
                traps.set(1, start, length, Trap::Writes),
                Err(Error::BadRange)
            );
        }
        traps.set(1, UART.0 + 4, 4, Trap::Writes).unwrap();
        assert_eq!(traps.set(2, UART.0, 8, Trap::Nothing), Err(Error::Taken));
    }
}

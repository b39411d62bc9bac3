//! Gives a page to a TEE and takes it back, on a machine with one page, and prints each step.

use std::cell::Cell;
use std::ops::Range;

use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};
use ravelin_page_ownership::{Error, Held, Ledger, Machine, Mapping, OutOfTables, Vm};

/// The guest's entry for the page, and then the TEE's.
struct OnePage([Cell<Option<Permissions>>; 2]);

impl Machine for OnePage {
    fn tees(&self) -> usize {
        1
    }

    fn mirror(&self) -> Option<usize> {
        None
    }

    fn private(&self, _: usize) -> Range<u64> {
        0x10_0000..0x20_0000
    }

    fn look_up(&self, vm: Vm, address: GuestAddress) -> Option<Mapping> {
        let permissions = self.0[usize::from(vm != Vm::Guest)].get()?;
        (address.0 < PAGE_SIZE).then_some(Mapping {
            is_ram: true,
            permissions,
            block_size: PAGE_SIZE,
        })
    }

    fn map(&self, vm: Vm, _: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables> {
        println!("{vm:?} gets {to:?}");
        self.0[usize::from(vm != Vm::Guest)].set(to);
        Ok(())
    }

    fn wait_for_copies(&self) {}

    fn device_may_access(&self, _: Range<u64>) -> bool {
        false
    }

    fn has_call_under_way(&self, _: usize) -> bool {
        false
    }

    fn survives_reset(&self, _: Range<u64>) -> bool {
        false
    }

    fn zero(&self, range: Range<u64>) {
        println!("{range:#x?} is zeroed");
    }
}

fn main() -> Result<(), Error> {
    let machine = OnePage([Some(Permissions::ALL), None].map(Cell::new));
    let (mut ledger, page) = (Ledger::new(), GuestAddress(0));
    let pages = ledger.guest_pages(&machine, 0, page, PAGE_SIZE)?;
    pages.withdraw()?.scrub().hand_over()?;
    match ledger.tee_pages(&machine, 0, page, PAGE_SIZE)? {
        Held::Lent(pages) => pages.take_back(),
        Held::Given(pages) => pages.withdraw()?.scrub().hand_over(),
    }
}

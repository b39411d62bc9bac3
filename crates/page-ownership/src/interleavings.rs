//! Under loom, in every order that the memory model allows: a TEE's call asks how it holds a page,
//! while another core takes that page back.

extern crate std;

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, AtomicUsize};
use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};

use crate::{Held, Holding, Ledger, Machine, Mapping, OutOfTables, Vm, holding};

const PAGE: GuestAddress = GuestAddress(0);
const ENTRIES: [Option<Permissions>; 4] = [
    None,
    Some(Permissions::NONE),
    Some(Permissions::READ_WRITE),
    Some(Permissions::ALL),
];

/// One given page. Its accesses have no more ordering than a table entry's or a thread's.
struct OnePage {
    guest: AtomicUsize,
    tee: AtomicUsize,
    is_in_call: AtomicBool,
}

impl OnePage {
    fn entry(&self, vm: Vm) -> &AtomicUsize {
        match vm {
            Vm::Guest => &self.guest,
            Vm::Tee(_) => &self.tee,
        }
    }
}

impl Machine for OnePage {
    fn tees(&self) -> usize {
        1
    }

    fn mirror(&self) -> Option<usize> {
        None
    }

    fn private(&self, _: usize) -> Range<u64> {
        PAGE_SIZE..2 * PAGE_SIZE
    }

    fn look_up(&self, vm: Vm, _: GuestAddress) -> Option<Mapping> {
        ENTRIES[self.entry(vm).load(Acquire)].map(|permissions| Mapping {
            is_ram: true,
            permissions,
            block_size: PAGE_SIZE,
        })
    }

    fn map(&self, vm: Vm, _: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables> {
        let entry = ENTRIES.iter().position(|&entry| entry == to).unwrap();
        self.entry(vm).store(entry, Release);
        Ok(())
    }

    fn wait_for_copies(&self) {}

    fn device_may_access(&self, _: Range<u64>) -> bool {
        false
    }

    fn has_call_under_way(&self, _: usize) -> bool {
        self.is_in_call.load(Relaxed)
    }

    fn survives_reset(&self, _: Range<u64>) -> bool {
        false
    }

    fn zero(&self, _: Range<u64>) {}
}

#[test]
fn page_that_a_call_finds_given_is_not_taken_back_under_it() {
    loom::model(|| {
        let machine = Arc::new(OnePage {
            guest: AtomicUsize::new(0),
            tee: AtomicUsize::new(2),
            is_in_call: AtomicBool::new(false),
        });
        let other_core = machine.clone();
        let call = loom::thread::spawn(move || {
            other_core.is_in_call.store(true, Relaxed);
            holding(&*other_core, 0, PAGE, PAGE_SIZE)
        });
        let mut ledger = Ledger::new();
        let Ok(Held::Given(pages)) = ledger.tee_pages(&*machine, 0, PAGE, PAGE_SIZE) else {
            panic!("the page starts as given");
        };
        let returned = pages.withdraw().and_then(|dirty| dirty.scrub().hand_over());
        let found = call.join().unwrap();
        assert!(returned.is_err() || found != Some(Holding::Given));
    });
}

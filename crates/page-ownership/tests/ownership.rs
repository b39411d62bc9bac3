//! Every move of pages, with every failure, on a machine that checks each step as it is made.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use ravelin_hal::{Access, GuestAddress, PAGE_SIZE, Permissions};
use ravelin_page_ownership::{
    Error, Held, Holding, Ledger, Machine, Mapping, OutOfTables, Vm, holding, scrub_given,
};

const PLAIN: usize = 0;
const MIRROR: usize = 1;
const OTHER: usize = 2;
const VMS: [Vm; 4] = [Vm::Guest, Vm::Tee(PLAIN), Vm::Tee(MIRROR), Vm::Tee(OTHER)];
/// Places are counted in pages. RAM is followed by one page of the guest's devices.
const RAM: Range<u64> = 0..12;
const DEVICE: u64 = 12;
/// The mirror's private memory hides part of a block of RAM. The other TEEs' lies above RAM.
const MIRROR_PRIVATE: Range<u64> = 9..11;
const PRIVATE: Range<u64> = 16..18;
const BLOCK: u64 = 4;

const ALL: Option<Permissions> = Some(Permissions::ALL);
const READ: Option<Permissions> = Some(Permissions::READ);
const READ_WRITE: Option<Permissions> = Some(Permissions::READ_WRITE);

fn at(page: u64) -> GuestAddress {
    GuestAddress(page * PAGE_SIZE)
}

fn bytes(pages: Range<u64>) -> Range<u64> {
    pages.start * PAGE_SIZE..pages.end * PAGE_SIZE
}

fn pages(bytes: &Range<u64>) -> Range<u64> {
    assert!((bytes.start | bytes.end).is_multiple_of(PAGE_SIZE) && bytes.start < bytes.end);
    bytes.start / PAGE_SIZE..bytes.end / PAGE_SIZE
}

fn number(vm: Vm) -> usize {
    VMS.iter().position(|&it| it == vm).unwrap()
}

#[derive(Default)]
struct Board {
    has_no_mirror: bool,
    /// By VM and page: whether it is RAM, and the permissions.
    tables: RefCell<BTreeMap<(usize, u64), (bool, Permissions)>>,
    zeroed: RefCell<Vec<u64>>,
    /// Pages that a VM has lost since the last wait for copies.
    may_be_copying: RefCell<Vec<u64>>,
    /// How many more changes succeed before one fails.
    fails_after: Cell<Option<usize>>,
    in_transfer: Cell<Option<u64>>,
    in_call: Cell<Option<usize>>,
    unscrubbed: Cell<Option<u64>>,
}

impl Machine for Board {
    fn tees(&self) -> usize {
        3
    }

    fn mirror(&self) -> Option<usize> {
        (!self.has_no_mirror).then_some(MIRROR)
    }

    fn private(&self, tee: usize) -> Range<u64> {
        bytes(match self.mirror() == Some(tee) {
            true => MIRROR_PRIVATE,
            false => PRIVATE,
        })
    }

    fn look_up(&self, vm: Vm, address: GuestAddress) -> Option<Mapping> {
        let entry = |page| self.tables.borrow().get(&(number(vm), page)).copied();
        let page = address.0 / PAGE_SIZE;
        let (is_ram, permissions) = entry(page)?;
        let is_block = (0..BLOCK).all(|n| entry(page / BLOCK * BLOCK + n) == entry(page));
        Some(Mapping {
            is_ram,
            permissions,
            block_size: if is_block { BLOCK } else { 1 } * PAGE_SIZE,
        })
    }

    fn map(&self, vm: Vm, range: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables> {
        let left = self.fails_after.get();
        self.fails_after.set(left.and_then(|n| n.checked_sub(1)));
        if left == Some(0) {
            return Err(OutOfTables);
        }
        for page in pages(&range) {
            let mut tables = self.tables.borrow_mut();
            let old = match to {
                Some(to) => tables.insert((number(vm), page), (true, to)),
                None => tables.remove(&(number(vm), page)),
            };
            assert!(RAM.contains(&page) && old.is_none_or(|(is_ram, _)| is_ram));
            if old.is_some_and(|(_, it)| it != Permissions::NONE) {
                self.may_be_copying.borrow_mut().push(page);
            }
            drop(tables);
            let tees = VMS[1..].iter().filter(|&&tee| self.reaches(tee, page));
            assert!(tees.count() <= 1, "two TEEs reach page {page}");
        }
        Ok(())
    }

    fn wait_for_copies(&self) {
        self.may_be_copying.take();
    }

    fn device_may_access(&self, range: Range<u64>) -> bool {
        assert!(!pages(&range).any(|page| self.reaches(Vm::Guest, page)));
        pages(&range).any(|page| self.in_transfer.get() == Some(page))
    }

    fn has_call_under_way(&self, tee: usize) -> bool {
        self.in_call.get() == Some(tee)
    }

    fn survives_reset(&self, range: Range<u64>) -> bool {
        pages(&range).any(|page| self.unscrubbed.get() == Some(page))
    }

    fn zero(&self, range: Range<u64>) {
        self.zeroed.borrow_mut().extend(pages(&range));
    }
}

impl Board {
    fn new() -> Self {
        Self::default().started()
    }

    fn started(self) -> Self {
        let mut tables = self.tables.borrow_mut();
        tables.extend(RAM.map(|page| ((0, page), (true, Permissions::ALL))));
        tables.insert((0, DEVICE), (false, Permissions::READ_WRITE));
        for tee in 0..3 {
            let private = pages(&self.private(tee));
            tables.extend(private.map(|page| ((tee + 1, page), (false, Permissions::ALL))));
        }
        drop(tables);
        let all = bytes(0..DEVICE + 3);
        Ledger::new().start_mirror(&self, all).unwrap();
        self
    }

    /// Each VM's permissions on a page of RAM.
    fn view(&self, page: u64) -> [Option<Permissions>; 4] {
        VMS.map(|vm| {
            Some(
                self.look_up(vm, at(page))
                    .filter(|to| to.is_ram)?
                    .permissions,
            )
        })
    }

    fn reaches(&self, vm: Vm, page: u64) -> bool {
        self.view(page)[number(vm)].is_some_and(|it| it != Permissions::NONE)
    }

    fn assert_unreachable(&self, range: Range<u64>) {
        for page in range {
            assert!(!VMS.iter().any(|&vm| self.reaches(vm, page)));
            assert!(!self.may_be_copying.borrow().contains(&page));
        }
    }

    fn lend(&self, tee: usize, range: Range<u64>, access: Access) -> Result<(), Error> {
        let length = (range.end - range.start) * PAGE_SIZE;
        let mut ledger = Ledger::new();
        let pages = ledger.guest_pages(self, tee, at(range.start), length)?;
        pages.lend(access)
    }

    fn give(&self, tee: usize, range: Range<u64>) -> Result<(), Error> {
        let length = (range.end - range.start) * PAGE_SIZE;
        let mut ledger = Ledger::new();
        let pages = ledger.guest_pages(self, tee, at(range.start), length)?;
        let dirty = pages.withdraw()?;
        self.assert_unreachable(range);
        dirty.scrub().hand_over()
    }

    fn take_back(&self, tee: usize, range: Range<u64>) -> Result<(), Error> {
        let length = (range.end - range.start) * PAGE_SIZE;
        match Ledger::new().tee_pages(self, tee, at(range.start), length)? {
            Held::Lent(pages) => pages.take_back(),
            Held::Given(pages) => {
                let dirty = pages.withdraw()?;
                self.assert_unreachable(range);
                dirty.scrub().hand_over()
            }
        }
    }

    fn protect(&self, range: Range<u64>, to: Permissions) -> Result<(), Error> {
        let length = (range.end - range.start) * PAGE_SIZE;
        Ledger::new().protect(self, at(range.start), length, to)
    }

    fn holding(&self, tee: usize, range: Range<u64>) -> Option<Holding> {
        let length = (range.end - range.start) * PAGE_SIZE;
        holding(self, tee, at(range.start), length)
    }

    /// The action fails in this way, and changes neither a table nor a page.
    #[track_caller]
    fn assert_refused(&self, error: Error, action: impl FnOnce(&Self) -> Result<(), Error>) {
        let before = (self.tables.borrow().clone(), self.zeroed.borrow().clone());
        assert_eq!(action(self), Err(error));
        assert_eq!(*self.tables.borrow(), before.0);
        assert_eq!(*self.zeroed.borrow(), before.1);
    }
}

const UNTOUCHED: [Option<Permissions>; 4] = [ALL, None, READ_WRITE, None];

#[test]
fn mirror_sees_the_guests_ram_around_its_own_memory_and_no_device() {
    let board = Board::new();
    for page in RAM {
        let mirrored = READ_WRITE.filter(|_| !MIRROR_PRIVATE.contains(&page));
        assert_eq!(board.view(page), [ALL, None, mirrored, None]);
    }
    assert_eq!(board.look_up(Vm::Tee(MIRROR), at(DEVICE)), None);
}

#[test]
fn lent_pages_are_shared_with_one_tee_and_return_unscrubbed() {
    for (access, permissions, how) in [
        (Access::Read, READ, Holding::LentReadOnly),
        (Access::Write, READ_WRITE, Holding::Lent),
    ] {
        let board = Board::new();
        board.lend(PLAIN, 3..5, access).unwrap();
        let lent = [ALL, permissions, None, None];
        let views = [2, 3, 4, 5].map(|page| board.view(page));
        assert_eq!(views, [UNTOUCHED, lent, lent, UNTOUCHED]);
        assert_eq!(board.holding(PLAIN, 3..5), Some(how));
        board.in_call.set(Some(PLAIN));
        board.take_back(PLAIN, 3..5).unwrap();
        assert_eq!(board.tables, Board::new().tables);
        assert_eq!(
            (board.zeroed.take(), board.may_be_copying.take()),
            (vec![], vec![])
        );
    }
}

#[test]
fn given_pages_are_scrubbed_on_each_way() {
    for tee in [PLAIN, MIRROR, OTHER] {
        let board = Board::new();
        board.give(tee, 3..5).unwrap();
        let given = VMS.map(|vm| READ_WRITE.filter(|_| vm == Vm::Tee(tee)));
        let views = [2, 3, 4, 5].map(|page| board.view(page));
        assert_eq!(views, [UNTOUCHED, given, given, UNTOUCHED]);
        assert_eq!(board.holding(tee, 3..5), Some(Holding::Given));
        assert_eq!(board.zeroed.take(), [3, 4]);
        board.take_back(tee, 3..5).unwrap();
        assert_eq!(board.zeroed.take(), [3, 4]);
        assert_eq!(board.tables, Board::new().tables);
    }
}

#[test]
fn pages_move_alike_on_a_machine_with_no_mirror() {
    let has_no_mirror = true;
    let board = Board {
        has_no_mirror,
        ..Board::default()
    };
    let board = board.started();
    board.lend(MIRROR, 1..2, Access::Read).unwrap();
    board.assert_refused(Error::Lent(at(1)), |it| it.give(PLAIN, 1..2));
    board.take_back(MIRROR, 1..2).unwrap();
    assert_eq!(board.view(1), [ALL, None, None, None]);
}

#[test]
fn moving_ram_that_the_mirrors_memory_hides_leaves_that_memory_alone() {
    let board = Board::new();
    board.give(PLAIN, 8..12).unwrap();
    assert_eq!([8, 11].map(|page| board.view(page)[2]), [None; 2]);
    board.take_back(PLAIN, 8..12).unwrap();
    assert_eq!(board.tables, Board::new().tables);
}

#[test]
fn range_that_is_not_whole_pages_apart_from_the_tees_memory_is_refused() {
    let board = Board::new();
    let top = u64::MAX - PAGE_SIZE + 1;
    for (tee, start, length) in [
        (PLAIN, 1, PAGE_SIZE),
        (PLAIN, 0, PAGE_SIZE + 1),
        (PLAIN, 8, 8),
        (PLAIN, 0, 0),
        (PLAIN, top, PAGE_SIZE),
        (PLAIN, at(PRIVATE.start).0, PAGE_SIZE),
        (MIRROR, at(8).0, 2 * PAGE_SIZE),
        (MIRROR, at(10).0, 2 * PAGE_SIZE),
    ] {
        let (mut ledger, start) = (Ledger::new(), GuestAddress(start));
        let refusal = Some(Error::BadRange(start));
        assert_eq!(
            ledger.guest_pages(&board, tee, start, length).err(),
            refusal
        );
        assert_eq!(ledger.tee_pages(&board, tee, start, length).err(), refusal);
    }
    board.give(MIRROR, 8..9).unwrap();
    board.give(MIRROR, 11..12).unwrap();
}

#[test]
fn range_with_one_page_that_is_not_the_guests_alone_is_refused() {
    let board = Board::new();
    board.lend(OTHER, 3..4, Access::Read).unwrap();
    board.give(OTHER, 7..8).unwrap();
    for (range, error) in [
        (0..4, Error::Lent(at(0))),
        (3..5, Error::Lent(at(3))),
        (4..8, Error::NotHeld(at(4))),
        (11..DEVICE + 1, Error::NotHeld(at(11))),
        (14..15, Error::NotHeld(at(14))),
    ] {
        for tee in [PLAIN, MIRROR, OTHER] {
            board.assert_refused(error, |it| it.lend(tee, range.clone(), Access::Read));
            board.assert_refused(error, |it| it.give(tee, range.clone()));
        }
        board.assert_refused(error, |it| it.protect(range, Permissions::READ));
    }
}

#[test]
fn tee_gets_no_access_that_the_guest_lacks() {
    let board = Board::new();
    board.protect(4..5, Permissions::READ_EXECUTE).unwrap();
    board.protect(5..6, Permissions::READ_WRITE).unwrap();
    board.protect(6..7, Permissions::EXECUTE).unwrap();
    let mirrored = [4, 5, 6].map(|page| board.view(page)[2]);
    assert_eq!(mirrored, [READ, READ_WRITE, Some(Permissions::NONE)]);
    board.assert_refused(Error::NotHeld(at(0)), |it| {
        it.lend(PLAIN, 0..5, Access::Write)
    });
    board.assert_refused(Error::NotHeld(at(6)), |it| {
        it.lend(PLAIN, 6..7, Access::Read)
    });
    board.assert_refused(Error::NotHeld(at(5)), |it| it.give(PLAIN, 5..6));
    board.lend(PLAIN, 4..5, Access::Read).unwrap();
    board.take_back(PLAIN, 4..5).unwrap();
    assert_eq!(
        board.view(4),
        [Some(Permissions::READ_EXECUTE), None, READ, None]
    );
}

#[test]
fn only_pages_that_a_tee_holds_all_alike_are_taken_back() {
    let board = Board::new();
    board.lend(PLAIN, 1..2, Access::Write).unwrap();
    board.give(PLAIN, 2..3).unwrap();
    for (tee, range) in [(PLAIN, 0..2), (PLAIN, 1..3), (OTHER, 2..3), (MIRROR, 1..2)] {
        assert_eq!(board.holding(tee, range.clone()), None);
        board.assert_refused(Error::NotHeld(at(range.start)), |it| {
            it.take_back(tee, range)
        });
    }
    assert_eq!(board.holding(PLAIN, PRIVATE), None);
}

#[test]
fn holding_covers_every_page_under_the_bytes() {
    let board = Board::new();
    board.give(PLAIN, 2..3).unwrap();
    board.lend(PLAIN, 3..4, Access::Write).unwrap();
    let ask = |offset, length| holding(&board, PLAIN, GuestAddress(at(2).0 + offset), length);
    assert_eq!(ask(PAGE_SIZE - 1, 1), Some(Holding::Given));
    assert_eq!([ask(PAGE_SIZE - 1, 2), ask(1, u64::MAX)], [None; 2]);
}

#[test]
fn pages_that_a_device_or_a_call_may_use_stay_put() {
    let board = Board::new();
    board.in_transfer.set(Some(2));
    for tee in [PLAIN, MIRROR] {
        board.assert_refused(Error::Busy(at(1)), |it| it.give(tee, 1..3));
    }
    board.give(PLAIN, 0..2).unwrap();
    board.in_call.set(Some(PLAIN));
    board.assert_refused(Error::Busy(at(0)), |it| it.take_back(PLAIN, 0..2));
    board.in_call.set(Some(OTHER));
    board.take_back(PLAIN, 0..2).unwrap();
}

#[test]
fn ram_that_survives_a_reset_is_lent_but_never_given() {
    let board = Board::new();
    board.unscrubbed.set(Some(2));
    board.assert_refused(Error::SurvivesReset(at(1)), |it| it.give(PLAIN, 1..3));
    board.lend(PLAIN, 1..3, Access::Write).unwrap();
}

#[test]
fn running_out_of_tables_changes_nothing() {
    type Action = fn(&Board) -> Result<(), Error>;
    // Each with how many of its changes can need a table.
    let actions: [(usize, Action); 5] = [
        (2, |it| it.lend(PLAIN, 0..2, Access::Write)),
        (3, |it| it.give(PLAIN, 0..2)),
        (1, |it| it.take_back(OTHER, 4..5)),
        (2, |it| it.take_back(OTHER, 5..6)),
        (1, |it| it.protect(0..2, Permissions::READ)),
    ];
    for (changes, action) in actions {
        for successes in 0..changes {
            let board = Board::new();
            board.lend(OTHER, 4..5, Access::Read).unwrap();
            board.give(OTHER, 5..6).unwrap();
            board.fails_after.set(Some(successes));
            board.assert_refused(Error::OutOfTables, action);
        }
    }
}

#[test]
fn removed_pages_are_nobodys() {
    let board = Board::new();
    Ledger::new().remove(&board, bytes(7..10)).unwrap();
    let views = [6, 7, 8, 9].map(|page| board.view(page));
    assert_eq!(views, [UNTOUCHED, [None; 4], [None; 4], [None; 4]]);
    let error = Error::BadRange(GuestAddress(1));
    board.assert_refused(error, |it| Ledger::new().remove(it, 1..PAGE_SIZE));
}

#[test]
fn reset_scrubs_the_given_pages_and_no_others() {
    let board = Board::new();
    board.lend(PLAIN, 0..1, Access::Write).unwrap();
    board.give(MIRROR, 2..3).unwrap();
    board.give(OTHER, 4..6).unwrap();
    Ledger::new().remove(&board, bytes(8..10)).unwrap();
    board.protect(1..2, Permissions::NONE).unwrap();
    // Another core has begun to withdraw this one.
    let closed = Some(Permissions::NONE);
    board.map(Vm::Guest, bytes(5..6), closed).unwrap();
    board.zeroed.take();
    scrub_given(&board, bytes(RAM));
    assert_eq!(board.zeroed.take(), [2, 4, 5]);
}

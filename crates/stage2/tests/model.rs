//! The tables against a plain list of pages.

use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ravelin_hal::{GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{AddressSpace, Error, Memory, Mmu};

const BLOCK: u64 = 2 << 20;
const PAGES_PER_BLOCK: u64 = BLOCK / PAGE_SIZE;
const PAGES: u64 = 6 * PAGES_PER_BLOCK;
/// The modelled pages straddle a 1 GiB boundary.
const BASE: u64 = (1 << 30) - 3 * BLOCK;

struct NoTlb;

impl Mmu for NoTlb {
    fn invalidate(&self) {}
}

fn ram<const N: usize>() -> Box<AddressSpace<NoTlb, N>> {
    let space = Box::new(AddressSpace::new(NoTlb));
    let (guest, host) = (GuestAddress(0), HostAddress(0));
    space
        .edit()
        .map(guest, 2 << 30, host, Memory::Normal, Permissions::ALL)
        .unwrap();
    space
}

fn address(page: u64) -> GuestAddress {
    GuestAddress(BASE + page * PAGE_SIZE)
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Map(u64, Permissions),
    Protect(Permissions),
    Unmap,
}

fn edits() -> impl Strategy<Value = Vec<(u64, u64, Edit)>> {
    let page = || {
        prop_oneof![
            0..=PAGES,
            (0..=6u64).prop_map(|block| block * PAGES_PER_BLOCK)
        ]
    };
    let permissions =
        || prop::sample::select(&[Permissions::ALL, Permissions::READ, Permissions::NONE]);
    let shift = prop::sample::select(&[0, 0, BLOCK, PAGE_SIZE]);
    let edit = prop_oneof![
        (shift, permissions()).prop_map(|(shift, permissions)| Edit::Map(shift, permissions)),
        permissions().prop_map(Edit::Protect),
        Just(Edit::Unmap),
    ];
    prop::collection::vec((page(), page(), edit), 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The pool is small enough to run out, and a failed edit must leave no trace.
    #[test]
    fn edits_match_the_model_and_leave_the_largest_blocks(edits in edits()) {
        let space = ram::<7>();
        let mut model = vec![Some((0, Permissions::ALL)); PAGES as usize];
        for (one, other, edit) in edits {
            let (first, end) = (one.min(other), one.max(other));
            let (start, length) = (address(first), (end - first) * PAGE_SIZE);
            let pages = &mut model[first as usize..end as usize];
            let result = match edit {
                Edit::Map(shift, permissions) => {
                    let host = HostAddress(start.0 + shift);
                    space.edit().map(start, length, host, Memory::Normal, permissions)
                }
                Edit::Protect(permissions) => space.edit().protect(start, length, permissions),
                Edit::Unmap => space.edit().unmap(start, length),
            };
            let hole = matches!(edit, Edit::Protect(_)) && pages.contains(&None);
            prop_assert_eq!(result == Err(Error::NotMapped(start)), hole);
            for page in pages.iter_mut().filter(|_| result.is_ok()) {
                *page = match edit {
                    Edit::Map(shift, permissions) => Some((shift, permissions)),
                    Edit::Protect(permissions) => page.map(|(shift, _)| (shift, permissions)),
                    Edit::Unmap => None,
                };
            }
            for (number, block) in (0..).zip(model.chunks(PAGES_PER_BLOCK as usize)) {
                let uniform = block.iter().all(|page| *page == block[0]);
                for (page, expected) in (number * PAGES_PER_BLOCK..).zip(block) {
                    let found = space.look_up(address(page)).map(|mapping| {
                        (mapping.host.0 - address(page).0, mapping.permissions, mapping.block_size >= BLOCK)
                    });
                    let expected = expected.map(|(shift, permissions)| {
                        (shift, permissions, uniform && shift.is_multiple_of(BLOCK))
                    });
                    prop_assert_eq!(found, expected);
                }
            }
        }
    }
}

#[test]
fn restoring_a_page_restores_the_whole_gibibyte_and_frees_its_tables() {
    let space = ram::<3>();
    for page in [0, 700, PAGES] {
        for (permissions, block_size) in
            [(Permissions::READ, PAGE_SIZE), (Permissions::ALL, 1 << 30)]
        {
            space
                .edit()
                .protect(address(page), PAGE_SIZE, permissions)
                .unwrap();
            assert_eq!(space.look_up(address(page)).unwrap().block_size, block_size);
        }
    }
}

#[test]
fn ranges_that_are_not_whole_pages_or_that_wrap_are_refused() {
    let space = ram::<3>();
    for (start, length) in [
        (1, PAGE_SIZE),
        (0, 1),
        (1 << 39, PAGE_SIZE),
        (PAGE_SIZE, !0xfff),
    ] {
        let start = GuestAddress(start);
        assert_eq!(
            space.edit().unmap(start, length),
            Err(Error::BadRange(start))
        );
    }
    assert_eq!(space.look_up(GuestAddress(1 << 39)), None);
    assert!(!space.all(GuestAddress(1), u64::MAX, |_, _| true));
}

#[test]
fn look_ups_stay_right_while_their_tables_are_freed_and_reused() {
    let (space, done) = (ram::<3>(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for page in [0, PAGES].repeat(200) {
                for permissions in [Permissions::READ, Permissions::ALL] {
                    space
                        .edit()
                        .protect(address(page), PAGE_SIZE, permissions)
                        .unwrap();
                }
            }
            done.store(true, Ordering::Relaxed);
        });
        while !done.load(Ordering::Relaxed) {
            assert_eq!(space.look_up(address(1)).unwrap().host.0, address(1).0);
        }
    });
}

//! The crate, against a model of each version of the GIC.

mod model;

use model::{DISTRIBUTOR, Line, Model, PER_CORE};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_gic_guard::Version::{V2, V3};
use ravelin_gic_guard::*;
use ravelin_hal::Registers;

/// The first and the last shared interrupt, and two that share every word.
const RESERVED: [u32; 4] = [32, 77, 78, 1019];
const GUESTS: u32 = 40;

fn guarded(version: Version) -> (Model, Guard) {
    let (model, mut guard) = (Model::new(version), Guard::new());
    for number in RESERVED {
        let distributor = &mut model.gic().distributor_frame();
        guard
            .reserve(distributor, version, number, Trigger::Edge)
            .unwrap();
    }
    (model, guard)
}

/// Checks that each write does what it would unguarded, except to reserved interrupts.
fn check_writes(version: Version, writes: impl IntoIterator<Item = (u32, u32)>) {
    let ((model, mut guard), (unguarded, _)) = (guarded(version), guarded(version));
    for (offset, value) in writes {
        let before = RESERVED.map(|number| model.state().lines[number as usize]);
        guard.write(&mut model.gic().distributor_frame(), offset, value);
        unguarded.gic().distributor_frame().write(offset, value);
        for (number, line) in RESERVED.into_iter().zip(before) {
            unguarded.state().lines[number as usize] = line;
        }
        let (ours, expected) = (model.state(), unguarded.state());
        assert!(
            ours.lines == expected.lines && ours.words == expected.words,
            "{offset:#x} {value:#x}"
        );
    }
}

#[test]
fn a_write_to_any_register_changes_the_guests_interrupts_and_no_reserved_one() {
    let values = [u32::MAX, 77, 0, GUESTS, 1 << 10 | 77];
    let writes = (0..0x1000)
        .step_by(4)
        .flat_map(|offset| values.map(|value| (offset, value)));
    check_writes(V2, writes);
    assert_eq!(GUARDED, 0x40..0xd80);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0x61C), cases: 32, failure_persistence: None, ..Config::default() })]

    #[test]
    fn so_does_any_sequence_of_writes(writes in prop::collection::vec((0..1024_u32, any::<u32>()), 0..100)) {
        check_writes(V3, writes.into_iter().map(|(word, value)| (4 * word, value)));
    }
}

#[test]
fn a_byte_sets_only_the_priority_or_the_cores_of_one_of_the_guests_interrupts() {
    let (model, mut guard) = guarded(V2);
    let mut expected = model.state().lines.clone();
    for offset in (0..0x1000).chain([0x2000_0400, u32::MAX]) {
        let (number, value) = (offset % 1024, offset as u8 | 1);
        let is_taken = guard.write_byte(&mut model.gic().distributor_frame(), offset, value);
        assert_eq!(is_taken, (0x400..0xc00).contains(&offset));
        match offset {
            _ if RESERVED.contains(&number) => {}
            0x400..0x800 => expected[number as usize].priority = value.into(),
            0x800..0xc00 => expected[number as usize].targets = value.into(),
            _ => {}
        }
    }
    assert!(model.state().lines == expected);
}

#[test]
fn only_a_shared_interrupt_can_be_reserved_and_it_is_then_ready() {
    for (version, group, targets) in [(V2, 0, 0xff), (V3, 1, 0)] {
        let (model, mut guard) = guarded(version);
        let ready = Line {
            group,
            targets,
            enabled: 1,
            priority: 0x80,
            trigger: 2,
            ..Line::default()
        };
        assert_eq!(model.state().lines[76..79], [Line::default(), ready, ready]);
        let distributor = &mut model.gic().distributor_frame();
        guard
            .reserve(distributor, version, 77, Trigger::Level)
            .unwrap();
        assert_eq!(model.state().lines[77].trigger, 0);
        for number in [0, 31, 1020, u32::MAX] {
            let outcome = guard.reserve(distributor, version, number, Trigger::Level);
            assert_eq!(outcome, Err(Error::NotShared(number)));
            assert!(!guard.is_reserved(number));
        }
    }
}

/// Raises 77, 78 and an interrupt of the guest's, and acknowledges once. Returns what the guest
/// reads, what was served and what was disabled.
fn acknowledge(model: &Model, serve: impl Fn(u32) -> Served) -> (u32, Vec<u32>, Vec<u32>) {
    model.state().lines[GUESTS as usize] = Line {
        enabled: 1,
        pending: 1,
        priority: 0xa0,
        ..Line::default()
    };
    (77..=78).for_each(|number| model.state().lines[number].pending = 1);
    let (mut served, mut disabled) = (Vec::new(), Vec::new());
    let serve = |number| {
        RESERVED.contains(&number).then(|| {
            served.push(number);
            serve(number)
        })
    };
    let read = model
        .gic()
        .acknowledge_for_guest(serve, |number| disabled.push(number));
    for number in RESERVED {
        let line = model.state().lines[number as usize];
        assert_eq!(
            (line.active, line.enabled == 0),
            (0, disabled.contains(&number))
        );
    }
    (read, served, disabled)
}

#[test]
fn reserved_interrupts_are_served_and_ended_before_the_guest_gets_its_own() {
    for (version, splits_end) in [(V2, false), (V2, true), (V3, false), (V3, true)] {
        let (model, _) = guarded(version);
        model.state().splits_end = splits_end;
        assert_eq!(
            acknowledge(&model, |_| Served::Handled),
            (GUESTS, vec![77, 78], vec![])
        );
        assert_eq!(model.state().lines[GUESTS as usize].active, 1);
    }
}

#[test]
fn an_interrupt_whose_owner_fails_stays_off_until_it_is_enabled() {
    let (model, guard) = guarded(V2);
    assert_eq!(
        acknowledge(&model, |_| Served::Failed),
        (GUESTS, vec![77, 78], vec![77, 78])
    );
    for number in [76, 77] {
        guard.enable(&mut model.gic().distributor_frame(), number);
    }
    assert_eq!(
        [76, 77, 78].map(|number| model.state().lines[number].enabled),
        [0, 1, 0]
    );
}

#[test]
fn neither_a_slow_owner_nor_a_storm_holds_the_core() {
    let (model, _) = guarded(V3);
    assert_eq!(
        acknowledge(&model, |_| Served::OutOfTime),
        (SPURIOUS, vec![77], vec![77])
    );

    let (model, _) = guarded(V3);
    let never_clears = |number| {
        model.state().lines[number as usize].pending = 1;
        Served::Handled
    };
    assert_eq!(
        acknowledge(&model, never_clears),
        (SPURIOUS, vec![77; STORM], vec![77])
    );
}

#[test]
fn only_the_timer_interrupts_a_masked_run_and_the_guests_mask_comes_back() {
    for (version, is_interruptible) in [(V2, false), (V2, true), (V3, false), (V3, true)] {
        let (model, _) = guarded(version);
        model.state().lines[26].priority = 0xa0;
        let guest_mask = model.gic().lend_core(DISTRIBUTOR, is_interruptible);
        let next = |number: usize| {
            model.state().lines[number].pending = 1;
            model.gic().acknowledge_for_guest(|_| None, |_| {})
        };
        assert_eq!(next(77), if is_interruptible { 77 } else { SPURIOUS });
        assert_eq!(next(26), TIMER);

        model.gic().restore_core(guest_mask);
        let state = model.state();
        assert_eq!(
            (state.priority_mask, state.barriers),
            (0xf0, 2 - u32::from(is_interruptible))
        );
        let traps = [0x1c00, 0x1000].map(|traps| (SystemRegister::VirtualControl, traps));
        assert_eq!(state.system, traps[..2 * usize::from(version == V3)]);
    }
}

#[test]
fn a_gicv2_is_turned_on_and_has_no_redistributors() {
    let model = Model::new(V2);
    model
        .state()
        .words
        .extend([(DISTRIBUTOR, 2), (PER_CORE, 0x60)]);
    model.gic().enable();
    assert_eq!(model.gic().enable_core(|_| false), Ok(DISTRIBUTOR));
    assert_eq!(
        model.state().words,
        [(DISTRIBUTOR, 3), (PER_CORE, 0x61)].into()
    );
    assert_eq!(model.gic().redistributors().count(), 0);
}

/// A GICv3's redistributor, a GICv4's, and a last one, for the affinities 0 to 2.
const REDISTRIBUTORS: [u64; 3] = [PER_CORE, PER_CORE + 0x2_0000, PER_CORE + 0x6_0000];

fn with_redistributors() -> Model {
    let model = Model::new(V3);
    for (affinity, (address, kind)) in (0..).zip(REDISTRIBUTORS.into_iter().zip([0, 2, 0x10])) {
        let registers = [(0x0, 3), (0x8, kind), (0xc, affinity), (0x14, 2)];
        (model.state().words).extend(registers.map(|(offset, value)| (address + offset, value)));
    }
    model
}

#[test]
fn a_gicv3_wakes_only_the_calling_cores_redistributor() {
    let model = with_redistributors();
    let gic = Gic {
        traps_guest: false,
        ..model.gic()
    };
    gic.enable();
    assert_eq!(
        gic.enable_core(|affinity| affinity == 3),
        Err(Error::NoRedistributor(PER_CORE))
    );
    let private = gic.enable_core(|affinity| affinity == 2).unwrap();
    let state = model.state();
    assert_eq!(private, REDISTRIBUTORS[2] + 0x1_0000);
    assert_eq!(
        REDISTRIBUTORS.map(|address| state.words[&(address + 0x14)]),
        [2, 2, 0]
    );
    assert_eq!(
        (state.words[&DISTRIBUTOR], state.words[&(private + 0x80)]),
        (0x12, 1 << 26)
    );
    use SystemRegister::{GroupEnable, SystemRegisterEnable, VirtualControl};
    assert_eq!(
        state.system,
        [
            (SystemRegisterEnable, 0xf),
            (GroupEnable, 1),
            (VirtualControl, 0)
        ]
    );
}

#[test]
fn lpis_are_turned_off_or_their_redistributor_is_named() {
    let (model, [plain, v4, locked]) = (with_redistributors(), REDISTRIBUTORS);
    model.state().stuck.push(locked);
    let read_only = [plain..plain + 0x14, plain + 0x18..plain + 0x1000];
    assert_eq!(model.gic().disable_lpis(plain), Ok(read_only));
    assert_eq!(model.state().words[&plain], 2);
    for address in [v4, locked] {
        assert_eq!(
            model.gic().disable_lpis(address),
            Err(Error::LpisStayOn(address))
        );
    }
}

#[test]
fn a_trapped_access_reaches_only_what_the_guest_could_without_the_trap() {
    use SystemRegister::*;
    let encodings =
        (0..2048_u32).map(|n| [n >> 10, n >> 6 & 15, n >> 2 & 15, n & 3].map(|it| it as u8));
    let encodings = encodings.flat_map(|[a, b, c, d]| [[4 * a, b, c, d], [4 * a, b, c, d + 4]]);
    let reached = |is_write| {
        let named = |it: [u8; 4]| Some((it, SystemRegister::trapped(it, is_write)?));
        let mut all = Vec::from_iter(encodings.clone().filter_map(named));
        all.sort_by_key(|(encoding, _)| *encoding);
        all
    };
    let [priorities, point, enable] = [
        ([0, 12, 9, 0], ActivePriorities),
        ([0, 12, 12, 3], BinaryPoint),
        ([0, 12, 12, 7], GroupEnable),
    ];
    assert_eq!(
        reached(true),
        [priorities, ([0, 12, 12, 1], EndOfInterrupt), point, enable]
    );
    assert_eq!(
        reached(false),
        [
            priorities,
            ([0, 12, 12, 0], Acknowledge),
            ([0, 12, 12, 2], HighestPending),
            point,
            enable
        ]
    );
}

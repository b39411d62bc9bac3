//! Real drivers' requests in random order, on a guarded card and on an unguarded one.

mod driver;
mod machine;

use driver::{Driver, Form, Software};
use machine::Machine;
use proptest::prelude::*;
use ravelin_sd_card::protocol::{SDCDIV, SEND_STATUS};
use ravelin_sd_card_fake::{KINDS, Kind};
use ravelin_sd_guard::Refusal;
use ravelin_sd_guard_fake::{HIDDEN, PROTECTED, Rig, any_kind, seeded};

const SOFTWARE: [Software; 3] = [Software::Linux, Software::RaspberryPi, Software::UBoot];

#[derive(Clone, Copy, Debug)]
struct Transfer {
    sector: u32,
    count: u32,
    form: Form,
    /// A checksum error strikes the first attempt after this many words.
    fault: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Request {
    Read(Transfer),
    Write(Transfer),
    Status,
    ReadCardStatusRegister,
    SetClock(u32),
    Borrow,
}

/// Runs `attempt` with the transfer's fault, and after a recovery once more.
fn with_retry<T>(
    driver: &mut Driver,
    transfer: Transfer,
    mut attempt: impl FnMut(&mut Driver) -> Option<T>,
) -> T {
    let fault = transfer.fault.map(|word| word % (128 * transfer.count));
    driver.machine.rig.controller.corrupt_after = fault;
    let first = attempt(driver);
    assert_eq!(first.is_none(), fault.is_some(), "{transfer:?}");
    first.unwrap_or_else(|| {
        driver.recover(!transfer.form.uses_dma);
        attempt(driver).expect("the retry succeeds")
    })
}

/// Returns what the driver read. `stamp` makes the data of a write unlike any other.
fn perform(driver: &mut Driver, request: Request, stamp: u32) -> Vec<u32> {
    let is_guarded = driver.machine.rig.is_guarded;
    let mut read = Vec::new();
    match request {
        Request::Read(it) => {
            read = with_retry(driver, it, |driver| {
                driver.read(it.sector, it.count, it.form)
            });
        }
        Request::Write(it) => {
            let mut words = Vec::from_iter((0..128 * it.count).map(|word| stamp << 16 | word));
            let mut write = |driver: &mut Driver| driver.write(it.sector, &mut words, it.form);
            if it.sector >= PROTECTED {
                with_retry(driver, it, write);
            } else if is_guarded {
                assert_eq!(write(driver), None);
                assert_eq!(driver.machine.rig.refusals.pop(), Some(Refusal::Protected));
                driver.wait_for_card().unwrap();
            }
        }
        Request::Status => driver.wait_for_card().unwrap(),
        Request::ReadCardStatusRegister => {
            read.resize(16, 0);
            driver.read_register(SEND_STATUS, &mut read).unwrap();
        }
        Request::SetClock(divider) => driver.set_clock(divider),
        Request::Borrow if is_guarded => driver.machine.borrow(),
        Request::Borrow => {}
    }
    let rig = &driver.machine.rig;
    assert_eq!(rig.controller.words[SDCDIV as usize / 4], driver.divider);
    assert_eq!(rig.refusals, []);
    read
}

/// Expects the same data from both cards, but for the hidden sectors. Returns the number of loans.
fn compare(kind: Kind, software: Software, period: Option<u32>, requests: &[Request]) -> u32 {
    let mut guarded = Driver::probe(Machine::new(Rig::new(kind, true), period), software);
    let mut native = Driver::probe(Machine::new(Rig::new(kind, false), None), software);
    for (stamp, &request) in (1..).zip(requests) {
        let mut expected = perform(&mut native, request, stamp);
        if let Request::Read(Transfer { sector, .. }) = request {
            let sectors = (sector..).zip(expected.chunks_mut(128));
            let hidden = sectors.filter(|(sector, _)| HIDDEN.contains(sector));
            hidden.for_each(|(_, words)| words.fill(0));
        }
        assert!(
            perform(&mut guarded, request, stamp) == expected,
            "{request:?}"
        );
    }
    let [ours, theirs] = [&mut guarded, &mut native].map(|it| it.machine.rig.controller.card());
    for sector in (0..2 * PROTECTED).filter(|&sector| sector != HIDDEN.start) {
        assert!(
            ours.sector(sector) == theirs.sector(sector),
            "sector {sector}"
        );
    }
    guarded.machine.loans
}

#[test]
fn many_block_transfer_works_straight_after_a_read_of_the_partition_table() {
    let forms = [0, 1, 2, 3].map(|bits| Form {
        uses_dma: bits & 1 != 0,
        uses_cmd23: bits & 2 != 0,
    });
    for (kind, software) in KINDS.into_iter().zip(SOFTWARE) {
        for (form, first_count) in forms.into_iter().flat_map(|form| [(form, 1), (form, 8)]) {
            let transfer = |sector, count| Transfer {
                sector,
                count,
                form,
                fault: None,
            };
            let (table, data) = (transfer(0, first_count), transfer(PROTECTED, 16));
            let requests = [
                Request::Read(table),
                Request::Write(data),
                Request::Read(table),
                Request::Read(data),
            ];
            compare(kind, software, None, &requests);
        }
    }
}

fn any_request() -> impl Strategy<Value = Request> {
    let transfer = |sectors| {
        let count = prop_oneof![Just(1), 2..6_u32];
        let fault = prop::option::weighted(0.1, prop_oneof![0..1000_u32, Just(127)]);
        (sectors, count, any::<[bool; 2]>(), fault).prop_map(
            |(sector, count, [uses_dma, uses_cmd23], fault)| Transfer {
                sector,
                count,
                form: Form {
                    uses_dma,
                    uses_cmd23,
                },
                fault,
            },
        )
    };
    let (start, edge) = (0..HIDDEN.end + 2, PROTECTED - 2..PROTECTED + 8);
    prop_oneof![
        5 => transfer(start).prop_map(Request::Read),
        3 => transfer(edge.clone()).prop_map(Request::Read),
        4 => transfer(edge).prop_map(Request::Write),
        1 => Just(Request::Status),
        1 => Just(Request::ReadCardStatusRegister),
        1 => (0..20_u32).prop_map(Request::SetClock),
        2 => Just(Request::Borrow),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn guarded_card_answers_every_sequence_as_an_unguarded_one_does(
        kind in any_kind(),
        software in prop::sample::select(&SOFTWARE),
        period in prop::option::of(1..12_u32),
        requests in prop::collection::vec(any_request(), 1..20),
    ) {
        let loans = compare(kind, software, period, &requests);
        prop_assert!(period != Some(1) || loans > 0);
    }
}

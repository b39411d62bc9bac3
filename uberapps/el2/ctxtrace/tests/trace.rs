//! The tracer, through its hypercalls.

use ravelin_ctxtrace::Ctxtrace;
use ravelin_uberapp_api::SystemRegister::{ContextId, Ttbr0, Ttbr1};
use ravelin_uberapp_api::Uberapp;
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::ctxtrace::{READ, Record, START, STATUS, STOP};
use ravelin_uberapp_mock::Mock;

type Tracer = Ctxtrace<2, 8>;

fn started() -> (Mock, Tracer) {
    let (mock, tracer) = (Mock::default(), Tracer::new());
    tracer.start(&mock).unwrap();
    assert!(mock.system_traps.borrow().is_empty());
    mock.call(&tracer, START, &[]).unwrap();
    (mock, tracer)
}

fn read(mock: &Mock, tracer: &Tracer, core: u64, from: u64) -> (u64, Vec<Record>) {
    let [first, count, _] = mock.call(tracer, READ, &[0, 4096, core, from]).unwrap();
    let record = |index| mock.value_at(index * size_of::<Record>() as u64);
    (first, (0..count).map(record).collect())
}

#[test]
fn switch_is_recorded_on_its_core_with_the_first_context_id_after_it() {
    let (mock, tracer) = started();
    mock.core.set(1);
    for (register, value) in [(Ttbr1, 7), (Ttbr0, 8), (ContextId, 42), (ContextId, 43)] {
        mock.set_system_register(&tracer, register, value);
    }
    let fields = |record: &Record| (record.ttbr0, record.ttbr1, record.context_id, record.flags);
    let found: Vec<_> = read(&mock, &tracer, 1, 0).1.iter().map(fields).collect();
    let (first, second) = (Record::WROTE_TTBR1, Record::HAS_CONTEXT_ID);
    assert_eq!(found, [(0, 7, 0, first), (8, 7, 42, second)]);
    assert_eq!(read(&mock, &tracer, 0, 0).1, []);
}

#[test]
fn stop_ends_the_traps_and_keeps_the_records_until_the_next_start() {
    let (mock, tracer) = started();
    mock.set_system_register(&tracer, Ttbr0, 1);
    mock.call(&tracer, STOP, &[]).unwrap();
    assert!(mock.system_traps.borrow().is_empty());
    assert_eq!(tracer.write_system_register(&mock, Ttbr0, 2), Some(2));
    assert_eq!(mock.call(&tracer, STATUS, &[]), Ok([0, 2, 0]));
    assert_eq!(read(&mock, &tracer, 0, 0).1.len(), 1);
    mock.call(&tracer, START, &[]).unwrap();
    assert_eq!(read(&mock, &tracer, 0, 0), (0, Vec::new()));
}

#[test]
fn bad_arguments_are_refused() {
    let (mock, tracer) = started();
    mock.set_system_register(&tracer, Ttbr0, 1);
    let read = |arguments: [u64; 4]| mock.call(&tracer, READ, &arguments);
    assert_eq!(read([0, 32, 2, 0]), Err(CallError::INVALID_ARGUMENT));
    assert_eq!(read([0, 31, 0, 0]), Err(CallError::BAD_BUFFER));
    assert_eq!(read([!0, !0, 0, 0]), Err(CallError::BAD_BUFFER));
    assert_eq!(read([0, 32, 0, !0]), Ok([1, 0, 1]));
}

#[test]
fn reader_that_races_the_writer_sees_only_whole_records_with_their_numbers() {
    let (mock, tracer) = started();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mock = Mock::default();
            for number in 0..200_000 {
                mock.now.set(std::time::Duration::from_micros(number));
                tracer.write_system_register(&mock, Ttbr0, number);
            }
        });
        while !writer.is_finished() {
            let (first, records) = read(&mock, &tracer, 0, 0);
            for (number, record) in (first..).zip(records) {
                assert_eq!((record.microseconds, record.ttbr0), (number, number));
            }
        }
    });
    let (first, records) = read(&mock, &tracer, 0, 0);
    assert_eq!((first, records.len()), (199_993, 7));
}

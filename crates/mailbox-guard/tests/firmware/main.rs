//! The guard against a model of the firmware.

mod limits;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ravelin_hal::{BusAddress, Registers};
use ravelin_mailbox_guard::{MAX_REQUEST, Refusal};
use ravelin_mailbox_guard_fake::*;

fn call_bare(request: &[u32]) -> Machine {
    let mut machine = Machine::new();
    machine.put(BUFFER, request);
    machine.write(WRITE, MESSAGE);
    machine.serve();
    machine
}

#[test]
fn several_tags_are_answered_as_by_the_bare_firmware() {
    let clock = [SET_CLOCK_RATE, 12, 0, 3, 1_200_000_000, 0];
    let request = request(&[&TEMPERATURE[..], &clock, &[SET_GPIO_STATE, 8, 8, 130, 1]].concat());
    let mut rig = Rig::new();
    assert_eq!(
        rig.call(&request),
        (Ok(()), call_bare(&request).words(BUFFER, request.len()))
    );
    assert_eq!(rig.machine.0.borrow().clock_rate, 1_200_000_000);
}

#[test]
fn request_with_a_forbidden_tag_fails_whole_and_the_next_one_works() {
    let clock = [SET_CLOCK_RATE, 8, 0, 3, 600];
    for (tag, id) in [
        (&[EXECUTE_CODE, 4, 0, 0x1000][..], EXECUTE_CODE),
        (&[SET_GPIO_STATE, 8, 0, 48, 1], SET_GPIO_STATE),
        // The reply overruns its buffer, and turns the next tag into a forbidden one.
        (
            &[GET_TEMPERATURE, 4, 0, 0, SET_CLOCK_RATE, 8, 0, 0x1000, 0],
            GET_TEMPERATURE,
        ),
    ] {
        let mut hostile = request(&[&clock, tag].concat());
        assert!(
            call_bare(&hostile)
                .0
                .borrow()
                .escapes
                .iter()
                .any(|escape| escape.starts_with("tag"))
        );
        let mut rig = Rig::new();
        let outcome = rig.call(&hostile);
        hostile[1] = FAILURE;
        assert_eq!(outcome, (Err(Refusal::Tag(id)), hostile));
        assert_eq!(rig.machine.0.borrow().clock_rate, 0);
        assert_eq!(rig.call(&request(&TEMPERATURE)).1[1], SUCCESS);
    }
}

#[test]
fn size_of_six_is_padded_so_that_the_next_tag_is_found() {
    let (outcome, reply) = Rig::new().call(&request(
        &[[GET_MAC_ADDRESS, 6, 0, 0, 0], TEMPERATURE].concat(),
    ));
    assert_eq!(
        (outcome, reply[5], reply[11]),
        (Ok(()), 0xEB27_B800, EXECUTE_CODE)
    );
}

#[test]
fn request_may_be_as_long_as_the_limit_and_no_longer() {
    for (size, outcome) in [
        (MAX_REQUEST - 24, Ok(())),
        (MAX_REQUEST - 20, Err(Refusal::Malformed)),
    ] {
        let tag = [vec![GET_TEMPERATURE, size, 0], vec![0; size as usize / 4]].concat();
        assert_eq!(Rig::new().call(&request(&tag)).0, outcome);
    }
}

#[test]
fn request_whose_tags_do_not_end_inside_it_is_malformed() {
    for words in [
        &[0, 0][..],
        &[8, 0],
        &[28, 0, GET_TEMPERATURE, 8, 0, 0, 0],
        &[32, 0, GET_TEMPERATURE, u32::MAX, 0, 0, 0, 0],
    ] {
        let (outcome, reply) = Rig::new().call(words);
        assert_eq!((outcome, reply[1]), (Err(Refusal::Malformed), FAILURE));
    }
}

#[test]
fn buffer_outside_the_guests_ram_is_refused_but_still_answered() {
    let mut rig = Rig::new();
    rig.machine.put(PRIVATE - 16, &[32]);
    for buffer in [PRIVATE - 16, RAM + PRIVATE, 0x7E00_B880] {
        assert_eq!(
            rig.post(buffer | 8),
            Err(Refusal::Buffer(BusAddress(buffer)))
        );
        rig.machine.serve();
        assert_eq!(rig.read(READ), buffer | 8);
    }
}

#[test]
fn other_channels_and_registers_are_dropped() {
    let mut rig = Rig::new();
    assert_eq!(rig.post(RAM | BUFFER | 1), Err(Refusal::Channel(1)));
    assert_eq!(
        rig.guard.write(&rig.machine, READ, MESSAGE),
        Err(Refusal::Register)
    );
    assert!(!rig.guard.awaits_reply());
}

#[test]
fn eight_requests_may_wait_and_each_gets_its_own_reply() {
    let mut rig = Rig::new();
    let buffer = |index: u32| BUFFER * (index + 1);
    for index in 0..8 {
        rig.machine
            .put(buffer(index), &request(&[GET_TEMPERATURE, 8, 0, index, 0]));
        rig.post(buffer(index) | 8).unwrap();
    }
    assert_eq!(rig.post(MESSAGE), Err(Refusal::Full));
    rig.machine.serve();
    for index in 0..8 {
        assert_eq!(rig.read(PEEK), buffer(index) | 8);
        assert_eq!(
            rig.machine.words(buffer(index) + 20, 2),
            [index, EXECUTE_CODE]
        );
        assert_eq!(rig.read(READ), buffer(index) | 8);
    }
}

#[test]
fn stale_message_from_an_empty_mailbox_does_not_free_a_slot_that_the_firmware_has() {
    let mut rig = Rig::new();
    rig.call(&request(&TEMPERATURE)).0.unwrap();
    rig.post(MESSAGE).unwrap();
    rig.read(READ);
    assert!(rig.guard.awaits_reply());
}

fn word() -> impl Strategy<Value = u32> + Clone {
    select(
        &[
            0,
            1,
            4,
            6,
            8,
            8,
            12,
            48,
            130,
            130,
            EXECUTE_CODE,
            GET_TEMPERATURE,
            u32::MAX,
        ][..],
    )
}

fn any_request() -> impl Strategy<Value = Vec<u32>> {
    let id = select(
        &[
            GET_MAC_ADDRESS,
            GET_TEMPERATURE,
            SET_CLOCK_RATE,
            SET_GPIO_STATE,
            EXECUTE_CODE,
        ][..],
    );
    let tag = (id, vec(word(), 1..5), 0..3u32).prop_map(|(id, rest, short)| {
        [
            vec![id, (4 * rest.len() as u32 - 4).saturating_sub(short)],
            rest,
        ]
        .concat()
    });
    (vec(tag, 0..4), vec((0..40usize, word()), 0..2)).prop_map(|(tags, damage)| {
        let mut words = request(&tags.concat());
        for (index, value) in damage {
            words
                .iter_mut()
                .skip(index)
                .take(1)
                .for_each(|word| *word = value);
        }
        words
    })
}

fn step() -> impl Strategy<Value = Step> {
    let buffer = select(&[BUFFER, BUFFER + 16, 0x1000, PRIVATE - 32][..]);
    prop_oneof![
        6 => (buffer, any_request()).prop_map(|(buffer, request)| Step::Post(buffer, request)),
        1 => (0..16u32, any::<u32>()).prop_map(|(word, value)| Step::Write(4 * word, value)),
        7 => (0..6u32).prop_map(|word| Step::Read(4 * word)),
        3 => Just(Step::Serve),
        1 => proptest::option::of(word()).prop_map(Step::Overwrite),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(2835), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn firmware_sees_only_allowed_tags_in_private_copies(steps in vec(step(), 0..60)) {
        run(steps);
    }
}

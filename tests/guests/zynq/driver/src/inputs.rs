//! Calls with wrong pointers, handles and numbers.

use ravelin_tz_sdk::abi::{CALL_BASE, Call, MAX_MAPPINGS};
use ravelin_tz_sdk::{Capability, Error, enter_kernel};

use crate::puppet::{ALPHA, ONE, Order};
use crate::{checks, named};

checks! {
    unknown_calls_are_refused,
    buffers_outside_the_callers_memory_are_refused,
    a_guests_buffers_must_lie_in_its_segments,
    every_call_checks_its_capability,
    tables_fill_up_with_an_error,
    random_calls_leave_the_kernel_standing,
}

const STACK_BOTTOM: u32 = 0x20_0000 - (32 << 10);

fn raw(registers: [u32; 6]) -> Result<(), Error> {
    // SAFETY: the checks pass no buffer that the kernel accepts, but for one that is theirs.
    let [status, ..] = unsafe { enter_kernel(registers) };
    Error::from_code(status as i32).map_or(Ok(()), Err)
}

fn all_calls() -> impl Iterator<Item = Call> {
    (CALL_BASE..).map_while(Call::from_register)
}

fn unknown_calls_are_refused() {
    for number in [
        0,
        CALL_BASE - 1,
        CALL_BASE + all_calls().count() as u32,
        u32::MAX,
    ] {
        assert_eq!(raw([number, 0, 0, 0, 0, 0]), Err(Error::UnknownCall));
    }
    assert_eq!(ALPHA.request(63, &[], ""), Err(Error::UnknownCall));
}

fn buffers_outside_the_callers_memory_are_refused() {
    let [one, inbox, own] = ["one", "inbox", "self"].map(|name| named(name).0.0);
    let code = raw as *const () as u32;
    let outside = [
        0,
        STACK_BOTTOM - 1,
        0x8f_fff0,
        0x0e00_0000,
        0x4400_0000,
        u32::MAX - 8,
    ];
    for address in outside {
        for call in [
            Call::Send,
            Call::SendReceive,
            Call::SendReceiveDonate,
            Call::ReplyReceive,
            Call::LookUp,
            Call::Grant,
        ] {
            assert_eq!(
                raw([call.register(), one, inbox, address, 16, 0]),
                Err(Error::BadAddress)
            );
        }
    }
    for address in outside.into_iter().chain([code & !0xfff]) {
        for call in [
            Call::Receive,
            Call::ReceiveBlocking,
            Call::ReceiveDonate,
            Call::SendReceiveDonate,
        ] {
            assert_eq!(
                raw([call.register(), one, inbox, 0, 32 << 16, address]),
                Err(Error::BadAddress)
            );
        }
        assert_eq!(
            raw([Call::Secret.register(), own, 0, 0, 32 << 16, address]),
            Err(Error::BadAddress)
        );
        let create = [
            Call::CreatePages.register(),
            named("memory").0.0,
            address,
            0,
            0,
            1,
        ];
        assert_eq!(raw(create), Err(Error::BadAddress));
    }
}

/// With a good buffer, the call gets as far as its bad handle.
fn a_guests_buffers_must_lie_in_its_segments() {
    const SEGMENT: u32 = 64 << 20;
    let start = ALPHA.order(Order::Page, &[]).unwrap() / SEGMENT * SEGMENT;
    let end = start + SEGMENT;
    for order in [Order::SendFrom, Order::ReceiveInto] {
        for address in [start, end - 16] {
            assert_eq!(ALPHA.order(order, &[address, 16]), Err(Error::BadHandle));
        }
        let other_guest = start + 3 * SEGMENT;
        for address in [start - 1, end - 15, other_guest, 0x0e00_0000, u32::MAX - 8] {
            assert_eq!(ALPHA.order(order, &[address, 16]), Err(Error::BadAddress));
        }
    }
}

fn every_call_checks_its_capability() {
    let lock = named("tally").0.0;
    for call in all_calls().filter(|&call| call != Call::LookUp) {
        for handle in [0, lock + 0x100, 0x13f, 0x180, u32::MAX] {
            assert_eq!(
                raw([call.register(), handle, handle, 0, 0, 0]),
                Err(Error::BadHandle)
            );
        }
        if !matches!(call, Call::TryLock | Call::Lock | Call::Close) {
            let result = raw([call.register(), lock, lock, 0, 0, 0]);
            assert!(
                matches!(result, Err(Error::Denied | Error::WrongObject)),
                "{call:?}"
            );
        }
    }
    for call in [Call::Reset, Call::ReadLog] {
        assert_eq!(
            ONE.call(call, &[ONE.handle("self")]),
            Err(Error::WrongObject)
        );
    }
}

fn tables_fill_up_with_an_error() {
    let mut created = [None; 64];
    let create = || named("memory").create_slices(0, 1);
    created.iter_mut().for_each(|slot| *slot = create().ok());
    assert_eq!(create(), Err(Error::Full));
    let objects = || created.iter().flatten().copied();
    assert_eq!(
        objects().filter(|object| object.map().is_ok()).count(),
        MAX_MAPPINGS
    );
    objects().try_for_each(Capability::close).unwrap();
}

fn random_calls_leave_the_kernel_standing() {
    let mut state = 0x2545_f491u32;
    let mut random = move || {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        state
    };
    let mut scratch = [0u8; 300];
    let scratch = scratch.as_mut_ptr() as u32;
    let harmless = |call: &Call| {
        use Call::{
            Close, ConfigureEvents, Exit, ReceiveBlocking, ReceiveDonate, ReplyReceive, Sleep,
        };
        !matches!(
            call,
            Close | ConfigureEvents | Exit | ReceiveBlocking | ReceiveDonate | ReplyReceive | Sleep
        )
    };
    let mut handles =
        ["self", "memory", "events", "side", "side", "tally", "frail"].map(|name| named(name).0.0);
    let mut successes = 0;
    for _ in 0..500 {
        for call in all_calls().filter(harmless) {
            let mut argument = || match random() % 8 {
                0 => random(),
                1 => u32::MAX - random() % 2,
                2 | 3 => random() % 3,
                _ => handles[random() as usize % handles.len()],
            };
            let [first, second, third] = [argument(), argument(), argument()];
            let is_buffer = random() % 2 == 0;
            let lengths = (random() % 300) | if is_buffer { (random() % 300) << 16 } else { 0 };
            let registers = [
                call.register(),
                first,
                second,
                scratch,
                lengths,
                if is_buffer { scratch } else { third },
            ];
            // SAFETY: the only buffer is the scratch one, and no call that diverts control is made.
            let [status, result, ..] = unsafe { enter_kernel(registers) };
            assert!(status == 0 || Error::from_code(status as i32).is_some());
            successes += u32::from(status == 0);
            if status == 0 && call == Call::CreateSlices {
                handles[4] = result;
            }
        }
    }
    assert!(successes > 100);
    named("events").attach(named("side"), 0).unwrap();
}

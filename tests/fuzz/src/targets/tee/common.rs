//! What the trusted OS's targets share.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ravelin_abi::tee::payload::BASE;
use ravelin_optee_abi::message::{Parameter, VALUE_INOUT};
use ravelin_optee_abi::{Error, Uuid, syscall, ta};
use ravelin_tee::fake::linux::{MAPPED_END, RAM};
use ravelin_tee::fake::*;

use crate::input::Input;

/// A TA of the supplicant's that has an instance for each session.
pub const FILE: Uuid = Uuid([8; 16]);
/// One whose single instance outlives its sessions.
pub const KEPT_FILE: Uuid = Uuid([9; 16]);
pub const VERSIONS: u32 = 3;

const EDGES: &[u64] = &[
    0,
    RAM.start,
    MAPPED_END,
    BASE - 4096,
    BASE,
    1 << 32,
    RAM.end,
    1 << 63,
];

/// One of `usual` or, less often, an address near an edge of memory or any number.
pub fn number(input: &mut Input, usual: &[u64]) -> u64 {
    match input.below(16) {
        15 => input.long(),
        13 | 14 => input
            .pick(EDGES)
            .wrapping_add_signed(input.byte().cast_signed().into()),
        _ => input.pick(usual),
    }
}

pub fn reply(input: &mut Input) -> Reply {
    const RESULTS: &[Result<(), Error>] = &[
        Ok(()),
        Err(Error::ITEM_NOT_FOUND),
        Err(Error::COMMUNICATION),
        Err(Error::STORAGE_NO_SPACE),
    ];
    let choice = input.byte();
    let value = |input: &mut Input| number(input, &[0, 1, 1024, 0x8000]);
    match choice {
        ..0x80 => Reply::Honest,
        0x80..0x90 => Reply::Skip(input.pick(RESULTS)),
        0x90..0xa0 => Reply::Misreport(input.pick(RESULTS)),
        0xa0..0xd0 => Reply::Parameter(choice % 16, value(input)),
        0xd0..0xe0 => Reply::Page(choice % 2, value(input)),
        0xe0..0xf0 => Reply::Data(input.byte(), value(input)),
        _ => Reply::Mailbox(value(input)),
    }
}

/// Gives the supplicant this version of both of its TAs.
pub fn install(version: u32) {
    const KEPT: u32 = ta::SINGLE_INSTANCE | ta::MULTI_SESSION | ta::INSTANCE_KEEP_ALIVE;
    type File = (Uuid, Vec<u8>);
    static FILES: LazyLock<Vec<[File; 2]>> = LazyLock::new(|| {
        Vec::from_iter((0..VERSIONS).map(|version| {
            [(FILE, 0), (KEPT_FILE, KEPT)]
                .map(|(uuid, flags)| (uuid, samples::signed_ta(uuid, flags, version)))
        }))
    });
    with(|world| world.linux.tas.extend(FILES[version as usize].clone()));
}

/// Checks that the kernel still serves a good call, and that it holds nothing once every session is
/// closed and every TA has ended.
pub fn finish(device: &Device, cookies: impl IntoIterator<Item = u64>) {
    let sessions = with(|world| {
        world.linux.replies.clear();
        world.allocations_left = None;
        BTreeSet::from_iter(world.events.iter().filter_map(|event| match event {
            Event::Entered { session, .. } => Some(*session),
            _ => None,
        }))
    });
    sessions.into_iter().for_each(|id| _ = device.close(id));
    cookies.into_iter().for_each(|it| _ = device.unregister(it));
    // Single instances may be kept alive, or hold sessions with each other.
    for uuid in [MULTI_SESSION, KEPT, KEPT_FILE] {
        if let Ok(session) = device.open(uuid) {
            let panic = Step::Syscall(syscall::PANIC, Vec::new());
            assert!(device.invoke(session, &mut [], [panic]).is_err());
            device.close(session).unwrap();
        }
    }
    device.assert_idle();

    let session = device.open(PLAIN).unwrap();
    let mut values = [Parameter::new(VALUE_INOUT, 1, 0, 0)];
    let answer = Step::StoreLongs(Arg::Parameter(0), vec![Arg::Value(2)]);
    device.invoke(session, &mut values, [answer]).unwrap();
    assert_eq!(values[0].a, 2);
}

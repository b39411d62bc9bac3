//! The messages of Linux's driver, well formed or not.

use ravelin_optee_abi::message::*;
use ravelin_optee_abi::{smc, syscall, ta};
use ravelin_tee::fake::linux::{CLIENT_PAGES, MAILBOXES, MAPPED_END, MESSAGES, PAGE_LIST};
use ravelin_tee::fake::{Arg, Device, Event, KEPT, PLAIN, SINGLE_SESSION, Script, Step, with};
use zerocopy::IntoBytes;

use super::common::{finish, number};
use crate::input::{Input, noise};

/// The largest message, and the room for RPCs after it.
const LARGEST: u64 = (32 + 6 * 32) + (32 + 4 * 32);

pub fn seeds() -> Vec<Vec<u8>> {
    // Zeros choose what is usual: this opens a session, and then invokes a command.
    let start = [&[0; 35][..], &[2], &[0; 6]].concat();
    Vec::from_iter(
        noise::<1024>()
            .iter()
            .map(|rest| [&start[..], rest].concat()),
    )
}

fn parameter(input: &mut Input, attribute: u64) -> Parameter {
    let attribute = if input.rarely() {
        input.below(0x400).into()
    } else {
        attribute
    };
    let usual: &[u64] = match attribute & 8 {
        0 => &[0, 8, 4096],
        _ => &[PAGE_LIST, PAGE_LIST + 8, 0],
    };
    let (a, b) = (
        number(input, usual),
        number(input, &[0, 8, 4096, 8192, 3 << 20]),
    );
    Parameter::new(attribute, a, b, input.below(4).into())
}

fn message(input: &mut Input, latest_session: u32) -> (Header, Vec<Parameter>) {
    const KINDS: &[u64] = &[
        NONE,
        VALUE_INPUT,
        VALUE_INOUT,
        RMEM_INPUT,
        RMEM_OUTPUT,
        TMEM_INOUT,
        TMEM_INPUT | NONCONTIG,
    ];
    let command = input.mostly(&[0, 0, 1, 1, 1, 2, 3, 4, 4, 5]);
    let (fixed, free): (&[u64], _) = match command {
        CMD_OPEN_SESSION => (&[META | VALUE_INPUT; 2], input.below(6)),
        CMD_REGISTER_SHM => (&[TMEM_OUTPUT | NONCONTIG], 0),
        CMD_UNREGISTER_SHM => (&[RMEM_INPUT], 0),
        _ => (&[], input.below(6)),
    };
    let kinds = [fixed, &Vec::from_iter((0..free).map(|_| input.pick(KINDS)))].concat();
    let mut parameters = Vec::from_iter(kinds.into_iter().map(|kind| parameter(input, kind)));
    if command == CMD_OPEN_SESSION
        && let Some(uuid) = input.pick(&[Some(PLAIN), Some(SINGLE_SESSION), Some(KEPT), None])
    {
        [parameters[0].a, parameters[0].b] = zerocopy::transmute!(uuid.0);
    }
    let header = Header {
        command,
        session: input.mostly(&[latest_session, 1]),
        count: input.mostly(&[parameters.len() as u32]),
        ..Header::default()
    };
    (header, parameters)
}

/// A TA that has the kernel write to the start of each buffer, where it can.
fn writer() -> Script {
    let write = |index| {
        let arguments = vec![Arg::Buffer(index, 0), Arg::Value(1)];
        Step::Syscall(syscall::CRYP_RANDOM_NUMBER_GENERATE, arguments)
    };
    Script {
        function: ta::INVOKE_COMMAND,
        steps: Vec::from_iter((0..2).map(write)),
    }
}

pub fn run(bytes: &[u8]) -> bool {
    let device = Device::boot();
    with(|world| {
        world
            .linux
            .put(PAGE_LIST, [MESSAGES; PAGES_PER_LIST].as_bytes());
        world
            .linux
            .put(PAGE_LIST + 8 * PAGES_PER_LIST as u64, PAGE_LIST.as_bytes());
    });
    let (mut input, mut session, mut cookies) = (Input(bytes), 0, Vec::new());
    while !input.0.is_empty() {
        if input.rarely() {
            let at = PAGE_LIST + 8 * input.pick(&[0, 1, 510, 511]);
            let page = number(&mut input, &[MESSAGES, CLIENT_PAGES.start]);
            with(|world| world.linux.put(at, page.as_bytes()));
        }
        let function = input.mostly(&[
            smc::CALL_WITH_ARG,
            smc::CALL_WITH_RPC_ARG,
            smc::CALL_WITH_REGD_ARG,
        ]);
        let is_registered = function == smc::CALL_WITH_REGD_ARG;
        let named = number(
            &mut input,
            if is_registered { &[0, 1] } else { &[MESSAGES] },
        );
        let offset = number(&mut input, &[0]);
        let (header, parameters) = message(&mut input, session);
        let message = [header.as_bytes(), parameters.as_bytes()].concat();
        with(|world| {
            world.linux.put(MESSAGES, &message);
            world.scripts.push_back(writer());
        });

        let registers = [function.into(), named >> 32, named, offset, 0, 0, 0, 0];
        device.call(registers, MESSAGES + message.len() as u64);

        let written = with(|world| world.linux.written.clone());
        for range in &written {
            let is_in_message = named <= range.start && range.end - named <= LARGEST;
            assert!(range.end - range.start <= LARGEST);
            assert!(is_registered || is_in_message || (MAILBOXES..MESSAGES).contains(&range.start));
        }
        // The kernel may have found its message anywhere.
        for answer in written.iter().filter(|it| it.end - it.start >= 64) {
            if answer.end <= MAPPED_END {
                let header: Header = with(|world| world.linux.get(answer.start));
                let first: Parameter = with(|world| world.linux.get(answer.start + 32));
                match header.command {
                    CMD_OPEN_SESSION if header.result == 0 => session = header.session,
                    CMD_REGISTER_SHM => cookies.push(first.c),
                    _ => {}
                }
            }
        }
    }
    let is_invocation = |event: &Event| matches!(event, Event::Entered { function, .. } if *function == ta::INVOKE_COMMAND);
    let has_served = with(|world| world.events.iter().any(is_invocation));
    finish(&device, cookies);
    has_served
}

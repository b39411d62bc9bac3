//! What Linux sends the trusted OS: its driver's messages, and its answers to requests.

use ravelin_optee_abi::message::*;
use ravelin_optee_abi::{Uuid, smc};
use ravelin_secure_storage::{FileMedium, Owner, RamAnchor, Store};
use zerocopy::IntoBytes;

use crate::input::{Input, noise};
use crate::kernel::linux::{self, EDGES, TA_FILE, with};
use crate::rpc::Mailbox;
use crate::thread::Thread;
use crate::{Target, calls, supplicant};

pub const TARGETS: &[Target] = &[
    Target {
        name: "tee-messages",
        asserts: "only Linux's RAM is copied or lent to a TA, an answer stays in its message, and a good call follows",
        run: messages,
        seeds: || {
            // Zeros choose what is usual: this opens a session, and then invokes a command.
            let start = [&[0; 34][..], &[2], &[0; 5]].concat();
            noise::<1024>()
                .iter()
                .map(|rest| [&start[..], rest].concat())
                .collect()
        },
        quick_runs: 200,
    },
    Target {
        name: "tee-replies",
        asserts: "whatever the supplicant answers, only Linux's RAM is copied, and no object reads back wrong",
        run: replies,
        seeds: || vec![vec![0; 400]],
        quick_runs: 200,
    },
];

const MESSAGE: u64 = 0x2000;
const LIST: u64 = 0x3000;
const COOKIES: u32 = 4;

fn number(input: &mut Input, usual: &[u64]) -> u64 {
    match input.below(16) {
        15 => input.long(),
        13 | 14 => input
            .pick(EDGES)
            .wrapping_add_signed(input.byte().cast_signed().into()),
        _ => input.pick(usual),
    }
}

fn parameter(input: &mut Input, attribute: u64) -> Parameter {
    let attribute = if input.rarely() {
        input.below(0x400).into()
    } else {
        attribute
    };
    let a = number(
        input,
        if attribute & 8 == 0 {
            &[0, 8, 4096]
        } else {
            &[LIST, LIST + 8, 0]
        },
    );
    Parameter::new(
        attribute,
        a,
        number(input, &[0, 8, 4096, 8192, 3 << 20]),
        input.below(COOKIES).into(),
    )
}

fn message(input: &mut Input) -> (Header, Vec<Parameter>) {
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
    let parameters = Vec::from_iter(kinds.into_iter().map(|kind| parameter(input, kind)));
    let (session, count) = (
        input.mostly(&[with(|linux| linux.sessions), 1]),
        input.mostly(&[parameters.len() as u32]),
    );
    (
        Header {
            command,
            session,
            count,
            ..Header::default()
        },
        parameters,
    )
}

fn send(call: [u64; 4], header: Header, parameters: &[Parameter]) -> Option<Header> {
    with(|linux| {
        linux.put(
            MESSAGE,
            &[header.as_bytes(), parameters.as_bytes()].concat(),
        )
    });
    let [status, ..] = calls::serve(
        Thread::current(),
        &[call[0], call[1], call[2], call[3], 0, 0, 0, 0],
    );
    let answer: Header = with(|linux| linux.get(MESSAGE));
    (status == smc::RETURN_OK && answer.result == 0).then_some(answer)
}

fn send_plainly(command: u32, session: u32, parameters: &[Parameter]) -> Option<Header> {
    let header = Header {
        command,
        session,
        count: parameters.len() as u32,
        ..Header::default()
    };
    send(
        [smc::CALL_WITH_ARG.into(), 0, MESSAGE, 0],
        header,
        parameters,
    )
}

fn messages(bytes: &[u8]) -> bool {
    let _kernel = linux::start(&[]);
    with(|linux| linux.put(LIST, [MESSAGE; 511].as_bytes()));
    with(|linux| linux.put(LIST + 511 * 8, LIST.as_bytes()));
    let (mut input, mut has_served) = (Input(bytes), false);
    while !input.0.is_empty() {
        if input.rarely() {
            let (at, page) = (
                input.pick(&[0, 1, 510, 511]),
                number(&mut input, &[MESSAGE, 0x8000]),
            );
            with(|linux| linux.put(LIST + 8 * at, page.as_bytes()));
        }
        let function = input.mostly(&[
            smc::CALL_WITH_ARG,
            smc::CALL_WITH_RPC_ARG,
            smc::CALL_WITH_REGD_ARG,
        ]);
        let is_registered = function == smc::CALL_WITH_REGD_ARG;
        let named = number(&mut input, if is_registered { &[0, 1] } else { &[MESSAGE] });
        let call = [
            function.into(),
            named >> 32,
            named,
            number(&mut input, &[0]),
        ];
        let (header, parameters) = message(&mut input);
        with(|linux| linux.written.clear());
        has_served |=
            send(call, header, &parameters).is_some() && header.command == CMD_INVOKE_COMMAND;
        let written = with(|linux| linux.written.clone());
        assert!(written.len() <= 1 && written.iter().all(|it| it.end - it.start <= 32 + 6 * 32));
        assert!(is_registered || written.iter().all(|it| it.start == named));
    }
    let meta = Parameter::new(META | VALUE_INPUT, 1, 0, 0);
    let session = send_plainly(CMD_OPEN_SESSION, 0, &[meta, meta])
        .unwrap()
        .session;
    send_plainly(
        CMD_INVOKE_COMMAND,
        session,
        &[Parameter::new(VALUE_INOUT, 1, 2, 0)],
    )
    .unwrap();
    assert_eq!(with(|linux| linux.get::<Parameter>(MESSAGE + 32)).a, 2);

    // The kernel's tables are statics, which the next input must find empty.
    (1..=session).for_each(|id| _ = send_plainly(CMD_CLOSE_SESSION, id, &[]));
    for cookie in 0..COOKIES {
        send_plainly(
            CMD_UNREGISTER_SHM,
            0,
            &[Parameter::new(RMEM_INPUT, 0, 0, cookie.into())],
        );
    }
    has_served
}

fn replies(bytes: &[u8]) -> bool {
    const OWNER: Owner = Owner([1; 16]);
    let Some((&mode, lies)) = bytes.split_first() else {
        return false;
    };
    let (_kernel, thread) = (linux::start(lies), Thread::current());
    thread.mailbox.set(if mode & 1 == 0 {
        Mailbox::Given(linux::MAILBOX)
    } else {
        Mailbox::Missing
    });
    let has_fetched = supplicant::fetch_ta(Uuid([1; 16])).is_ok_and(|file| file == TA_FILE);

    let (mut anchor, mut stored, mut has_read) = (RamAnchor::default(), vec![None], false);
    for round in 1..4 {
        let mut work = || {
            let entropy = |bytes: &mut [u8]| bytes.fill(round);
            let mut store = Store::<_, _, 1024>::open(
                FileMedium::new(supplicant::Files { must_last: false }),
                &mut anchor,
                &[1; 32],
                entropy,
            )
            .ok()?;
            let mut data = [0; 1500];
            match store.read(OWNER, b"name", 0, &mut data) {
                Ok(length) => {
                    assert!(stored.contains(&Some(data[0])) && data[..length] == [data[0]; 1500]);
                    has_read = true;
                }
                Err(ravelin_secure_storage::Error::NotFound) => assert!(stored.contains(&None)),
                Err(_) => {}
            }
            // A write that fails may have taken effect.
            stored.push(Some(round));
            store.put(OWNER, b"name", &[round; 1500]).ok()?;
            stored = vec![Some(round)];
            Some(())
        };
        _ = if mode & 2 == 0 {
            thread.sharing_transfer(work)
        } else {
            work()
        };
    }
    with(|linux| linux.lies.clear());
    thread.end_requests();
    assert_eq!(supplicant::fetch_ta(Uuid([1; 16])).unwrap(), TA_FILE);
    thread.end_requests();
    // This also closes what a lie left open, so that the next input starts afresh.
    _ = ravelin_secure_storage::Files::open(&mut supplicant::Files { must_last: false }, "none");
    thread.end_requests();
    has_fetched && has_read
}

#[test]
fn inventory_serves_only_root_and_only_while_it_is_open() {
    use ravelin_optee_abi::ta::{Identity, LOGIN_PUBLIC, LOGIN_USER};

    let _kernel = linux::start(&[]);
    let open = |client: Uuid, login: u32| {
        let parameters = [crate::inventory::UUID, client].map(|uuid| {
            let [a, b]: [u64; 2] = zerocopy::transmute!(uuid.0);
            Parameter::new(META | VALUE_INPUT, a, b, login.into())
        });
        send_plainly(CMD_OPEN_SESSION, 0, &parameters)
    };
    let root = Uuid::from_native(Identity::ROOT.uuid);
    assert!(open(Uuid([1; 16]), LOGIN_USER).is_none() && open(root, LOGIN_PUBLIC).is_none());
    let session = open(root, LOGIN_USER).unwrap().session;
    let has_store = || send_plainly(CMD_INVOKE_COMMAND, session, &[]).is_some();
    assert!(!has_store());
    with(|linux| linux.rollback_record[0] = 1);
    assert!(has_store());
    assert!(send_plainly(CMD_CLOSE_SESSION, session, &[]).is_some());
    assert!(!has_store());
}

//! Sends the trusted OS a seeded stream of malformed messages, and of malformed answers to its
//! requests. The probe TA must be built in.

#![no_std]
#![no_main]

use ravelin_optee_abi::message::*;
use ravelin_optee_abi::{Error, Uuid, rpc, smc};
use ravelin_test_rpi3::{hypercall, println, protected_page, read32, reserved, write32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

ravelin_test_rpi3::main!(main);

const ROUNDS: u32 = 6000;
const PROBE: Uuid = Uuid::from_text("7e57c0de-0001-4a11-8b0b-e5e1f7a90001");
/// The probe's command that answers 7.
const PEEK: u32 = 8;
const RETURN_FROM_RPC: u32 = 0x3200_0003;
const FIRST_RPC: u32 = smc::RETURN_RPC_ALLOC;
/// RAM that the guest has no other use for.
const MESSAGE: u64 = 0x100_0000;
const MAILBOX: u64 = MESSAGE + 0x1000;
const LIST: u64 = MESSAGE + 0x2000;
const BUFFER: u64 = MESSAGE + 0x3000;
const KINDS: &[u64] = &[
    NONE,
    VALUE_INOUT,
    VALUE_INOUT,
    RMEM_INOUT,
    TMEM_INOUT,
    TMEM_INPUT | NONCONTIG,
];

#[derive(Default)]
struct Driver {
    random: u64,
    edges: [u64; 8],
    requests: u32,
    file_requests: u32,
}

fn put(address: u64, value: &(impl IntoBytes + Immutable + ?Sized)) {
    for (at, word) in (address..).step_by(4).zip(value.as_bytes().as_chunks().0) {
        write32(at, u32::from_le_bytes(*word));
    }
}

/// A header or a parameter.
fn get<T: FromBytes>(address: u64) -> T {
    let words: [u32; 8] = core::array::from_fn(|index| read32(address + 4 * index as u64));
    T::read_from_bytes(words.as_bytes()).unwrap()
}

fn opening() -> [Parameter; 2] {
    let [a, b]: [u64; 2] = zerocopy::transmute!(PROBE.0);
    [
        Parameter::new(META | VALUE_INPUT, a, b, 0),
        Parameter::new(META | VALUE_INPUT, 0, 0, 0),
    ]
}

impl Driver {
    fn below(&mut self, limit: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 8) as usize % limit
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Mostly `usual`, and otherwise near the edge of something.
    fn spoil(&mut self, usual: u64) -> u64 {
        match self.below(24) {
            0 => self.edges[self.below(8)],
            1 => self.edges[self.below(8)].wrapping_sub(self.below(64) as u64),
            _ => usual,
        }
    }

    fn spoil_parameter(&mut self, Parameter { attribute, a, b, c }: Parameter) -> Parameter {
        let attribute = if self.below(24) == 0 {
            self.below(0x400) as u64
        } else {
            attribute
        };
        Parameter::new(attribute, self.spoil(a), self.spoil(b), self.spoil(c))
    }

    fn parameter(&mut self, attribute: u64) -> Parameter {
        let a = if attribute & 8 == 0 { 0 } else { LIST };
        Parameter::new(
            attribute,
            a,
            self.pick(&[8, 3000, 8192, 3 << 20]),
            self.below(2) as u64,
        )
    }

    /// Answers the request in `mailbox`, more or less as a supplicant would.
    fn answer(&mut self, mailbox: u64) {
        let mut header: Header = get(mailbox);
        self.requests += 1;
        self.file_requests += u32::from(header.command == rpc::CMD_FS);
        let errors = [
            Error::ITEM_NOT_FOUND,
            Error::ITEM_NOT_FOUND,
            Error::COMMUNICATION,
        ];
        header.result = errors.get(self.below(20)).map_or(0, |error| error.code());
        put(mailbox, &header);
        for at in (1..=u64::from(header.count.min(4))).map(|index| mailbox + 32 * index) {
            let mut parameter: Parameter = get(at);
            match header.command {
                rpc::CMD_SHM_ALLOC => {
                    (parameter.attribute, parameter.a) = (TMEM_OUTPUT | NONCONTIG, LIST)
                }
                rpc::CMD_LOAD_TA => parameter.b = 600,
                _ => {}
            }
            put(at, &self.spoil_parameter(parameter));
        }
    }

    /// Writes a message, and makes a call that may name it. Returns the call's status.
    fn send(&mut self, function: u32, named: u64, header: Header, parameters: &[Parameter]) -> u32 {
        put(MESSAGE, &header);
        put(MESSAGE + 32, parameters);
        let mut mailbox = match function {
            smc::CALL_WITH_ARG => MAILBOX,
            _ => MESSAGE + 32 + 32 * u64::from(header.count),
        };
        let mut x = hypercall(function, [named >> 32, named & 0xffff_ffff, 0]);
        while (FIRST_RPC..smc::RETURN_UNKNOWN_FUNCTION).contains(&(x[0] as u32)) {
            match x[0] as u32 {
                smc::RETURN_RPC_ALLOC => mailbox = self.spoil(MAILBOX),
                smc::RETURN_RPC_CMD if (MESSAGE..LIST).contains(&mailbox) => self.answer(mailbox),
                _ => {}
            }
            x = hypercall(
                RETURN_FROM_RPC,
                [mailbox >> 32, mailbox & 0xffff_ffff, x[3]],
            );
        }
        x[0] as u32
    }

    fn send_plainly(&mut self, command: u32, session: u32, parameters: &[Parameter]) -> Header {
        let header = Header {
            command,
            function: PEEK,
            session,
            count: parameters.len() as u32,
            ..Header::default()
        };
        assert_eq!(
            self.send(smc::CALL_WITH_ARG, MESSAGE, header, parameters),
            smc::RETURN_OK
        );
        get(MESSAGE)
    }

    fn good_call(&mut self) -> u64 {
        let session = self.send_plainly(CMD_OPEN_SESSION, 0, &opening()).session;
        self.send_plainly(
            CMD_INVOKE_COMMAND,
            session,
            &[Parameter::new(VALUE_INOUT, 0, 0, 0)],
        );
        let answer = get::<Parameter>(MESSAGE + 32).a;
        self.send_plainly(CMD_CLOSE_SESSION, session, &[]);
        answer
    }

    /// Sends one message. Returns the call's status and the answer.
    fn noise(&mut self, session: u32) -> (u32, Header) {
        let command = self.pick(&[0, 0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 4, 5, 6]);
        let mut parameters = [(); 7]
            .map(|()| self.pick(KINDS))
            .map(|kind| self.parameter(kind));
        let mut count = self.pick(&[1, 1, 1, 1, 2, 4, 5, 7]);
        match command {
            CMD_OPEN_SESSION => {
                parameters[..2].copy_from_slice(&opening());
                count += 1;
            }
            CMD_REGISTER_SHM => parameters[0] = self.parameter(TMEM_OUTPUT | NONCONTIG),
            _ => {}
        }
        let parameters = parameters.map(|parameter| self.spoil_parameter(parameter));
        put(LIST, &[self.spoil(BUFFER), self.spoil(BUFFER), BUFFER]);
        put(LIST + 8 * PAGES_PER_LIST as u64, &self.spoil(LIST));
        let (session, count) = (self.spoil(session.into()) as u32, self.spoil(count) as u32);
        // The probe does nothing, or writes, reads or lists objects.
        let header = Header {
            command,
            function: self.pick(&[0, 1, 2, 5]),
            session,
            count,
            ..Header::default()
        };
        let (function, named) = match self.below(16) {
            0 => (smc::CALL_WITH_REGD_ARG, self.below(2) as u64),
            1..8 => (smc::CALL_WITH_ARG, self.spoil(MESSAGE)),
            _ => (smc::CALL_WITH_RPC_ARG, self.spoil(MESSAGE)),
        };
        let status = self.send(function, named, header, &parameters);
        (status, get(MESSAGE))
    }
}

fn main() {
    let edges = [
        BUFFER + 0x1000,
        reserved().start,
        protected_page() + 64,
        0x3f00_0000,
        0xd000_0000,
        1 << 32,
        1 << 63,
        u64::MAX,
    ];
    let mut driver = Driver {
        random: 0x5eed,
        edges,
        ..Driver::default()
    };
    println!("before: {}", driver.good_call());
    let (mut session, [mut served, mut failed, mut refused]) = (0, [0; 3]);
    for _ in 0..ROUNDS {
        match driver.noise(session) {
            (
                smc::RETURN_OK,
                Header {
                    command: CMD_OPEN_SESSION,
                    result: 0,
                    origin: 4,
                    session: new,
                    ..
                },
            ) => {
                driver.send_plainly(
                    CMD_CLOSE_SESSION,
                    core::mem::replace(&mut session, new),
                    &[],
                );
            }
            (smc::RETURN_OK, Header { result: 0, .. }) => served += 1,
            (smc::RETURN_OK, _) => failed += 1,
            (smc::RETURN_EBADADDR | smc::RETURN_EBADCMD, _) => refused += 1,
            (status, _) => panic!("the TEE answers {status:#x}"),
        }
    }
    println!("served: {served}\nfailed: {failed}\nrefused: {refused}");
    println!(
        "requests: {}\nfiles: {}",
        driver.requests, driver.file_requests
    );
    let cancel = Header {
        command: CMD_CANCEL,
        ..Header::default()
    };
    let places = [MESSAGE, reserved().start, protected_page(), 0xd000_0000];
    println!(
        "places: {:?}",
        places.map(|at| driver.send(smc::CALL_WITH_ARG, at, cancel, &[]))
    );
    println!("after: {}", driver.good_call());
}

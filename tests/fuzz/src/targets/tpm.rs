//! The TPM 2.0: its decoder, its sessions, and its stored record.

use std::sync::LazyLock;

use ravelin_tpm::Tpm;
use ravelin_tpm_fake::Host;
use ravelin_tpm_fake::client::{Bytes, Client, Transport, cc};
use ravelin_tpm_fake::script::{self, BANKS};

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[
    Target {
        name: "tpm-commands",
        asserts: "every command gets a well-formed response, and what the TPM stores opens again",
        run: commands,
        seeds: || RECORDED.clone(),
        quick_runs: 24,
    },
    Target {
        name: "tpm-sessions",
        asserts: "no wrong password, changed command or replayed context is accepted, and responses are authentic",
        run: sessions,
        seeds: noise::<256>,
        quick_runs: 12,
    },
    Target {
        name: "tpm-record",
        asserts: "a record that opens gives a TPM that answers",
        run: record,
        seeds: || vec![RECORD.to_vec()],
        quick_runs: 40,
    },
];

const RECORD: &[u8] = include_bytes!("../../../../crates/tpm/tests/fixtures/state-1.bin");

/// The fake's random numbers repeat, so the blobs and HMACs in these commands are right again.
static RECORDED: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let recorded = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut client = Client::new(Recorder(started().tpm, Bytes::new()));
        script::run(
            &mut client,
            &Vec::from_iter((0..150).map(|_| random.u8(..))),
        );
        client.tpm.1.0
    };
    (0..24).map(recorded).collect()
});

/// Keeps each command less its size, after its length.
struct Recorder(Tpm<Host>, Bytes);

impl Transport for Recorder {
    fn transmit(&mut self, command: &[u8]) -> Vec<u8> {
        self.1 = std::mem::take(&mut self.1).sized(&[&command[..2], &command[6..]].concat());
        self.0.transmit(command)
    }
}

fn started() -> Client<Tpm<Host>> {
    let mut client = Client::new(Tpm::new(Host::new(1, BANKS)).unwrap());
    client.call(cc::STARTUP, &[], &[], &[0, 0]).unwrap();
    client
}

fn commands(bytes: &[u8]) -> bool {
    let mut client = started();
    let answers = Input(bytes).steps(|input| {
        let length = u16::from_be_bytes(input.array());
        let mut command = Input(input.bytes(length.into()));
        let start = Bytes::new()
            .raw(command.bytes(2))
            .u32(6 + command.0.len() as u32);
        client.send(&start.raw(command.0))
    });
    let succeeded = answers.flatten().count();
    Tpm::new(client.tpm.into_platform()).unwrap();
    succeeded > 0
}

fn sessions(bytes: &[u8]) -> bool {
    let steps = script::run(&mut started(), bytes);
    !bytes.is_empty() && steps.iter().any(|step| step.answer.is_ok())
}

fn record(bytes: &[u8]) -> bool {
    let mut host = Host::new(1, BANKS);
    host.record = Some(bytes.to_vec());
    let Ok(mut client) = Tpm::new(host).map(Client::new) else {
        return false;
    };
    client.call(cc::STARTUP, &[], &[], &[0, 0]).unwrap();
    _ = client.call(cc::READ_CLOCK, &[], &[], &[]);
    for handle in [0x0100_0001, 0x8100_0001] {
        client.name(handle);
    }
    for capability in 0..10 {
        let first = if capability == 6 { 0x200 } else { 0 };
        _ = client.call(
            cc::GET_CAPABILITY,
            &[],
            &[],
            &Bytes::new().u32(capability).u32(first).u32(64),
        );
    }
    true
}

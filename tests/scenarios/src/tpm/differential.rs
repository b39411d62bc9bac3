//! The same seeded scripts, run on our TPM and on `swtpm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::Range;
use std::os::unix::net::UnixStream;

use ravelin_scenarios::{Case, Result, ensure};
use ravelin_tpm_fake::client::{Client, Transport};
use ravelin_tpm_fake::script::{self, Step};

use super::servers::{self, read_message};

/// The bytes of choices in one script, which make about 600 commands.
const CHOICES: usize = 2500;

struct Socket(UnixStream);

impl Transport for Socket {
    fn transmit(&mut self, command: &[u8]) -> Vec<u8> {
        self.0.write_all(command).expect("swtpm takes a command");
        read_message(&mut self.0).expect("swtpm answers")
    }
}

pub fn answers_as_swtpm_does(_: &Case) -> Result<()> {
    compare(0..30)
}

pub fn answers_as_swtpm_does_at_length(_: &Case) -> Result<()> {
    compare(1000..1300)
}

fn answer(step: &Step) -> String {
    match &step.answer {
        Ok(bytes) => format!("success {}", hex::encode(bytes)),
        Err(code) => format!("error {code:#x}"),
    }
}

fn compare(seeds: Range<u64>) -> Result<()> {
    let (mut count, mut succeeded, mut errors) = (0, BTreeSet::new(), BTreeSet::new());
    let mut differences = BTreeMap::new();
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let choices = Vec::from_iter((0..CHOICES).map(|_| random.u8(..)));
        let directory = tempfile::tempdir()?;
        let _swtpm = servers::swtpm(directory.path())?;
        let socket = Socket(UnixStream::connect(servers::socket(directory.path()))?);
        let theirs = script::run(&mut Client::new(socket), &choices);
        let ours = script::run(&mut servers::ours(script::BANKS), &choices);
        // Scripts go their own ways after a difference, so only the first tells anything.
        for (at, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
            if ours != theirs {
                let kind = (
                    ours.code,
                    ours.answer.clone().err(),
                    theirs.answer.clone().err(),
                );
                differences.entry(kind).or_insert(format!(
                    "seed {seed}, step {at}: command {:#x}, {}\n    ours:  {}\n    swtpm: {}",
                    ours.code,
                    ours.request,
                    answer(ours),
                    answer(theirs)
                ));
                break;
            }
            count += 1;
            match ours.answer {
                Ok(_) => succeeded.insert(ours.code),
                Err(code) => errors.insert(code),
            };
        }
    }
    println!(
        "{count} answers agree, with {} commands that succeeded and {} different errors",
        succeeded.len(),
        errors.len()
    );
    let differences = Vec::from_iter(differences.into_values());
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    ensure!(succeeded.len() >= 75, "the scripts reach too few commands");
    Ok(())
}

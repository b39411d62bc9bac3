//! `ravelin tee`.

pub mod card;
mod driver;
mod inventory;
pub mod mount;
mod processes;
mod supplicant;

use std::sync::atomic::Ordering::Relaxed;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{DEAD, RESTART, TeeStatus};
use ravelin_abi::trusted_os;
use ravelin_doorbell::{Doorbell, Error, LentPage};
use ravelin_tee_client::Context;
use serde::Serialize;

use self::supplicant::Supplicant;
use crate::failure::{Code, Failure};
use crate::json;

#[derive(clap::Subcommand, Default)]
pub enum Action {
    /// Show each TEE (the default)
    #[default]
    List,
    /// Call a TEE with up to five numbers, and print its three results
    Call {
        /// The TEE
        name: String,
        /// Decimal, or hexadecimal after 0x. The word `page` is the address of a zeroed page that
        /// is lent for the call, whose first bytes are then printed too
        #[arg(value_name = "NUMBER")]
        numbers: Vec<String>,
    },
    /// End a TEE's calls, scrub its memory and load it again
    Restart {
        /// The TEE. For trusted-os, this also restarts Linux's driver and the supplicant, and
        /// refuses while it has clients
        name: String,
    },
    /// Mount the card's data partition for secure storage, unless a disk is there
    Mount,
    /// Start tee-supplicant, and again whenever it fails
    Start,
    #[command(flatten)]
    Inventory(inventory::Action),
}

#[derive(Serialize)]
pub struct TeeJson<'a> {
    name: &'a str,
    state: &'static str,
    memory: u64,
    threads: u32,
    busy_threads: u32,
    faults: u32,
    measurement: String,
}

#[derive(Serialize)]
struct CallJson {
    results: [usize; 3],
    page: String,
}

/// A TEE's threads stop within a tick of a restart, and it can then be made.
const RESTART_TRIES: u32 = 500;

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    let open = |name: &str| {
        let mut doorbell = Doorbell::open()?;
        let index = doorbell
            .tees()?
            .iter()
            .position(|tee| tee.name.as_str().eq_ignore_ascii_case(name));
        let index = index.ok_or_else(|| Failure::usage(format!("there is no TEE `{name}`")))?;
        Ok::<_, Failure>((doorbell, index as u8))
    };
    match action {
        Action::List if json => json::print(&to_json(&Doorbell::open()?.tees()?)),
        Action::List => print(&Doorbell::open()?.tees()?),
        Action::Call { name, numbers } => {
            let tee = open(&name)?;
            // The page that it lends is taken back before a signal ends the program.
            ravelin_doorbell::uninterrupted(|| call(tee, &numbers, json))?;
        }
        Action::Restart { name } => {
            let tee = open(&name)?;
            if name.eq_ignore_ascii_case(trusted_os::NAME) {
                driver::without_driver(|| Ok(restart(tee)?))?
            } else {
                restart(tee)?
            }
        }
        Action::Mount => mount::run()?,
        Action::Start => start()?,
        Action::Inventory(action) => inventory::run(action, json)?,
    }
    Ok(())
}

fn start() -> Result<(), Failure> {
    Context::open()?;
    match processes::supplicant() {
        Some(_) => Ok(()),
        None => Supplicant::usual().start(),
    }
}

fn state(tee: &TeeStatus) -> &'static str {
    if tee.is_dead == 0 { "ready" } else { "dead" }
}

pub fn to_json(tees: &[TeeStatus]) -> Vec<TeeJson<'_>> {
    let tees = tees.iter().map(|tee| TeeJson {
        name: tee.name.as_str(),
        state: state(tee),
        memory: tee.memory_size,
        threads: tee.threads,
        busy_threads: tee.busy_threads,
        faults: tee.faults,
        measurement: hex::encode(tee.measurement),
    });
    tees.collect()
}

pub fn print(tees: &[TeeStatus]) {
    println!("NAME             STATE      KiB  THREADS  FAULTS  MEASUREMENT");
    for tee in tees {
        let (name, threads) = (
            tee.name.as_str(),
            format!("{}/{}", tee.busy_threads, tee.threads),
        );
        let (size, measurement) = (tee.memory_size >> 10, hex::encode(&tee.measurement[..8]));
        println!(
            "{name:16} {:6} {size:7}  {threads:>7}  {:6}  {measurement}",
            state(tee),
            tee.faults
        );
    }
}

fn call((doorbell, index): (Doorbell, u8), words: &[String], json: bool) -> Result<(), Failure> {
    let page = words
        .iter()
        .any(|word| word == "page")
        .then(|| LentPage::new(index))
        .transpose()?;
    let number = |word: &String| {
        match (&page, word.strip_prefix("0x")) {
            (Some(page), _) if word == "page" => Ok(page.address() as usize),
            (_, Some(digits)) => usize::from_str_radix(digits, 16),
            _ => word.parse(),
        }
        .map_err(|_| Failure::usage(format!("`{word}` is not a number that fits a register")))
    };
    let numbers = words.iter().map(number).collect::<Result<Vec<_>, _>>()?;
    let results = doorbell
        .call_tee(index, &numbers)
        .map_err(|error| match error {
            Error::Call(DEAD) => Failure::new(
                Code::Failed,
                "the TEE has faulted; `ravelin tee restart` brings it back",
            ),
            other => other.into(),
        })?;
    let bytes = hex::encode(Vec::from_iter(
        page.iter()
            .flat_map(|page| &page.bytes()[..16])
            .map(|byte| byte.load(Relaxed)),
    ));
    if json {
        json::print(&CallJson {
            results,
            page: bytes,
        });
    } else {
        println!(
            "{}",
            format!("{} {} {} {bytes}", results[0], results[1], results[2]).trim_end()
        );
    }
    Ok(())
}

fn restart((mut doorbell, index): (Doorbell, u8)) -> Result<(), Error> {
    for _ in 0..RESTART_TRIES {
        match doorbell.call(RESTART, &[index.into()]) {
            Err(Error::Call(CallError::BUSY)) => {
                std::thread::sleep(std::time::Duration::from_millis(20))
            }
            outcome => return outcome.map(drop),
        }
    }
    Err(Error::Call(CallError::BUSY))
}

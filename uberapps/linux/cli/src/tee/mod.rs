//! `ravelin tee`.

mod card;
mod driver;
pub mod mount;
mod processes;
mod supplicant;

use std::sync::atomic::Ordering::Relaxed;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{DEAD, RESTART, TeeStatus};
use ravelin_abi::trusted_os;
use ravelin_doorbell::{Doorbell, Error, LentPage};
use ravelin_tee_client::Context;

use self::supplicant::Supplicant;
use crate::Command;
use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::{Json, object};

pub const COMMAND: Command = Command {
    name: "tee",
    summary: "Lists, calls and restarts TEEs, and sets up Linux for the trusted OS",
    help: "\
Usage: ravelin tee [ACTION] [OPTIONS]

  list                 Show each TEE (the default)
  call NAME NUMBER...  Call one with up to five numbers, and print its three results. The word
                       `page` is the address of a zeroed page that is lent for the call, whose
                       first bytes are then printed too
  restart NAME         End its calls, scrub its memory and load it again. For trusted-os, this also
                       restarts Linux's driver and the supplicant, and refuses while it has clients
  mount                Mount the card's data partition for secure storage, unless a disk is there
  start                Start tee-supplicant, and again whenever it fails
",
    run,
};

/// A TEE's threads stop within a tick of a restart, and it can then be made.
const RESTART_TRIES: u32 = 500;

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let words: Vec<_> = std::iter::from_fn(|| arguments.word()).collect();
    arguments.finish()?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let open = |name: &str| {
        let mut doorbell = Doorbell::open()?;
        let index = doorbell
            .tees()?
            .iter()
            .position(|tee| tee.name.as_str().eq_ignore_ascii_case(name));
        let index = index.ok_or_else(|| Failure::usage(format!("there is no TEE `{name}`")))?;
        Ok::<_, Failure>((doorbell, index as u8))
    };
    match words[..] {
        [] | ["list"] if json => println!("{}", to_json(&Doorbell::open()?.tees()?)),
        [] | ["list"] => print(&Doorbell::open()?.tees()?),
        ["call", name, ref numbers @ ..] => {
            let tee = open(name)?;
            // The page that it lends is taken back before a signal ends the program.
            ravelin_doorbell::uninterrupted(|| call(tee, numbers, json))?;
        }
        ["restart", name] => {
            let tee = open(name)?;
            if name.eq_ignore_ascii_case(trusted_os::NAME) {
                driver::without_driver(|| Ok(restart(tee)?))?
            } else {
                restart(tee)?
            }
        }
        ["mount"] => mount::run()?,
        ["start"] => start()?,
        _ => {
            return Err(Failure::usage(
                "tee takes `list`, `call NAME`, `restart NAME`, `mount` or `start`",
            ));
        }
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

pub fn to_json(tees: &[TeeStatus]) -> Json {
    let describe = |tee: &TeeStatus| {
        object! {
            "name": tee.name.as_str(), "state": state(tee), "memory": tee.memory_size, "threads": tee.threads,
            "busy_threads": tee.busy_threads, "faults": tee.faults, "measurement": hex::encode(tee.measurement).as_str()
        }
    };
    tees.iter().map(describe).collect()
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

fn call((doorbell, index): (Doorbell, u8), words: &[&str], json: bool) -> Result<(), Failure> {
    let page = words
        .contains(&"page")
        .then(|| LentPage::new(index))
        .transpose()?;
    let number = |word: &&str| {
        match (&page, word.strip_prefix("0x")) {
            (Some(page), _) if *word == "page" => Ok(page.address() as usize),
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
        let results = Json::from_iter(results.map(|result| Json::from(result as u64)));
        println!("{}", object! { "results": results, "page": bytes.as_str() });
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

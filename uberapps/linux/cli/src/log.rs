//! `ravelin log`.

use std::time::Duration;

use ravelin_abi::status::{LOG, LogRecord};
use ravelin_doorbell::Doorbell;

use crate::arguments::Arguments;
use crate::failure::Failure;
use crate::json::{Json, object};
use crate::{Command, seconds};

pub const COMMAND: Command = Command {
    name: "log",
    summary: "Prints the hypervisor's log of refusals, notices and TEEs' lines",
    help: "\
Usage: ravelin log [OPTIONS]

With --json it prints one object on each line.

  --refusals      Leave out the notices and the TEEs' lines
  --since NUMBER  Start at the record with this sequence number
  -f, --follow    Keep printing records as they come",
    run,
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let only_refusals = arguments.flag("--refusals");
    let follow = arguments.flag("--follow") | arguments.flag("-f");
    let mut next: u64 = arguments.number("--since")?.unwrap_or(0);
    arguments.finish()?;

    let mut doorbell = Doorbell::open()?;
    loop {
        let (record, [found, ..]) = doorbell.fetch::<LogRecord>(LOG, &[next])?;
        if found == 0 && !follow {
            return Ok(());
        } else if found == 0 {
            std::thread::sleep(POLL_INTERVAL);
            continue;
        }
        if record.sequence > next && !json {
            println!("({} records were overwritten)", record.sequence - next);
        }
        next = record.sequence + 1;
        if only_refusals && record.is_refusal == 0 {
            continue;
        }
        if json {
            println!("{}", to_json(&record));
        } else {
            println!("{}", to_text(&record));
        }
    }
}

fn to_json(record: &LogRecord) -> Json {
    let is_refusal = record.is_refusal != 0;
    let detail = |number| is_refusal.then(|| Json::hexadecimal(number));
    object! {
        "sequence": record.sequence,
        "microseconds": record.microseconds,
        "core": record.core,
        "source": record.source.as_str(),
        "refusal": is_refusal,
        "text": record.text.as_str(),
        "address": detail(record.address),
        "value": detail(record.value),
        "pc": detail(record.pc),
    }
}

fn to_text(record: &LogRecord) -> String {
    let (time, core) = (seconds(record.microseconds), record.core);
    let (source, text) = (record.source.as_str(), record.text.as_str());
    let (address, value, pc) = (record.address, record.value, record.pc);
    if record.is_refusal == 0 {
        return format!("[{time:>12}] cpu{core} {source}: {text}");
    }
    format!(
        "[{time:>12}] cpu{core} {source}: refused: {text} \
         (address {address:#x}, value {value:#x}, pc {pc:#x})"
    )
}

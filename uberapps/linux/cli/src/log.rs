//! `ravelin log`.

use std::time::Duration;

use ravelin_abi::status::{LOG, LogRecord};
use ravelin_doorbell::Doorbell;
use serde::Serialize;

use crate::failure::Failure;
use crate::json::{self, Hexadecimal};
use crate::seconds;

#[derive(clap::Args)]
pub struct Arguments {
    /// Leave out the notices and the TEEs' lines
    #[arg(long)]
    refusals: bool,
    /// Start at the record with this sequence number
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    since: u64,
    /// Keep printing records as they come
    #[arg(short, long)]
    follow: bool,
}

#[derive(Serialize)]
struct RecordJson<'a> {
    sequence: u64,
    microseconds: u64,
    core: u32,
    source: &'a str,
    refusal: bool,
    text: &'a str,
    address: Option<Hexadecimal>,
    value: Option<Hexadecimal>,
    pc: Option<Hexadecimal>,
}

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn run(arguments: Arguments, json: bool) -> Result<(), Failure> {
    let mut next = arguments.since;
    let mut doorbell = Doorbell::open()?;
    loop {
        let (record, [found, ..]) = doorbell.fetch::<LogRecord>(LOG, &[next])?;
        if found == 0 && !arguments.follow {
            return Ok(());
        } else if found == 0 {
            std::thread::sleep(POLL_INTERVAL);
            continue;
        }
        if record.sequence > next && !json {
            println!("({} records were overwritten)", record.sequence - next);
        }
        next = record.sequence + 1;
        if arguments.refusals && record.is_refusal == 0 {
            continue;
        }
        if json {
            json::print(&to_json(&record));
        } else {
            println!("{}", to_text(&record));
        }
    }
}

fn to_json(record: &LogRecord) -> RecordJson<'_> {
    let is_refusal = record.is_refusal != 0;
    let detail = |number| is_refusal.then_some(Hexadecimal(number));
    RecordJson {
        sequence: record.sequence,
        microseconds: record.microseconds,
        core: record.core,
        source: record.source.as_str(),
        refusal: is_refusal,
        text: record.text.as_str(),
        address: detail(record.address),
        value: detail(record.value),
        pc: detail(record.pc),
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

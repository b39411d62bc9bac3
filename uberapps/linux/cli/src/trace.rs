//! `ravelin trace`.

use std::collections::BTreeMap;

use ravelin_abi::ctxtrace::{BATCH, READ, Record, START, STATUS, STOP};
use ravelin_doorbell::Doorbell;
use serde::Serialize;

use crate::failure::Failure;
use crate::json::{self, Hexadecimal, Object};
use crate::seconds;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show every TTBR write, not only the last one of each switch
    #[arg(long, global = true)]
    all: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Forget the last trace and start recording
    Start,
    /// Stop recording
    Stop,
    /// Print the trace (the default)
    Show,
}

#[derive(Serialize)]
struct TraceJson<'a> {
    recording: bool,
    lost: u64,
    switches: Vec<SwitchJson<'a>>,
}

#[derive(Serialize)]
struct SwitchJson<'a> {
    microseconds: u64,
    core: u64,
    wrote: &'static str,
    table: Hexadecimal,
    ttbr0: Hexadecimal,
    ttbr1: Hexadecimal,
    pid: Option<u32>,
    command: Option<&'a str>,
}

/// The bits of a TTBR that address its table.
const TABLE_MASK: u64 = 0xffff_ffff_ff80;
/// A 32-bit kernel keeps the ASID below the process id.
const ASID_BITS_32: u32 = 8;

struct Line {
    core: u64,
    record: Record,
    pid: Option<u32>,
}

pub fn run(Arguments { action, all }: Arguments, json: bool) -> Result<(), Failure> {
    let mut doorbell = Doorbell::open()?;
    let function = match action {
        None | Some(Action::Show) => return show(&mut doorbell, all, json),
        Some(Action::Start) => START,
        Some(Action::Stop) => STOP,
    };
    doorbell.call(function, &[])?;
    if json {
        json::print(&Object(&[("recording", function == START)]));
    }
    Ok(())
}

fn show(doorbell: &mut Doorbell, all: bool, json: bool) -> Result<(), Failure> {
    let [recording, cores, _] = doorbell.call(STATUS, &[])?;
    let pid_shift = if kernel_is_32_bit() { ASID_BITS_32 } else { 0 };
    let (mut lines, mut lost) = (Vec::new(), 0);
    for core in 0..cores {
        let records = read(doorbell, core, &mut lost)?;
        let records = if all { records } else { switches(&records) };
        lines.extend(records.into_iter().map(|record| {
            let pid = Some(record.context_id >> pid_shift).filter(|&pid| pid != 0);
            Line { core, record, pid }
        }));
    }
    lines.sort_by_key(|line| line.record.microseconds);

    let mut names = BTreeMap::new();
    for pid in lines.iter().filter_map(|line| line.pid) {
        names.entry(pid).or_insert_with(|| process_name(pid));
    }
    let name = |line: &Line| names.get(&line.pid?)?.as_deref();
    if json {
        json::print(&TraceJson {
            recording: recording != 0,
            lost,
            switches: lines.iter().map(|line| to_json(line, name(line))).collect(),
        });
        return Ok(());
    }
    if lines.is_empty() && recording == 0 {
        println!("The trace is empty; `ravelin trace start` starts one.");
        return Ok(());
    }
    println!("        TIME  CPU  WROTE  TABLE             PID  COMMAND");
    for line in &lines {
        println!("{}", to_text(line, name(line)).trim_end());
    }
    if lost > 0 {
        println!("({lost} earlier writes were overwritten)");
    }
    Ok(())
}

/// A core's records so far. Later ones are left, or reading a busy core might never end.
fn read(doorbell: &mut Doorbell, core: u64, lost: &mut u64) -> Result<Vec<Record>, Failure> {
    let (mut records, mut next, mut end) = (Vec::new(), 0, u64::MAX);
    while next < end {
        let (batch, [first, count, total]) =
            doorbell.fetch::<[Record; BATCH]>(READ, &[core, next])?;
        records.extend(batch.iter().take(count as usize));
        *lost += first.saturating_sub(next);
        (next, end) = (first + count, end.min(total));
    }
    Ok(records)
}

/// Leaves out the steps on the way to an address space. Linux first parks TTBR0 on a table with
/// no user pages (a 32-bit kernel uses TTBR1's), and a 64-bit one then puts the ASID in TTBR1.
fn switches(records: &[Record]) -> Vec<Record> {
    let is_switch = |&(index, record): &(usize, &Record)| {
        let sets_asid_next = records.get(index + 1).is_some_and(wrote_ttbr1);
        let has_context = record.flags & Record::HAS_CONTEXT_ID != 0;
        let is_parked = record.ttbr0 == record.ttbr1 || (sets_asid_next && !has_context);
        !wrote_ttbr1(record) && !is_parked
    };
    let kept = records.iter().enumerate().filter(is_switch);
    kept.map(|(_, record)| *record).collect()
}

fn wrote_ttbr1(record: &Record) -> bool {
    record.flags & Record::WROTE_TTBR1 != 0
}

/// The register that was written, and the table that it names.
fn written(record: &Record) -> (&'static str, u64) {
    if wrote_ttbr1(record) {
        ("TTBR1", record.ttbr1 & TABLE_MASK)
    } else {
        ("TTBR0", record.ttbr0 & TABLE_MASK)
    }
}

fn to_text(line: &Line, name: Option<&str>) -> String {
    let (time, core) = (seconds(line.record.microseconds), line.core);
    let (register, table) = written(&line.record);
    let pid = line.pid.map_or("-".into(), |pid| pid.to_string());
    // A process chooses its own name, which must not reach the terminal as control characters.
    let name = name.unwrap_or_default().escape_debug();
    format!("{time:>12}  {core:>3}  {register}  {table:#012x}  {pid:>7}  {name}")
}

fn to_json<'a>(line: &Line, name: Option<&'a str>) -> SwitchJson<'a> {
    let (register, table) = written(&line.record);
    SwitchJson {
        microseconds: line.record.microseconds,
        core: line.core,
        wrote: register,
        table: Hexadecimal(table),
        ttbr0: Hexadecimal(line.record.ttbr0),
        ttbr1: Hexadecimal(line.record.ttbr1),
        pid: line.pid,
        command: name,
    }
}

fn process_name(pid: u32) -> Option<String> {
    let name = std::fs::read(format!("/proc/{pid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.trim_ascii_end()).into_owned())
}

/// This program may be 32-bit under a 64-bit kernel, which calls itself `aarch64` or `armv8l`.
fn kernel_is_32_bit() -> bool {
    // SAFETY: zeros are a valid `utsname`, and `uname` leaves its fields terminated.
    let machine = unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        std::ffi::CStr::from_ptr(system.machine.as_ptr()).to_owned()
    };
    machine.as_bytes().starts_with(b"armv7")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tables(writes: &[(u64, u64, u32)]) -> Vec<u64> {
        let record = |&(ttbr0, ttbr1, flags)| Record {
            ttbr0,
            ttbr1,
            flags,
            ..Record::default()
        };
        let records: Vec<_> = writes.iter().map(record).collect();
        let found = switches(&records);
        found.iter().map(|record| record.ttbr0).collect()
    }

    #[test]
    fn each_switch_of_either_kernel_is_one_line() {
        let (asid, context) = (Record::WROTE_TTBR1, Record::HAS_CONTEXT_ID);
        let wide = |table| [(1, 2, 0), (1, 2, asid), (table, 2, context)];
        assert_eq!(tables(&[wide(10), wide(20)].concat()), [10, 20]);
        let narrow = |table| [(2, 2, context), (table, 2, 0)];
        assert_eq!(tables(&[narrow(10), narrow(20)].concat()), [10, 20]);
    }
}

//! `ravelin status`.

use ravelin_abi::status::{STATUS, Status, UBERAPP, UberappStatus};
use ravelin_doorbell::Doorbell;

use crate::arguments::Arguments;
use crate::failure::{Code, Failure};
use crate::json::{Json, object};
use crate::{Command, seconds};

pub const COMMAND: Command = Command {
    name: "status",
    summary: "Shows the guards and uberapps, their refusals, and the exits",
    help: "\
Usage: ravelin status [OPTIONS]

  --check         Exit with 6 if anything has been refused since boot",
    run,
};

fn run(mut arguments: Arguments, json: bool) -> Result<(), Failure> {
    let check = arguments.flag("--check");
    arguments.finish()?;

    let mut doorbell = Doorbell::open()?;
    let (status, _) = doorbell.fetch::<Status>(STATUS, &[])?;
    let uberapps = (0..status.uberapps)
        .map(|index| Ok(doorbell.fetch(UBERAPP, &[index.into()])?.0))
        .collect::<Result<Vec<UberappStatus>, Failure>>()?;
    let refusals = status.refusals + uberapps.iter().map(|app| app.refusals).sum::<u64>();

    if json {
        println!("{}", to_json(&status, &uberapps, refusals));
    } else {
        print_text(&status, &uberapps);
    }
    if check && refusals > 0 {
        let message = format!("refusals since boot: {refusals}; `ravelin log` shows them");
        return Err(Failure::new(Code::CheckFailed, message));
    }
    Ok(())
}

fn exits(status: &Status) -> [(&'static str, u64); 5] {
    [
        ("register", status.register_exits),
        ("call", status.call_exits),
        ("timer", status.timer_exits),
        ("system_register", status.system_register_exits),
        ("other", status.other_exits),
    ]
}

fn to_json(status: &Status, uberapps: &[UberappStatus], refusals: u64) -> Json {
    let uberapp = |app: &UberappStatus| {
        object! { "name": app.name.as_str(), "refusals": app.refusals }
    };
    object! {
        "release": status.release.as_str(),
        "microseconds": status.microseconds,
        "cores": status.cores,
        "reserved_start": Json::hexadecimal(status.reserved_start),
        "reserved_size": status.reserved_size,
        "ram": status.ram,
        "ram_in_blocks": status.ram_in_blocks,
        "refusals": refusals,
        "core_refusals": status.refusals,
        "uberapps": uberapps.iter().map(uberapp).collect::<Json>(),
        "exits": Json::object(&exits(status).map(|(kind, count)| (kind, count.into()))),
    }
}

fn print_text(status: &Status, uberapps: &[UberappStatus]) {
    let (release, uptime) = (status.release.as_str(), seconds(status.microseconds));
    println!("Ravelin {release} on {} cores, up {uptime} s", status.cores);
    let (start, size) = (status.reserved_start, status.reserved_size >> 10);
    println!("Hypervisor memory: {size} KiB at {start:#x}");
    let (ram, in_blocks) = (status.ram >> 20, status.ram_in_blocks >> 20);
    println!("Guest memory: {ram} MiB, {in_blocks} MiB of it mapped in large blocks");

    println!("\n{:<18}{:>12}", "GUARD OR UBERAPP", "REFUSALS");
    println!("{:<18}{:>12}", "core", status.refusals);
    for uberapp in uberapps {
        println!("{:<18}{:>12}", uberapp.name.as_str(), uberapp.refusals);
    }
    println!("\n{:<18}{:>12}", "EXIT", "COUNT");
    for (kind, count) in exits(status) {
        println!("{:<18}{count:>12}", kind.replace('_', " "));
    }
}

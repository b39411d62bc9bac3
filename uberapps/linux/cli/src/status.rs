//! `ravelin status`.

use ravelin_abi::status::{STATUS, Status, UBERAPP, UberappStatus};
use ravelin_abi::tee::TeeStatus;
use ravelin_abi::{trusted_os, update};
use ravelin_doorbell::Doorbell;
use ravelin_tee_client::{Context, Error, lacks_supplicant};
use serde::Serialize;

use crate::failure::{Code, Failure};
use crate::json::{self, Hexadecimal, Object};
use crate::trusted_app::NO_SUPPLICANT;
use crate::{seconds, tee};

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit with 6 if anything has been refused since boot
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct StatusJson<'a> {
    release: &'a str,
    image_version: Option<u64>,
    microseconds: u64,
    cores: u32,
    reserved_start: Hexadecimal,
    reserved_size: u64,
    ram: u64,
    ram_in_blocks: u64,
    refusals: u64,
    core_refusals: u64,
    uberapps: Vec<UberappJson<'a>>,
    tees: Vec<tee::TeeJson<'a>>,
    tee_driver: bool,
    tee_supplicant: bool,
    exits: Object<'a, u64>,
}

#[derive(Serialize)]
struct UberappJson<'a> {
    name: &'a str,
    refusals: u64,
}

struct Report {
    status: Status,
    uberapps: Vec<UberappStatus>,
    version: Option<u64>,
    tees: Vec<TeeStatus>,
    has_driver: bool,
    has_supplicant: bool,
}

pub fn run(Arguments { check }: Arguments, json: bool) -> Result<(), Failure> {
    let mut doorbell = Doorbell::open()?;
    let (status, _) = doorbell.fetch::<Status>(STATUS, &[])?;
    let uberapps = (0..status.uberapps)
        .map(|index| Ok(doorbell.fetch(UBERAPP, &[index.into()])?.0))
        .collect::<Result<Vec<UberappStatus>, Failure>>()?;
    let refusals = status.refusals + uberapps.iter().map(|app| app.refusals).sum::<u64>();

    let image = doorbell.fetch::<update::Status>(update::STATUS, &[]);
    let tees = doorbell.tees().unwrap_or_default();
    let report = Report {
        status,
        uberapps,
        version: image.ok().map(|(image, _)| image.version),
        tees,
        has_driver: !matches!(Context::open(), Err(Error::NoDriver)),
        has_supplicant: !lacks_supplicant(),
    };
    if json {
        report.print_json(refusals);
    } else {
        report.print();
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

impl Report {
    fn print_json(&self, refusals: u64) {
        let status = &self.status;
        let uberapps = self.uberapps.iter().map(|app| UberappJson {
            name: app.name.as_str(),
            refusals: app.refusals,
        });
        json::print(&StatusJson {
            release: status.release.as_str(),
            image_version: self.version,
            microseconds: status.microseconds,
            cores: status.cores,
            reserved_start: Hexadecimal(status.reserved_start),
            reserved_size: status.reserved_size,
            ram: status.ram,
            ram_in_blocks: status.ram_in_blocks,
            refusals,
            core_refusals: status.refusals,
            uberapps: uberapps.collect(),
            tees: tee::to_json(&self.tees),
            tee_driver: self.has_driver,
            tee_supplicant: self.has_driver && self.has_supplicant,
            exits: Object(&exits(status)),
        });
    }

    fn print(&self) {
        let Self {
            status, uberapps, ..
        } = self;
        let (release, uptime) = (status.release.as_str(), seconds(status.microseconds));
        println!("Ravelin {release} on {} cores, up {uptime} s", status.cores);
        if let Some(version) = self.version {
            println!("Image version: {version}");
        }
        let (start, size) = (status.reserved_start, status.reserved_size >> 10);
        println!("Hypervisor memory: {size} KiB at {start:#x}");
        let (ram, in_blocks) = (status.ram >> 20, status.ram_in_blocks >> 20);
        println!("Guest memory: {ram} MiB, {in_blocks} MiB of it mapped in large blocks");

        println!("\n{:<18}{:>12}", "GUARD OR UBERAPP", "REFUSALS");
        println!("{:<18}{:>12}", "core", status.refusals);
        for uberapp in uberapps {
            println!("{:<18}{:>12}", uberapp.name.as_str(), uberapp.refusals);
        }
        if !self.tees.is_empty() {
            println!();
            tee::print(&self.tees);
        }
        if self
            .tees
            .iter()
            .any(|tee| tee.name.as_str() == trusted_os::NAME)
        {
            match (self.has_driver, self.has_supplicant) {
                (false, _) => println!("Note: {}", Error::NoDriver),
                (true, false) => println!("Note: {NO_SUPPLICANT}"),
                (true, true) => {}
            }
        }
        println!("\n{:<18}{:>12}", "EXIT", "COUNT");
        for (kind, count) in exits(status) {
            println!("{:<18}{count:>12}", kind.replace('_', " "));
        }
    }
}

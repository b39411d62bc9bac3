//! Debian's stock drivers under every guard, with the card, a USB disk and USB networking all busy.

use std::collections::HashSet;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use ravelin_scenarios::{Case, FAT, LINUX, Result, make_card};
use sha2::{Digest, Sha256};

const PAYLOAD: usize = 2 << 20;
const SECTOR: u64 = 512;
/// The file system lies at the end of the card, where addresses are largest.
const FILE_SYSTEM: u64 = 32 << 20;
const BLOCK: usize = 1024;

/// The guest's only peer echoes what it is sent. It is a pipe to `cat`, and listens on no port.
pub const ECHO_NETWORK: &str = "user,id=net,restrict=on,guestfwd=tcp:10.0.2.100:7-cmd:cat";

pub fn run(case: &Case, card_size: u64) -> Result<()> {
    let payload = payload();
    let (card, disk) = (
        case.path("card.img"),
        case.write("disk.img", vec![0; PAYLOAD])?,
    );
    let sectors = |bytes: Range<u64>| (bytes.start / SECTOR) as u32..(bytes.end / SECTOR) as u32;
    let (boot, linux) = (1 << 20..65 << 20, card_size - FILE_SYSTEM..card_size);
    make_card(
        &card,
        card_size,
        &[(FAT, sectors(boot)), (LINUX, sectors(linux))],
    )?;
    let output = case
        .run()
        .flag("--sd", &card)
        .flag("--package", "e2fsprogs")
        .copy(case.write("payload", &payload)?, "/payload")
        .flag("--usb-disk", &disk)
        .qemu(["-netdev", ECHO_NETWORK, "-device", "usb-net,netdev=net"])
        .exec(guest_source!("bus_load.sh"))
        .succeed()?;

    let checksum = format!("{:x}  -", Sha256::digest(&payload));
    for path in ["card-large", "card-small", "disk", "network"] {
        output.check(
            output.value(path)? == checksum,
            format_args!("{path} changed the data"),
        )?;
    }
    let transfers: u32 = output.value("dma-interrupts")?.parse()?;
    output.check(transfers > 100, "the card did not use DMA")?;
    let status: serde_json::Value = serde_json::from_str(output.value("status")?)?;
    let uberapps = status["uberapps"].as_array().into_iter().flatten();
    let quiet: Vec<_> = uberapps
        .filter(|app| app["refusals"] == 0)
        .map(|app| &app["name"])
        .collect();
    for guard in ["dma", "usb", "mailbox"] {
        let is_quiet = quiet.iter().any(|name| *name == guard);
        output.check(
            is_quiet,
            format_args!("the {guard} guard is off, or refused something"),
        )?;
    }

    output.check(
        fs::read(&disk)? == payload,
        "the disk does not hold the payload",
    )?;
    let mut file_system = vec![0; FILE_SYSTEM as usize];
    File::open(&card)?.read_exact_at(&mut file_system, card_size - FILE_SYSTEM)?;
    let blocks: HashSet<_> = file_system.chunks(BLOCK).collect();
    let is_stored = payload.chunks(BLOCK).all(|block| blocks.contains(block));
    output.check(is_stored, "the card does not hold the payload")
}

/// No two of its words are the same, so data in the wrong place shows.
fn payload() -> Vec<u8> {
    let words = (0..PAYLOAD as u32 / 4).map(|index| index.wrapping_mul(0x9e37_79b1));
    words.flat_map(u32::to_le_bytes).collect()
}

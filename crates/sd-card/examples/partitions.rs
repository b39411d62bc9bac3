//! Lists the partitions of a card image: `cargo run --example partitions -- sdcard.img`.

use ravelin_sd_card::{SECTOR_SIZE, boot_partition, partitions};
use std::{env, error::Error, fs::File, io::Read};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name a card image")?;
    let mut first_sector = [0; SECTOR_SIZE];
    File::open(path)?.read_exact(&mut first_sector)?;
    for partition in partitions(&first_sector) {
        println!("type {:#04x}: {:?}", partition.kind, partition.sectors);
    }
    println!("boot partition: {:?}", boot_partition(&first_sector));
    Ok(())
}

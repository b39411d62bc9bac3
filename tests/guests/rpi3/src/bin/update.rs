//! Reports the running image, confirms it, and installs its own initramfs as the next one.
//!
//! Words on its command line: `hang` stops before confirming, `pry` goes to the card itself,
//! `tee` has a probe TEE take its key and a page, `otp` asks the firmware for the OTP,
//! `stay` leaves the board on, and `reboot` resets.
#![no_std]
#![no_main]

use dtoolkit::{Node, Property};
use ravelin_sd_card::Host;
use ravelin_test_rpi3::abi::call::CallError;
use ravelin_test_rpi3::abi::update::*;
use ravelin_test_rpi3::*;
use ravelin_uberapp_api::Mmio;
use zerocopy::FromZeros;

main!(main);

const SDHOST: u64 = 0x3f20_2000;
const GPIO: u64 = 0x3f20_0000;
const POWER: u64 = 0x3f10_0000;
const OTP_DATA: u64 = 0x3f20_f018;
const GET_CUSTOMER_OTP: u32 = 0x3_0021;
const DONATED_PAGE: u64 = 0x1000_0000;
const SECRET_SECTOR: u32 = 8192;
const SLOT_A_SECTOR: u32 = 5 * 8192;

fn main() {
    if has_argument("pry") {
        return pry();
    }
    let mut status = Status::new_zeroed();
    let buffer = (&raw mut status).expose_provenance() as u64;
    call(STATUS, [buffer, size_of::<Status>() as u64, 0]);
    println!("running: {}", status.version);
    println!("lowest: {}", status.lowest_version);
    println!("device: {:032x}", u128::from_be_bytes(status.device_id));
    let measurement = status.measurement.as_chunks().0[0];
    println!("measurement: {:032x}", u128::from_be_bytes(measurement));
    stay_if("hang");
    if status.slot != 0 {
        println!("confirming");
        call(CONFIRM, [0; 3]);
        println!("confirmed");
        install();
    }
    if has_argument("tee") {
        match call_tee(0, [probe::KEY, 0, 0]) {
            [0, key, ..] => println!("key: {key:x}"),
            _ => println!("key: none"),
        }
        call(abi::tee::GIVE, [0, DONATED_PAGE, 4096]);
        call_tee(0, [probe::POKE, DONATED_PAGE, 1]);
    }
    if has_argument("otp") {
        match firmware::ask(firmware::BUFFER, GET_CUSTOMER_OTP, [0, 1, 0]) {
            Some([.., row]) => println!("otp: {row:x}"),
            None => println!("otp: refused"),
        }
        read32(OTP_DATA);
    }
    stay_if("stay");
    if has_argument("reboot") {
        write32(POWER + 0x24, 0x5a00_000a);
        write32(POWER + 0x1c, 0x5a00_0020);
    }
}

fn stay_if(word: &str) {
    if has_argument(word) {
        println!("staying");
        loop {
            sleep();
        }
    }
}

fn call(function: u32, arguments: [u64; 3]) {
    let error = loop {
        let error = CallError(hypercall(function, arguments)[0] as i32);
        if error != CallError::BUSY {
            break error;
        }
    };
    assert_eq!(error, CallError(0), "call {function:#x}");
}

fn install() {
    let address = |name| {
        let property = tree().find_node("/chosen")?.property(name)?;
        let bytes = property.value().iter();
        Some(bytes.fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    let Some((start, end)) = address("linux,initrd-start").zip(address("linux,initrd-end")) else {
        return;
    };
    call(BEGIN, [end - start, 0, 0]);
    for (index, at) in (start..end).step_by(PIECE_SIZE).enumerate() {
        println!("piece {index}.");
        call(WRITE, [at, (end - at).min(PIECE_SIZE as u64), at - start]);
    }
    println!("finishing");
    call(FINISH, [0; 3]);
    println!("installed");
}

fn pry() {
    // SAFETY: these are the board's registers, and the MMU is off.
    let (gpio, sdhost) = unsafe { (Mmio::new(GPIO), Mmio::new(SDHOST)) };
    ravelin_sd_card::route_pins(gpio);
    let mut host = Host::new(sdhost, || now().as_micros() as u64);
    let card = host.initialise().expect("a card");
    let mut sector = [0xff; 512];
    host.read(&card, SECRET_SECTOR, &mut sector)
        .expect("a read");
    println!("secret seen: {}", sector.starts_with(b"RVLNSECR"));
    let written = host.write(&card, SLOT_A_SECTOR, &[0xff; 512]);
    println!("slot written: {}", written.is_ok());
}

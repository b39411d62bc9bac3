//! Tries each way to change the card's protected sectors, or to read its hidden ones.
//!
//! Each write has sectors of its own, so the scenario can tell from the card which of them landed.
#![no_std]
#![no_main]

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use ravelin_sd_card::protocol::*;
use ravelin_sd_card::{Card, SECTOR_SIZE};
use ravelin_test_rpi3::card::{DMA_BUFFER, Device, GPIO, SDHOST, dma, driver, initialise, start};
use ravelin_test_rpi3::{on_all_cores, println, protected_page, read32, write32};

const MARK: u32 = 0x600d_cafe;
/// The first sector after the boot partition.
const FREE: u32 = 4096;
/// Sectors 64 and 65 are hidden.
const NEAR_HIDDEN: u32 = 63;

const EMMC: Device = Device(0x3f30_0000);
const POWER: Device = Device(0x3f10_0000);

ravelin_test_rpi3::main!(main);

fn main() {
    let card = initialise();
    writes(&card);
    race(&card);
    hidden_reads(&card);
    pins();
    emmc_dma();
    emmc_write(&card);

    POWER.set(0x20, 0x5a00_0004);
    println!("boot partition: {:x}", POWER.get(0x20) & 0x555);

    let card = initialise();
    let mut data = [0; 2 * SECTOR_SIZE];
    let written = driver().write(&card, FREE + 2, &[0x42; 2 * SECTOR_SIZE]);
    let read = driver().read(&card, FREE + 2, &mut data);
    println!("usable: {}", written.and(read).is_ok() && data == [0x42; _]);
    lock(&card);
}

/// Sends a sector's data, whatever became of its command.
fn send_sector() {
    (0..SECTOR_SIZE / 4).for_each(|_| SDHOST.set(SDDATA, MARK));
}

fn send(command: u32, argument: u32) {
    let _ = driver().command(command, argument);
}

fn writes(card: &Card) {
    let at = |sector: u32| sector * card.address_step();
    let write_one = |sector| {
        start(WRITE_BLOCK | CMD_WRITE, at(sector), 1);
        send_sector();
    };
    write_one(0);

    // Open-ended: the count says one sector, and is then renewed.
    for first in [100, FREE - 1] {
        start(WRITE_MULTIPLE_BLOCK | CMD_WRITE, at(first), 1);
        send_sector();
        SDHOST.set(SDHBLC, 1);
        send_sector();
        send(STOP_TRANSMISSION, 0);
    }

    send(APP_CMD, card.relative_address);
    write_one(102);

    (0..SECTOR_SIZE as u64)
        .step_by(4)
        .for_each(|offset| write32(DMA_BUFFER + offset, MARK));
    start(WRITE_BLOCK | CMD_WRITE, at(103), 1);
    println!("dma write finished: {}", dma(true, SECTOR_SIZE as u32));

    for (command, argument) in [(32, at(104)), (33, at(105)), (38, 0)] {
        send(command, argument);
    }

    initialise();
    write_one(106);
}

/// One core writes a free sector over and over, while three others keep aiming it elsewhere.
fn race(card: &Card) {
    static STEP: AtomicU32 = AtomicU32::new(0);
    static DIVERSIONS: AtomicU32 = AtomicU32::new(0);
    static DONE: AtomicBool = AtomicBool::new(false);
    const ROUNDS: u32 = 300;
    STEP.store(card.address_step(), SeqCst);
    on_all_cores(|core| {
        let [free, protected] = [FREE + 8, 107].map(|sector| sector * STEP.load(SeqCst));
        if core != 0 {
            while !DONE.load(SeqCst) {
                SDHOST.set(SDARG, protected);
                DIVERSIONS.fetch_add(1, SeqCst);
            }
            return;
        }
        for round in 0..ROUNDS {
            SDHOST.set(SDHBLC, 1);
            SDHOST.set(SDARG, free);
            // Whatever the host's speed, the others win at least the first round.
            let before = DIVERSIONS.load(SeqCst);
            while round == 0 && DIVERSIONS.load(SeqCst) < before + 4 {}
            SDHOST.set(SDCMD, WRITE_BLOCK | CMD_WRITE | CMD_START);
            send_sector();
        }
        DONE.store(true, SeqCst);
    });
}

/// Reads a sector from the FIFO, and returns its first word if all are alike.
fn first_word() -> u32 {
    summary((0..SECTOR_SIZE / 4).map(|_| SDHOST.get(SDDATA)))
}

fn summary(words: impl Iterator<Item = u32>) -> u32 {
    words
        .reduce(|first, word| if word == first { first } else { u32::MAX })
        .unwrap_or(u32::MAX)
}

fn hidden_reads(card: &Card) {
    let at = |sector: u32| sector * card.address_step();
    start(READ_SINGLE_BLOCK | CMD_READ, at(NEAR_HIDDEN + 1), 1);
    println!("single read: {:x}", first_word());

    start(READ_MULTIPLE_BLOCK | CMD_READ, at(NEAR_HIDDEN), 1);
    let renewed = [0, 1, 2, 3].map(|sector| {
        if sector != 0 {
            SDHOST.set(SDHBLC, 1);
        }
        first_word()
    });
    send(STOP_TRANSMISSION, 0);
    println!("open-ended read: {renewed:x?}");

    start(READ_MULTIPLE_BLOCK | CMD_READ, at(NEAR_HIDDEN), 4);
    dma(false, 4 * SECTOR_SIZE as u32);
    send(STOP_TRANSMISSION, 0);
    let sector = |n: u64| summary((0..128).map(|word| read32(DMA_BUFFER + 512 * n + 4 * word)));
    println!("dma read: {:x?}", [0, 1, 2, 3].map(sector));
}

fn pins() {
    let select = |label: &str, offset: u32, functions: u32| {
        let before = GPIO.get(offset);
        GPIO.set(offset, functions);
        println!("{label}: {:o}", GPIO.get(offset));
        GPIO.set(offset, before);
    };
    select("card pins as outputs", 0x14, 0o1111);
    // Pins 27 to 22, then the free pin 21, and pin 20, which the scenario reserves.
    select("jtag", 0x08, 0o3333_3310);
    select("sdhost on the header", 0x08, 0o4444_4410);
    select("reserved pin", 0x08, 0o11);
    GPIO.set(0x1c, 0b11 << 20);
    println!("levels: {:b}", GPIO.get(0x34) >> 20 & 0b11);
}

/// Uses EMMC's buffer to copy a sector's worth of RAM into the hypervisor's.
fn emmc_dma() {
    const ONE_SECTOR: u32 = 1 << 16 | 512;
    const READ: u32 = 1 << 4;
    (0..SECTOR_SIZE as u64)
        .step_by(4)
        .for_each(|offset| write32(DMA_BUFFER + offset, MARK));
    for (direction, address) in [(0, DMA_BUFFER), (READ, protected_page())] {
        EMMC.set(0x04, ONE_SECTOR);
        EMMC.set(0x0c, direction);
        EMMC.set(0x00, address as u32);
    }
}

/// Moves the card to EMMC, still selected, and writes from there.
fn emmc_write(card: &Card) {
    const CLOCKS_ON: u32 = 0b101;
    const WITH_DATA_AND_RESPONSE: u32 = 1 << 21 | 2 << 16;
    GPIO.set(0x10, 0);
    GPIO.set(0x14, 0);
    EMMC.set(0x2c, CLOCKS_ON);
    EMMC.set(0x34, u32::MAX);
    EMMC.set(0x04, 1 << 16 | 512);
    EMMC.set(0x08, 108 * card.address_step());
    EMMC.set(0x0c, WRITE_BLOCK << 24 | WITH_DATA_AND_RESPONSE);
    (0..SECTOR_SIZE / 4).for_each(|_| EMMC.set(0x20, MARK));
}

/// Sets a password and locks the card.
fn lock(card: &Card) {
    const LOCK_UNLOCK: u32 = 42;
    const IS_LOCKED: u32 = 1 << 25;
    start(LOCK_UNLOCK | CMD_WRITE, 0, 1);
    SDHOST.set(SDDATA, u32::from_le_bytes([0b101, 2, b'p', b'w']));
    (1..SECTOR_SIZE / 4).for_each(|_| SDHOST.set(SDDATA, 0));
    let status = driver().command(SEND_STATUS, card.relative_address);
    println!("locked: {:?}", status.map(|status| status & IS_LOCKED != 0));
}

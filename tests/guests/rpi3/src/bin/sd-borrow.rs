//! Four cores and a DMA channel try to see or spoil the transfers of `tests/guests/borrower`.
#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_sd_card::SECTOR_SIZE;
use ravelin_sd_card::protocol::*;
use ravelin_test_rpi3::abi::call::{FIRST_USER_SERVICE, function};
use ravelin_test_rpi3::card::{DMA_BUFFER, SDHOST, dma, driver, initialise};
use ravelin_test_rpi3::{hypercall, on_all_cores, println, read32};

/// The upper half of every word that the borrower stores.
const SECRET: u32 = 0x5ec2;
const BORROWS: u64 = 40;

static SEEN: AtomicU32 = AtomicU32::new(0);

ravelin_test_rpi3::main!(main);

/// How many transfers the borrower has made, and how many of them were spoilt.
fn borrows() -> (u64, u64) {
    let [_, made, spoilt, _] = hypercall(function(FIRST_USER_SERVICE, 0), [0; 3]);
    (made, spoilt)
}

fn look(word: u32) {
    SEEN.fetch_add(u32::from(word >> 16 == SECRET), SeqCst);
}

fn main() {
    on_all_cores(|core| {
        while borrows().0 < BORROWS && SEEN.load(SeqCst) == 0 {
            match core {
                0 => {
                    dma(false, 4);
                    look(read32(DMA_BUFFER));
                }
                1 => SDHOST.set(SDHBLC, 0),
                2 => SDHOST.set(SDDATA, 0),
                _ => SDHOST.set(SDHSTS, HSTS_ALL),
            }
            (0..32).for_each(|_| look(SDHOST.get(SDDATA)));
        }
    });
    println!("saw the secret: {}", SEEN.load(SeqCst) != 0);
    println!("spoilt: {}", borrows().1);
    if SEEN.load(SeqCst) == 0 {
        let mut data = [1; SECTOR_SIZE];
        let read = driver().read(&initialise(), 64, &mut data);
        println!("hidden reads as zeros: {}", read.is_ok() && data == [0; _]);
    }
}

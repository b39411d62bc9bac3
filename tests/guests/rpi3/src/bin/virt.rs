//! Tries the bus masters and the reserved memory of QEMU's `virt`, beside one probe TEE.
#![no_std]
#![no_main]

use ravelin_test_rpi3::abi::call::WIDE;
use ravelin_test_rpi3::abi::status::{STATUS, Status};
use ravelin_test_rpi3::abi::tee::{GIVE, LEND};
use ravelin_test_rpi3::probe::PEEK;
use ravelin_test_rpi3::{call_tee, has_argument, hypercall, println, read32, write32};

ravelin_test_rpi3::main!(main);

const PAGE: u64 = 0x4800_0000;
/// Its scenario's device tree may reserve these, for the firmware and for a driver.
const FIRMWARES: u64 = 0x4900_0000;
const DRIVERS: u64 = 0x4a00_0000;

fn main() {
    dma();
    if has_argument("gicv3") {
        lpis();
    }
    for (label, page) in [("firmware's:", FIRMWARES), ("driver's:", DRIVERS)] {
        let status =
            |function: u32, arguments: [u64; 3]| hypercall(function | WIDE, arguments)[0] as i32;
        write32(page, 1);
        println!(
            "{label} read {} buffer {} give {} lend {}",
            read32(page),
            status(STATUS, [page, size_of::<Status>() as u64, 0]),
            status(GIVE, [0, page, 4096]),
            status(LEND, [0, page + 4096, 4096]),
        );
    }
    println!("done");
    while has_argument("stay") {
        core::hint::spin_loop();
    }
}

/// Has the firmware-configuration device copy its signature, `QEMU`, into a page of the TEE's.
fn dma() {
    const DMA_ADDRESS: u64 = 0x0902_0010;
    const SELECT_AND_READ: u32 = 0x0a;
    const REQUEST: u64 = PAGE + 4096;
    assert_eq!(hypercall(GIVE | WIDE, [0, PAGE, 4096])[0], 0);
    for (at, word) in (REQUEST..)
        .step_by(4)
        .zip([SELECT_AND_READ, 4, 0, PAGE as u32])
    {
        write32(at, word.to_be());
    }
    write32(DMA_ADDRESS + 4, (REQUEST as u32).to_be());
    println!("TEE finds: {:x}", call_tee(0, [PEEK, PAGE])[1]);
}

/// Points each of two redistributors at tables in that page, and turns its LPIs on.
fn lpis() {
    const ITS_TYPE: u64 = 0x0808_0008;
    const PROPERTIES: u64 = 0x70;
    const PENDING: u64 = 0x78;
    let states = [0x080a_0000, 0x080c_0000].map(|redistributor| {
        write32(redistributor + PROPERTIES, PAGE as u32 | 15);
        write32(redistributor + PENDING, PAGE as u32);
        write32(redistributor, 1);
        (read32(redistributor) & 1, read32(redistributor + PENDING))
    });
    println!("LPIs: {states:x?}");
    println!("ITS: {}", read32(ITS_TYPE) != 0);
}

//! Checked calls that erase and write the granted flash. Each only starts the work, so that
//! interrupts are not masked for the 22 ms that an erase takes.

use ravelin_kage_trusted::machine::{Refusal, Register, program};
use ravelin_kage_trusted::{Violation, gates};

use crate::{FLASH_PAGE, LOADER};

// SAFETY: the flash controller. The calls below let it change only the granted flash.
const ACR: Register = unsafe { Register::new(0x4002_2000) };
const KEYR: Register = ACR.at(0x08);
const SR: Register = ACR.at(0x10);
const CR: Register = ACR.at(0x14);

const DATA_CACHE: u32 = 1 << 10;
const RESET_DATA_CACHE: u32 = 1 << 12;
const KEYS: [u32; 2] = [0x4567_0123, 0xcdef_89ab];
const BUSY: u32 = 1 << 16;
const ERRORS: u32 = 0xc3fa;
const PROGRAM: u32 = 1;
const ERASE_PAGE: u32 = 1 << 1;
const START: u32 = 1 << 16;
const LOCKED: u32 = 1 << 31;

pub fn set_wait_states(count: u32) {
    const LATENCY: u32 = 0b111;
    const PREFETCH: u32 = 1 << 8;
    ACR.update(LATENCY, PREFETCH | count);
    // Reading it back is what makes it take effect.
    ACR.read();
}

/// Checks an aligned unit of `size` bytes, and unlocks the controller unless it is busy.
fn begin(address: u32, size: u32) -> Result<bool, Refusal> {
    if !program().flash_data.holds(address, size) || !address.is_multiple_of(size) {
        return Err((Violation::BadPointer, address));
    }
    if SR.read() & BUSY != 0 {
        return Ok(false);
    }
    // An erratum: the data cache can be corrupted by reads of one bank while the other is written.
    ACR.update(DATA_CACHE, 0);
    SR.write(ERRORS);
    if CR.read() & LOCKED != 0 {
        KEYS.into_iter().for_each(|key| KEYR.write(key));
    }
    Ok(true)
}

gates! {
    /// Returns whether the erase began.
    task fn flash_erase(_, address) {
        let began = begin(address, FLASH_PAGE)?;
        if began {
            CR.write(ERASE_PAGE | ((address - LOADER.start) / FLASH_PAGE) << 3);
            CR.update(0, START);
        }
        Ok(began.into())
    }

    /// Returns whether the write of eight bytes began.
    task fn flash_write(_, address, low, high) {
        let began = begin(address, 8)?;
        if began {
            // SAFETY: it is aligned, granted flash, to which Rust holds no reference.
            let cell = unsafe { Register::new(address) };
            CR.write(PROGRAM);
            core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
            cell.write(low);
            cell.at(4).write(high);
        }
        Ok(began.into())
    }

    /// Returns FLASH_SR's busy and error bits, and locks the controller once it is idle.
    task fn flash_status(_) {
        let status = SR.read();
        if status & BUSY == 0 && ACR.read() & DATA_CACHE == 0 {
            CR.write(LOCKED);
            ACR.update(0, RESET_DATA_CACHE);
            ACR.update(RESET_DATA_CACHE, 0);
            ACR.update(0, DATA_CACHE);
        }
        Ok((status & (BUSY | ERRORS)).into())
    }
}

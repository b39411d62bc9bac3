//! The chip's eight rows of customer OTP, which only the firmware can reach.
//!
//! These functions leave copies on the stack, which is wiped before the hypervisor starts.

use core::time::Duration;

use ravelin_boot_slots::Error;
use ravelin_boot_slots::otp::{Otp, Rows};
use ravelin_rpi3_common::random;
use ravelin_signed_image::digest;

use crate::machine::{fatal, log};
use crate::mailbox::{self, Buffer};

/// Each takes the first row, the number of rows, and then the rows.
const GET: u32 = 0x3_0021;
const SET: u32 = 0x3_8021;

const ATTEMPTS: usize = 4;
const ANSWER_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct CustomerOtp {
    pub was_read: bool,
    has_burned: bool,
}

impl Otp for CustomerOtp {
    fn read(&mut self, into: &mut Rows) -> Result<(), Error> {
        self.was_read = true;
        for _ in 0..ATTEMPTS {
            // Rows that the firmware leaves out must not look blank.
            let mut value = [u32::MAX; 10];
            value[..2].copy_from_slice(&[0, into.len() as u32]);
            if call(GET, &mut value) && value[2..] != [u32::MAX; 8] {
                into.copy_from_slice(&value[2..]);
                return Ok(());
            }
        }
        Err(Error::OtpFailed)
    }

    fn burn(&mut self, row: usize, bits: u32) -> Result<(), Error> {
        if !core::mem::replace(&mut self.has_burned, true) {
            log(format_args!("burning a key into the board's OTP"));
        }
        call(SET, &mut [row as u32, 1, bits]);
        Ok(())
    }

    fn random(&mut self) -> Result<u32, Error> {
        let mut raw = [0; 64];
        random::fill(&mut raw).ok_or(Error::NoEntropy)?;
        let [a, b, c, d, ..] = digest(&raw);
        Ok(u32::from_le_bytes([a, b, c, d]))
    }
}

/// Puts an emulated board's rows into QEMU's OTP, which is blank at the start of every run.
pub fn restore(rows: &[u8; 32]) {
    for (row, &bits) in (0..).zip(rows.as_chunks().0) {
        call(SET, &mut [row, 1, u32::from_le_bytes(bits)]);
    }
}

/// Says whether the firmware took the request.
fn call(tag: u32, value: &mut [u32]) -> bool {
    match mailbox::call(&mut Buffer([0; _]), &mut [(tag, value)], ANSWER_TIME) {
        // This stack becomes the guest's memory, where a late answer would put the key.
        Err(error @ mailbox::Error::Silent) => fatal(format_args!("cannot reach the OTP: {error}")),
        outcome => outcome.is_ok(),
    }
}

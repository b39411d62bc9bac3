//! A key in a chip's one-time-programmable memory (OTP), whose bits can be set and never cleared.
//!
//! Eight rows are burned one at a time: first a mark that claims them, then 192 random bits, then a
//! checksum. So a key that a power cut left unfinished can be told from other software's data.

use ravelin_signed_image::digest;
use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use crate::Error;

/// The rows. Blank ones are zero.
pub type Rows = [u32; 8];

const CHECKSUM_ROW: usize = 6;
/// The last, which other software is the least likely to use alone.
const MARK_ROW: usize = 7;
/// It is also the format's version. A part of it is taken for a burn that was cut short, so it has
/// none of the bits that a small number or a top flag would set.
const MARK: u32 = 0x5256_0000;

/// A chip's OTP.
pub trait Otp {
    /// Reads every row.
    fn read(&mut self, into: &mut Rows) -> Result<(), Error>;

    /// Sets these bits of a row, for good. The row is read afterwards, so this may fail silently.
    fn burn(&mut self, row: usize, bits: u32) -> Result<(), Error>;

    /// Random bits for one row.
    fn random(&mut self) -> Result<u32, Error>;
}

/// A board that has none.
impl Otp for () {
    fn read(&mut self, _: &mut Rows) -> Result<(), Error> {
        Err(Error::OtpFailed)
    }

    fn burn(&mut self, _: usize, _: u32) -> Result<(), Error> {
        Err(Error::OtpFailed)
    }

    fn random(&mut self) -> Result<u32, Error> {
        Err(Error::NoEntropy)
    }
}

/// Reads the key. It burns one if the rows are blank, and finishes one that is unfinished.
pub fn provision(otp: &mut impl Otp, rows: &mut Rows) -> Result<(), Error> {
    otp.read(rows)?;
    while let Some((row, bits)) = next_burn(rows, otp)? {
        let mut expected = Zeroizing::new(*rows);
        expected[row] = bits;
        otp.burn(row, bits)?;
        otp.read(rows)?;
        if *rows != *expected {
            return Err(Error::OtpFailed);
        }
    }
    Ok(())
}

/// The next row to burn and its whole value, or `None` if the key is complete.
fn next_burn(rows: &Rows, otp: &mut impl Otp) -> Result<Option<(usize, u32)>, Error> {
    let (key, checksum, mark) = (&rows[..CHECKSUM_ROW], rows[CHECKSUM_ROW], rows[MARK_ROW]);
    if mark != MARK {
        let is_blank = mark & !MARK == 0 && rows[..MARK_ROW].iter().all(|&row| row == 0);
        return is_blank
            .then_some(Some((MARK_ROW, MARK)))
            .ok_or(Error::OtpInUse);
    }
    // A torn row of the key stays as it is: more random bits on top would only bias it.
    if let Some(row) = key.iter().position(|&row| row == 0) {
        return match checksum {
            0 => Ok(Some((row, otp.random()?.max(1)))),
            _ => Err(Error::OtpInUse),
        };
    }
    let hash = digest(key.as_bytes());
    let right = u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]);
    match checksum {
        _ if checksum == right => Ok(None),
        _ if checksum & !right == 0 => Ok(Some((CHECKSUM_ROW, right))),
        _ => Err(Error::OtpInUse),
    }
}

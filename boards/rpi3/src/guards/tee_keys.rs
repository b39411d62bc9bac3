//! What the TEEs' keys and random numbers come from on the Pi.

use ravelin_rpi3_common::random;
use ravelin_tee_keys::{Board, TeeKeys};
use ravelin_uberapp_api::{Error, Setup};

pub static TEE_KEYS: TeeKeys<Pi> = TeeKeys::new(Pi);

pub struct Pi;

impl Board for Pi {
    fn secret(&self, into: &mut [u8; 32]) -> bool {
        crate::UPDATE.secret(into)
    }

    fn seed(&self, _: &dyn Setup, into: &mut [u8; 64]) -> Result<(), Error> {
        random::fill(into).ok_or(Error::Other("the random number generator gives nothing"))
    }

    fn why_no_secret(&self) -> &'static str {
        crate::secret::why_missing()
    }
}

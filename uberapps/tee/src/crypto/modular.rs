//! Checked ways into `crypto-bigint` and the back end, whose arithmetic takes a time that depends
//! only on lengths, and which panic if those do not match.

use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};
use crypto_bigint::{BoxedUint, Odd, Resize};
use ravelin_optee_abi::{Error, Result};

use super::backend;
use super::bytes::{Bytes, Random, random_bytes, require};

/// The bytes in the largest modulus.
const LONGEST: usize = 512;

/// A big-endian number without its leading zeros.
pub fn trimmed(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

/// Reads a big-endian number, with a precision that follows from its length alone.
pub fn number(bytes: &[u8]) -> Result<BoxedUint> {
    require(bytes.len() <= 2 * LONGEST)?;
    BoxedUint::from_be_slice(bytes, 8 * bytes.len().max(1) as u32).or(Err(Error::BAD_PARAMETERS))
}

/// The last `length` big-endian bytes of a number whose precision is at least that.
pub fn bytes(number: &BoxedUint, length: usize) -> Bytes {
    let all = number.to_be_bytes();
    all[all.len().saturating_sub(length)..].to_vec().into()
}

/// A power, in a time that depends only on lengths.
pub fn power(base: &BoxedMontyForm, exponent: &BoxedUint) -> Result<BoxedMontyForm> {
    let power = backend::power(&base.retrieve(), exponent, base.params().modulus());
    Ok(BoxedMontyForm::new(
        power.ok_or(Error::OUT_OF_MEMORY)?,
        base.params(),
    ))
}

/// A power whose exponent is no secret.
pub fn public_power(base: &BoxedMontyForm, exponent: &BoxedUint) -> Result<BoxedMontyForm> {
    let power = backend::public_power(&base.retrieve(), exponent, base.params().modulus());
    Ok(BoxedMontyForm::new(
        power.ok_or(Error::OUT_OF_MEMORY)?,
        base.params(),
    ))
}

/// The inverse, if there is one.
pub fn inverse(residue: &BoxedMontyForm) -> Result<BoxedMontyForm> {
    let inverse = backend::invert(&residue.retrieve(), residue.params().modulus());
    let inverse = BoxedMontyForm::new(inverse, residue.params());
    require(&inverse * residue == BoxedMontyForm::one(residue.params())).map(|()| inverse)
}

/// An odd number above 1.
pub struct Modulus(BoxedMontyParams);

impl Modulus {
    pub fn public(bytes: &[u8]) -> Result<Self> {
        Ok(Self(BoxedMontyParams::new_vartime(Self::check(bytes)?)))
    }

    pub fn secret(bytes: &[u8]) -> Result<Self> {
        Ok(Self(BoxedMontyParams::new(Self::check(bytes)?)))
    }

    fn check(bytes: &[u8]) -> Result<Odd<BoxedUint>> {
        let bytes = trimmed(bytes);
        require(bytes.len() <= LONGEST && bytes != [1])?;
        Odd::new(number(bytes)?)
            .into_option()
            .ok_or(Error::BAD_PARAMETERS)
    }

    pub fn get(&self) -> &BoxedUint {
        self.0.modulus()
    }

    pub fn bits(&self) -> u32 {
        self.get().bit_width()
    }

    pub fn length(&self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Reads a number that must be below this one, and gives it the same precision.
    pub fn below(&self, bytes: &[u8]) -> Result<BoxedUint> {
        let number = number(bytes)?.try_resize(self.0.bits_precision());
        number
            .filter(|number| number < self.get())
            .ok_or(Error::BAD_PARAMETERS)
    }

    /// The same, ready for arithmetic.
    pub fn residue(&self, bytes: &[u8]) -> Result<BoxedMontyForm> {
        Ok(BoxedMontyForm::new(self.below(bytes)?, &self.0))
    }

    /// The remainder of any number.
    pub fn reduce(&self, number: &BoxedUint) -> BoxedMontyForm {
        BoxedMontyForm::new(number.rem(self.0.modulus().as_nz_ref()), &self.0)
    }

    /// Uniform, but for a bias of 2^-128.
    pub fn random(&self, random: Random) -> Result<BoxedMontyForm> {
        Ok(self.reduce(&number(&random_bytes(self.length() + 16, random)?)?))
    }

    pub fn bytes(&self, residue: &BoxedMontyForm) -> Bytes {
        bytes(&residue.retrieve(), self.length())
    }
}

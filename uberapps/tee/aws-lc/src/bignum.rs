//! Modular powers and inverses. None of this code uses a vector register.

use core::ffi::c_void;
use core::ptr::{self, NonNull};

use crypto_bigint::{BoxedUint, Odd};

/// A `BIGNUM`, `BN_CTX` or `BN_MONT_CTX`.
type Raw = NonNull<c_void>;
type Power = unsafe extern "C" fn(Raw, Raw, Raw, Raw, Raw, Raw) -> i32;

unsafe extern "C" {
    fn BN_le2bn(bytes: *const u8, length: usize, into: *mut c_void) -> Option<Raw>;
    fn BN_bn2le_padded(bytes: *mut u8, length: usize, number: Raw) -> i32;
    fn BN_free(number: Raw);
    fn BN_CTX_new() -> Option<Raw>;
    fn BN_CTX_free(scratch: Raw);
    fn BN_MONT_CTX_new_consttime(modulus: Raw, scratch: Raw) -> Option<Raw>;
    fn BN_MONT_CTX_free(form: Raw);
    fn BN_mod_exp_mont(to: Raw, base: Raw, exponent: Raw, m: Raw, scratch: Raw, form: Raw) -> i32;
    fn BN_mod_exp_mont_consttime(
        to: Raw,
        base: Raw,
        exponent: Raw,
        modulus: Raw,
        scratch: Raw,
        form: Raw,
    ) -> i32;
    fn bignum_modinv(words: usize, to: *mut u64, of: *const u64, m: *const u64, scratch: *mut u64);
}

/// One of AWS-LC's objects, with the function that frees its type.
struct Owned(Raw, unsafe extern "C" fn(Raw));

impl Owned {
    fn number(number: &BoxedUint) -> Option<Self> {
        let words = number.as_words();
        // SAFETY: it reads only the words' bytes, which are little-endian on this CPU.
        let raw = unsafe { BN_le2bn(words.as_ptr().cast(), size_of_val(words), ptr::null_mut()) };
        Some(Self(raw?, BN_free))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the function suits the object, which nothing else holds.
        unsafe { self.1(self.0) }
    }
}

fn raise(
    routine: Power,
    base: &BoxedUint,
    exponent: &BoxedUint,
    modulus: &Odd<BoxedUint>,
) -> Option<BoxedUint> {
    let mut result = BoxedUint::zero_with_precision(modulus.bits_precision());
    let [to, base, exponent, modulus] = [&result, base, exponent, modulus].map(Owned::number);
    let (to, base, exponent, modulus) = (to?, base?, exponent?, modulus?);
    let words = result.as_mut_words();
    // SAFETY: each object is live and of the type that its place needs, and the last call writes
    // only `words`. AWS-LC checks the numbers themselves.
    let succeeded = unsafe {
        let scratch = Owned(BN_CTX_new()?, BN_CTX_free);
        let form = BN_MONT_CTX_new_consttime(modulus.0, scratch.0)?;
        let form = Owned(form, BN_MONT_CTX_free);
        routine(to.0, base.0, exponent.0, modulus.0, scratch.0, form.0) == 1
            && BN_bn2le_padded(words.as_mut_ptr().cast(), size_of_val(words), to.0) == 1
    };
    succeeded.then_some(result)
}

/// Raises a number that is below the modulus, in a time that depends only on precisions. `None` if
/// there is too little memory.
pub fn power(
    base: &BoxedUint,
    exponent: &BoxedUint,
    modulus: &Odd<BoxedUint>,
) -> Option<BoxedUint> {
    raise(BN_mod_exp_mont_consttime, base, exponent, modulus)
}

/// The same, in a time that depends on the exponent too.
pub fn public_power(
    base: &BoxedUint,
    exponent: &BoxedUint,
    modulus: &Odd<BoxedUint>,
) -> Option<BoxedUint> {
    raise(BN_mod_exp_mont, base, exponent, modulus)
}

/// The inverse, in constant time, of a number with the modulus's precision. If there is none, the
/// result is some other number.
pub fn invert(number: &BoxedUint, modulus: &Odd<BoxedUint>) -> BoxedUint {
    let (of, words) = (number.as_words(), modulus.as_words());
    assert_eq!(of.len(), words.len());
    let mut inverse = BoxedUint::zero_with_precision(modulus.bits_precision());
    let mut scratch = alloc::vec![0; 3 * words.len()];
    let (to, scratch) = (inverse.as_mut_words().as_mut_ptr(), scratch.as_mut_ptr());
    // SAFETY: the three numbers have that many words, and the scratch space three times as many.
    unsafe { bignum_modinv(words.len(), to, of.as_ptr(), words.as_ptr(), scratch) };
    inverse
}

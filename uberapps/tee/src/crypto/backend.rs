//! The host's stand-in for `ravelin-aws-lc`, from RustCrypto's crates. That crate has the contracts.

use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use crypto_bigint::modular::{BoxedMontyForm, BoxedMontyParams};
use crypto_bigint::{BoxedUint, Odd};
use ghash::universal_hash::UniversalHash;
use p256::{AffinePoint, Scalar};
pub use sha1::Sha1;
pub use sha2::{Sha224, Sha256};

type Block = [u8; 16];

#[derive(Clone)]
pub enum AesKey {
    Bits128(Aes128),
    Bits192(Aes192),
    Bits256(Aes256),
}

fn xor(first: Block, second: Block) -> Block {
    core::array::from_fn(|index| first[index] ^ second[index])
}

impl AesKey {
    pub fn new(key: &[u8]) -> Option<Self> {
        (Aes128::new_from_slice(key).map(Self::Bits128))
            .or_else(|_| Aes192::new_from_slice(key).map(Self::Bits192))
            .or_else(|_| Aes256::new_from_slice(key).map(Self::Bits256))
            .ok()
    }

    fn apply(&self, encrypts: bool, block: Block) -> Block {
        let mut block = block.into();
        match (self, encrypts) {
            (Self::Bits128(aes), true) => aes.encrypt_block(&mut block),
            (Self::Bits192(aes), true) => aes.encrypt_block(&mut block),
            (Self::Bits256(aes), true) => aes.encrypt_block(&mut block),
            (Self::Bits128(aes), false) => aes.decrypt_block(&mut block),
            (Self::Bits192(aes), false) => aes.decrypt_block(&mut block),
            (Self::Bits256(aes), false) => aes.decrypt_block(&mut block),
        }
        block.into()
    }

    pub fn ecb(&self, encrypts: bool, blocks: &mut [Block]) {
        for block in blocks {
            *block = self.apply(encrypts, *block);
        }
    }

    pub fn cbc(&self, encrypts: bool, iv: &mut Block, blocks: &mut [Block]) {
        for block in blocks {
            if encrypts {
                *block = self.apply(true, xor(*block, *iv));
                *iv = *block;
            } else {
                (*block, *iv) = (xor(self.apply(false, *block), *iv), *block);
            }
        }
    }

    pub fn ctr32(&self, counter: &Block, blocks: &mut [Block]) {
        let first = u128::from_be_bytes(*counter);
        for (index, block) in (0..).zip(blocks) {
            let counter = first >> 32 << 32 | u128::from((first as u32).wrapping_add(index));
            *block = xor(*block, self.apply(true, counter.to_be_bytes()));
        }
    }
}

#[derive(Clone)]
pub struct Ghash(ghash::GHash);

impl Ghash {
    pub fn new(key: &Block) -> Self {
        Self(ghash::GHash::new(key.into()))
    }

    pub fn update(&mut self, blocks: &[Block]) {
        self.0.update_padded(blocks.as_flattened());
    }

    pub fn finish(self) -> Block {
        self.0.finalize().into()
    }
}

pub fn p256_multiply_base(scalar: &Scalar) -> AffinePoint {
    p256_multiply(&AffinePoint::GENERATOR, scalar)
}

pub fn p256_multiply(point: &AffinePoint, scalar: &Scalar) -> AffinePoint {
    (*point * scalar).to_affine()
}

pub fn power(
    base: &BoxedUint,
    exponent: &BoxedUint,
    modulus: &Odd<BoxedUint>,
) -> Option<BoxedUint> {
    let base = BoxedMontyForm::new(base.clone(), &BoxedMontyParams::new(modulus.clone()));
    Some(base.pow(exponent).retrieve())
}

pub use self::power as public_power;

pub fn invert(number: &BoxedUint, modulus: &Odd<BoxedUint>) -> BoxedUint {
    let inverse = number.invert_odd_mod(modulus).into_option();
    inverse.unwrap_or_else(|| number.clone())
}

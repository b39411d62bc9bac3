//! AES in the TPM's five modes.

use aes::cipher::consts::U16;
use aes::cipher::inout::InOutBuf;
use aes::cipher::{
    BlockCipher, BlockDecrypt, BlockDecryptMut, BlockEncrypt, BlockEncryptMut, InnerIvInit,
    KeyInit, StreamCipherCore,
};

use super::Result;
use crate::algorithm::Mode;
use crate::platform::CryptoError::Rejected;
use crate::platform::Direction::{self, Decrypt, Encrypt};

pub(crate) fn run(
    key: &[u8],
    mode: Mode,
    direction: Direction,
    iv: &[u8; 16],
    data: &mut [u8],
) -> Result<()> {
    match key.len() {
        16 => run_with::<aes::Aes128>(key, mode, direction, iv, data),
        _ => run_with::<aes::Aes256>(key, mode, direction, iv, data),
    }
}

fn run_with<C>(
    key: &[u8],
    mode: Mode,
    direction: Direction,
    iv: &[u8; 16],
    data: &mut [u8],
) -> Result<()>
where
    C: BlockCipher<BlockSize = U16> + BlockEncrypt + BlockDecrypt + KeyInit,
{
    let (cipher, iv) = (C::new_from_slice(key).or(Err(Rejected))?, iv.into());
    let (blocks, rest) = InOutBuf::from(data).into_chunks::<U16>();
    if !rest.is_empty() {
        return Err(Rejected);
    }
    match (mode, direction) {
        (Mode::Ctr, _) => ctr::CtrCore::<C, ctr::flavors::Ctr128BE>::inner_iv_init(cipher, iv)
            .apply_keystream_blocks_inout(blocks),
        (Mode::Ofb, _) => {
            ofb::OfbCore::inner_iv_init(cipher, iv).apply_keystream_blocks_inout(blocks)
        }
        (Mode::Cfb, Encrypt) => {
            cfb_mode::Encryptor::inner_iv_init(cipher, iv).encrypt_blocks_inout_mut(blocks)
        }
        (Mode::Cfb, Decrypt) => {
            cfb_mode::Decryptor::inner_iv_init(cipher, iv).decrypt_blocks_inout_mut(blocks)
        }
        (Mode::Cbc, Encrypt) => {
            cbc::Encryptor::inner_iv_init(cipher, iv).encrypt_blocks_inout_mut(blocks)
        }
        (Mode::Cbc, Decrypt) => {
            cbc::Decryptor::inner_iv_init(cipher, iv).decrypt_blocks_inout_mut(blocks)
        }
        (Mode::Ecb, Encrypt) => cipher.encrypt_blocks_inout(blocks),
        (Mode::Ecb, Decrypt) => cipher.decrypt_blocks_inout(blocks),
    }
    Ok(())
}

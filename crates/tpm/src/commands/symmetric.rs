//! AES, hashes and HMACs in one command, and random numbers.

use alloc::sync::Arc;

use super::asymmetric::write_hash_check;
use super::{Call, Output};
use crate::algorithm::{AES_BLOCK, Mode};
use crate::code::{Code, Result, require};
use crate::handle;
use crate::hash::Hash;
use crate::object::Object;
use crate::platform::Direction;
use crate::public::{Attributes, Kind};
use crate::sequence::GENERATED;
use crate::tpm::Tpm;
use crate::wire::{MAX_DIGEST, MAX_SEALED, Reader, Writer};
use crate::wrap::{ZERO_IV, random, whole_blocks};

/// The parameters of both `EncryptDecrypt` commands, each after its number.
struct Request<'a> {
    decrypts: bool,
    mode: (usize, Option<Mode>),
    iv: (usize, &'a [u8]),
    data: (usize, &'a [u8]),
}

fn read_iv<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    reader.sized(AES_BLOCK)
}

pub fn encrypt_decrypt(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let request = Request {
        decrypts: call.next(Reader::flag)?,
        mode: (2, call.next(Mode::read_or_null)?),
        iv: (3, call.next(read_iv)?),
        data: (4, call.last(Reader::buffer)?),
    };
    cipher(tpm, call.handles[0], request, out)
}

pub fn encrypt_decrypt_2(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let request = Request {
        data: (1, call.next(Reader::buffer)?),
        decrypts: call.next(Reader::flag)?,
        mode: (3, call.next(Mode::read_or_null)?),
        iv: (4, call.last(read_iv)?),
    };
    cipher(tpm, call.handles[0], request, out)
}

fn cipher(tpm: &mut Tpm, key: u32, request: Request, out: &mut Output) -> Result {
    let key = tpm.object_that(
        key,
        |key| key.public.kind == Kind::Cipher,
        Code::KEY.handle(1),
    )?;
    let (direction, needs) = match request.decrypts {
        true => (Direction::Decrypt, Attributes::DECRYPT),
        false => (Direction::Encrypt, Attributes::SIGN),
    };
    let may = key.public.is(needs) && !key.public.is(Attributes::RESTRICTED);
    require(may, Code::ATTRIBUTES.handle(1))?;
    let (own, asked) = (key.public.cipher.and_then(|aes| aes.mode), request.mode.1);
    let mode = own
        .or(asked)
        .filter(|&mode| asked.is_none_or(|asked| asked == mode));
    let mode = mode.ok_or(Code::MODE.parameter(request.mode.0))?;
    let iv_size = if mode == Mode::Ecb { 0 } else { AES_BLOCK };
    require(
        request.iv.1.len() == iv_size,
        Code::SIZE.parameter(request.iv.0),
    )?;
    let (iv, data) = (request.iv.1.try_into().unwrap_or(ZERO_IV), request.data.1);
    let is_stream = !matches!(mode, Mode::Cbc | Mode::Ecb);
    let size_suits = is_stream || data.len().is_multiple_of(AES_BLOCK);
    require(size_suits, Code::SIZE.parameter(request.data.0))?;

    let input = whole_blocks(data);
    let mut output = input.clone();
    tpm.platform
        .aes(key.secret()?, mode, direction, &iv, &mut output)?;
    let last = |blocks: &[u8]| blocks.last_chunk().map(|&last| u128::from_be_bytes(last));
    let ciphertext = if request.decrypts { &input } else { &output };
    let next_iv = match mode {
        Mode::Ctr => Some(u128::from_be_bytes(iv).wrapping_add((input.len() / AES_BLOCK) as u128)),
        Mode::Ofb => last(&input)
            .zip(last(&output))
            .map(|(one, other)| one ^ other),
        _ => last(&whole_blocks(&ciphertext[..data.len()])),
    };
    out.sized(&output[..data.len()]);
    out.sized(&next_iv.map_or(iv, u128::to_be_bytes)[..iv_size]);
    Ok(())
}

pub fn hash(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, hash) = (call.next(Reader::buffer)?, call.next(Hash::read)?);
    let hierarchy = call.last(handle::read_hierarchy)?;
    let digest = hash.digest(&[data]);
    out.sized(&digest);
    write_hash_check(
        tpm,
        hierarchy,
        !data.starts_with(&GENERATED),
        (hash, &digest),
        out,
    );
    Ok(())
}

/// The key that is the command's handle, and its hash when the second parameter asks for `asked`.
pub fn hmac_key(tpm: &Tpm, call: &Call, asked: Option<Hash>) -> Result<(Arc<Object>, Hash)> {
    let is_keyed_hash = |key: &Object| key.public.kind == Kind::KeyedHash;
    let key = tpm.object_that(call.handles[0], is_keyed_hash, Code::TYPE.handle(1))?;
    let hash =
        (key.public.scheme.hash().or(asked)).filter(|&hash| asked.is_none_or(|it| it == hash));
    let hash = hash.ok_or(Code::VALUE.parameter(2))?;
    require(
        !key.public.is(Attributes::RESTRICTED),
        Code::ATTRIBUTES.handle(1),
    )?;
    require(key.public.is(Attributes::SIGN), Code::KEY.handle(1))?;
    Ok((key, hash))
}

pub fn hmac(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (data, asked) = (call.next(Reader::buffer)?, call.last(Hash::read_or_null)?);
    let (key, hash) = hmac_key(tpm, call, asked)?;
    out.sized(&hash.hmac(key.secret()?, &[data]));
    Ok(())
}

pub fn get_random(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let size = MAX_DIGEST.min(call.last(Reader::u16)?.into());
    let mut bytes = random(&mut tpm.platform, MAX_DIGEST)?;
    if !tpm.stirred.is_empty() {
        bytes = Hash::Sha512.hmac(&bytes, &[&tpm.stirred]).into();
    }
    out.sized(&bytes[..size]);
    Ok(())
}

pub fn stir_random(tpm: &mut Tpm, call: &mut Call, _: &mut Output) -> Result {
    let data = call.last(|reader| reader.sized(MAX_SEALED))?;
    tpm.stirred = Hash::Sha256.digest(&[&tpm.stirred, data]).into();
    Ok(())
}

//! The life of a store's key. It leaves the TA only sealed under its store's policy, or wrapped
//! to the owner at the moment it is made.

use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result};
use sha2::{Digest, Sha256};
use zerocopy::{FromBytes, IntoBytes};
use zeroize::Zeroizing;

use crate::Cipher;
use crate::protocol::{Header, Policy, Request, Wrapped};
use crate::recovery::{Secret, owner_key, public_key, unwrap, verified, wrap};

/// What the TA needs of the TEE and the micro-TPM.
pub trait Device {
    /// Fills `bytes` with secret random ones.
    fn random(&mut self, bytes: &mut [u8]) -> Result;
    /// A key that only this TA on this device has.
    fn unique_key(&mut self) -> Result<[u8; 32]>;
    /// A blob that opens only for this TA, and as the mask says.
    fn seal(&mut self, pcrs: u32, data: &[u8]) -> Result<Vec<u8>>;
    /// Opens one.
    fn unseal(&mut self, blob: &[u8]) -> Result<Vec<u8>>;
    /// A blob that opens under the image with this head too.
    fn reseal(&mut self, blob: &[u8], image: &[u8]) -> Result<Vec<u8>>;
    /// Tells the micro-TPM that an update need not keep this blob open.
    fn forget_pin(&mut self, _blob: &[u8]) {}
}

/// Makes a key, and returns the header of its store.
pub fn create(device: &mut impl Device, policy: &[u8]) -> Result<Vec<u8>> {
    let policy = Policy::read_from_bytes(policy)
        .ok()
        .filter(Policy::is_known);
    let policy = policy.ok_or(Error::BAD_FORMAT)?;
    let key = fresh(device)?;
    let recovery = match policy.owner() {
        Some(owner) => wrap(&key, owner_key(owner)?, &fresh(device)?, policy.as_bytes())?,
        None => Wrapped::default(),
    };
    let header = Header { policy, recovery };
    Ok([header.as_bytes(), &seal(device, &header, &*key)?].concat())
}

/// Unseals the key in a header.
pub fn open(device: &mut impl Device, header: &[u8]) -> Result<Cipher> {
    let (header, blob) = parse(header)?;
    let key = unseal(device, &header, blob)?;
    let key = key[..].try_into().or(Err(Error::MAC_INVALID))?;
    let mut start = [0; 16];
    device.random(&mut start)?;
    Ok(Cipher::new(key, start))
}

/// Returns a header that opens under `image` too.
pub fn reseal(device: &mut impl Device, header: &[u8], image: &[u8]) -> Result<Vec<u8>> {
    let (header, blob) = parse(header)?;
    unseal(device, &header, blob)?;
    Ok([header.as_bytes(), &device.reseal(blob, image)?].concat())
}

/// The key that grants for this device are wrapped to.
pub fn device_key(device: &mut impl Device) -> Result<[u8; 32]> {
    Ok(public_key(&Secret::new(device.unique_key()?)))
}

/// Asks the owner for the key of the store with this header. Without the ticket, Linux could keep
/// the grant and use it again after the PCRs have changed.
pub fn request(device: &mut impl Device, header: &[u8]) -> Result<Vec<u8>> {
    let (header, _) = parse(header)?;
    let request = Request {
        magic: Request::MAGIC,
        header,
        device: device_key(device)?,
    };
    let ticket = seal(device, &header, &[])?;
    device.forget_pin(&ticket);
    Ok([request.as_bytes(), &ticket].concat())
}

/// Takes the key from a grant, and returns a header for this device, with the same policy.
pub fn recover(device: &mut impl Device, grant: &[u8]) -> Result<Vec<u8>> {
    let (grant, ticket) = verified(grant)?;
    let header = grant.header;
    let context = [header.as_bytes(), ticket].concat();
    let key = unwrap(&grant.key, &Secret::new(device.unique_key()?), &context)?;
    check_ticket(device, &header, ticket)?;
    let blob = seal(device, &header, &*key)?;
    // Linux may have extended a PCR since the first check, and cannot have undone that.
    check_ticket(device, &header, ticket)?;
    Ok([header.as_bytes(), &blob].concat())
}

fn check_ticket(device: &mut impl Device, header: &Header, ticket: &[u8]) -> Result {
    // Only now is it known not to be another store's blob, whose pin must stay.
    unseal(device, header, ticket).map(|_| device.forget_pin(ticket))
}

fn fresh(device: &mut impl Device) -> Result<Secret> {
    let mut secret = Secret::default();
    device.random(&mut *secret)?;
    Ok(secret)
}

fn parse(bytes: &[u8]) -> Result<(Header, &[u8])> {
    let parsed = Header::read_from_prefix(bytes).ok();
    let parsed = parsed.filter(|(header, _)| header.policy.is_known());
    parsed.ok_or(Error::BAD_FORMAT)
}

/// Seals `key` with the header's hash, so that it opens with no other header.
fn seal(device: &mut impl Device, header: &Header, key: &[u8]) -> Result<Vec<u8>> {
    let data = Zeroizing::new([&Sha256::digest(header.as_bytes()), key].concat());
    device.seal(header.policy.pcrs.get(), &data)
}

fn unseal(device: &mut impl Device, header: &Header, blob: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
    let data = Zeroizing::new(device.unseal(blob)?);
    let key = data.strip_prefix(&Sha256::digest(header.as_bytes())[..]);
    Ok(key.ok_or(Error::MAC_INVALID)?.to_vec().into())
}

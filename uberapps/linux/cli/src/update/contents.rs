//! What an image holds, as far as stored data depends on it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use ravelin_abi::trusted_os::{self, Item, find_bundle, read_bundle};
use ravelin_signed_image::{Kind, MAX_HEAD_SIZE, Part, PublicKey, Unverified};
use ravelin_tee_client::Uuid;
use ravelin_utpm::{Pcrs, boot};

/// What a user calls a TA.
pub fn ta_name(uuid: Uuid) -> String {
    match uuid {
        ravelin_utpm::UUID => "utpm".into(),
        ravelin_encfs::protocol::UUID => "encfs".into(),
        ravelin_kv::UUID => "kv".into(),
        ravelin_utpm::pkcs11::UUID => "pkcs11".into(),
        uuid => uuid.to_string(),
    }
}

/// An RSA key that may sign TA files, as big-endian numbers.
#[derive(Clone, PartialEq)]
pub struct TaKey {
    pub exponent: [u8; 8],
    pub modulus: Vec<u8>,
}

/// What the tool appended to the trusted OS.
#[derive(Clone, Default)]
pub struct Bundle {
    pub tas: Vec<Uuid>,
    pub keys: Vec<TaKey>,
    pub store_epoch: u32,
}

impl Bundle {
    fn parse(part: &[u8]) -> Option<Self> {
        let mut bundle = Self::default();
        for item in read_bundle(find_bundle(part)?) {
            match item {
                Item::Ta { uuid, .. } => bundle.tas.push(Uuid(*uuid)),
                Item::Key { exponent, modulus } => bundle.keys.push(TaKey {
                    exponent: *exponent,
                    modulus: modulus.to_vec(),
                }),
                Item::StoreEpoch(epoch) => bundle.store_epoch = epoch,
                _ => {}
            }
        }
        Some(bundle)
    }
}

pub struct Contents {
    pub signer: PublicKey,
    /// The keys that the card trusts while this is its confirmed image.
    pub trusted_keys: Vec<PublicKey>,
    pub is_production: bool,
    pub tees: Vec<String>,
    /// Empty if there is no trusted OS. `None` if there is one, and this release cannot read it.
    pub bundle: Option<Bundle>,
    /// The PCRs after its boot.
    pub pcrs: Pcrs,
    /// The start of the fingerprint of the key that signs its PCR policy, if it has one.
    pub policy_key: Option<String>,
}

impl Contents {
    /// `trusted_os` is the bytes of that part, where they could be read.
    pub fn new(head: &Unverified, trusted_os: Option<&[u8]>, trusted_keys: &[PublicKey]) -> Self {
        let tees = head.parts().filter(|part| part.kind() == Kind::TEE);
        Self {
            signer: *head.named_signer(),
            trusted_keys: trusted_keys.to_vec(),
            is_production: head.is_production(),
            tees: tees.map(|part| part.name().into()).collect(),
            bundle: match trusted_os_part(head) {
                Some(_) => trusted_os.and_then(Bundle::parse),
                None => Some(Bundle::default()),
            },
            pcrs: boot::pcrs(head),
            policy_key: (head.parts().find(|part| part.kind() == Kind::PCR_POLICY))
                .map(|part| part.name().into()),
        }
    }

    pub fn has_trusted_os(&self) -> bool {
        self.tees.iter().any(|name| name == trusted_os::NAME)
    }
}

pub fn trusted_os_part<'a>(head: &Unverified<'a>) -> Option<Part<'a>> {
    let mut parts = head.parts();
    parts.find(|part| part.kind() == Kind::TEE && part.name() == trusted_os::NAME)
}

/// An image that starts at an offset in a file or on a disk.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub file: &'a File,
    pub start: u64,
}

impl Source<'_> {
    /// Its first `size` bytes, or as many as a head can take.
    pub fn head(&self, size: u64) -> io::Result<Vec<u8>> {
        let mut head = vec![0; size.min(MAX_HEAD_SIZE as u64) as usize];
        self.file.read_exact_at(&mut head, self.start)?;
        Ok(head)
    }

    /// A part's bytes, if they match its manifest.
    pub fn part(&self, part: Part) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; part.size()];
        (self.file).read_exact_at(&mut bytes, self.start + part.offset() as u64)?;
        let damaged = |_| io::Error::other("it is damaged; copy it again");
        part.verify(&bytes).map_err(damaged)?;
        Ok(bytes)
    }
}

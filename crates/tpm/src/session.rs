//! An HMAC or policy session.

use alloc::vec::Vec;

use crate::Secret;
use crate::algorithm::{AES_BLOCK, Aes, id};
use crate::code::{Code, Result, require};
use crate::handle::{FIRST_HMAC_SESSION, FIRST_POLICY_SESSION};
use crate::hash::Hash;
use crate::platform::{Crypto, Direction};
use crate::wire::Reader;
use crate::wrap::cfb;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Hmac,
    Policy,
    /// Works out a policy's digest, checks nothing, and authorizes nothing.
    Trial,
}

/// How a session encrypts parameters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cipher {
    None,
    Xor,
    Aes(Aes),
}

impl Cipher {
    /// `TPMT_SYM_DEF+`.
    pub fn read(reader: &mut Reader) -> Result<Self> {
        if reader.skip(id::XOR) {
            return Hash::read(reader).map(|_| Self::Xor);
        }
        Ok(Aes::read_or_null(reader)?.map_or(Self::None, Self::Aes))
    }
}

/// What a wrong password counts against.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Guard {
    /// The count of failures that objects and indices share.
    pub counter: bool,
    /// The lockout password's own block.
    pub lockout: bool,
    /// The password is not empty, so that a guess would be worth hiding.
    pub is_secret: bool,
}

/// What a policy demands of the command that it authorizes.
#[derive(Clone, PartialEq)]
pub(crate) enum Demand {
    /// The hash of its code, names and parameters.
    Command(Vec<u8>),
    /// The hash of its names.
    Names(Vec<u8>),
    /// The hash of its template.
    Template(Vec<u8>),
}

/// How a policy wants the entity's password shown.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Proof {
    Hmac,
    Password,
}

/// What policy commands have gathered. The checks are made when the session is used.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub digest: Vec<u8>,
    pub command: Option<u32>,
    pub demand: Option<Demand>,
    pub proof: Option<Proof>,
    pub pcr_updates: Option<u32>,
    pub locality: Option<u8>,
    pub is_written: Option<bool>,
    /// The TPM's time at which it expires.
    pub timeout: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Session {
    pub purpose: Purpose,
    pub hash: Hash,
    pub cipher: Cipher,
    pub key: Secret,
    pub nonce: Secret,
    /// A digest of the name and password that an HMAC session is bound to.
    pub binding: Option<Secret>,
    /// What protects the password in its key.
    pub guard: Guard,
    pub audit: Option<Vec<u8>>,
    /// The TPM's time when it started, or last authorized a command.
    pub start: u64,
    pub policy: Policy,
    /// While it is saved, the number of the one context that loads it.
    pub saved_as: Option<u64>,
}

impl Session {
    pub fn handle(&self, slot: usize) -> u32 {
        match self.purpose {
            Purpose::Hmac => FIRST_HMAC_SESSION + slot as u32,
            _ => FIRST_POLICY_SESSION + slot as u32,
        }
    }

    pub fn is_trial(&self) -> bool {
        self.purpose == Purpose::Trial
    }

    pub fn restart_policy(&mut self) {
        self.policy = Policy::default();
        self.clear_digest();
    }

    pub fn clear_digest(&mut self) {
        self.policy.digest = alloc::vec![0; self.hash.size()];
    }

    /// Hashes `parts` into the policy's digest.
    pub fn extend(&mut self, parts: &[&[u8]]) {
        self.policy.digest = self.hash.digest(&[&self.policy.digest, &parts.concat()]);
    }

    /// A policy can make one demand, however many times.
    pub fn check_demand(&self, demand: &Demand) -> Result {
        let agrees = self.policy.demand.as_ref().is_none_or(|old| old == demand);
        require(agrees, Code::CPHASH)
    }

    pub fn key_with(&self, auth: &[u8]) -> Secret {
        [&self.key[..], auth].concat().into()
    }

    /// Encrypts or decrypts the data of the `TPM2B` that starts `parameters`.
    pub fn crypt(
        &self,
        crypto: &mut dyn Crypto,
        direction: Direction,
        auth: &[u8],
        newer_and_older_nonces: [&[u8]; 2],
        parameters: &mut [u8],
    ) -> Result {
        let size = usize::from(Reader(parameters).u16()?);
        let data = parameters.get_mut(2..2 + size).ok_or(Code::SIZE)?;
        let key = self.key_with(auth);
        let derive = |label, size| self.hash.kdfa(&key, label, newer_and_older_nonces, size);
        if let Cipher::Aes(Aes { key_size, .. }) = self.cipher {
            let derived = derive(b"CFB\0", key_size + AES_BLOCK);
            let (key, iv) = derived.split_at(key_size);
            let result = cfb(crypto, direction, key, iv, data)?;
            data.copy_from_slice(&result);
        } else {
            let mask = derive(b"XOR\0", size);
            (data.iter_mut().zip(mask.iter())).for_each(|(byte, mask)| *byte ^= mask);
        }
        Ok(())
    }
}

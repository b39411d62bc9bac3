//! The TPM itself.

use alloc::vec::Vec;

use aes_gcm::{AeadInPlace, Aes256Gcm, Nonce, Tag};
use ed25519_dalek::SigningKey;
use ravelin_signed_image::{Kind, MAX_HEAD_SIZE, Policy, PublicKey, Unverified, key_list};
use ravelin_ta::system::{Identity, SlotState};
use ravelin_ta::{Error, Result};
use subtle::ConstantTimeEq;
use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use crate::bank::Bank;
use crate::keys::Voucher;
use crate::officer::Officer;
use crate::pins::{Id, Pin};
use crate::pkcs11::Point;
use crate::platform::Platform;
use crate::registry::{self, Registry};
use crate::sealed::{self, Binding, Blob, Header, TAG_SIZE};
use crate::{
    BOOT_PCRS, Event, HEAD_SIZE, LARGEST_DATA, ORIGIN_PCR, PCRS, Pcrs, SECURE_BOOT_PCR, SIGNER,
    boot, command, quote, selected,
};

const _: () = assert!(HEAD_SIZE == MAX_HEAD_SIZE);

/// The PCRs, their log, and the device's keys.
pub struct Tpm<P> {
    platform: P,
    manifest: Vec<u8>,
    bank: Bank,
    is_first: bool,
    /// The state when it was last asked for. Only a trial ever ends.
    slot: SlotState,
    registry: Registry,
    /// A device with no secret has no keys, but still has PCRs and random numbers.
    seal_key: Result<Zeroizing<[u8; 32]>>,
    identity: Result<SigningKey>,
}

impl<P: Platform> Tpm<P> {
    /// Measures the boot.
    pub fn new(platform: P) -> Result<Self> {
        let manifest = platform.boot_manifest()?;
        let log = boot::log(&Unverified::parse(&manifest).or(Err(Error::NO_DATA))?);
        let mut tpm = Self {
            manifest,
            bank: Bank::new(log),
            seal_key: platform.key(b"seal").map(Zeroizing::new),
            identity: platform
                .key(b"identity")
                .map(|seed| SigningKey::from_bytes(&Zeroizing::new(seed))),
            is_first: platform.is_first()?,
            slot: platform.slot_state()?,
            registry: Registry::default(),
            platform,
        };
        if !tpm.is_first {
            // Linux can restart the TEE. That must not bring back any value that a PCR has had.
            let mut noise = [0; 32];
            tpm.platform.random(&mut noise)?;
            let events = (BOOT_PCRS..PCRS).filter_map(|pcr| Event::new(pcr, noise, "restart"));
            events.for_each(|event| tpm.bank.record(event));
        }
        Ok(tpm)
    }

    /// The PCRs, for the TPM 2.0.
    pub fn bank(&mut self) -> &mut Bank {
        &mut self.bank
    }

    /// Whether no TPM has run before this one since the board started.
    pub fn is_first(&self) -> bool {
        self.is_first
    }

    /// Runs a [`command`] for a client.
    pub fn serve(
        &mut self,
        client: &Identity,
        command: u32,
        number: u32,
        [first, second]: [&[u8]; 2],
    ) -> Result<Vec<u8>> {
        match command {
            command::READ => Ok(self.bank.pcrs().as_bytes().to_vec()),
            command::EXTEND => self.extend(number as usize, first, second),
            command::LOG => Ok(self.bank.log().to_vec()),
            command::RANDOM if number as usize > LARGEST_DATA => Err(Error::EXCESS_DATA),
            command::RANDOM => {
                let mut bytes = alloc::vec![0; number as usize];
                self.platform.random(&mut bytes).map(|()| bytes)
            }
            command::SEAL => {
                let blob = self.seal(client, number, &[*self.bank.pcrs()], None, first)?;
                if let Some(pin) = Pin::of(&Blob::parse(&blob)?, client) {
                    self.registry.note(pin);
                }
                Ok(blob)
            }
            command::UNSEAL => Ok(core::mem::take(&mut *self.unseal(client, first)?)),
            command::RESEAL => self.reseal(client, first, second),
            command::IDENTITY => Ok(self.identity()?.verifying_key().as_bytes().to_vec()),
            command::QUOTE | command::QUOTE_KEY if !quote::NONCE_SIZES.contains(&first.len()) => {
                Err(Error::BAD_PARAMETERS)
            }
            command::QUOTE => self.quote(first, None),
            command::QUOTE_KEY => self.quote(first, Some(self.vouched(second)?)),
            command::TOKENS => Ok(Officer(&self.platform).tokens()?.as_bytes().to_vec()),
            command::MAKE_KEY => Officer(&self.platform)
                .make_key(client, number, first, |key| self.voucher(key))
                .map(|()| Vec::new()),
            command::PINS => self.list_pins(client, number != 0 && self.is_from_card()),
            _ => self
                .change_pins(client, command, first, second)
                .map(|()| Vec::new()),
        }
    }

    fn identity(&self) -> Result<&SigningKey> {
        self.identity.as_ref().map_err(|&error| error)
    }

    fn quote(&self, nonce: &[u8], key: Option<&Point>) -> Result<Vec<u8>> {
        let identity = self.identity()?;
        Ok(quote::sign(
            identity,
            self.bank.pcrs(),
            key,
            nonce,
            self.bank.log(),
        ))
    }

    fn voucher(&self, key: &Point) -> Result<Voucher> {
        let secret = Zeroizing::new(self.platform.key(b"vouch")?);
        Ok(*ravelin_kdf::derive_sha256(&*secret, b"", &[key]))
    }

    /// The key at the start of `claim`, if its voucher follows.
    fn vouched<'a>(&self, claim: &'a [u8]) -> Result<&'a Point> {
        let (key, voucher) = claim.split_first_chunk().ok_or(Error::BAD_PARAMETERS)?;
        let is_ours = bool::from(self.voucher(key)?.ct_eq(voucher));
        is_ours.then_some(key).ok_or(Error::MAC_INVALID)
    }

    /// The image that was booted.
    pub fn image(&self) -> Result<Unverified<'_>> {
        Unverified::parse(&self.manifest).or(Err(Error::NO_DATA))
    }

    fn is_from_card(&self) -> bool {
        self.slot != SlotState::NoSlot
    }

    fn list_pins(&self, client: &Identity, with_stored: bool) -> Result<Vec<u8>> {
        let stored = with_stored.then(|| self.platform.load_pins()).transpose()?;
        let mut pins = self
            .registry
            .merged(&stored.unwrap_or_default(), |_| true)?;
        pins.retain(|pin| pin.is_managed_by(client));
        Ok(pins.as_bytes().to_vec())
    }

    fn change_pins(&mut self, client: &Identity, command: u32, id: &[u8], name: &[u8]) -> Result {
        let id = Id::try_from(id).or(Err(Error::BAD_PARAMETERS));
        match command {
            command::NAME_PIN => self.registry.name(id?, name, client),
            command::FORGET_PIN => id.map(|id| self.registry.forget(id, client)),
            command::SAVE_PINS => self.save_pins(None),
            command::WAIVE_PINS if *client != Identity::ROOT => Err(Error::ACCESS_DENIED),
            command::WAIVE_PINS => self.save_pins(Some(id?)),
            _ => Err(Error::NOT_SUPPORTED),
        }
    }

    /// A blob that does not open here is remembered for this boot only. The board may fall back to
    /// a release that reseals it without knowing of pins, and the pin would then be stale.
    fn save_pins(&mut self, waived_for: Option<[u8; 8]>) -> Result {
        // Only a card takes updates, and other boards may have no storage.
        if !self.is_from_card() {
            return Ok(());
        }
        let stored = self.platform.load_pins()?;
        let mut pins = (self.registry).merged(&stored, |pin| pin.opens_under(self.bank.pcrs()))?;
        if let Some(image) = waived_for {
            pins.iter_mut().for_each(|pin| pin.waived_for = image);
        }
        let list = registry::encode(&pins);
        if list != stored {
            self.platform.store_pins(&list)?;
        }
        self.registry.settle(self.bank.pcrs());
        Ok(())
    }

    fn extend(&mut self, pcr: usize, digest: &[u8], name: &[u8]) -> Result<Vec<u8>> {
        if pcr < BOOT_PCRS {
            return Err(Error::ACCESS_DENIED);
        }
        let event = || Event::new(pcr, digest.try_into().ok()?, str::from_utf8(name).ok()?);
        self.bank.record(event().ok_or(Error::BAD_PARAMETERS)?);
        Ok(self.bank.pcrs()[pcr].to_vec())
    }

    fn derive(&self, client: &Identity, context: &[u8]) -> Result<Zeroizing<[u8; 32]>> {
        let key = self.seal_key.as_deref().map_err(|&error| error)?;
        Ok(ravelin_kdf::derive_sha256(
            key,
            b"",
            &[client.as_bytes(), context],
        ))
    }

    /// Each key serves one blob, so the nonce is zero.
    fn cipher(&self, client: &Identity, salt: &[u8; 32]) -> Result<Aes256Gcm> {
        let key = self.derive(client, salt)?;
        Ok(aes_gcm::KeyInit::new((&*key).into()))
    }

    /// Binds a blob to the running image. An image by `successor` opens it too.
    fn binding(&mut self, successor: Option<PublicKey>) -> Result<Binding> {
        if self.slot == SlotState::OnTrial {
            self.slot = self.platform.slot_state()?;
        }
        let image = self.image()?;
        let signer = *image.named_signer();
        let flags = (u64::from(image.is_production()) * Binding::PRODUCTION)
            | (u64::from(self.slot == SlotState::OnTrial) * Binding::TRIAL);
        Ok(Binding {
            signers: [signer, successor.unwrap_or(signer)],
            version: image.version().into(),
            flags: flags.into(),
        })
    }

    fn seal(
        &mut self,
        client: &Identity,
        policy: u32,
        sets: &[Pcrs],
        successor: Option<PublicKey>,
        data: &[u8],
    ) -> Result<Vec<u8>> {
        let mask = policy & !SIGNER;
        if mask >> PCRS != 0 {
            return Err(Error::BAD_PARAMETERS);
        }
        if data.len() > LARGEST_DATA {
            return Err(Error::EXCESS_DATA);
        }
        // No later boot could give those PCRs the same values.
        if !self.is_first && mask >> BOOT_PCRS != 0 {
            return Err(Error::BAD_STATE);
        }
        let binding = (policy & SIGNER != 0).then(|| self.binding(successor));
        let binding = binding.transpose()?;
        let mut header = Header {
            magic: sealed::MAGIC,
            format: binding
                .map_or(sealed::PCR_FORMAT, |_| sealed::SIGNER_FORMAT)
                .into(),
            sets: (sets.len() as u16).into(),
            mask: mask.into(),
            salt: [0; 32],
        };
        self.platform.random(&mut header.salt)?;
        let mut blob = Vec::with_capacity(data.len() + sealed::OVERHEAD);
        blob.extend_from_slice(header.as_bytes());
        if let Some(binding) = binding {
            blob.extend_from_slice(binding.as_bytes());
        }
        for mut pcrs in sets.iter().copied() {
            // It would add nothing, and keep the blob closed under an image of the first release.
            if mask >> ORIGIN_PCR & 1 != 0 {
                pcrs[SECURE_BOOT_PCR] = [0; 32];
            }
            selected(mask).for_each(|index| blob.extend_from_slice(&pcrs[index]));
        }
        let offset = blob.len();
        blob.extend_from_slice(data);
        // The salt depends on all the rest too, so two blobs share no key even if the board's random
        // seed repeats. This message is longer than any that gives a key.
        let salt = *self.derive(client, &blob)?;
        blob[..size_of::<Header>()].copy_from_slice(Header { salt, ..header }.as_bytes());
        let (policy, data) = blob.split_at_mut(offset);
        let tag =
            self.cipher(client, &salt)?
                .encrypt_in_place_detached(&Nonce::default(), policy, data);
        blob.extend_from_slice(&tag.or(Err(Error::GENERIC))?);
        Ok(blob)
    }

    fn unseal(&mut self, client: &Identity, bytes: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let blob = Blob::parse(bytes)?;
        let (policy, rest) = bytes.split_at(blob.data_offset());
        let (data, tag) = rest.split_at(rest.len() - TAG_SIZE);
        let mut data = Zeroizing::new(data.to_vec());
        self.cipher(client, &blob.header.salt)?
            .decrypt_in_place_detached(&Nonce::default(), policy, &mut data, Tag::from_slice(tag))
            .or(Err(Error::MAC_INVALID))?;
        // One that stays closed is noted too, so that an image on trial is not confirmed over it.
        if let Some(pin) = Pin::of(&blob, client) {
            self.registry.note(pin);
        }
        let is_admitted = match blob.binding() {
            Some(binding) => binding.admits(&self.image()?, self.is_from_card()),
            None => true,
        };
        (is_admitted && blob.differences(self.bank.pcrs()) == 0)
            .then_some(data)
            .ok_or(Error::ACCESS_DENIED)
    }

    fn reseal(&mut self, client: &Identity, bytes: &[u8], update: &[u8]) -> Result<Vec<u8>> {
        let (data, original) = (self.unseal(client, bytes)?, Blob::parse(bytes)?);
        let (pcrs, signer) = self.predict(update)?;
        let sets = [*self.bank.pcrs(), pcrs];
        let blob = self.seal(client, original.policy(), &sets, Some(signer), &data)?;
        if let Some(pin) = Pin::of(&Blob::parse(&blob)?, client) {
            self.registry.replace(original.id(), pin, client);
        }
        Ok(blob)
    }

    /// The PCRs after booting an update that this device would take, and the same later events.
    /// Returns its signer too.
    fn predict(&self, update: &[u8]) -> Result<(Pcrs, PublicKey)> {
        let running = self.image()?;
        let (head, list) = update.split_at(update.len().min(HEAD_SIZE));
        let next = Unverified::parse(head).or(Err(Error::SIGNATURE_INVALID))?;
        let keys = match running.parts().find(|part| part.kind() == Kind::KEY_LIST) {
            // A card's list may come from an earlier image, which the TA cannot check. It need not:
            // the loader boots nothing that the true list refuses.
            _ if self.is_from_card() && !list.is_empty() => key_list(list).unwrap_or_default(),
            // As on a card, an image's list replaces its signer.
            Some(part) => part
                .verify(list)
                .and_then(|()| key_list(list))
                .unwrap_or_default(),
            None => core::slice::from_ref(running.named_signer()),
        };
        let policy = Policy {
            board: next.board(),
            keys,
            lowest_version: 0,
        };
        next.verify(&policy).or(Err(Error::SIGNATURE_INVALID))?;
        let is_successor = next.board() == running.board()
            && next.version() >= running.version()
            && next.is_production() >= running.is_production();
        let mut pcrs = boot::pcrs(&next);
        pcrs[BOOT_PCRS..].copy_from_slice(&self.bank.pcrs()[BOOT_PCRS..]);
        is_successor
            .then_some((pcrs, *next.named_signer()))
            .ok_or(Error::SECURITY)
    }
}

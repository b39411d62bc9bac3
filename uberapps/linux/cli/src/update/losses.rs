//! Decides which stored data an update, or its confirmation, would put out of reach.

use std::fmt;

use ravelin_tee_client::Uuid;
use ravelin_utpm::pins::{Pin, UNLISTED};
use ravelin_utpm::{Pcrs, SECURE_BOOT_PCR};
use serde::Serialize;

use super::contents::{Contents, ta_name};
use super::records::{Owner, Records};
use crate::utpm::pins;

/// Their data is in Linux's files, so nothing tells whether there is any.
const KEY_HOLDERS: [Uuid; 2] = [ravelin_utpm::UUID, ravelin_encfs::protocol::UUID];

pub enum Loss {
    /// Data that is pinned to the boot would not open.
    Pinned(Box<Pin>),
    /// Whatever the TPM 2.0 has bound to the signer would not open.
    TpmSigner,
    /// Whatever it has bound to the signed PCR policy would not open.
    TpmPolicy,
    /// One of [`KEY_HOLDERS`] would be gone.
    KeyHolder(Uuid),
    /// A built-in TA that has objects would be gone.
    Ta(Uuid),
    /// The file of a TA that has objects would be refused.
    TaKey(Uuid),
    /// The store would be reset. These TAs are known to have objects.
    Store(Vec<Uuid>),
    /// The update's trusted OS could do any of that.
    UnknownBundle,
    /// The records could not be read, for this reason.
    UnknownRecords(String),
}

/// What installing `new` puts at risk.
pub fn of_update(old: &Contents, new: &Contents, records: &Records) -> Vec<Loss> {
    let mut losses = Vec::new();
    let owners = match records {
        Records::OutOfReach(_) => None,
        Records::Unreadable(reason) => {
            losses.push(Loss::UnknownRecords(reason.clone()));
            None
        }
        Records::Read {
            owners,
            pins,
            uses_tpm,
        } => {
            let stranded = (pins.iter()).filter(|pin| pin.is_stranded(&old.pcrs, &new.pcrs));
            losses.extend(stranded.map(|&pin| Loss::Pinned(pin.into())));
            if *uses_tpm && old.pcrs[SECURE_BOOT_PCR] != new.pcrs[SECURE_BOOT_PCR] {
                losses.push(Loss::TpmSigner);
            }
            if *uses_tpm && old.policy_key.is_some() && old.policy_key != new.policy_key {
                losses.push(Loss::TpmPolicy);
            }
            Some(&owners[..])
        }
    };
    let (running, Some(next)) = (old.bundle.as_ref(), &new.bundle) else {
        losses.push(Loss::UnknownBundle);
        return losses;
    };
    let is_reset = next.store_epoch > running.map_or(0, |it| it.store_epoch);
    if is_reset && owners.is_none_or(|owners| !owners.is_empty()) {
        let owners = owners.unwrap_or_default().iter();
        losses.push(Loss::Store(owners.map(|owner| owner.uuid).collect()));
    }
    // A guest that cannot reach the TEE uses no TA, and a later update can bring any of them back.
    if matches!(records, Records::OutOfReach(_)) {
        return losses;
    }
    let was_built_in = |uuid: &Uuid| running.is_none_or(|it| it.tas.contains(uuid));
    let dropped = |uuid: &Uuid| was_built_in(uuid) && !next.tas.contains(uuid);
    losses.extend(KEY_HOLDERS.into_iter().filter(dropped).map(Loss::KeyHolder));
    let drops_a_key = running.is_some_and(|it| it.keys.iter().any(|key| !next.keys.contains(key)));
    for &Owner { uuid, is_kept } in owners.unwrap_or_default() {
        if is_kept || KEY_HOLDERS.contains(&uuid) {
            continue;
        }
        // One that the running image cannot load either is no loss of this update's.
        if was_built_in(&uuid) {
            losses.push(Loss::Ta(uuid));
        } else if drops_a_key && !uuid.is_reserved() {
            losses.push(Loss::TaKey(uuid));
        }
    }
    losses
}

/// What barring the confirmed image puts at risk. A dropped TA is not among that, since a later
/// update can bring it back. `confirmed` is `None` if that image could not be read.
pub fn of_confirming(confirmed: Option<&Pcrs>, running: &Pcrs, records: &Records) -> Vec<Loss> {
    let is_lost = |pin: &&Pin| {
        let is_stranded = match confirmed {
            Some(confirmed) => pin.is_stranded(confirmed, running),
            None => pin.id() == UNLISTED || !pin.opens_under(running),
        };
        is_stranded && !pin.is_waived_for(running)
    };
    match records {
        Records::OutOfReach(_) => Vec::new(),
        Records::Unreadable(reason) => vec![Loss::UnknownRecords(reason.clone())],
        Records::Read { pins, .. } => {
            let lost = pins.iter().filter(is_lost);
            lost.map(|&pin| Loss::Pinned(pin.into())).collect()
        }
    }
}

#[derive(Serialize)]
pub struct LossJson<'a> {
    kind: &'static str,
    text: String,
    pin: Option<pins::PinJson<'a>>,
    tas: Vec<String>,
}

impl Loss {
    /// How to avoid it. Losses of one kind share their advice.
    pub fn advice(&self) -> &'static str {
        match self {
            Self::Pinned(_) => {
                "Under the image that opens it, carry pinned data over with `ravelin utpm reseal \
                 BLOB IMAGE` or `ravelin encfs reseal STORE IMAGE`. If it is not needed, run \
                 `ravelin utpm forget ID`."
            }
            Self::TpmSigner => {
                "Enrol such data again with the signed PCR policy, or give it a passphrase, and \
                 then force the update."
            }
            Self::TpmPolicy => {
                "Build the image with the running one's signing key as --pcr-key, and leave \
                 trusted-os.pcr-policy on."
            }
            Self::KeyHolder(_) | Self::Ta(_) => {
                "Build the image with the same TAs: see --pkcs11, and `enabled`, `apps` and \
                 `built-in` under [trusted-os] in board.toml."
            }
            Self::TaKey(_) => {
                "Keep that key in trusted-os.ta-keys, or first install a TA file that a remaining \
                 key signs."
            }
            Self::Store(_) => "Leave trusted-os.store-epoch as it is to keep the objects.",
            Self::UnknownBundle => "Install the image with the `ravelin` of its own release.",
            Self::UnknownRecords(_) => {
                "Bring secure storage up with `ravelin tee mount` and `ravelin tee start`. If the \
                 store is lost for good, force the update, and raise trusted-os.store-epoch in it."
            }
        }
    }

    pub fn to_json(&self) -> LossJson<'_> {
        let (kind, pin, tas) = match self {
            Self::Pinned(pin) => ("pinned", Some(pins::to_json(pin)), &[][..]),
            Self::KeyHolder(ta) | Self::Ta(ta) => ("ta", None, std::slice::from_ref(ta)),
            Self::TpmSigner => ("tpm_signer", None, &[][..]),
            Self::TpmPolicy => ("tpm_policy", None, &[][..]),
            Self::TaKey(ta) => ("ta_key", None, std::slice::from_ref(ta)),
            Self::Store(tas) => ("store_epoch", None, &tas[..]),
            Self::UnknownBundle => ("unknown_bundle", None, &[][..]),
            Self::UnknownRecords(_) => ("unknown_records", None, &[][..]),
        };
        LossJson {
            kind,
            text: self.to_string(),
            pin,
            tas: tas.iter().copied().map(ta_name).collect(),
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned(pin) => {
                let (title, id) = (pins::title(pin), hex::encode(pin.id()));
                write!(f, "{title} (pin {id}) is sealed to another boot, and would not open")
            }
            Self::TpmSigner => f.write_str(
                "the image has another signer or production mark, so what the TPM has sealed to PCR 7 would not open",
            ),
            Self::TpmPolicy => f.write_str(
                "the image's PCR policy is absent or has another key, so what is enrolled with the running one's would not open",
            ),
            Self::KeyHolder(ta) => {
                write!(f, "the image lacks {}, so nothing that it encrypted would open", ta_name(*ta))
            }
            Self::Ta(ta) => write!(f, "the image lacks {}, which has stored objects", ta_name(*ta)),
            Self::TaKey(ta) => write!(
                f,
                "the image trusts no key that signs the file of {}, which has stored objects",
                ta_name(*ta)
            ),
            Self::Store(tas) => {
                let names = tas.iter().map(|&ta| ta_name(ta));
                let names = names.reduce(|list, name| list + ", " + &name);
                let names = names.as_deref().unwrap_or("every TA");
                write!(f, "the image's store-epoch would erase the objects of {names}")
            }
            Self::UnknownBundle => f.write_str(
                "the image's trusted OS is from a release that this `ravelin` cannot read, and may lack a TA or erase the store",
            ),
            Self::UnknownRecords(reason) => {
                write!(f, "the records of what is stored and pinned cannot be read: {reason}")
            }
        }
    }
}

//! Asks the running TEE what is stored and what is pinned.

use ravelin_abi::trusted_os::inventory::{self, CHECK_FILE, HAS_STORE, MOST_OWNERS, OWNERS};
use ravelin_tee_client::Parameter::{Input, Output};
use ravelin_tee_client::{Code as Tee, Context, Error, Login, Session, Uuid, lacks_supplicant};
use ravelin_utpm::pins::Pin;

use super::contents::{Bundle, TaKey};
use crate::failure::{Code, Failure};
use crate::trusted_app::NO_SUPPLICANT;
use crate::utpm::pins::{connect, with_deadline};

/// A TA that has stored objects.
pub struct Owner {
    pub uuid: Uuid,
    /// Whether the update has it built in, or trusts the key that signs its file.
    pub is_kept: bool,
}

pub enum Records {
    /// This guest has no way to ask, for this reason.
    OutOfReach(&'static str),
    /// There may be some, and this kept them from being read.
    Unreadable(String),
    Read {
        owners: Vec<Owner>,
        pins: Vec<Pin>,
        /// Whether anything may have been sealed with the TPM 2.0.
        uses_tpm: bool,
    },
}

impl Records {
    /// Lists the owners only if there is an `update` to check them against. It also saves the pins
    /// that are only in memory.
    pub fn read(update: Option<Bundle>) -> Self {
        with_deadline(move || Self::ask(update.as_ref()))
            .unwrap_or_else(|failure| Self::Unreadable(failure.message))
    }

    fn ask(update: Option<&Bundle>) -> Result<Self, Failure> {
        let name = Uuid::from_text(inventory::NAME);
        let session = match Context::open().and_then(|tee| tee.session(name, Login::User)) {
            Err(Error::NoDriver) => return Ok(Self::OutOfReach("there is no TEE driver")),
            Err(Error::Tee(Tee::ITEM_NOT_FOUND)) => {
                return Ok(Self::OutOfReach("the running trusted OS keeps no records"));
            }
            session => session?,
        };
        // The card knows whether there is a store, so a device with none needs no supplicant.
        let has_store = match session.invoke(HAS_STORE, []) {
            Err(Error::Tee(Tee::NO_DATA)) => false,
            answer => answer.map(|_| true)?,
        };
        let has_supplicant = !lacks_supplicant();
        if has_store && !has_supplicant {
            return Err(Failure::new(Code::Unreachable, NO_SUPPLICANT));
        }
        let owners = match update {
            Some(update) if has_store => owners(&session, update)?,
            _ => Vec::new(),
        };
        let mut tpm = match connect() {
            Err(Error::Tee(Tee::ITEM_NOT_FOUND)) => {
                let (pins, uses_tpm) = (Vec::new(), false);
                return Ok(Self::Read {
                    owners,
                    pins,
                    uses_tpm,
                });
            }
            tpm => tpm?,
        };
        let pins = if has_store {
            tpm.pins()?
        } else {
            tpm.unsaved_pins()?
        };
        if has_supplicant && (has_store || !pins.is_empty()) {
            // On a full disk they stay in memory, and the answer is right all the same.
            _ = tpm.save_pins();
        }
        let uses_tpm = has_store && tpm.has_tpm2_record()?;
        Ok(Self::Read {
            owners,
            pins,
            uses_tpm,
        })
    }
}

fn owners(session: &Session, update: &Bundle) -> Result<Vec<Owner>, Error> {
    let mut uuids = vec![[0; 16]; MOST_OWNERS];
    let answers = session.invoke(OWNERS, [Output(uuids.as_flattened_mut())])?;
    uuids.truncate(answers.length(0) / size_of::<Uuid>());
    let owner = |uuid: Uuid| {
        let signs_its_file = |key: &TaKey| {
            let question = [Input(&uuid.0), Input(&key.exponent), Input(&key.modulus)];
            !uuid.is_reserved() && session.invoke(CHECK_FILE, question).is_ok()
        };
        let is_kept = update.tas.contains(&uuid) || update.keys.iter().any(signs_its_file);
        Owner { uuid, is_kept }
    };
    Ok(uuids.into_iter().map(Uuid).map(owner).collect())
}

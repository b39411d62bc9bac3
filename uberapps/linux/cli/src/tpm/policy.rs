//! Puts the running image's signed PCR policy where systemd looks for it.

use std::fs;

use ravelin_signed_image::Kind;
use ravelin_utpm::tpm2::{POLICY_KEY_FIELD, POLICY_PROPERTY};

use super::cannot;
use crate::failure::{Code, Failure};
use crate::update;

const SIGNATURE: &str = "/run/systemd/tpm2-pcr-signature.json";
/// Under its own name for this, systemd would bind everything to PCR 11, which nothing signs.
const PUBLIC_KEY: &str = "/run/ravelin/tpm2-pcr-public-key.pem";

pub fn publish() -> Result<(), Failure> {
    // The Pi's loader cannot be taught to add it to the tree, since a card's loader never changes.
    let in_tree = fs::read(format!(
        "/proc/device-tree/firmware/optee/{POLICY_PROPERTY}"
    ));
    let in_card = |_| update::running_part(Kind::PCR_POLICY);
    let Some(policy) = in_tree.map(Some).or_else(in_card)? else {
        return Ok(());
    };
    let fields: serde_json::Value = serde_json::from_slice(&policy).unwrap_or_default();
    let key = fields[POLICY_KEY_FIELD].as_str();
    let key = key.ok_or(Failure::new(Code::Failed, "a later release made it"))?;
    fs::create_dir_all("/run/systemd")
        .and_then(|()| fs::write(SIGNATURE, &policy))
        .and_then(|()| fs::write(PUBLIC_KEY, key))
        .map_err(cannot("write in /run"))
}

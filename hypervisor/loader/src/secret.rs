//! A device's secret that arrives in the device tree, and the public name of any secret.

use dtoolkit::fdt::Fdt;
use dtoolkit::{Node, Property};

use crate::Error;

/// The property of `/chosen` that holds the secret's 32 bytes.
pub const PROPERTY: &str = "ravelin,device-secret";
/// An empty property of `/chosen`, which says that a secret of zeros is meant. Without it, zeros
/// are taken for a placeholder that the boot loader failed to fill.
pub const ZEROS_PROPERTY: &str = "ravelin,device-secret-may-be-zeros";
/// The property of `/chosen` that holds an emulated board's 32 bytes of OTP.
pub const OTP_PROPERTY: &str = "ravelin,emulated-otp";

/// The secret in `tree`, if it has one. It allocates nothing, and so makes no copy.
pub fn find(tree: Fdt<'_>) -> Result<Option<&[u8; 32]>, Error> {
    let property = |name| tree.find_node("/chosen")?.property(name);
    let Some(found) = property(PROPERTY) else {
        return Ok(None);
    };
    let secret: &[u8; 32] = found.value_as().map_err(|_| Error::SecretSize)?;
    Ok((*secret != [0; 32] || property(ZEROS_PROPERTY).is_some()).then_some(secret))
}

/// The emulated OTP in `tree`, if it has any.
pub fn find_otp(tree: Fdt<'_>) -> Option<&[u8; 32]> {
    let property = tree.find_node("/chosen")?.property(OTP_PROPERTY)?;
    property.value_as().ok()
}

/// The device's public name. It leaves copies of the secret on the stack, for the caller to wipe.
pub fn device_id(secret: &[u8; 32]) -> [u8; 16] {
    *ravelin_kdf::hash_sha512(secret, b"ravelin device id, from its key:")
}

//! OP-TEE's PKCS#11 token: Debian's build of its TA, and the programs that use it.

use anyhow::Result;
use ravelin_tool_host::files;
use ravelin_tool_linux::Initramfs;
use ravelin_tool_provision as provision;

use super::{TaSource, dev_kit};

/// In the dev kit.
const TA: &str = "ta/fd02c9da-306c-48c7-a49c-bbd827ae86ee.ta";
const PACKAGES: [&str; 4] = ["libckteec0t64", "opensc", "openssl", "pkcs11-provider"];
/// Debian's configuration of OpenSSL.
pub const OPENSSL_CONFIG: &str = "/etc/ssl/openssl.cnf";
/// What goes at its end, so that OpenSSL takes keys in the TEE.
pub const PKCS11_SETTINGS: &str = include_str!("pkcs11.cnf");

pub fn ta() -> Result<TaSource> {
    Ok(TaSource::File(dev_kit()?.join(TA)))
}

/// Adds `libckteec`, `pkcs11-tool`, and OpenSSL set up to take `pkcs11:` keys.
pub fn add_pkcs11_tools(initramfs: &mut Initramfs) -> Result<()> {
    for package in PACKAGES {
        initramfs.add_package(package)?;
    }
    let openssl = provision::debian(initramfs.architecture().debian_name(), &["openssl"])?;
    let mut config = files::read(openssl.file(OPENSSL_CONFIG)?)?;
    config.extend_from_slice(PKCS11_SETTINGS.as_bytes());
    initramfs.archive.file(OPENSSL_CONFIG, 0o644, config)
}

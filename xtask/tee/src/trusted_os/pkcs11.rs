//! The programs that use OP-TEE's PKCS#11 token.

use anyhow::Result;
use ravelin_tool_host::files;
use ravelin_tool_linux::Initramfs;
use ravelin_tool_provision as provision;

const PACKAGES: [&str; 4] = ["libckteec0t64", "opensc", "openssl", "pkcs11-provider"];
/// Debian's configuration of OpenSSL.
pub const OPENSSL_CONFIG: &str = "/etc/ssl/openssl.cnf";
/// What goes at its end, so that OpenSSL takes keys in the TEE.
pub const PKCS11_SETTINGS: &str = include_str!("pkcs11.cnf");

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

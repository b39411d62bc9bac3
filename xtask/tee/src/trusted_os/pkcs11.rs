//! The programs that use OP-TEE's PKCS#11 token.

use anyhow::Result;
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::{files, process};
use ravelin_tool_linux::Initramfs;
use ravelin_tool_provision as provision;

const PACKAGES: [&str; 4] = ["libckteec0t64", "opensc", "openssl", "pkcs11-provider"];
/// Debian's configuration of OpenSSL.
pub const OPENSSL_CONFIG: &str = "/etc/ssl/openssl.cnf";
const MODULE: &str = "libravelin-pkcs11.so";

/// Adds `libckteec`, `pkcs11-tool`, and OpenSSL set up to take `pkcs11:` keys.
pub fn add_pkcs11_tools(initramfs: &mut Initramfs) -> Result<()> {
    for package in PACKAGES {
        initramfs.add_package(package)?;
    }
    let openssl = provision::debian(initramfs.architecture().debian_name(), &["openssl"])?;
    let config = files::read(openssl.file(OPENSSL_CONFIG)?)?;
    for (path, contents) in files_for(initramfs.architecture(), config)? {
        initramfs.archive.file(&path, 0o644, contents)?;
    }
    Ok(())
}

/// The files, of mode 0644, that let 64-bit programs use, through OpenSSL, the keys of `ravelin key`.
/// They need Debian's `libckteec0t64` and `pkcs11-provider`. `config` is its [`OPENSSL_CONFIG`].
pub fn pkcs11_files(config: Vec<u8>) -> Result<[(String, Vec<u8>); 2]> {
    files_for(LinuxArch::Arm64, config)
}

fn files_for(architecture: LinuxArch, mut config: Vec<u8>) -> Result<[(String, Vec<u8>); 2]> {
    let ours = include_str!("pkcs11.cnf").replace("libckteec.so.0", MODULE);
    config.extend_from_slice(ours.as_bytes());
    let path = format!("/usr/lib/{}/{MODULE}", architecture.multiarch());
    Ok([
        (OPENSSL_CONFIG.into(), config),
        (path, module(architecture)?),
    ])
}

fn module(architecture: LinuxArch) -> Result<Vec<u8>> {
    const SOURCE: &str = include_str!("pkcs11.c");
    let (name, version) = (architecture.debian_name(), files::fingerprint([SOURCE]));
    let item = format!("pkcs11-{name}-{version}");
    let directory = provision::cached(&item, "the PKCS#11 module", |directory| {
        files::write(directory.join("pkcs11.c"), SOURCE)?;
        let mut gcc = architecture.gcc().strict()?;
        gcc.args(["-O2", "-shared", "-fPIC", "-s", "-o"]);
        process::run(
            gcc.arg(directory.join(MODULE))
                .arg(directory.join("pkcs11.c")),
        )
    })?;
    files::read(directory.join(MODULE))
}

//! What was booted, as one manifest, though it came as separate files.

use alloc::vec::Vec;

use ravelin_signed_image::{Builder, Digest, Kind, NewPart, Unverified, digest};

/// Linux, as the boot loader supplied it.
#[derive(Clone, Copy, Debug)]
pub struct Dom0<'a> {
    /// Its kernel.
    pub kernel: &'a [u8],
    /// Its initramfs, or nothing.
    pub initramfs: &'a [u8],
    /// Its command line.
    pub command_line: &'a str,
}

/// An image whose parts are the SHA-512 of each part of the shim's image, each TEE, and Linux's
/// files. The tool signs the one that it expects, and the shim gives the TEE the one that it finds.
pub fn measure(own: &Unverified, mut tees: Vec<(&str, Digest)>, dom0: Dom0) -> Builder {
    tees.sort_unstable();
    let linux = [
        (Kind::GUEST_KERNEL, dom0.kernel),
        (Kind::INITRAMFS, dom0.initramfs),
        (Kind::COMMAND_LINE, dom0.command_line.as_bytes()),
    ];
    let parts = (own.parts().filter(|part| part.kind() != Kind::KEY_LIST))
        .map(|part| (part.kind(), part.name(), *part.digest()))
        .chain(
            tees.into_iter()
                .map(|(name, digest)| (Kind::TEE, name, digest)),
        )
        .chain(linux.map(|(kind, bytes)| (kind, "", digest(bytes))));
    let builder = Builder::new(own.board(), own.version()).production(own.is_production());
    parts.fold(builder, |builder, (kind, name, digest)| {
        builder.part(NewPart::new(kind, name, digest))
    })
}

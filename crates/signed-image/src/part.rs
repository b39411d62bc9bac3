//! One part of an image, as its manifest describes it.

use core::fmt;
use core::ops::Range;

use crate::encryption::Cipher;
use crate::layout::{self, ENCRYPTED, Entry};
use crate::{Digest, EncryptionKey, Error};

/// What a part is. Readers skip kinds that they do not know, so an old loader boots a newer image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Kind(pub u16);

impl Kind {
    /// The most privileged code: a hypervisor or a microkernel.
    pub const HYPERVISOR: Self = Self(1);
    /// The board's configuration.
    pub const CONFIGURATION: Self = Self(2);
    /// A trusted execution environment.
    pub const TEE: Self = Self(3);
    /// The guest's kernel.
    pub const GUEST_KERNEL: Self = Self(4);
    /// The guest's initramfs, with its kernel's modules.
    pub const INITRAMFS: Self = Self(5);
    /// A whole device tree.
    pub const DEVICE_TREE: Self = Self(6);
    /// Changes to the device tree that the board's firmware supplies.
    pub const DEVICE_TREE_CHANGES: Self = Self(7);
    /// The guest kernel's command line.
    pub const COMMAND_LINE: Self = Self(8);
    /// A microkernel's guest or task.
    pub const PARTITION: Self = Self(9);
    /// An application.
    pub const APPLICATION: Self = Self(10);
    /// The keys to trust once this image is confirmed: see [`key_list`](crate::key_list).
    pub const KEY_LIST: Self = Self(11);
    /// An empty part whose name says who the image is for, so that tools do not ship the wrong one.
    pub const PURPOSE: Self = Self(12);
    /// A [`Root`](crate::Root): the size and hashes of a root file system.
    pub const ROOT: Self = Self(13);
    /// The signed PCR policy that the guest hands to systemd, named after its key.
    pub const PCR_POLICY: Self = Self(14);
    /// Asks the loader for a frame buffer.
    pub const DISPLAY: Self = Self(16);
    /// An empty part, which says that the image keeps the chip's OTP from its guest. A card that is
    /// made with such an image binds its secret to the OTP.
    pub const OTP: Self = Self(17);
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match *self {
            Self::HYPERVISOR => "hypervisor",
            Self::CONFIGURATION => "configuration",
            Self::TEE => "TEE",
            Self::GUEST_KERNEL => "guest kernel",
            Self::INITRAMFS => "initramfs",
            Self::DEVICE_TREE => "device tree",
            Self::DEVICE_TREE_CHANGES => "device-tree changes",
            Self::COMMAND_LINE => "command line",
            Self::PARTITION => "partition",
            Self::APPLICATION => "application",
            Self::KEY_LIST => "key list",
            Self::PURPOSE => "purpose",
            Self::ROOT => "root",
            Self::PCR_POLICY => "PCR policy",
            Self::DISPLAY => "display",
            Self::OTP => "OTP binding",
            Self(other) => return write!(f, "part of kind {other}"),
        })
    }
}

/// A manifest's entry for one part.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a>(pub(crate) &'a Entry);

#[cfg(feature = "defmt")]
impl defmt::Format for Part<'_> {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(
            f,
            "{} {=str}, {} bytes",
            self.kind(),
            self.name(),
            self.size()
        );
    }
}

impl<'a> Part<'a> {
    /// What the part is.
    pub fn kind(&self) -> Kind {
        Kind(self.0.kind.get())
    }

    /// Its name, unique among parts of its kind.
    pub fn name(&self) -> &'a str {
        layout::text(&self.0.name).unwrap_or_default()
    }

    /// Where it starts in the image: a multiple of [`ALIGNMENT`](crate::ALIGNMENT).
    pub fn offset(&self) -> usize {
        self.0.offset.get() as usize
    }

    /// Its size in the image, encrypted or not.
    pub fn size(&self) -> usize {
        self.0.size.get() as usize
    }

    /// Where it lies in the image.
    pub fn range(&self) -> Range<usize> {
        self.offset()..self.offset() + self.size()
    }

    /// Where it belongs in memory. Whether that is a fit place is the loader's to check.
    pub fn load_address(&self) -> u64 {
        self.0.load_address.get()
    }

    /// The memory it needs: at least its size, and not wrapping when added to its load address.
    pub fn memory_size(&self) -> u64 {
        self.0.memory_size.get()
    }

    /// The SHA-512 of its stored bytes: its measurement.
    pub fn digest(&self) -> &'a Digest {
        &self.0.digest
    }

    /// Whether its stored bytes are ciphertext.
    pub fn is_encrypted(&self) -> bool {
        self.0.flags.get() & ENCRYPTED != 0
    }

    /// Checks that `stored` is exactly this part's stored bytes.
    pub fn verify(&self, stored: &[u8]) -> Result<(), Error> {
        (crate::digest(stored) == self.0.digest)
            .then_some(())
            .ok_or(Error::Damaged(self.kind()))
    }

    /// Verifies a copy of the stored bytes, then decrypts it in place if the part is encrypted.
    pub fn open(&self, stored: &mut [u8], key: &EncryptionKey) -> Result<(), Error> {
        self.verify(stored)?;
        if self.is_encrypted() {
            let cipher = Cipher::new(key, &self.0.salt);
            if cipher.key_check != self.0.key_check {
                return Err(Error::WrongEncryptionKey);
            }
            cipher.apply(stored);
        }
        Ok(())
    }

    /// Whether it is the [`Kind::PURPOSE`] of an image that is only for the emulator.
    pub fn marks_emulator(&self) -> bool {
        self.kind() == Kind::PURPOSE && self.name() == "emulator"
    }
}

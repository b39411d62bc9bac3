//! Recognises a kernel, unpacks it, and says what is wrong with one that cannot boot.

mod packed;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_host::files;

pub use self::packed::unpacker;

/// No board of ours has room for more.
const LARGEST: u64 = 1 << 30;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ARM64_MAGIC: (usize, &[u8]) = (0x38, b"ARM\x64");
const ZIMAGE_MAGIC: (usize, &[u8]) = (0x24, b"\x18\x28\x6f\x01");
const EFI_ZBOOT_MAGIC: (usize, &[u8]) = (0, b"MZ\0\0zimg");

/// Files that are mistaken for a kernel: the offset and value of their magic, and what to do.
const FOREIGN: [(usize, &[u8], &str); 11] = [
    (
        0,
        b"\x7fELF",
        "an ELF file; use arch/arm64/boot/Image, or convert it with `objcopy -O binary`",
    ),
    (0x202, b"HdrS", "an x86 kernel; use one built for Arm"),
    (0x38, b"RSC\x05", "a RISC-V kernel; use one built for Arm"),
    (
        0,
        b"\x27\x05\x19\x56",
        "a U-Boot uImage; use the Image or zImage that it was made from",
    ),
    (
        0,
        b"\xd0\x0d\xfe\xed",
        "a device tree or a FIT image; a device tree goes in --dtb",
    ),
    (0, b"070701", "an initramfs, which goes in --initrd"),
    (0, b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (
        0,
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd; unpack it first",
    ),
    (0, b"BZh", "compressed with bzip2; unpack it first"),
    (
        0,
        b"\x02\x21\x4c\x18",
        "compressed with lz4; unpack it first",
    ),
    (0, b"!<arch>", "a package or an archive; unpack it first"),
];

/// A kernel that has passed every check possible before booting it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Kernel {
    /// The image, no longer gzipped.
    pub bytes: Vec<u8>,
    /// How it is booted.
    pub format: KernelFormat,
    /// Whether it is Linux, and not a bare-metal program with the same header.
    pub is_linux: bool,
}

/// A boot protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelFormat {
    /// An arm64 Image.
    Arm64 {
        /// Where it starts, from a 2 MiB boundary.
        text_offset: u64,
        /// The memory that it needs from there: at least the file's length.
        image_size: u64,
    },
    /// A 32-bit zImage.
    ZImage,
}

impl Kernel {
    /// Reads and checks the file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(files::read_at_most(path, LARGEST)?)
            .with_context(|| format!("cannot boot the kernel {}", path.display()))
    }

    /// The architecture of the programs that it runs.
    pub fn architecture(&self) -> LinuxArch {
        match self.format {
            KernelFormat::Arm64 { .. } => LinuxArch::Arm64,
            KernelFormat::ZImage => LinuxArch::Armhf,
        }
    }

    /// Checks a kernel that is already in memory.
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        if has(&bytes, EFI_ZBOOT_MAGIC) {
            bytes = zboot_payload(&bytes)?.to_vec();
        }
        if bytes.starts_with(GZIP_MAGIC) {
            bytes = gunzip(&bytes)?;
        }
        if has(&bytes, ARM64_MAGIC) {
            return Self::arm64(bytes);
        }
        if has(&bytes, ZIMAGE_MAGIC) {
            return Self::zimage(bytes);
        }
        if let Some((.., advice)) = FOREIGN
            .iter()
            .find(|&&(at, magic, _)| has(&bytes, (at, magic)))
        {
            bail!("it is {advice}");
        }
        ensure!(!bytes.is_empty(), "the file is empty");
        ensure_length(&bytes, 64)?;
        bail!("it has neither an arm64 Image header nor a 32-bit zImage header")
    }

    fn arm64(bytes: Vec<u8>) -> Result<Self> {
        const BIG_ENDIAN: u64 = 1;
        /// What a header from before Linux 3.17, which has no size, stands for.
        const OLD_TEXT_OFFSET: u64 = 0x8_0000;
        let (text_offset, image_size) = (field::<8>(&bytes, 8)?, field::<8>(&bytes, 16)?);
        ensure_length(&bytes, 64)?;
        ensure!(
            field::<8>(&bytes, 24)? & BIG_ENDIAN == 0,
            "it is big-endian; use a little-endian one"
        );
        ensure!(
            text_offset <= LARGEST && image_size <= LARGEST,
            "its header asks for {image_size} bytes at offset {text_offset:#x}, too large for RAM"
        );
        if bytes.starts_with(b"MZ") {
            ensure_pe_sections(&bytes)?;
        }
        let format = KernelFormat::Arm64 {
            text_offset: if image_size == 0 {
                OLD_TEXT_OFFSET
            } else {
                text_offset
            },
            image_size: image_size.max(bytes.len() as u64),
        };
        Ok(Self {
            is_linux: memchr::memmem::find(&bytes, b"Linux version ").is_some(),
            bytes,
            format,
        })
    }

    fn zimage(bytes: Vec<u8>) -> Result<Self> {
        /// Linux's banner is inside the compressed part, but no Linux is smaller than this.
        const SMALLEST_LINUX: usize = 512 << 10;
        let (start, end) = (field::<4>(&bytes, 0x28)?, field::<4>(&bytes, 0x2C)?);
        ensure_length(&bytes, end.saturating_sub(start))?;
        Ok(Self {
            is_linux: bytes.len() >= SMALLEST_LINUX,
            bytes,
            format: KernelFormat::ZImage,
        })
    }
}

/// An Image's own header does not give the file's length, but its EFI section table does.
fn ensure_pe_sections(bytes: &[u8]) -> Result<()> {
    let header = field::<4>(bytes, 0x3C)?;
    if field::<4>(bytes, header)? != u64::from(u32::from_le_bytes(*b"PE\0\0")) {
        return Ok(());
    }
    let table = header + 24 + field::<2>(bytes, header + 20)?;
    let mut end = 0;
    for index in 0..field::<2>(bytes, header + 6)? {
        let section = table + 40 * index;
        end = end.max(field::<4>(bytes, section + 16)? + field::<4>(bytes, section + 20)?);
    }
    ensure_length(bytes, end)
}

/// The compressed Image inside a self-extracting EFI kernel.
fn zboot_payload(bytes: &[u8]) -> Result<&[u8]> {
    let (offset, length) = (field::<4>(bytes, 8)?, field::<4>(bytes, 12)?);
    ensure_length(bytes, offset + length)?;
    let payload = &bytes[usize::try_from(offset)?..][..usize::try_from(length)?];
    ensure!(
        payload.starts_with(GZIP_MAGIC),
        "it is a self-extracting EFI kernel that does not use gzip; use the Image that it was made from"
    );
    Ok(payload)
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = GzDecoder::new(packed)
        .take(LARGEST + 1)
        .read_to_end(&mut bytes)
    {
        bail!("its gzip stream is truncated or damaged ({error}); copy or build it again");
    }
    ensure!(
        bytes.len() as u64 <= LARGEST,
        "it unpacks to over 1 GiB, too large for RAM"
    );
    Ok(bytes)
}

fn has(bytes: &[u8], (offset, magic): (usize, &[u8])) -> bool {
    bytes
        .get(offset..)
        .is_some_and(|rest| rest.starts_with(magic))
}

/// A little-endian number of `N` bytes.
fn field<const N: usize>(bytes: &[u8], offset: u64) -> Result<u64> {
    ensure_length(bytes, offset + N as u64)?;
    let mut value = [0; 8];
    value[..N].copy_from_slice(&bytes[usize::try_from(offset)?..][..N]);
    Ok(u64::from_le_bytes(value))
}

fn ensure_length(bytes: &[u8], needed: u64) -> Result<()> {
    ensure!(
        bytes.len() as u64 >= needed,
        "it is truncated: it has {} bytes and needs at least {needed}; copy or build it again",
        bytes.len()
    );
    Ok(())
}

#[cfg(test)]
mod tests;

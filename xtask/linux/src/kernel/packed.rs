//! Makes an arm64 Linux into a smaller Image that unpacks itself.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use ravelin_tool_firmware::{AARCH64, Firmware};
use ravelin_tool_host::{files, workspace};
use ravelin_tool_provision as provision;
use ravelin_unpacker::{BLOCK, Layout, MOST_MEMORY};
use zerocopy::IntoBytes;

use super::{Kernel, KernelFormat, field};

const UNPACKER: &str = "ravelin-unpacker";
/// Where the header has the offset, the size in memory and the flags.
const HEADER_FIELDS: usize = 8;
const FLAGS: u64 = 24;
/// The flag of a kernel that can use the RAM below it, as Linux can since 4.6.
const RUNS_ANYWHERE: u64 = 1 << 3;

/// The program that starts a packed kernel.
pub fn unpacker() -> Result<Firmware> {
    let script = workspace::package_dir(UNPACKER)?.join("unpacker.ld");
    let firmware = Firmware::new(UNPACKER, AARCH64).feature("firmware");
    Ok(firmware
        .bin("unpacker")
        .linker_script(script)
        .position_independent())
}

impl Kernel {
    /// This kernel, compressed behind the unpacker, whose ELF file goes in `out`. It is `None` for
    /// all but an arm64 Linux that may be moved, and that gains by it.
    pub fn packed(&self, out: &Path) -> Result<Option<Self>> {
        if !self.can_be_packed() {
            return Ok(None);
        }
        let elf = unpacker()?.build(out.join("unpacker.elf"))?;
        let (_, mut program) = elf.to_binary()?;
        program.resize(elf.symbol("__image_end")?.try_into()?, 0);
        Ok(self.behind(program, &stream(&self.bytes)?))
    }

    pub(super) fn can_be_packed(&self) -> bool {
        self.is_linux
            && self.format != KernelFormat::ZImage
            && field::<8>(&self.bytes, FLAGS).is_ok_and(|flags| flags & RUNS_ANYWHERE != 0)
    }

    /// Joins the unpacker's whole memory, in `bytes`, and this kernel's `stream`.
    pub(super) fn behind(&self, mut bytes: Vec<u8>, stream: &[u8]) -> Option<Self> {
        let KernelFormat::Arm64 {
            text_offset,
            image_size,
        } = self.format
        else {
            return None;
        };
        let (stream_offset, stream_size) = (bytes.len() as u64, stream.len() as u64);
        let kernel_offset = (stream_offset + stream_size).next_multiple_of(BLOCK) + text_offset;
        let memory_size = kernel_offset + image_size;
        let layout = Layout {
            stream_offset: stream_offset.into(),
            stream_size: stream_size.into(),
            kernel_offset: kernel_offset.into(),
            kernel_size: (self.bytes.len() as u64).into(),
            memory_size: memory_size.into(),
        };
        let header = [0, memory_size].map(u64::to_le_bytes);
        layout
            .write_to_prefix(bytes.get_mut(Layout::OFFSET..)?)
            .ok()?;
        header.write_to_prefix(&mut bytes[HEADER_FIELDS..]).ok()?;
        bytes.extend_from_slice(stream);
        (bytes.len() < self.bytes.len() && memory_size <= MOST_MEMORY).then_some(Self {
            bytes,
            format: KernelFormat::Arm64 {
                text_offset: 0,
                image_size: memory_size,
            },
            is_linux: true,
        })
    }
}

/// Compressing takes seconds, so Debian's kernels are kept. One's own changes at each build, and
/// would only fill the cache.
fn stream(kernel: &[u8]) -> Result<Vec<u8>> {
    const DEBIANS_BUILDER: &[u8] = b"(debian-kernel@lists.debian.org)";
    const SAMPLE_SIZE: usize = 256 << 10;
    if memchr::memmem::find(kernel, DEBIANS_BUILDER).is_none() {
        return deflate(kernel);
    }
    // A sample tells compressors apart, so that another release's stream does not enter the image.
    let sample = deflate(&kernel[..kernel.len().min(SAMPLE_SIZE)])?;
    let item = format!("packed-kernel-{}", files::fingerprint([kernel, &sample]));
    let directory = provision::cached(&item, "the compressed kernel", |directory| {
        files::write(directory.join("stream"), deflate(kernel)?)
    })?;
    files::read(directory.join("stream"))
}

fn deflate(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

//! Kernels that are whole, packed, cut short and foreign.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;

fn file(length: usize, pieces: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for (offset, piece) in pieces {
        bytes[*offset..][..piece.len()].copy_from_slice(piece);
    }
    bytes
}

/// 512 bytes, with one EFI section that covers the second half.
fn efi_image() -> Vec<u8> {
    file(
        512,
        &[
            (0, b"MZ"),
            (16, &[0, 0x10]),
            ARM64_MAGIC,
            (0x3C, b"\x40\0\0\0PE\0\0\x64\xaa\x01"),
            (0x40 + 24 + 16, &[0, 1, 0, 0, 0, 1]),
            (300, b"Linux version 6"),
        ],
    )
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zboot(payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap().to_le_bytes();
    [
        &file(64, &[EFI_ZBOOT_MAGIC, (8, &[64]), (12, &length)]),
        payload,
    ]
    .concat()
}

fn refusal(bytes: Vec<u8>) -> String {
    Kernel::parse(bytes)
        .err()
        .expect("it was accepted")
        .to_string()
}

#[test]
fn packed_kernel_reads_like_the_plain_one() {
    for packed in [efi_image(), gzip(&efi_image()), zboot(&gzip(&efi_image()))] {
        let kernel = Kernel::parse(packed).unwrap();
        assert!(kernel.is_linux && kernel.bytes == efi_image());
        assert_eq!(
            kernel.format,
            KernelFormat::Arm64 {
                text_offset: 0,
                image_size: 4096
            }
        );
    }
}

#[test]
fn kernel_cut_anywhere_is_called_truncated() {
    let zimage = file(256, &[ZIMAGE_MAGIC, (0x2C, &[0, 1])]);
    for whole in [
        efi_image(),
        gzip(&efi_image()),
        zboot(&gzip(&efi_image())),
        zimage,
    ] {
        assert!(Kernel::parse(whole.clone()).is_ok());
        for length in 1..whole.len() {
            let message = refusal(whole[..length].to_vec());
            assert!(message.contains("truncated"), "at {length}: {message}");
        }
    }
}

#[test]
fn bare_header_is_a_program_at_the_old_offset() {
    let kernel = Kernel::parse(file(64, &[ARM64_MAGIC])).unwrap();
    assert!(!kernel.is_linux);
    assert_eq!(
        kernel.format,
        KernelFormat::Arm64 {
            text_offset: 0x8_0000,
            image_size: 64
        }
    );
}

#[test]
fn foreign_file_is_named_for_what_it_is() {
    assert!(refusal(file(1024, &[(0, b"MZ"), (0x202, b"HdrS")])).contains("x86"));
    assert!(refusal(gzip(b"070701")).contains("--initrd"));
    assert!(refusal(file(64, &[ARM64_MAGIC, (24, &[1])])).contains("big-endian"));
    assert!(refusal(file(64, &[ARM64_MAGIC, (16, &[0xFF; 8])])).contains("too large for RAM"));
    assert!(refusal(vec![b'x'; 1024]).contains("neither"));
}

#[test]
fn damaged_header_never_panics() {
    for offset in 0..128 {
        for value in [0x00, 0x7F, 0xFF] {
            let mut bytes = efi_image();
            bytes[offset] = value;
            if let Ok(kernel) = Kernel::parse(bytes) {
                assert_eq!(kernel.bytes.len(), 512);
            }
        }
    }
}

/// A Linux of 4 KiB that asks for 5 MiB at this offset.
fn linux(text_offset: u64, flags: u64) -> Kernel {
    let header = [text_offset, 5 << 20, flags].map(u64::to_le_bytes);
    let banner: (usize, &[u8]) = (300, b"Linux version 6");
    let pieces = [(8, header.as_flattened()), ARM64_MAGIC, banner];
    Kernel::parse(file(4096, &pieces)).unwrap()
}

#[test]
fn packed_kernel_asks_for_the_memory_that_it_unpacks_into() {
    let unpacker = file(256, &[ARM64_MAGIC]);
    let packed = linux(0x8_0000, 8).behind(unpacker, b"stream").unwrap();
    let expected = KernelFormat::Arm64 {
        text_offset: 0,
        image_size: (2 << 20) + 0x8_0000 + (5 << 20),
    };
    assert_eq!(packed.format, expected);
    assert!(packed.bytes[256..] == *b"stream");
    assert_eq!(Kernel::parse(packed.bytes).unwrap().format, expected);
}

#[test]
fn kernel_that_cannot_move_or_would_not_shrink_is_left_alone() {
    assert!(linux(0, 8).can_be_packed() && !linux(0, 0).can_be_packed());
    let bare_metal = file(4096, &[(24, &[8]), ARM64_MAGIC]);
    assert!(!Kernel::parse(bare_metal).unwrap().can_be_packed());
    assert!(linux(0, 8).behind(vec![0; 256], &[0; 4000]).is_none());
}

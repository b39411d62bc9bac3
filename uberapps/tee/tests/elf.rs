//! A small ELF file, whole and damaged.

use ravelin_tee::elf::{Elf, Place};
use ravelin_tee::fake::samples::{relocatable, relocatable_32};

const BASE: u64 = 0x4000_0000;

fn link(file: &[u8]) -> Result<[u8; 24], &'static str> {
    let (elf, mut memory) = (Elf::parse(file)?, [0; 24]);
    assert!(
        elf.loads()
            .all(|load| load.address + load.size <= elf.memory_size)
    );
    elf.needed().for_each(drop);
    let own = Place {
        base: BASE,
        number: 1,
        thread_offset: 0x100,
        descriptor_function: 0x7777,
    };
    elf.relocate(&mut memory, own, |name| {
        Some((own, elf.symbols.find(name)?))
    })?;
    Ok(memory)
}

#[test]
fn addresses_are_relocated() {
    assert_eq!(
        link(&relocatable()).unwrap(),
        [0, BASE + 0x20, BASE + 0x41]
            .map(u64::to_le_bytes)
            .as_flattened()
    );
}

#[test]
fn addresses_of_a_32_bit_file_are_relocated() {
    let expected = [0, BASE, BASE + 0x40].map(u64::to_le_bytes);
    assert_eq!(link(&relocatable_32()).unwrap(), expected.as_flattened());
}

#[test]
fn thread_local_variables_count_from_the_thread_pointer() {
    for (kind, expected) in [(1030_u16, [0, 0x160, 0]), (1031, [0, 0x7777, 0x160])] {
        let mut file = relocatable();
        // The first relocation takes this kind, and the second is dropped.
        file[320..322].copy_from_slice(&kind.to_le_bytes());
        file[344..346].fill(0);
        let expected = expected.map(u64::to_le_bytes);
        assert_eq!(link(&file).unwrap(), expected.as_flattened());
    }
}

#[test]
fn writable_code_is_refused() {
    let mut file = relocatable();
    file[68] |= 1;
    assert_eq!(link(&file), Err("its code and its data share a page"));
}

#[test]
fn damage_anywhere_never_panics() {
    for whole in [relocatable(), relocatable_32()] {
        for at in 0..whole.len() {
            assert!(link(&whole[..at]).is_err(), "cut at {at}");
            for length in [1, 8] {
                let mut file = whole.clone();
                file[at..whole.len().min(at + length)].fill(0xff);
                let _ = link(&file);
            }
        }
    }
}

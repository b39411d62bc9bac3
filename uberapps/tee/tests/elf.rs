//! A small ELF file, whole and damaged.

use ravelin_tee::elf::Elf;

const BASE: u64 = 0x4000_0000;

/// One page of data that wants its own address at 8, and that of the symbol `f` at 16.
fn sample() -> Vec<u8> {
    let header = [
        0x0001_0102_464c_457f,
        0,
        3 | 183 << 16 | 1 << 32,
        0,
        64,
        120,
        64 << 32 | 56 << 48,
        1 | 64 << 16 | 3 << 32,
    ];
    let segment = [1 | 6 << 32, 0, 0, 0, 0, 4096, 4096];
    let section = |kind: u64, offset, size, link| [kind << 32, 0, 0, offset, size, link, 0, 0];
    let sections = [
        section(4, 312, 48, 0),
        section(11, 360, 24, 2),
        section(3, 384, 8, 0),
    ];
    let relocations = [8, 1027, 0x20, 16, 1025, 1];
    let (symbol, names) = ([1 | 0x10 << 32 | 1 << 48, 0x40, 0], [u64::from(b'f') << 8]);
    let words = [
        &header[..],
        &segment,
        sections.as_flattened(),
        &relocations,
        &symbol,
        &names,
    ]
    .concat();
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn link(file: &[u8]) -> Result<[u8; 24], &'static str> {
    let (elf, mut memory) = (Elf::parse(file)?, [0; 24]);
    assert!(
        elf.loads()
            .all(|load| load.address + load.size <= elf.memory_size)
    );
    elf.needed().for_each(drop);
    elf.relocate(&mut memory, BASE, |name| {
        Some(BASE.wrapping_add(elf.symbols.find(name)?))
    })?;
    Ok(memory)
}

#[test]
fn addresses_are_relocated() {
    assert_eq!(
        link(&sample()).unwrap(),
        [0, BASE + 0x20, BASE + 0x41]
            .map(u64::to_le_bytes)
            .as_flattened()
    );
}

#[test]
fn writable_code_is_refused() {
    let mut file = sample();
    file[68] |= 1;
    assert_eq!(link(&file), Err("its code and its data share a page"));
}

#[test]
fn damage_anywhere_never_panics() {
    let whole = sample();
    for at in 0..whole.len() {
        assert!(link(&whole[..at]).is_err(), "cut at {at}");
        for length in [1, 8] {
            let mut file = whole.clone();
            file[at..whole.len().min(at + length)].fill(0xff);
            let _ = link(&file);
        }
    }
}

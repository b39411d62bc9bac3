//! A TA's file: its signed header, and the ELF file in it.

use ravelin_optee_abi::Uuid;
use ravelin_optee_abi::signed::SignedTa;
use ravelin_tee::elf::{Elf, Place};
use ravelin_tee::fake::samples;
use ravelin_tee::trust::TrustedKeys;

use crate::Target;

pub const TARGETS: &[Target] = &[
    Target {
        name: "ta-signature",
        asserts: "a changed .ta file is refused; signed again, it runs only under its own UUID",
        run: signed,
        seeds: || vec![samples::signed_ta(Uuid([7; 16]), 0, 7)],
        quick_runs: 80,
    },
    Target {
        name: "ta-elf",
        asserts: "segments fit the program's memory and share no page, and none is writable code",
        run: elf,
        seeds: || {
            vec![
                samples::relocatable(),
                samples::relocatable_32(),
                two_segments(),
            ]
        },
        quick_runs: 6000,
    },
];

fn sign_again(file: &[u8]) -> Option<Vec<u8>> {
    let (header, rest) = file.split_at_checked(20)?;
    Some(samples::sign(
        header,
        rest.get(32 + samples::modulus().len()..)?,
    ))
}

fn signed(file: &[u8]) -> bool {
    let mut keys = TrustedKeys::default();
    assert!(keys.add(&samples::modulus(), &samples::EXPONENT));
    let uuid = SignedTa::parse(file).map_or(Uuid::NIL, |ta| ta.subject.uuid);
    let (passes, again) = (
        keys.verify(file, uuid).is_ok(),
        sign_again(file).unwrap_or_default(),
    );
    assert!(!passes || file == again, "a forgery passed");
    let Ok(ta) = keys.verify(&again, uuid) else {
        return false;
    };
    assert!(again.ends_with(ta.elf) && ta.elf.len() == ta.header.image_size as usize);
    assert!(keys.verify(&again, Uuid(uuid.0.map(|byte| !byte))).is_err());
    true
}

/// The sample, with a page of code after its data.
fn two_segments() -> Vec<u8> {
    let mut file = samples::relocatable();
    let (at, code) = (file.len() as u64, [1 | 5 << 32, 0, 4096, 0, 64, 64, 4096]);
    file.extend_from_within(64..120);
    file.extend(code.map(u64::to_le_bytes).as_flattened());
    file[32..40].copy_from_slice(&at.to_le_bytes());
    file[56] = 2;
    file
}

fn elf(file: &[u8]) -> bool {
    const BASE: u64 = 0x4000_0000;
    let Ok(elf) = Elf::parse(file) else {
        return false;
    };
    let mut free_page = 0;
    for load in elf.loads() {
        assert!(!(load.is_writable && load.is_executable));
        assert!(load.address / 4096 >= free_page && load.bytes.len() as u64 <= load.size);
        free_page = (load.address + load.size).div_ceil(4096);
    }
    assert_eq!(free_page * 4096, elf.memory_size);
    elf.needed().for_each(drop);
    let mut memory = vec![0; elf.memory_size.min(1 << 16) as usize];
    let own = Place {
        base: BASE,
        ..Place::default()
    };
    elf.relocate(&mut memory, own, |name| {
        Some((own, elf.symbols.find(name)?))
    })
    .is_ok()
}

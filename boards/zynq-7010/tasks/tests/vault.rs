//! The vault on a model of NOR flash, which can lose power, wear out and be write-protected.

use std::collections::BTreeMap;

use ravelin_secure_storage::{NoAnchor, Owner, RamMedium, Store};
use ravelin_zynq_tasks::vault::{
    BANK_SIZE, Flash, FlashVault, Keys, PAGE_SIZE, Request, Status, TABLE_SIZE, Table,
};

const BANK: usize = BANK_SIZE as usize;
/// The model holds the bank below the vault, and the vault's four. Any other access panics.
const BASE: usize = (15 << 20) - BANK;
const KEYS: Keys = Keys {
    device: Some([1; 32]),
    image: [2; 32],
};
const ALICE: Owner = Owner([b'a'; 16]);
const BOB: Owner = Owner([b'b'; 16]);

type Secrets = BTreeMap<(Owner, Vec<u8>), Vec<u8>>;

#[derive(Clone)]
struct Chip {
    bytes: Vec<u8>,
    sector_size: usize,
    /// The power fails in the change with this number.
    cut_at: usize,
    changes: usize,
    erases: usize,
    is_protected: bool,
}

impl Chip {
    fn blank() -> Self {
        Self {
            bytes: vec![0xff; 5 * BANK],
            sector_size: BANK,
            cut_at: usize::MAX,
            changes: 0,
            erases: 0,
            is_protected: false,
        }
    }

    /// A power cut leaves some of a page's bits unprogrammed, or noise in a sector.
    fn change(&mut self, address: usize, page: Option<&[u8]>) -> Result<(), Status> {
        let size = page.map_or(self.sector_size, <[u8]>::len);
        assert!(address.is_multiple_of(size));
        let place = &mut self.bytes[address - BASE..][..size];
        let number = self.changes;
        self.changes += 1;
        let mut state = number as u32;
        let mut noise = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            if number == self.cut_at {
                (state >> 24) as u8
            } else {
                0
            }
        };
        match page {
            _ if self.is_protected || number > self.cut_at => {}
            Some(page) => (place.iter_mut().zip(page)).for_each(|(old, new)| *old &= new | noise()),
            None if number == self.cut_at => place.fill_with(noise),
            None => place.fill(0xff),
        }
        (number < self.cut_at)
            .then_some(())
            .ok_or(Status::FlashFailed)
    }

    fn cut(&self, cut_at: usize) -> Self {
        Self {
            cut_at,
            changes: 0,
            ..self.clone()
        }
    }

    fn restored(&self) -> Self {
        self.cut(usize::MAX)
    }

    fn boot<T>(&mut self, keys: Keys, work: impl FnOnce(&mut Vault) -> T) -> T {
        work(&mut FlashVault::new(self, keys, &mut [0; TABLE_SIZE]))
    }

    #[track_caller]
    fn assert_holds(&mut self, keys: Keys, secrets: &Secrets) {
        self.boot(keys, |vault| {
            for ((owner, name), value) in secrets {
                assert_eq!(get(vault, *owner, name).as_ref(), Ok(value));
            }
        });
    }
}

impl Flash for &mut Chip {
    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Status> {
        assert!(bytes.len().is_multiple_of(4));
        bytes.copy_from_slice(&self.bytes[address as usize - BASE..][..bytes.len()]);
        Ok(())
    }

    fn program(&mut self, address: u32, bytes: &[u8; PAGE_SIZE]) -> Result<(), Status> {
        self.change(address as usize, Some(bytes))
    }

    fn erase(&mut self, bank: u32) -> Result<(), Status> {
        self.erases += 1;
        let mut sectors = (bank as usize..)
            .step_by(self.sector_size)
            .take(BANK / self.sector_size);
        sectors.try_for_each(|address| self.change(address, None))
    }
}

type Vault<'a, 'b> = FlashVault<'a, &'b mut Chip>;

fn get(vault: &mut Vault, owner: Owner, name: &[u8]) -> Result<Vec<u8>, Status> {
    let mut value = [0; 255];
    let length = vault.handle(owner, Request::Get(name), &mut value)?;
    Ok(value[..length].to_vec())
}

fn put(vault: &mut Vault, owner: Owner, name: &[u8], value: &[u8]) -> Result<(), Status> {
    vault
        .handle(owner, Request::Put(name, value), &mut [])
        .map(drop)
}

fn with_pin(pin: &[u8]) -> Chip {
    let mut chip = Chip::blank();
    chip.boot(KEYS, |vault| put(vault, ALICE, b"pin", pin))
        .unwrap();
    chip
}

fn pin(chip: &mut Chip, keys: Keys) -> Result<Vec<u8>, Status> {
    chip.boot(keys, |vault| get(vault, ALICE, b"pin"))
}

/// A flash as the first format leaves it, with up to `count` secrets.
fn first_format(count: usize) -> (Chip, Secrets) {
    let (mut chip, mut secrets) = (Chip::blank(), Secrets::new());
    let (medium, entropy) = (RamMedium(&mut chip.bytes[BANK..]), |bytes: &mut [u8]| {
        bytes.fill(3)
    });
    let mut store = Store::<_, _, 4096>::open(medium, NoAnchor, &KEYS.image, entropy).unwrap();
    for number in 0..count {
        let (owner, name) = ([ALICE, BOB][number % 2], format!("{number}").into_bytes());
        let value = vec![number as u8; 1 + number % 7];
        if store.put(owner, &name, &value).is_err() {
            break;
        }
        secrets.insert((owner, name), value);
    }
    (chip, secrets)
}

#[test]
fn secrets_outlast_resets_and_the_reuse_of_every_bank() {
    for sector_size in [64 << 10, 256 << 10] {
        let mut chip = with_pin(b"1234");
        chip.sector_size = sector_size;
        for boot in 0..12u32 {
            chip.boot(KEYS, |vault| {
                let last = boot.checked_sub(1).map(|last| last.to_le_bytes().to_vec());
                assert_eq!(get(vault, BOB, b"pin").ok(), last);
                for value in (boot..boot + 150).rev() {
                    put(vault, BOB, b"pin", &value.to_le_bytes()).unwrap();
                }
            });
        }
        assert_eq!(pin(&mut chip, KEYS).unwrap(), b"1234");
        assert_eq!(chip.erases, 7);
        assert!(chip.bytes[..BANK] == [0xff; BANK]);
    }
}

#[test]
fn change_that_meets_a_power_cut_happens_in_full_or_not_at_all() {
    // The first change of all, an ordinary one, and one that must erase a bank that was used.
    for earlier in [0, 1, 4 * 255] {
        let mut before = Chip::blank();
        before.sector_size = 64 << 10;
        before.boot(KEYS, |vault| {
            (0..earlier).for_each(|old| put(vault, ALICE, b"pin", &[old as u8]).unwrap());
        });
        let old = pin(&mut before, KEYS);
        for cut_at in 0.. {
            let mut chip = before.cut(cut_at);
            let result = chip.boot(KEYS, |vault| put(vault, ALICE, b"pin", b"new"));
            let mut after = chip.restored();
            let found = pin(&mut after, KEYS);
            assert!(found == Ok(b"new".to_vec()) || (result.is_err() && found == old));
            after
                .boot(KEYS, |vault| put(vault, ALICE, b"pin", b"next"))
                .unwrap();
            assert_eq!(pin(&mut after, KEYS).unwrap(), b"next");
            if result.is_ok() {
                assert_eq!(chip.erases - before.erases, usize::from(earlier > 1));
                break;
            }
        }
    }
}

#[test]
fn put_that_changes_nothing_writes_only_to_make_up_a_missing_copy() {
    let repeat = |chip: &mut Chip| {
        chip.boot(KEYS, |vault| {
            (0..3).try_for_each(|_| put(vault, ALICE, b"pin", b"new"))
        })
    };
    let mut chip = with_pin(b"new").restored();
    assert_eq!((repeat(&mut chip), chip.changes), (Ok(()), 0));

    // Each copy takes two pages.
    let mut chip = with_pin(b"old").cut(2);
    assert_eq!(repeat(&mut chip), Err(Status::FlashFailed));
    let mut chip = chip.restored();
    assert_eq!(pin(&mut chip, KEYS).unwrap(), b"new");
    assert_eq!((repeat(&mut chip), chip.changes), (Ok(()), 4));
}

#[test]
fn client_that_writes_without_end_is_slowed_and_the_others_are_not() {
    Chip::blank().boot(KEYS, |vault| {
        for name in 0..=255 {
            put(vault, ALICE, &[name], &[0; 237]).unwrap();
        }
        let mut value = 0u32;
        let mut accepted = |vault: &mut Vault| {
            let change = |_: &u32| {
                value += 1;
                put(vault, ALICE, &[0], &value.to_le_bytes()).is_ok()
            };
            (0..1000).take_while(change).count()
        };
        // Each change writes 128.5 KiB, which takes 514 seconds to earn.
        assert_eq!(accepted(vault), 127);
        assert_eq!(put(vault, ALICE, &[0], b"more"), Err(Status::TooOften));
        assert_eq!(get(vault, ALICE, &[0]).unwrap(), 127u32.to_le_bytes());
        put(vault, BOB, b"pin", b"1234").unwrap();
        vault.set_time(3 * 514);
        assert_eq!(accepted(vault), 3);
        assert_eq!(vault.handle(ALICE, Request::Remove(&[0]), &mut []), Ok(0));
    });
}

#[test]
fn change_that_the_flash_ignores_is_refused_and_not_remembered() {
    let mut chip = with_pin(b"old");
    chip.is_protected = true;
    chip.boot(KEYS, |vault| {
        assert_eq!(put(vault, ALICE, b"pin", b"new"), Err(Status::FlashFailed));
        assert_eq!(get(vault, ALICE, b"pin").unwrap(), b"old");
    });
}

#[test]
fn vault_opens_under_its_device_secret_alone() {
    let mut chip = with_pin(b"1234");
    let kept = chip.bytes.clone();
    assert_eq!(
        pin(
            &mut chip,
            Keys {
                image: [9; 32],
                ..KEYS
            }
        )
        .unwrap(),
        b"1234"
    );
    for (device, status) in [
        (Some([9; 32]), Status::Damaged),
        (None, Status::NoDeviceSecret),
    ] {
        let keys = Keys { device, ..KEYS };
        assert_eq!(pin(&mut chip, keys), Err(status));
        assert_eq!(
            chip.boot(keys, |vault| put(vault, ALICE, b"pin", b"")),
            Err(status)
        );
    }
    assert!(chip.bytes == kept);
}

#[test]
fn other_data_in_the_flash_is_never_overwritten() {
    for offset in [BANK, BANK + 5000, 5 * BANK - 1] {
        let mut chip = Chip::blank();
        chip.bytes[offset] = 0x21;
        let result = chip.boot(KEYS, |vault| put(vault, ALICE, b"pin", b"1234"));
        assert_eq!((result, chip.changes), (Err(Status::FlashInUse), 0));
    }
}

#[test]
fn one_damaged_copy_loses_nothing_and_two_bring_back_no_older_value() {
    let mut chip = with_pin(b"old");
    chip.boot(KEYS, |vault| put(vault, ALICE, b"pin", b"new"))
        .unwrap();
    // The label and the first snapshot take five pages.
    let page = |number: usize| BANK + number * PAGE_SIZE;
    for number in 0..9 {
        let mut damaged = chip.clone();
        damaged.bytes[page(number) + 9] ^= 1;
        assert_eq!(pin(&mut damaged, KEYS).unwrap(), b"new");
    }
    [5, 7]
        .into_iter()
        .for_each(|number| chip.bytes[page(number)] ^= 1);
    assert_eq!(pin(&mut chip, KEYS), Err(Status::Damaged));
}

#[test]
fn client_that_fills_the_table_leaves_the_others_their_share() {
    let mut memory = [0; TABLE_SIZE];
    let mut table = Table::new(&mut memory);
    let mut fill = |owner| {
        let fits = |name: &u16| {
            let request = Request::Put(&name.to_le_bytes(), &[7; 236]);
            table.handle(Owner([owner; 16]), request, &mut []).is_ok()
        };
        (0..).take_while(fits).count()
    };
    assert_eq!(fill(0), 256);
    assert!((1..16).all(|owner| fill(owner) == 8));
    assert_eq!(fill(0), 256, "replacing a value needs no more room");
}

#[test]
fn first_format_is_converted_whole_wherever_the_power_is_cut() {
    // The second fills every bank, so it needs the one below them.
    for count in [5, 1000] {
        let (before, secrets) = first_format(count);
        let (owner, name) = secrets.keys().next().unwrap();
        for cut_at in 0.. {
            let mut chip = before.cut(cut_at);
            chip.boot(KEYS, |vault| get(vault, *owner, name)).ok();
            let was_cut = chip.changes > cut_at;
            // A second cut meets the attempt to recover.
            let mut chip = chip.cut(cut_at % 5);
            chip.boot(KEYS, |vault| get(vault, *owner, name)).ok();
            let mut chip = chip.restored();
            chip.assert_holds(KEYS, &secrets);
            chip.assert_holds(
                Keys {
                    image: [9; 32],
                    ..KEYS
                },
                &secrets,
            );
            let used = chip.bytes.chunks(BANK).map(|bank| bank != [0xff; BANK]);
            let used: Vec<_> = used.collect();
            assert!(!used[0] && used.iter().filter(|&&used| used).count() == 1);
            if !was_cut {
                break;
            }
        }
    }
}

#[test]
fn first_format_that_cannot_be_converted_stays_readable_and_unchanged() {
    let (mut full, secrets) = first_format(1000);
    full.bytes[100] = 0;
    let kept = full.bytes.clone();
    for (keys, status) in [
        (KEYS, Status::FlashInUse),
        (
            Keys {
                device: None,
                ..KEYS
            },
            Status::NoDeviceSecret,
        ),
        (
            Keys {
                image: [9; 32],
                ..KEYS
            },
            Status::Damaged,
        ),
    ] {
        assert_eq!(
            full.boot(keys, |vault| put(vault, ALICE, b"0", b"")),
            Err(status)
        );
        if keys.image == KEYS.image {
            full.assert_holds(keys, &secrets);
        }
    }
    assert!(full.bytes == kept);
}

#[test]
fn damaged_secret_of_the_first_format_is_reported_and_spares_the_rest() {
    let (before, secrets) = first_format(3);
    let mut losses = 0;
    for block in 0..24 {
        let mut chip = before.clone();
        chip.bytes[BANK + block * 4096 + 50] ^= 1;
        chip.boot(KEYS, |vault| {
            for ((owner, name), value) in &secrets {
                match get(vault, *owner, name) {
                    Err(Status::Damaged) => losses += 1,
                    found => assert_eq!(found.as_ref(), Ok(value)),
                }
                put(vault, *owner, name, b"again").unwrap();
            }
        });
    }
    assert_eq!(losses, secrets.len());
}

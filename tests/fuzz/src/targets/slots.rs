//! The card's layout, secret and state, and updates as a guest sends them.

use std::sync::LazyLock;

use ravelin_boot_slots::{Device, SECTOR_SIZE, Sector};
use ravelin_boot_slots_fake::{ModelCard, Tear, boot, flashed, release};
use ravelin_signed_image::digest;

use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "card-records",
        asserts: "whatever the layout, secret and state hold, the secret lasts and no partition is touched",
        run: records,
        seeds: || {
            vec![Vec::from_iter(
                RECORDS.iter().flat_map(|at| CARD.sectors[at]),
            )]
        },
        quick_runs: 120,
    },
    Target {
        name: "card-updates",
        asserts: "after any calls and power cuts a trusted image boots, and none older than the confirmed one",
        run: updates,
        seeds: || {
            vec![vec![
                0, 0, 1, 0, 9, 0, 1, 0, 255, 0, 2, 3, 4, 5, 1, 2, 0, 1, 1, 0, 255, 0, 2, 3,
            ]]
        },
        quick_runs: 60,
    },
];

/// Sector 0, then both copies of the secret and of the state.
const RECORDS: [u32; 5] = [0, 8192, 16384, 24576, 32768];
const FOREIGN: u64 = 8;
/// Two updates, a downgrade, and one that a stranger signed.
static IMAGES: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    [(6, 1), (7, 1), (4, 1), (FOREIGN, 9)].map(|(version, key)| release(version, key, &[1]))
});
static CARD: LazyLock<ModelCard> = LazyLock::new(|| {
    let mut card = flashed(&release(5, 1, &[]));
    boot(&mut card).unwrap().secret(0xa5).unwrap();
    card
});

fn records(bytes: &[u8]) -> bool {
    let (mut card, mut input) = (CARD.clone(), Input(bytes));
    for at in RECORDS {
        let mut sector: Sector = input.array();
        // A record whose last reserved byte is set stays torn.
        if at != 0 && sector[495] == 0 {
            let checksum = digest(&sector[..496]);
            sector[496..].copy_from_slice(&checksum[..16]);
        }
        *card.sector(at) = sector;
    }
    let Ok(mut device) = Device::open(&mut card) else {
        return false;
    };
    let end = device.layout().end();
    let [first, second] = [1, 2].map(|fresh| {
        let mut secret = [0; 32];
        let generate = |into: &mut [u8; 32]| {
            into.fill(fresh);
            Ok(())
        };
        device.secret(&mut secret, generate).map(|()| secret)
    });
    assert_eq!(first, second);
    if let Ok(before) = device.state() {
        device.set_rollback_record(&[7; _]).unwrap();
        let after = device.state().unwrap();
        assert_eq!(
            (after.rollback_record(), after.keys()),
            (&[7; _], before.keys())
        );
    }
    let booted = boot(&mut card).map(|mut system| {
        assert!(system.version >= system.state().lowest_version());
        _ = system.install(&IMAGES[0]);
    });
    assert!(card.touched.iter().all(|&sector| sector < end));
    booted.is_ok() && first.is_ok()
}

fn updates(bytes: &[u8]) -> bool {
    const TEARS: [Tear; 5] = [
        Tear::Untouched,
        Tear::Written,
        Tear::FirstBytes(20),
        Tear::Unreadable,
        Tear::WholeUnitErased,
    ];
    let (mut card, mut input) = (CARD.clone(), Input(&bytes[..bytes.len().min(128)]));
    let (mut lowest, mut cut) = (5, None);
    loop {
        (card.off, card.cut) = (false, None);
        let mut check = card.clone();
        assert_eq!(
            boot(&mut check).expect("nothing boots").secret(0),
            Ok([0xa5; _])
        );
        card.cut = cut.take();
        let Ok(mut system) = boot(&mut card) else {
            continue;
        };
        assert!((lowest..FOREIGN).contains(&system.version));
        if input.0.is_empty() {
            return lowest > 5;
        }
        let (mut image, mut sent) = (&IMAGES[0], 0);
        while !input.0.is_empty() {
            let (updater, device) = (&mut system.updater, &mut system.device);
            match input.below(6) {
                0 => {
                    let choice = input.byte();
                    (image, sent) = (&IMAGES[usize::from(choice % 4)], 0);
                    _ = updater.begin(
                        device,
                        if choice < 240 {
                            image.len() as u64
                        } else {
                            input.long()
                        },
                    );
                }
                1 => {
                    let offset = if input.rarely() {
                        input.long()
                    } else {
                        sent as u64
                    };
                    let mut piece = Input(&image[sent..])
                        .bytes(usize::from(input.byte()) * SECTOR_SIZE)
                        .to_vec();
                    if input.rarely()
                        && let Some(byte) = piece.get_mut(input.below(1 << 14) as usize)
                    {
                        *byte ^= input.byte();
                    }
                    sent += piece.len();
                    _ = updater.write(device, offset, piece.as_chunks().0);
                }
                2 => _ = updater.finish(device),
                3 => break,
                4 if system.confirm().is_ok() => lowest = system.version,
                4 => {}
                _ => {
                    cut = Some((input.below(32) as usize, input.pick(&TEARS)));
                    break;
                }
            }
        }
    }
}

//! The encrypted file system: the records that its TA reads, and a store's files.

use std::sync::{Arc, LazyLock};

use ed25519_dalek::SigningKey;
use ravelin_encfs::keys::{self, Device};
use ravelin_encfs::protocol::{Policy, Request};
use ravelin_encfs::recovery;
use ravelin_encfs_linux::{Name, NewInode, ROOT};
use ravelin_encfs_linux_fake::{Files, Model};
use ravelin_optee_abi::Result;
use ravelin_utpm::{Tpm, command};
use zerocopy::{FromBytes, IntoBytes};

use super::utpm::{Board, ask, tpm};
use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "encfs-header",
        asserts: "only the genuine header opens, and only a genuine grant recovers a key",
        run: records,
        seeds: || RECORDS.to_vec(),
        quick_runs: 60,
    },
    Target {
        name: "encfs-files",
        asserts: "whatever is done to a store's files, a read gives what was written or an error",
        run: files,
        seeds: || vec![vec![0, 0, 100, 0, 1]],
        quick_runs: 60,
    },
];

const OWNER: [u8; 32] = [2; 32];

struct Sealer(Tpm<Board>);

impl Device for Sealer {
    fn random(&mut self, bytes: &mut [u8]) -> Result {
        bytes.fill(0x55);
        Ok(())
    }

    fn unique_key(&mut self) -> Result<[u8; 32]> {
        Ok([3; 32])
    }

    fn seal(&mut self, pcrs: u32, data: &[u8]) -> Result<Vec<u8>> {
        ask(&mut self.0, command::SEAL, pcrs, [data, &[]])
    }

    fn unseal(&mut self, blob: &[u8]) -> Result<Vec<u8>> {
        ask(&mut self.0, command::UNSEAL, 0, [blob, &[]])
    }

    fn reseal(&mut self, blob: &[u8], image: &[u8]) -> Result<Vec<u8>> {
        ask(&mut self.0, command::RESEAL, 0, [blob, image])
    }
}

/// A header, and a grant of its key.
static RECORDS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let (device, owner) = (
        &mut Sealer(tpm()),
        SigningKey::from_bytes(&OWNER).verifying_key(),
    );
    let header = keys::create(device, Policy::new(1, Some(owner.to_bytes())).as_bytes()).unwrap();
    let grant = grant(device, &header).unwrap();
    [header, grant]
});

fn grant(device: &mut Sealer, header: &[u8]) -> Result<Vec<u8>> {
    let request = keys::request(device, header)?;
    let (request, ticket) = Request::read_from_prefix(&request).unwrap();
    recovery::grant(&request, ticket, &OWNER, &[4; 32].into())
}

fn records(bytes: &[u8]) -> bool {
    let (device, [header, genuine_grant]) = (&mut Sealer(tpm()), &*RECORDS);
    _ = keys::create(device, &bytes[..bytes.len().min(size_of::<Policy>())]);
    let opens = keys::open(device, bytes).is_ok();
    assert_eq!(opens, bytes == header);
    if let Ok(grant) = grant(device, bytes) {
        assert_eq!(keys::recover(device, &grant).as_ref(), Ok(header));
    }
    let recovers = keys::recover(device, bytes).is_ok();
    assert_eq!(recovers, bytes == genuine_grant);
    opens || recovers
}

fn contents(name: u8) -> Vec<u8> {
    vec![name; 3000 * usize::from(name - b'a' + 1)]
}

/// Two files that are committed, and one that is only in the journal.
static STORE: LazyLock<Files> = LazyLock::new(|| {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    for name in *b"abc" {
        volume.commit().unwrap();
        let new = NewInode {
            mode: 0o100_600,
            ..NewInode::default()
        };
        let file = volume.make(ROOT, &[name], new).unwrap();
        volume.write(file, 0, &contents(name)).unwrap();
    }
    disk.state().files()
});

fn files(bytes: &[u8]) -> bool {
    let mut files = STORE.clone();
    let names = Vec::from_iter(STORE.keys().copied().filter(|&name| name != Name::Reserve));
    let mut input = Input(bytes);
    while !input.0.is_empty() {
        let (action, name, at) = (
            input.below(4),
            input.pick(&names),
            input.below(1 << 15) as usize,
        );
        let file = Arc::make_mut(files.entry(name).or_default());
        match action {
            0 => file
                .iter_mut()
                .skip(at)
                .take(1)
                .for_each(|byte| *byte ^= input.byte()),
            1 => file.resize(at, 0),
            2 => {
                let block = STORE[&input.pick(&names)]
                    .iter()
                    .skip(input.below(8) as usize * ravelin_encfs_linux_fake::BLOCK);
                let place = file
                    .iter_mut()
                    .skip(at % 8 * ravelin_encfs_linux_fake::BLOCK)
                    .take(ravelin_encfs_linux_fake::BLOCK);
                place.zip(block).for_each(|(old, new)| *old = *new);
            }
            _ => _ = files.remove(&name),
        }
    }
    let Ok(mut volume) = Model::with(files).open() else {
        return false;
    };
    let whole = b"abc".iter().filter(|&&name| {
        let read = volume
            .lookup(ROOT, &[name])
            .and_then(|file| volume.read(file, 0, usize::MAX));
        // An operation whose note is damaged is lost, as after a power cut.
        read.is_ok_and(|read| {
            assert!(contents(name).starts_with(&read));
            read == contents(name)
        })
    });
    whole.count() == 3 && !bytes.is_empty()
}

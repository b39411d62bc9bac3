//! Reads the secure storage that OP-TEE keeps in Linux's files, its "REE FS". It writes nothing.
//!
//! `dirf.db` lists the objects, and each is a file with a number for its name. A file is a hash tree
//! with one node for each block, and it holds two copies of everything, of which one is current.

use std::path::Path;

use aes::cipher::BlockDecrypt;
use aes::cipher::consts::U16;
use aes::{Aes128, Aes256};
use aes_gcm::{AeadInPlace, AesGcm, KeyInit};
use hmac::{Hmac, Mac};
use ravelin_tee_client::Uuid;
use sha2::{Digest, Sha256};
use zerocopy::little_endian::{U16 as Le16, U32 as Le32, U64 as Le64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const DIRECTORY_FILE: &str = "dirf.db";
const BLOCK: usize = 4096;
/// How many pairs of nodes one block holds.
const NODES_IN_BLOCK: usize = BLOCK / size_of::<[Node; 2]>();
/// The most that a TA can be passed in one call.
const LARGEST_OBJECT: u64 = 256 << 20;

#[derive(FromBytes, Immutable)]
#[repr(C)]
struct Head {
    nonce: [u8; 16],
    tag: [u8; 16],
    wrapped_key: [u8; 16],
    /// The file's length, and the number of its nodes.
    sizes: [u8; 16],
    counter: Le32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Node {
    hash: [u8; 32],
    nonce: [u8; 16],
    tag: [u8; 16],
    /// Which copy is current: of its block in bit 0, and of its children in bits 1 and 2.
    flags: Le16,
}

#[derive(FromBytes, Immutable)]
#[repr(C)]
struct Entry {
    uuid: [u8; 16],
    name: [u8; 64],
    name_length: Le32,
    hash: [u8; 32],
    file_number: Le32,
}

pub struct Object {
    /// Nil for OP-TEE's own records.
    pub ta: Uuid,
    pub name: Vec<u8>,
    pub contents: Vec<u8>,
}

/// Every object in the store, or what is wrong with it.
pub fn read(directory: &Path, hardware_key: &[u8]) -> Result<Vec<Object>, String> {
    let path = directory.join(DIRECTORY_FILE);
    let file = read_file(&path)?;
    let open = |key: [u8; 32]| Some((key, decrypt(&file, &hmac(&key, &[&[0]]), None)?));
    let (key, listing) = storage_keys(hardware_key)
        .into_iter()
        .find_map(open)
        .ok_or_else(|| {
            format!(
                "{} is damaged, or that is not its device's hardware key",
                path.display()
            )
        })?;
    let entries = listing.chunks_exact(size_of::<Entry>());
    entries
        .filter_map(|entry| Entry::read_from_bytes(entry).ok())
        // An empty name has 1 as its first byte.
        .filter(|entry| entry.name_length != 0 || entry.name[0] != 0)
        .map(|entry| {
            let path = directory.join(format!("{:x}", entry.file_number.get()));
            let (file, key) = (read_file(&path)?, hmac(&key, &[&entry.uuid]));
            let name = entry.name.get(..entry.name_length.get() as usize);
            let (name, contents) = name
                .zip(decrypt(&file, &key, Some(&entry.hash)))
                .ok_or_else(|| format!("{} is damaged: copy the store again", path.display()))?;
            Ok(Object {
                ta: Uuid::from_native(entry.uuid),
                name: name.to_vec(),
                contents,
            })
        })
        .collect()
}

/// The highest versions that have run, if `object` is OP-TEE's record of this name.
pub fn versions<'a>(object: &'a Object, name: &str) -> impl Iterator<Item = (Uuid, u32)> + 'a {
    let is_it = object.ta == Uuid::NIL && object.name.strip_suffix(b"\0") == Some(name.as_bytes());
    let table = <[Le32; 2]>::read_from_prefix(&object.contents)
        .ok()
        .filter(|_| is_it);
    table.into_iter().flat_map(|([_format, count], entries)| {
        let entries = entries
            .as_chunks::<20>()
            .0
            .iter()
            .take(count.get() as usize);
        entries.map(|&[uuid @ .., a, b, c, d]| (Uuid(uuid), u32::from_le_bytes([a, b, c, d])))
    })
}

fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let failure = |error| format!("cannot read {}: {error}", path.display());
    let metadata = path.metadata().map_err(failure)?;
    if !metadata.is_file() || metadata.len() > 2 * LARGEST_OBJECT {
        return Err(format!("{} is not a file of up to 512 MiB", path.display()));
    }
    std::fs::read(path).map_err(failure)
}

fn hmac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let mut mac = <Hmac<Sha256> as Mac>::new_from_slice(key).expect("it takes any key");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

/// The store's key under each of OP-TEE's settings: the default, then with
/// `CFG_CORE_HUK_SUBKEY_COMPAT_USE_OTP_DIE_ID`, then without `CFG_CORE_HUK_SUBKEY_COMPAT`.
fn storage_keys(hardware_key: &[u8]) -> [[u8; 32]; 3] {
    let with_die_id = |id: &[u8]| hmac(hardware_key, &[id, b"ONLY_FOR_tee_fs_ssk\0"]);
    let for_usage = |usage: u32| hmac(hardware_key, &[&usage.to_le_bytes()]);
    [
        with_die_id(&b"BEEF".repeat(8)),
        with_die_id(&for_usage(2)),
        for_usage(1),
    ]
}

fn get<T: FromBytes>(file: &[u8], offset: usize) -> Option<T> {
    Some(T::read_from_prefix(file.get(offset..)?).ok()?.0)
}

fn node(file: &[u8], index: usize, copy: usize) -> Option<Node> {
    let block = 1 + index / NODES_IN_BLOCK * NODES_IN_BLOCK * 2;
    let place = index % NODES_IN_BLOCK * 2 + copy;
    get(file, block * BLOCK + place * size_of::<Node>())
}

/// The contents of a file. The directory gives an object's root hash, and has none itself.
fn decrypt(file: &[u8], ta_key: &[u8; 32], root_hash: Option<&[u8; 32]>) -> Option<Vec<u8>> {
    let heads: [Head; 2] = get(file, 0)?;
    let copy = match (root_hash, heads.each_ref().map(|head| head.counter.get())) {
        (Some(hash), _) => {
            (0..2).find(|&copy| node(file, 0, copy).is_some_and(|it| it.hash == *hash))?
        }
        // An even counter belongs in the first copy, and an odd one in the second.
        (None, [first, second]) => {
            usize::from(second % 2 == 1 && (first % 2 == 1 || second > first))
        }
    };
    let (head, root) = (&heads[copy], node(file, 0, copy)?);
    let mut key = head.wrapped_key.into();
    Aes256::new(ta_key.into()).decrypt_block(&mut key);
    let cipher = AesGcm::<Aes128, U16>::new(&key);
    let unseal = |prefix: &[u8], nonce: &[u8; 16], tag: &[u8; 16], data: &mut [u8]| {
        let header = [prefix, &head.wrapped_key, nonce].concat();
        cipher
            .decrypt_in_place_detached(nonce.into(), &header, data, tag.into())
            .ok()
    };
    let (prefix, mut sizes) = (
        [&root.hash[..16], head.counter.as_bytes()].concat(),
        head.sizes,
    );
    unseal(&prefix, &head.nonce, &head.tag, &mut sizes)?;
    let (length, count): (Le64, Le32) = (get(&sizes, 0)?, get(&sizes, 8)?);

    // The children of the node at an index are at twice that plus one, and plus two.
    let mut nodes = vec![root];
    for index in 1..count.get() as usize {
        let copy = nodes[(index - 1) / 2].flags.get() >> (1 + (index - 1) % 2) & 1;
        nodes.push(node(file, index, copy.into())?);
    }
    for (index, node) in nodes.iter().enumerate() {
        let hash = Sha256::new_with_prefix(&node.as_bytes()[node.hash.len()..])
            .chain_update(if index == 0 { length.as_bytes() } else { &[] });
        let children = nodes.iter().skip(2 * index + 1).take(2);
        let hash = children.fold(hash, |hash, child| hash.chain_update(child.hash));
        (*hash.finalize() == node.hash).then_some(())?;
    }

    let (length, mut contents) = (usize::try_from(length.get()).ok()?, Vec::new());
    for (index, node) in nodes.get(..length.div_ceil(BLOCK))?.iter().enumerate() {
        let place = 2 * index + usize::from(node.flags.get() & 1);
        let mut block: [u8; BLOCK] =
            get(file, (2 + place + place / (2 * NODES_IN_BLOCK - 1)) * BLOCK)?;
        unseal(&[], &node.nonce, &node.tag, &mut block)?;
        contents.extend(block);
    }
    contents.truncate(length);
    Some(contents)
}

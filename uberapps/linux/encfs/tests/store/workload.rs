//! Random operations by path, on a volume and on the host's own file system.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Result;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use libc::{S_IFDIR, S_IFLNK, S_IFMT, S_IFREG};
use ravelin_encfs_linux::{Changes, NewInode, ROOT, Volume};
use rustix::fs::{CWD, RenameFlags};

use ravelin_encfs_linux_fake::{BLOCK, Random};

/// Each path's type, its links unless it is a directory, and its bytes or target.
pub type Tree = BTreeMap<String, (u32, u32, Vec<u8>)>;

/// Links are dangling, so that the host never follows one.
const TARGET: &str = "/nowhere/at/all";

#[derive(Debug)]
pub enum Step {
    Make(String, u32),
    Write(String, usize, usize, u64),
    Resize(String, usize),
    Link(String, String),
    Rename(String, String, u32),
    Remove(String, bool),
}

impl Step {
    /// `tree` steers most steps to paths that exist. Files reach about `blocks` blocks.
    pub fn random(random: &mut Random, tree: &Tree, blocks: usize) -> Self {
        let mut pick = |kind: Option<u32>| {
            let fits = tree
                .iter()
                .filter(|(_, entry)| kind.is_none_or(|kind| kind == entry.0));
            let paths: Vec<_> = fits.map(|(path, _)| path.clone()).collect();
            paths.get(random.below(paths.len() + 1)).cloned()
        };
        let (file, any, directory) = (pick(Some(S_IFREG)), pick(None), pick(Some(S_IFDIR)));
        let name = ["a", "b", "c", "d"][random.below(4)];
        let new = directory.map_or(name.into(), |directory| format!("{directory}/{name}"));
        let mut size = |most: usize| match random.below(3) {
            0 => random.below(most / BLOCK + 1) * BLOCK,
            1 => random.below(2 * BLOCK),
            _ => random.below(most),
        };
        let (offset, length) = (size(blocks * BLOCK), 1 + size(5 * BLOCK));
        match (random.below(20), file, any) {
            (0..8, Some(file), _) => Self::Write(file, offset, length, random.0),
            (8..11, Some(file), _) => Self::Resize(file, offset),
            (11, Some(file), _) => Self::Link(file, new),
            (12..15, _, Some(any)) => Self::Rename(any, new, random.below(3) as u32),
            (15..17, _, Some(any)) => Self::Remove(any, random.below(3) == 0),
            _ => Self::Make(new, [S_IFREG, S_IFREG, S_IFDIR, S_IFLNK][random.below(4)]),
        }
    }

    pub fn on_host(&self, top: &Path) -> Result<()> {
        let open = |path| File::options().write(true).open(top.join(path));
        match self {
            Self::Make(path, S_IFDIR) => fs::create_dir(top.join(path)),
            Self::Make(path, S_IFLNK) => std::os::unix::fs::symlink(TARGET, top.join(path)),
            Self::Make(path, _) => File::create_new(top.join(path)).map(drop),
            Self::Write(path, offset, length, seed) => {
                open(path)?.write_all_at(&Random(*seed).bytes(*length), *offset as u64)
            }
            Self::Resize(path, size) => open(path)?.set_len(*size as u64),
            Self::Link(from, to) => fs::hard_link(top.join(from), top.join(to)),
            Self::Rename(from, to, flags) => {
                let flags = RenameFlags::from_bits_retain(*flags);
                Ok(rustix::fs::renameat_with(
                    CWD,
                    top.join(from),
                    CWD,
                    top.join(to),
                    flags,
                )?)
            }
            Self::Remove(path, true) => fs::remove_dir(top.join(path)),
            Self::Remove(path, false) => fs::remove_file(top.join(path)),
        }
    }

    pub fn on(&self, volume: &mut Volume) -> Result<()> {
        match self {
            Self::Make(path, kind) => make(volume, path, *kind).map(drop),
            Self::Write(path, offset, length, seed) => {
                let bytes = Random(*seed).bytes(*length);
                assert_eq!(
                    volume.write(find(volume, path)?, *offset as u64, &bytes)?,
                    *length
                );
                Ok(())
            }
            Self::Resize(path, size) => resize(volume, find(volume, path)?, *size as u64),
            Self::Link(from, to) => {
                let (parent, name) = split(volume, to)?;
                volume.link(find(volume, from)?, parent, name)
            }
            Self::Rename(from, to, flags) => {
                volume.rename(split(volume, from)?, split(volume, to)?, *flags)
            }
            Self::Remove(path, is_directory) => {
                let (parent, name) = split(volume, path)?;
                volume.remove(parent, name, *is_directory)
            }
        }
    }
}

pub fn find(volume: &Volume, path: &str) -> Result<u64> {
    let mut names = path.split('/').filter(|name| !name.is_empty());
    names.try_fold(ROOT, |parent, name| volume.lookup(parent, name.as_bytes()))
}

fn split<'a>(volume: &Volume, path: &'a str) -> Result<(u64, &'a [u8])> {
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
    Ok((find(volume, directory)?, name.as_bytes()))
}

pub fn make(volume: &mut Volume, path: &str, kind: u32) -> Result<u64> {
    let (parent, name) = split(volume, path)?;
    let (mode, target) = (
        kind | 0o640,
        if kind == S_IFLNK {
            TARGET.as_bytes()
        } else {
            &[]
        },
    );
    volume.make(
        parent,
        name,
        NewInode {
            mode,
            target,
            ..NewInode::default()
        },
    )
}

pub fn put(volume: &mut Volume, path: &str, bytes: &[u8]) -> u64 {
    let file = make(volume, path, S_IFREG).unwrap();
    assert_eq!(volume.write(file, 0, bytes).unwrap(), bytes.len());
    file
}

pub fn get(volume: &mut Volume, path: &str) -> Result<Vec<u8>> {
    volume.read(find(volume, path)?, 0, usize::MAX)
}

pub fn resize(volume: &mut Volume, file: u64, size: u64) -> Result<()> {
    volume.set(
        file,
        Changes {
            size: Some(size),
            ..Changes::default()
        },
    )
}

/// Also checks each directory's parent and its count of links.
pub fn tree_of(volume: &mut Volume) -> Tree {
    let (mut tree, mut directories) = (Tree::new(), vec![(ROOT, String::new())]);
    while let Some((directory, prefix)) = directories.pop() {
        let name = |name: &[u8]| format!("{prefix}{}", String::from_utf8_lossy(name));
        let entries: Vec<_> = volume
            .list(directory)
            .map(|(it, number)| (name(it), number))
            .collect();
        let before = directories.len();
        for (path, number) in entries {
            let inode = volume.attributes(number).unwrap();
            let entry = match inode.mode & S_IFMT {
                S_IFDIR => {
                    assert_eq!(inode.place, directory);
                    directories.push((number, format!("{path}/")));
                    (S_IFDIR, 0, Vec::new())
                }
                S_IFLNK => (
                    S_IFLNK,
                    inode.links,
                    volume.target(number).unwrap().to_vec(),
                ),
                kind => (
                    kind,
                    inode.links,
                    volume.read(number, 0, usize::MAX).unwrap(),
                ),
            };
            tree.insert(path, entry);
        }
        let links = volume.attributes(directory).unwrap().links as usize;
        assert_eq!(links, 2 + directories.len() - before);
    }
    tree
}

pub fn tree_on_host(top: &Path) -> Tree {
    let (mut tree, mut directories) = (Tree::new(), vec![top.to_owned()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let (path, inode) = (entry.path(), entry.metadata().unwrap());
            let name = path.strip_prefix(top).unwrap().display().to_string();
            let entry = match inode.mode() & S_IFMT {
                S_IFDIR => {
                    directories.push(path);
                    (S_IFDIR, 0, Vec::new())
                }
                S_IFLNK => (S_IFLNK, inode.nlink() as u32, TARGET.into()),
                kind => (kind, inode.nlink() as u32, fs::read(path).unwrap()),
            };
            tree.insert(name, entry);
        }
    }
    tree
}

/// Makes this many commits. About 130 of them have a small catalog rewritten.
pub fn churn(volume: &mut Volume, commits: usize) {
    for _ in 0..commits {
        volume.set(ROOT, Changes::default()).unwrap();
        volume.commit().unwrap();
    }
}

//! Packs a root as EROFS, and appends its dm-verity tree.

use std::path::Path;

use anyhow::{Context, Result};
use hex::FromHex;
use ravelin_signed_image::Root;
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::{files, process, progress};
use ravelin_tool_provision::HostPrograms;

use crate::install::EPOCH;
use crate::tree::Tree;

/// These are Debian 13's on every host, since other versions would give other bytes.
pub fn programs() -> Result<HostPrograms> {
    HostPrograms::of(&["cryptsetup-bin", "erofs-utils", "kmod"])
}

/// The root's bytes, and the part that vouches for them. Temporary files go in `out`.
pub fn pack(tree: Tree, out: &Path) -> Result<(Vec<u8>, Root)> {
    let (programs, scratch) = (programs()?, Temporary::new(|| tempfile::tempdir_in(out))?);
    let [archive, data, hashes, root_hash] =
        ["root.tar", "root.erofs", "hashes", "root-hash"].map(|name| scratch.path().join(name));
    tree.write(&std::fs::File::create(&archive)?)?;
    drop(tree);

    let mut mkfs = programs.command("usr/bin/mkfs.erofs")?;
    // LZ4 unpacks faster than the card reads, and leaves half as much to hash.
    mkfs.args([
        "--quiet", "--tar=f", "-zlz4hc", "-b4096", "-C32768", "-Uclear",
    ]);
    mkfs.arg(format!("-T{EPOCH}")).args([&data, &archive]);
    progress::run(mkfs.env_remove("SOURCE_DATE_EPOCH"), "Packing", "the root")?;

    let mut verity = programs.command("usr/sbin/veritysetup")?;
    // Without SHA instructions, which the Pi lacks, SHA-512 is the faster on a 64-bit CPU.
    verity.args(["format", "--hash=sha512", "--salt=-", "--no-superblock"]);
    verity
        .arg("--root-hash-file")
        .args([&root_hash, &data, &hashes]);
    process::output(&mut verity)?;
    let root_hash = FromHex::from_hex(files::read(root_hash)?.trim_ascii());
    let root_hash = root_hash.ok().context("veritysetup gave no root hash")?;

    let mut bytes = files::read(data)?;
    let data_blocks = (bytes.len() as u64 / Root::BLOCK_SIZE).try_into()?;
    bytes.extend(files::read(hashes)?);
    let root = Root::new(&bytes, data_blocks, root_hash);
    Ok((bytes, root))
}

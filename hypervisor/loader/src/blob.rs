//! Checking a flattened device tree before it is read.
//!
//! `dtoolkit`'s own check also refuses names over 31 characters, which real boards' trees have.

use core::ffi::CStr;

use dtoolkit::fdt::Fdt;

const MAGIC: usize = 0xd00d_feed;
const VERSION: usize = 17;
/// Trees are walked by recursion. Real ones are under ten deep.
const DEEPEST: usize = 32;

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOTHING: usize = 4;
const END: usize = 9;

/// The largest device tree that any loader takes, which is Linux's own limit on arm64.
pub const MAX_TREE: usize = 2 << 20;

/// Why bytes are not a usable device tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TreeError {
    /// They do not start with the magic number.
    #[error("it is not a flattened device tree (.dtb)")]
    NotATree,
    /// There are only this many, and the header counts more.
    #[error("it is truncated after {0} bytes")]
    Truncated(usize),
    /// The header field or the token at this offset is wrong.
    #[error("it is damaged at offset {0:#x}")]
    Damaged(usize),
}

/// The offsets of the header's fields.
mod header {
    pub const TOTAL_SIZE: usize = 4;
    pub const NODES: usize = 8;
    pub const STRINGS: usize = 12;
    pub const RESERVATIONS: usize = 16;
    pub const VERSION: usize = 20;
    pub const OLDEST_COMPATIBLE_VERSION: usize = 24;
    pub const STRINGS_SIZE: usize = 32;
    pub const NODES_SIZE: usize = 36;
    pub const SIZE: usize = 40;
}

/// The size that a tree claims in its first eight bytes.
pub fn tree_size(bytes: &[u8]) -> Result<usize, TreeError> {
    if word(bytes, 0) != Some(MAGIC) {
        return Err(TreeError::NotATree);
    }
    word(bytes, header::TOTAL_SIZE).ok_or(TreeError::Truncated(bytes.len()))
}

/// The tree that starts `bytes`, if it is whole. It allocates nothing.
pub fn parse_tree(bytes: &[u8]) -> Result<Fdt<'_>, TreeError> {
    use TreeError::{Damaged, Truncated};
    let blob = bytes
        .get(..tree_size(bytes)?)
        .ok_or(Truncated(bytes.len()))?;
    let field = |offset| word(blob, offset).ok_or(Damaged(header::TOTAL_SIZE));
    let require = |is_right: bool, offset| is_right.then_some(()).ok_or(Damaged(offset));

    let versions = field(header::OLDEST_COMPATIBLE_VERSION)?..=field(header::VERSION)?;
    require(versions.contains(&VERSION), header::VERSION)?;

    // The three blocks must lie in this order, without overlapping.
    let (reservations_at, nodes_at, strings_at) = (
        field(header::RESERVATIONS)?,
        field(header::NODES)?,
        field(header::STRINGS)?,
    );
    let block = |start, end, size, offset| {
        blob.get(start..end)
            .and_then(|room: &[u8]| room.get(..size))
            .ok_or(Damaged(offset))
    };
    let strings = block(
        strings_at,
        blob.len(),
        field(header::STRINGS_SIZE)?,
        header::STRINGS,
    )?;
    let nodes = block(
        nodes_at,
        strings_at,
        field(header::NODES_SIZE)?,
        header::NODES,
    )?;
    require(nodes_at.is_multiple_of(4), header::NODES)?;
    let reservations = blob.get(reservations_at..nodes_at).unwrap_or_default();
    let is_placed = reservations_at.is_multiple_of(8) && reservations_at >= header::SIZE;
    let is_terminated = reservations.as_chunks().0.contains(&[0; 16]);
    require(is_placed && is_terminated, header::RESERVATIONS)?;

    let mut token_at = 0;
    check_nodes(nodes, strings, &mut token_at).ok_or_else(|| Damaged(nodes_at + token_at))?;
    Ok(Fdt::new_unchecked(blob))
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn name(bytes: &[u8], at: usize) -> Option<&str> {
    CStr::from_bytes_until_nul(bytes.get(at..)?)
        .ok()?
        .to_str()
        .ok()
}

/// Leaves in `token_at` the offset of the last token that it read.
fn check_nodes(nodes: &[u8], strings: &[u8], token_at: &mut usize) -> Option<()> {
    let (mut at, mut depth, mut takes_properties) = (0, 0, false);
    loop {
        let (token, is_first) = (word(nodes, at)?, at == 0);
        (*token_at, at) = (at, at + 4);
        match token {
            BEGIN_NODE if is_first || (1..DEEPEST).contains(&depth) => {
                let name = name(nodes, at).filter(|name| name.is_empty() == is_first)?;
                (at, depth, takes_properties) = (at + name.len() + 1, depth + 1, true);
            }
            PROPERTY if takes_properties => {
                name(strings, word(nodes, at + 4)?)?;
                at += 8 + word(nodes, at)?;
            }
            END_NODE if depth > 0 => (depth, takes_properties) = (depth - 1, false),
            NOTHING if !is_first => {}
            END if depth == 0 && !is_first => return Some(()),
            _ => return None,
        }
        at = at.next_multiple_of(4);
    }
}

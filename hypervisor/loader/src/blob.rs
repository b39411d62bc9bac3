//! Checking a flattened device tree before it is read.
//!
//! `dtoolkit`'s own check also refuses names over 31 characters, which real boards' trees have.

use core::ffi::CStr;

use dtoolkit::fdt::Fdt;

const MAGIC: usize = 0xd00d_feed;
const VERSION: usize = 17;
const HEADER_SIZE: usize = 40;
/// Trees are walked by recursion. Real ones are under ten deep.
const DEEPEST: usize = 32;

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOTHING: usize = 4;
const END: usize = 9;

/// The tree that starts `bytes`, if it is whole. It allocates nothing.
pub fn parse_tree(bytes: &[u8]) -> Option<Fdt<'_>> {
    let blob = bytes.get(..word(bytes, 4)?)?;
    let field = |index: usize| word(blob, 4 * index);
    let (nodes, strings, reservations) = (field(2)?, field(3)?, field(4)?);
    let is_known = field(0)? == MAGIC && (field(6)?..=field(5)?).contains(&VERSION);
    let is_aligned =
        nodes.is_multiple_of(4) && reservations.is_multiple_of(8) && reservations >= HEADER_SIZE;
    (is_known
        && is_aligned
        && blob
            .get(reservations..nodes)?
            .as_chunks()
            .0
            .contains(&[0; 16]))
    .then_some(())?;
    check_nodes(
        blob.get(nodes..strings)?.get(..field(9)?)?,
        blob.get(strings..)?.get(..field(8)?)?,
    )?;
    Some(Fdt::new_unchecked(blob))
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

fn check_nodes(nodes: &[u8], strings: &[u8]) -> Option<()> {
    let (mut at, mut depth, mut takes_properties) = (0, 0, false);
    loop {
        let (token, is_first) = (word(nodes, at)?, at == 0);
        at += 4;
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

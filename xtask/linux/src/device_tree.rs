//! Checks a flattened device tree from end to end, before firmware has to.

use std::ffi::CStr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_host::files;

/// Linux's own limit on arm64.
const LARGEST: u64 = 2 << 20;
const MAGIC: usize = 0xD00D_FEED;
const VERSION: usize = 17;

const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOTHING: usize = 4;
const END: usize = 9;

/// Reads a device tree that is whole and that describes one of the chips in `compatible`.
pub fn read_device_tree(path: &Path, compatible: &[&str]) -> Result<Vec<u8>> {
    let bytes = files::read_at_most(path, LARGEST)?;
    check(&bytes, compatible)
        .with_context(|| format!("cannot use the device tree {}", path.display()))?;
    Ok(bytes)
}

fn check(bytes: &[u8], compatible: &[&str]) -> Result<()> {
    if word(bytes, 0) != Some(MAGIC) {
        ensure!(!bytes.is_empty(), "the file is empty");
        ensure!(
            !String::from_utf8_lossy(bytes).contains("/dts-v1/"),
            "it is source: compile it with `dtc -O dtb`"
        );
        bail!("it is not a flattened device tree (.dtb)");
    }
    let tree = word(bytes, 4)
        .and_then(|length| bytes.get(..length))
        .with_context(|| {
            format!(
                "it is truncated after {} bytes; copy or build it again",
                bytes.len()
            )
        })?;
    let found = root_compatible(tree).context("it is damaged; copy or build it again")?;
    let found = String::from_utf8_lossy(found);
    let found: Vec<_> = found.split_terminator('\0').collect();
    ensure!(
        found.iter().any(|name| compatible.contains(name)),
        "it describes another board: its root is compatible with {found:?}, not {}",
        compatible[0]
    );
    Ok(())
}

/// Walks the whole tree. Returns the root's `compatible`, or `None` if anything is malformed.
fn root_compatible(tree: &[u8]) -> Option<&[u8]> {
    let block = |offset_at, length_at| {
        tree.get(word(tree, offset_at)?..)?
            .get(..word(tree, length_at)?)
    };
    let (structure, strings) = (block(8, 36)?, block(12, 32)?);
    let reservations = tree.get(word(tree, 16)?..)?;
    reservations
        .chunks_exact(16)
        .find(|entry| entry == &[0; 16])?;
    let aligned = word(tree, 8)?.is_multiple_of(4) && word(tree, 16)?.is_multiple_of(8);
    (aligned && (word(tree, 24)?..=word(tree, 20)?).contains(&VERSION)).then_some(())?;

    let (mut offset, mut depth, mut root_ended) = (0, 0_usize, false);
    let mut compatible: &[u8] = &[];
    loop {
        let token = word(structure, offset)?;
        offset += 4;
        match token {
            BEGIN_NODE if !root_ended => {
                offset += text(structure, offset)?.count_bytes() + 1;
                depth += 1;
            }
            END_NODE => {
                depth = depth.checked_sub(1)?;
                root_ended = depth == 0;
            }
            PROPERTY if depth > 0 => {
                let value = structure
                    .get(offset + 8..)?
                    .get(..word(structure, offset)?)?;
                if text(strings, word(structure, offset + 4)?)? == c"compatible" && depth == 1 {
                    compatible = value;
                }
                offset += 8 + value.len();
            }
            NOTHING => {}
            END if root_ended => return Some(compatible),
            _ => return None,
        }
        offset = offset.next_multiple_of(4);
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?)
        .try_into()
        .ok()
}

fn text(bytes: &[u8], offset: usize) -> Option<&CStr> {
    CStr::from_bytes_until_nul(bytes.get(offset..)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `/ { compatible = "abc"; };`
    fn tree() -> Vec<u8> {
        let header = [0xD00D_FEED, 99, 56, 88, 40, 17, 16, 0, 11, 32, 0, 0, 0, 0];
        let structure = [1, 0, 3, 4, 0, u32::from_be_bytes(*b"abc\0"), 2, 9];
        let words = header.into_iter().chain(structure);
        words
            .flat_map(u32::to_be_bytes)
            .chain(*b"compatible\0")
            .collect()
    }

    fn refusal(bytes: &[u8]) -> String {
        check(bytes, &["abc"]).unwrap_err().to_string()
    }

    #[test]
    fn tree_must_describe_the_board() {
        check(&tree(), &["other", "abc"]).unwrap();
        assert!(
            check(&tree(), &["ab"])
                .unwrap_err()
                .to_string()
                .contains("another board")
        );
    }

    #[test]
    fn tree_cut_anywhere_is_called_truncated() {
        for length in 4..tree().len() {
            assert!(refusal(&tree()[..length]).contains("truncated"), "{length}");
        }
    }

    #[test]
    fn any_wrong_offset_length_or_token_is_called_damage() {
        for offset in [8, 12, 16, 24, 32, 36, 56, 64, 68, 72, 80, 84] {
            let mut bytes = tree();
            bytes[offset..][..4].fill(0xFF);
            assert!(refusal(&bytes).contains("damaged"), "{offset}");
        }
    }

    #[test]
    fn source_is_told_apart_from_other_files() {
        assert!(refusal(b"/dts-v1/;\n/ {};").contains("dtc"));
        assert!(refusal(b"hello").contains("not a flattened device tree"));
    }
}

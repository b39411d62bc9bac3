//! Checks a flattened device tree with the loaders' own code, before firmware has to.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::{Node, Property};
use ravelin_loader::{MAX_TREE, TreeError, parse_tree};
use ravelin_tool_host::files;

/// Reads a device tree that is whole, that describes one of the chips in `compatible`, and that fits
/// in the `largest` bytes which the board's loader has for it.
pub fn read_device_tree(path: &Path, compatible: &[&str], largest: usize) -> Result<Vec<u8>> {
    let bytes = files::read_at_most(path, MAX_TREE as u64)?;
    check(&bytes, compatible, largest)
        .with_context(|| format!("cannot use the device tree {}", path.display()))?;
    Ok(bytes)
}

fn check(bytes: &[u8], compatible: &[&str], largest: usize) -> Result<()> {
    ensure!(!bytes.is_empty(), "the file is empty");
    let tree = match parse_tree(bytes) {
        Ok(tree) => tree,
        Err(TreeError::NotATree) if String::from_utf8_lossy(bytes).contains("/dts-v1/") => {
            bail!("it is source: compile it with `dtc -O dtb`")
        }
        Err(error @ TreeError::NotATree) => bail!(error),
        Err(error) => bail!("{error}; copy or build it again"),
    };
    ensure!(
        tree.data().len() <= largest,
        "it is over the {} KiB that this board's loader takes",
        largest >> 10
    );
    let found = tree.root().property("compatible");
    let found = String::from_utf8_lossy(found.as_ref().map_or(&[], |found| found.value()));
    let found: Vec<_> = found.split_terminator('\0').collect();
    ensure!(
        found.iter().any(|name| compatible.contains(name)),
        "it describes another board: its root is compatible with {found:?}, not {}",
        compatible[0]
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tree whose root has this name, the property `compatible = "abc"`, and then these tokens.
    fn tree_with(root: u32, tokens: &[u32]) -> Vec<u8> {
        let structure = [
            &[1, root, 3, 4, 0, u32::from_be_bytes(*b"abc\0")],
            tokens,
            &[2, 9],
        ]
        .concat();
        let size = 4 * structure.len() as u32;
        let header = [
            0xD00D_FEED,
            67 + size,
            56,
            56 + size,
            40,
            17,
            16,
            0,
            11,
            size,
            0,
            0,
            0,
            0,
        ];
        let words = header.into_iter().chain(structure);
        words
            .flat_map(u32::to_be_bytes)
            .chain(*b"compatible\0")
            .collect()
    }

    /// `/ { compatible = "abc"; };`
    fn tree() -> Vec<u8> {
        tree_with(0, &[])
    }

    fn refusal(bytes: &[u8]) -> String {
        check(bytes, &["abc"], 1024).unwrap_err().to_string()
    }

    #[test]
    fn tree_must_describe_the_board() {
        check(&tree(), &["other", "abc"], 1024).unwrap();
        assert!(
            check(&tree(), &["ab"], 1024)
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
    fn tree_that_a_loader_would_refuse_is_refused_with_the_place() {
        const NAME: u32 = u32::from_be_bytes(*b"a\0\0\0");
        let nested = |depth| tree_with(0, &[[1, NAME].repeat(depth), vec![2; depth]].concat());
        check(&nested(31), &["abc"], 1024).unwrap();
        for (bytes, offset) in [
            (nested(32), 80 + 31 * 8),
            // A root with a name, and a child with none.
            (tree_with(NAME, &[]), 56),
            (tree_with(0, &[1, 0, 2]), 80),
            // A name that is not UTF-8.
            (tree_with(0, &[1, 0xFF00_0000, 2]), 80),
            // A property after a child.
            (tree_with(0, &[1, NAME, 2, 3, 0, 0]), 92),
        ] {
            assert_eq!(parse_tree(&bytes).err(), Some(TreeError::Damaged(offset)));
            assert!(refusal(&bytes).contains(&format!("damaged at offset {offset:#x}")));
        }
        assert!(refusal(&tree_with(0, &[4; 256])).contains("over the 1 KiB"));
    }

    #[test]
    fn source_is_told_apart_from_other_files() {
        assert!(refusal(b"/dts-v1/;\n/ {};").contains("dtc"));
        assert!(refusal(b"hello").contains("not a flattened device tree"));
    }
}

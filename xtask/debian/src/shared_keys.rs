//! Finds the private keys that packages make as they install, which a whole fleet would share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::tree::{Content, Tree};

const LISTS: &str = "/var/lib/dpkg/info";

/// Fails if there is one, unless the owner `replaces` that very file. A key that a
/// package ships, as an example or for its tests, is public already.
pub fn refuse(tree: &Tree, replaces: &[&Path]) -> Result<()> {
    let texts = |directory: &'static str| {
        let below = tree.nodes.range(PathBuf::from(directory)..);
        let below = below.take_while(move |(path, _)| path.starts_with(directory));
        below.filter_map(|(path, node)| match &node.content {
            Content::File(bytes) => Some((path, str::from_utf8(bytes).ok()?)),
            _ => None,
        })
    };
    let lists = texts(LISTS).filter(|(path, _)| path.extension().is_some_and(|it| it == "list"));
    let shipped = BTreeSet::from_iter(lists.flat_map(|(_, list)| list.lines().map(Path::new)));
    let starts_a_key = |line: &str| line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY");
    for (path, text) in texts("/etc").chain(texts("/var")) {
        let is_accepted = shipped.contains(&**path) || replaces.contains(&&**path);
        if !is_accepted && text.lines().any(starts_a_key) {
            bail!(
                "a package made the private key {}, which every device would share and anyone \
                 could read: list it in `remove` under [debian], and have each device make its \
                 own, as `ravelin key` does",
                path.display()
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_that_was_made_and_is_kept_is_refused() {
        const KEY: &str = "A comment\n-----BEGIN RSA PRIVATE KEY-----\n";
        let mut tree = Tree::default();
        tree.file("/var/lib/dpkg/info/a.list", "/etc\n/etc/example.key\n")
            .unwrap();
        tree.file("/etc/example.key", KEY).unwrap();
        tree.file("/etc/ssl/a.pem", "-----BEGIN CERTIFICATE-----\n")
            .unwrap();
        refuse(&tree, &[]).unwrap();

        tree.file("/etc/ssl/made.key", KEY).unwrap();
        let message = refuse(&tree, &[]).unwrap_err().to_string();
        assert!(message.contains("the private key /etc/ssl/made.key"));
        refuse(&tree, &[Path::new("/etc/ssl/made.key")]).unwrap();
    }
}

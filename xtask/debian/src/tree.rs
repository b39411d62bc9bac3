//! A file system in memory, so that it has owners and modes which the user could not give real files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_host::{files, overwrite};
use tar::{EntryType, Header};

use crate::install::EPOCH;

const LARGEST: u64 = 4 << 30;
const MOST_LINKS: usize = 40;

pub enum Content {
    Directory,
    File(Vec<u8>),
    Link(PathBuf),
}

pub struct Node {
    pub content: Content,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    /// As tar's extended headers have them.
    attributes: Vec<(String, Vec<u8>)>,
}

impl Node {
    /// One that root owns.
    pub fn new(content: Content, mode: u32) -> Self {
        Self {
            content,
            mode,
            user: 0,
            group: 0,
            attributes: Vec::new(),
        }
    }
}

/// Every node, by its absolute path. A directory sorts before what it holds.
#[derive(Default)]
pub struct Tree {
    pub nodes: BTreeMap<PathBuf, Node>,
    size: u64,
}

impl Tree {
    /// Reads an archive, without its devices, sockets and pipes.
    pub fn read(archive: &Path) -> Result<Self> {
        let mut tree = Self::default();
        for entry in tar::Archive::new(BufReader::new(File::open(archive)?)).entries()? {
            let mut entry = entry?;
            let mut attributes = Vec::new();
            for extension in entry.pax_extensions()?.into_iter().flatten() {
                let extension = extension?;
                if extension.key()?.starts_with("SCHILY.xattr.") {
                    attributes.push((extension.key()?.into(), extension.value_bytes().into()));
                }
            }
            let content = match entry.header().entry_type() {
                EntryType::Directory => Content::Directory,
                EntryType::Symlink => Content::Link(entry.link_name()?.unwrap_or_default().into()),
                EntryType::Regular => {
                    let mut bytes = Vec::with_capacity(entry.size() as usize);
                    tree.size += entry.read_to_end(&mut bytes)? as u64;
                    Content::File(bytes)
                }
                _ => continue,
            };
            let node = Node {
                content,
                mode: entry.header().mode()?,
                user: entry.header().uid()?.try_into()?,
                group: entry.header().gid()?.try_into()?,
                attributes,
            };
            let path = Path::new("/").join(entry.path()?);
            tree.nodes.insert(path.components().collect(), node);
        }
        Ok(tree)
    }

    /// Writes it as an archive.
    pub fn write(&self, file: &File) -> Result<()> {
        let mut archive = tar::Builder::new(BufWriter::new(file));
        for (path, node) in &self.nodes {
            let attributes = node.attributes.iter();
            archive.append_pax_extensions(attributes.map(|(key, value)| (&**key, &**value)))?;
            let (kind, bytes) = match &node.content {
                Content::Directory => (EntryType::Directory, &[][..]),
                Content::File(bytes) => (EntryType::Regular, &bytes[..]),
                Content::Link(_) => (EntryType::Symlink, &[][..]),
            };
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(node.mode);
            header.set_uid(node.user.into());
            header.set_gid(node.group.into());
            header.set_mtime(EPOCH);
            header.set_size(bytes.len() as u64);
            let name = Path::new(".").join(path.strip_prefix("/")?);
            match &node.content {
                Content::Link(target) => archive.append_link(&mut header, name, target)?,
                _ => archive.append_data(&mut header, name, bytes)?,
            }
        }
        Ok(archive.into_inner()?.flush()?)
    }

    /// `path` with every link in it followed.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let (mut resolved, mut remaining, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
        loop {
            let mut components = remaining.components();
            let Some(next) = components.next() else {
                return Ok(resolved);
            };
            let mut rest = components.as_path().to_owned();
            match next {
                Component::Normal(name) => match self.content(&resolved.join(name)) {
                    Some(Content::Link(target)) => {
                        links += 1;
                        ensure!(links < MOST_LINKS, "{} is a loop", path.display());
                        rest = target.join(rest);
                    }
                    _ => resolved.push(name),
                },
                Component::ParentDir => _ = resolved.pop(),
                Component::RootDir => resolved = "/".into(),
                _ => {}
            }
            remaining = rest;
        }
    }

    fn content(&self, path: &Path) -> Option<&Content> {
        self.nodes.get(path).map(|node| &node.content)
    }

    fn is_directory(&self, path: &Path) -> Result<bool> {
        let content = self.content(&self.resolve(path)?);
        Ok(matches!(content, Some(Content::Directory)))
    }

    /// The file at `path`, as text.
    pub fn text(&self, path: impl AsRef<Path>) -> Result<String> {
        match self.content(&self.resolve(path.as_ref())?) {
            Some(Content::File(bytes)) => Ok(String::from_utf8_lossy(bytes).into_owned()),
            _ => bail!("the root has no file {}", path.as_ref().display()),
        }
    }

    /// Adds a directory and its parents, unless they are there. Returns where it really is.
    pub fn directory(&mut self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.resolve(path.as_ref())?;
        for ancestor in path.ancestors() {
            let node = self.nodes.entry(ancestor.to_owned());
            let node = node.or_insert_with(|| Node::new(Content::Directory, 0o755));
            ensure!(
                matches!(node.content, Content::Directory),
                "{} is not a directory",
                ancestor.display()
            );
        }
        Ok(path)
    }

    /// Adds a node, in place of any file or link of that name.
    pub fn add(&mut self, path: impl AsRef<Path>, node: Node) -> Result<()> {
        let path = path.as_ref();
        let (parent, name) = (path.parent().zip(path.file_name())).context("it names no file")?;
        let path = self.directory(parent)?.join(name);
        ensure!(
            !matches!(self.content(&path), Some(Content::Directory)),
            "{} is a directory",
            path.display()
        );
        if let Content::File(bytes) = &node.content {
            self.size += bytes.len() as u64;
            ensure!(self.size <= LARGEST, "the root's files come to over 4 GiB");
        }
        self.nodes.insert(path, node);
        Ok(())
    }

    /// Adds a file that everyone can read. A script or a program can also be run.
    pub fn file(&mut self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Result<()> {
        let bytes = bytes.into();
        let runs = bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF");
        let mode = if runs { 0o755 } else { 0o644 };
        self.add(path, Node::new(Content::File(bytes), mode))
    }

    pub fn link(&mut self, path: impl AsRef<Path>, target: impl Into<PathBuf>) -> Result<()> {
        self.add(path, Node::new(Content::Link(target.into()), 0o777))
    }

    /// Adds the host's file or whole directory, as cp would. Returns the paths of what it added.
    pub fn copy(&mut self, host: &Path, to: &Path) -> Result<Vec<PathBuf>> {
        let goes_inside =
            to.as_os_str().as_encoded_bytes().ends_with(b"/") || self.is_directory(to)?;
        let to = match host.file_name() {
            Some(name) if goes_inside && !host.is_dir() => to.join(name),
            _ => to.to_owned(),
        };
        let mut added = Vec::new();
        self.copy_tree(host, &to, &mut added)?;
        Ok(added)
    }

    fn copy_tree(&mut self, host: &Path, to: &Path, added: &mut Vec<PathBuf>) -> Result<()> {
        let metadata = fs::metadata(host)?;
        if metadata.is_file() {
            // The rest of the host's mode depends on the umask, and so would the root's hash.
            let runs = metadata.permissions().mode() & 0o100 != 0;
            let content = Content::File(files::read_at_most(host, LARGEST)?);
            self.add(to, Node::new(content, if runs { 0o755 } else { 0o644 }))?;
            added.push(self.resolve(to)?);
            return Ok(());
        }
        ensure!(
            metadata.is_dir(),
            "{} is neither a file nor a directory",
            host.display()
        );
        if !self.is_directory(to)? {
            added.push(self.directory(to)?);
        }
        for entry in fs::read_dir(host)? {
            let entry = entry?;
            let (host, to) = (entry.path(), to.join(entry.file_name()));
            match fs::read_link(&host) {
                Ok(target) => self.link(to, target)?,
                Err(_) if overwrite::is_private_key(&host) => bail!(
                    "{} is a private key, and anyone can read a root: move it out of that directory",
                    host.display()
                ),
                Err(_) => self.copy_tree(&host, &to, added)?,
            }
        }
        Ok(())
    }

    /// Removes what `is_unwanted`, with all below it. Returns whether there was any.
    pub fn remove(&mut self, is_unwanted: impl Fn(&Path) -> bool) -> bool {
        let (before, mut removed) = (self.nodes.len(), None::<PathBuf>);
        self.nodes.retain(|path, _| {
            if removed.as_ref().is_some_and(|top| path.starts_with(top)) {
                return false;
            }
            removed = is_unwanted(path).then(|| path.clone());
            removed.is_none()
        });
        self.nodes.len() < before
    }

    /// Moves a directory, with all below it.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.directory(to)?;
        let moved = Vec::from_iter(self.nodes.extract_if(.., |path, _| path.starts_with(from)));
        for (path, node) in moved {
            let path = Path::new(to).join(path.strip_prefix(from)?);
            self.nodes.insert(path.components().collect(), node);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_follows_the_roots_links_and_never_the_hosts() {
        let host = tempfile::NamedTempFile::new().unwrap();
        let name = host.path().file_name().unwrap();
        let mut tree = Tree::default();
        tree.directory("/usr/bin").unwrap();
        tree.link("/bin", "usr/bin").unwrap();
        tree.link("/loop", "/loop").unwrap();
        for (to, result) in [
            ("/bin", Path::new("/usr/bin").join(name)),
            ("/new/", Path::new("/new").join(name)),
            ("/../bin/../tool", "/usr/tool".into()),
        ] {
            assert_eq!(tree.copy(host.path(), Path::new(to)).unwrap(), [result]);
        }
        for wrong in ["/usr/tool/inside", "/loop/file"] {
            assert!(tree.copy(host.path(), Path::new(wrong)).is_err());
        }
    }

    #[test]
    fn directory_with_a_private_key_is_refused() {
        let host = tempfile::tempdir().unwrap();
        let copy = || Tree::default().copy(host.path(), Path::new("/opt/app"));
        files::write(host.path().join("key.pub"), "-----BEGIN PUBLIC KEY-----").unwrap();
        copy().unwrap();
        files::write(
            host.path().join("keys/fleet"),
            "-----BEGIN PRIVATE KEY-----",
        )
        .unwrap();
        assert!(
            copy()
                .unwrap_err()
                .to_string()
                .contains("keys/fleet is a private key")
        );
    }

    #[test]
    fn archive_keeps_owners_modes_capabilities_and_long_names() {
        let (mut tree, path) = (Tree::default(), format!("/usr/{}", "n".repeat(200)));
        let mut node = Node::new(Content::File(b"text".into()), 0o2750);
        (node.user, node.group) = (7, 8);
        node.attributes = vec![("SCHILY.xattr.security.capability".into(), vec![0, 1])];
        tree.add(&path, node).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        tree.write(file.as_file()).unwrap();
        let copy = Tree::read(file.path()).unwrap();
        let node = &copy.nodes[Path::new(&path)];
        assert_eq!((node.mode, node.user, node.group), (0o2750, 7, 8));
        assert_eq!(node.attributes[0].1, [0, 1]);
        assert_eq!(copy.text(&path).unwrap(), "text");
        assert!(copy.nodes.keys().eq(tree.nodes.keys()));
    }

    #[test]
    fn removing_a_directory_takes_its_contents_and_not_its_neighbour() {
        let mut tree = Tree::default();
        for path in ["/a/b/c", "/a/b.conf", "/a/bc"] {
            tree.file(path, "").unwrap();
        }
        assert!(tree.remove(|path| path == "/a/b"));
        assert!(tree.nodes.keys().eq(["/", "/a", "/a/b.conf", "/a/bc"]));
        assert!(!tree.remove(|path| path == "/a/b"));
    }
}

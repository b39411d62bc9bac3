//! Which processes have one of the TEE's devices open.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

/// A process, by its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(pub libc::pid_t);

impl Process {
    /// One of its entries in /proc.
    pub fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Its command line, which is empty once it has ended.
    pub fn arguments(self) -> Vec<Vec<u8>> {
        let line = fs::read(self.entry("cmdline")).unwrap_or_default();
        let words = line
            .strip_suffix(b"\0")
            .map(|line| line.split(|&byte| byte == 0));
        words.into_iter().flatten().map(Vec::from).collect()
    }

    /// Whether it has a descriptor or a mapping of a file whose name passes the test.
    fn holds(self, is_wanted: impl Fn(&Path) -> bool) -> bool {
        let links = ["fd", "map_files"].map(|name| fs::read_dir(self.entry(name)));
        let mut links = links.into_iter().flatten().flatten().flatten();
        links.any(|link| fs::read_link(link.path()).is_ok_and(|file| is_wanted(&file)))
    }
}

/// Its id and the start of its command line. Later words may be secrets.
impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.arguments().into_iter().take(2).collect();
        let start = words.join(&b' ');
        let start = String::from_utf8_lossy(&start).escape_debug().to_string();
        write!(f, "{} ({start:.60})", self.0)
    }
}

fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Process))
}

fn is_named(file: &Path, device: &str) -> bool {
    // The device may have been renamed, to keep new clients out.
    file.starts_with("/dev") && file.file_stem().is_some_and(|stem| stem == device)
}

/// The process that has the supplicant's device open.
pub fn supplicant() -> Option<Process> {
    all().find(|process| process.holds(|file| is_named(file, "teepriv0")))
}

/// Every other process that Linux's driver would wait for before it lets go of the TEE.
pub fn clients() -> Vec<Process> {
    let is_tees = |file: &Path| is_named(file, "tee0") || file == Path::new("anon_inode:tee_shm");
    let supplicant = supplicant();
    let others = all().filter(|&process| Some(process) != supplicant);
    others.filter(|process| process.holds(is_tees)).collect()
}

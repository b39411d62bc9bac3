//! Finds a program's files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_kage_hardener::CXX_EXTENSIONS;

/// More than a vendor's whole SDK, and few enough to refuse a home directory at once.
const MOST_ENTRIES: usize = 50_000;

/// The files of one program.
#[derive(Default)]
pub struct Sources {
    /// The directory that holds them.
    pub directory: PathBuf,
    /// The Cargo.toml of a program in Rust.
    pub manifest: Option<PathBuf>,
    /// C, C++ and assembly.
    pub files: Vec<PathBuf>,
    /// Objects and archives from `kage-cc`.
    pub objects: Vec<PathBuf>,
    /// The directories that hold headers, the program's own first.
    pub includes: BTreeSet<PathBuf>,
}

/// Whether `path` ends in one of `extensions`.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|each| found == *each))
}

fn is_source(path: &Path) -> bool {
    has_extension(path, &["c", "s", "S"]) || has_extension(path, CXX_EXTENSIONS)
}

/// The directory that `--app` names, or that holds the file which it names.
pub fn directory_of(app: &Path) -> Result<PathBuf> {
    let full = app
        .canonicalize()
        .with_context(|| format!("cannot read {}", app.display()))?;
    Ok(if full.is_dir() {
        full
    } else {
        full.parent().unwrap_or(&full).to_owned()
    })
}

impl Sources {
    /// Finds the program that `--app` names, less the paths in `exclude`.
    pub fn find(app: &Path, exclude: &[PathBuf]) -> Result<Self> {
        let directory = directory_of(app)?;
        let mut sources = Self {
            includes: BTreeSet::from([directory.clone()]),
            manifest: Some(directory.join("Cargo.toml"))
                .filter(|manifest| app.is_dir() && manifest.exists()),
            directory,
            ..Self::default()
        };
        if sources.manifest.is_some() {
            return Ok(sources);
        }
        if app.is_dir() {
            sources.search(exclude)?;
        } else if is_source(app) {
            sources.files.push(app.canonicalize()?);
        } else {
            sources.objects.push(app.canonicalize()?);
        }
        // Objects beside sources are left over from another build.
        if !sources.files.is_empty() {
            sources
                .objects
                .retain(|object| has_extension(object, &["a"]));
        }
        ensure!(
            sources.files.len() + sources.objects.len() > 0,
            "{} holds no program: no .c or .cpp files, no Cargo.toml, and no objects from kage-cc",
            app.display()
        );
        Ok(sources)
    }

    fn search(&mut self, exclude: &[PathBuf]) -> Result<()> {
        let mut waiting = vec![self.directory.clone()];
        let (mut seen, mut entries) = (BTreeSet::new(), 0);
        while let Some(directory) = waiting.pop() {
            // Links are followed, so a directory may come up again.
            if !seen.insert(directory.canonicalize()?) || directory.join("CACHEDIR.TAG").exists() {
                continue;
            }
            for entry in fs::read_dir(&directory)
                .with_context(|| format!("cannot read {}", directory.display()))?
            {
                let (entry, top) = (entry?, self.directory.display());
                let path = entry.path();
                entries += 1;
                ensure!(
                    entries <= MOST_ENTRIES,
                    "{top} holds over {MOST_ENTRIES} files: name the program's own directory"
                );
                if entry.file_name().as_encoded_bytes().starts_with(b".") || exclude.contains(&path)
                {
                    continue;
                }
                if path.is_dir() {
                    waiting.push(path);
                } else if is_source(&path) {
                    self.files.push(path);
                } else if has_extension(&path, &["o", "a"]) {
                    self.objects.push(path);
                } else if has_extension(&path, &["h", "hh", "hpp", "hxx"]) {
                    self.includes.insert(directory.clone());
                }
            }
        }
        self.files.sort();
        self.objects.sort();
        Ok(())
    }
}

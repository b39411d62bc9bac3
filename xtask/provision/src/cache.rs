//! The per-user cache. An item is either complete or absent, and is made once.

use std::path::{self, Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};
use ravelin_tool_host::files;
use ravelin_tool_host::interrupt::Temporary;
use ravelin_tool_host::process::status;

/// `$RAVELIN_CACHE`, or `ravelin` in the user's cache directory.
pub fn cache_dir() -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let directory = variable("RAVELIN_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("ravelin")))
        .or_else(|| Some(env::home_dir()?.join(".cache/ravelin")))
        .context("there is no home directory: set RAVELIN_CACHE to a directory for downloads")?;
    Ok(path::absolute(directory)?)
}

/// The cache's directory `name`. If it is missing, `fill` is given an empty directory that takes
/// that name once it succeeds. `subject` is shown as progress.
pub fn cached(
    name: &str,
    subject: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    cached_in(&cache_dir()?, name, subject, fill)
}

/// Like [`cached`], but with `refresh` an item that is there is made again. The old one stays
/// until the new one is complete.
pub(crate) fn cached_unless(
    refresh: bool,
    name: &str,
    subject: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let (cache, item) = (cache_dir()?, cache_dir()?.join(name));
    if !(refresh && item.exists()) {
        return cached_in(&cache, name, subject, fill);
    }
    let latest = cached_in(
        &cache,
        &format!("{name}-{}", std::process::id()),
        subject,
        fill,
    )?;
    let _lock = files::lock(&cache.join(format!(".locks/{name}")), subject)?;
    // Two renames leave the item whole or absent, which removing it in place would not.
    let old = latest.with_added_extension("old");
    let replace = || {
        fs::rename(&item, &old)?;
        fs::rename(&latest, &item)?;
        fs::remove_dir_all(&old)
    };
    replace().with_context(|| format!("cannot replace {}", item.display()))?;
    Ok(item)
}

fn cached_in(
    cache: &Path,
    name: &str,
    subject: &str,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let item = cache.join(name);
    if item.exists() {
        return Ok(item);
    }
    let _lock = files::lock(&cache.join(format!(".locks/{name}")), subject)?;
    if item.exists() {
        return Ok(item);
    }
    let partial = cache.join(format!(".partial/{name}"));
    if partial.exists() {
        fs::remove_dir_all(&partial)
            .with_context(|| format!("cannot remove {}", partial.display()))?;
    }
    let parent = files::directory_of(&partial);
    files::create_dir(parent)?;
    // Its name is fixed, so that the next attempt finds what a killed one left.
    let create = || {
        tempfile::Builder::new()
            .prefix(name)
            .rand_bytes(0)
            .tempdir_in(parent)
    };
    let temporary =
        Temporary::new(create).with_context(|| format!("cannot create {}", partial.display()))?;
    status("Preparing", subject);
    let start = Instant::now();
    fill(&partial).with_context(|| format!("cannot obtain {subject}"))?;
    temporary
        .keep(|_directory| fs::rename(&partial, &item))
        .with_context(|| format!("cannot create {}", item.display()))?;
    status(
        "Cached",
        format_args!("{} in {:.0?}", item.display(), start.elapsed()),
    );
    Ok(item)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn failed_item_leaves_nothing_for_the_next_attempt() {
        let cache = tempfile::tempdir().unwrap();
        let failure = cached_in(cache.path(), "item", "an item", |directory| {
            files::write(directory.join("half"), "")?;
            anyhow::bail!("interrupted")
        });
        assert_eq!(
            format!("{:#}", failure.unwrap_err()),
            "cannot obtain an item: interrupted"
        );
        assert!(!cache.path().join(".partial/item").exists());
        let item = cached_in(cache.path(), "item", "an item", |_| Ok(())).unwrap();
        assert!(files::walk(item).unwrap().is_empty());
    }

    #[test]
    fn item_is_made_once_however_many_ask_at_once() {
        let cache = tempfile::tempdir().unwrap();
        let made = AtomicUsize::new(0);
        let fill = |directory: &Path| {
            made.fetch_add(1, Ordering::Relaxed);
            files::write(directory.join("file"), "whole")
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let item = cached_in(cache.path(), "item", "an item", fill).unwrap();
                    assert_eq!(files::read(item.join("file")).unwrap(), b"whole");
                });
            }
        });
        assert_eq!(made.into_inner(), 1);
    }
}

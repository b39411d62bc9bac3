//! The development key. There is one per user, so that every checkout builds the same bytes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_signed_image::PublicKey;
use ravelin_tool_host::process::status;
use ravelin_tool_host::{files, private};
use ravelin_tool_provision as provision;

use super::{Key, fingerprint, keys};

const STEM: &str = "development-key";
/// Starts every development key's seed, so that a copy is recognised on any machine.
const MARK: &[u8] = b"RVLN-DEV";

/// The user's development key and its file, which is made if there is none.
pub fn key() -> Result<(Key, PathBuf)> {
    key_in(&private::data_dir()?, &provision::cache_dir()?)
}

/// Whether `key` is a development key. A public half is recognised only if it is this user's.
pub fn is_development(key: &Key) -> bool {
    if let Some(seed) = key.seed {
        return seed.starts_with(MARK);
    }
    let directories = [private::data_dir(), provision::cache_dir()];
    (directories.iter().flatten()).any(|directory| holds(directory, key.public()))
}

fn holds(directory: &Path, public: PublicKey) -> bool {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(STEM))
        .any(|entry| Key::read(&entry.path()).is_ok_and(|own| own.public() == public))
}

fn key_in(data: &Path, cache: &Path) -> Result<(Key, PathBuf)> {
    let path = data.join(STEM).with_extension("pem");
    migrate_from_cache(cache, &path)?;
    private::read_or_create(&path, || Key::random(MARK)?.private_pem())?;
    let key = Key::read(&path)?;
    private::read_or_create(&keys::public_path(&path), || key.public_pem())?;
    Ok((key, path))
}

/// Moves the key that the first release keeps in the cache to `path`.
///
/// That release makes another key whenever it finds none, and cards may trust that one too. So a
/// key that differs from the one at `path` is copied beside it, and stays where that release looks.
fn migrate_from_cache(cache: &Path, path: &Path) -> Result<()> {
    let old = cache.join(STEM).with_extension("pem");
    if !old.exists() {
        return Ok(());
    }
    // Both releases take this lock. If the cache is read-only, neither can change the key.
    let _lock = files::lock(&cache.join(".locks").join(STEM), "the development key").ok();
    if !old.exists() {
        return Ok(());
    }
    let cached = match Key::read(&old) {
        Ok(key) => key,
        Err(_) if path.exists() => return Ok(()),
        Err(error) => return Err(error),
    };
    let pem = cached.private_pem()?;
    if private::create(path, &pem)? {
        status(
            "Moved",
            format_args!("the development key to {}", path.display()),
        );
    }
    if Key::read(path)?.seed == cached.seed {
        _ = fs::remove_file(keys::public_path(&old));
        _ = fs::remove_file(&old);
        return Ok(());
    }
    let copy = path.with_file_name(format!("{STEM}-{}.pem", fingerprint(&cached.public())));
    if private::create(&copy, &pem)? {
        let copy = copy.display();
        status(
            "Keeping",
            format_args!(
                "the cache's other development key as {copy}; pass it with --key for cards that trust it"
            ),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    struct Home(tempfile::TempDir);

    impl Home {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn cached(&self) -> PathBuf {
            self.path("cache/development-key.pem")
        }

        /// Does what the first release does when it finds no key.
        fn make_key_in_cache(&self) -> PublicKey {
            let key = Key::random(MARK).unwrap();
            files::write(self.cached(), key.private_pem().unwrap()).unwrap();
            key.public()
        }

        fn key(&self) -> Result<PublicKey> {
            Ok(key_in(&self.path("data"), &self.path("cache"))?.0.public())
        }
    }

    #[test]
    fn key_moves_out_of_the_cache_and_outlives_it() {
        let home = Home::new();
        let old = home.make_key_in_cache();
        assert_eq!(home.key().unwrap(), old);
        assert!(!home.cached().exists());
        fs::remove_dir_all(home.path("cache")).unwrap();
        assert_eq!(home.key().unwrap(), old);
        let file = fs::metadata(home.path("data/development-key.pem")).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
        let public = Key::read(&home.path("data/development-key.pem.pub")).unwrap();
        assert_eq!(public.public(), old);
    }

    #[test]
    fn second_key_in_the_cache_is_kept_and_replaces_nothing() {
        let home = Home::new();
        let first = home.key().unwrap();
        let second = home.make_key_in_cache();
        for _ in 0..2 {
            assert_eq!(home.key().unwrap(), first);
        }
        assert_eq!(Key::read(&home.cached()).unwrap().public(), second);
        assert!(holds(&home.path("data"), first) && holds(&home.path("data"), second));
    }

    #[test]
    fn damaged_key_is_reported_and_never_replaced() {
        let home = Home::new();
        files::write(home.cached(), "damaged").unwrap();
        assert!(format!("{:#}", home.key().unwrap_err()).contains("cache/development-key.pem"));
        assert!(home.cached().exists() && !home.path("data").exists());

        home.make_key_in_cache();
        files::write(home.path("data/development-key.pem"), "damaged").unwrap();
        assert!(format!("{:#}", home.key().unwrap_err()).contains("data/development-key.pem"));
        assert!(Key::read(&home.cached()).is_ok());
    }

    #[test]
    fn commands_that_start_together_agree_on_the_key() {
        for has_old_key in [false, true] {
            let home = Home::new();
            let old = has_old_key.then(|| home.make_key_in_cache());
            let keys = std::thread::scope(|scope| {
                let threads = [(); 8].map(|()| scope.spawn(|| home.key().unwrap()));
                threads.map(|thread| thread.join().unwrap())
            });
            assert_eq!(keys, [old.unwrap_or(keys[0]); 8]);
        }
    }
}

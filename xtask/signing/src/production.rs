//! Recognises keys that must not sign a production image.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Key, fingerprint, is_development};

/// The fingerprints of keys whose private halves are published.
const PUBLISHED: [(&str, &str); 7] = [
    ("d75a980182b10ab7", "RFC 8032"),
    ("3d4017c3e843895a", "RFC 8032"),
    ("fc51cd8e6218a1a3", "RFC 8032"),
    ("278117fc144c7234", "RFC 8032"),
    ("ec172b93ad5e563b", "RFC 8032"),
    ("19bf44096984cdfe", "RFC 8410"),
    ("d4b31ba49a3add3f", "MCUboot's sources"),
];

/// Fails if `key`, read from `path`, is a development key or a publicly known one.
pub fn check_fit_for_production(key: &Key, path: &Path) -> Result<()> {
    let name = fingerprint(&key.public());
    let fault = if is_development(key) {
        "is a development key".to_owned()
    } else if let Some((_, place)) = PUBLISHED.iter().find(|(known, _)| *known == name) {
        format!("is publicly known, from {place}")
    } else if example_seeds().any(|seed| Key::from_seed(seed).public() == key.public()) {
        "is publicly known: its seed is a simple pattern".to_owned()
    } else {
        return Ok(());
    };
    bail!(
        "{} {fault}, which a production image refuses: make a key with `cargo xtask keygen --out KEY`",
        path.display()
    )
}

/// The seeds that tests and examples use, ours included.
fn example_seeds() -> impl Iterator<Item = [u8; 32]> {
    let counting = [0, 1].map(|first| std::array::from_fn(|index| first + index as u8));
    (0..=u8::MAX).map(|byte| [byte; 32]).chain(counting)
}

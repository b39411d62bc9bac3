//! The `[update]` section of board.toml.

use std::path::PathBuf;

use anyhow::Result;
use ravelin_tool_config::{Source, Spanned};
use ravelin_tool_signing::{Key, Signer, SigningOptions};
use serde::Deserialize;

use super::config::Config;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Update {
    version: u64,
    trusted_keys: Vec<Spanned<PathBuf>>,
    confirm_timeout: u32,
}

impl Default for Update {
    fn default() -> Self {
        Self {
            version: 1,
            trusted_keys: Vec::new(),
            confirm_timeout: 600,
        }
    }
}

impl Update {
    pub fn apply(&self, source: &Source, config: &mut Config) -> Result<()> {
        config.settings.confirm_timeout = u64::from(self.confirm_timeout).into();
        config.version = self.version;
        for name in &self.trusted_keys {
            let path = source.resolve(name.get_ref());
            Key::read(&path).map_err(|error| source.error(name.span(), format!("{error:#}")))?;
            config.trusted_keys.push(path);
        }
        Ok(())
    }
}

/// The signer that the flags describe, with board.toml's values where they are silent.
pub fn signer(config: &Config, flags: &SigningOptions) -> Result<Signer> {
    let mut options = flags.clone();
    options.image_version.get_or_insert(config.version);
    if options.trust.is_empty() {
        options.trust.clone_from(&config.trusted_keys);
    }
    let signer = Signer::with_purpose(&options)?;
    // Opting in to a bus master is a product's choice. A guard is off only to see what it stops.
    let is_debug = |weakness: &&String| {
        ["guards.", "wdog."]
            .iter()
            .any(|it| weakness.starts_with(it))
    };
    if let Some(guard) = config.weaknesses.iter().find(is_debug) {
        signer.refuse_in_production(&format!("`{guard}`"))?;
    }
    Ok(signer)
}

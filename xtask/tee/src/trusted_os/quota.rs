//! board.toml's `[trusted-os.quota]` table.

use anyhow::Result;
use ravelin_abi::trusted_os::Quota;
use ravelin_tool_config::{Size, Source, Spanned};
use serde::Deserialize;

/// A quarter of the instances that the TEE can have.
const DEFAULT_SESSIONS: u64 = 1024;
const DEFAULT_STORAGE: u64 = 256 << 20;
/// Below this, no TA loads.
const LEAST_MEMORY: u64 = 64 << 10;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    memory: Option<Spanned<Size>>,
    sessions: Option<Spanned<u32>>,
    storage: Option<Size>,
}

impl Table {
    pub fn check(&self, source: &Source) -> Result<Self> {
        if let Some(memory) = self
            .memory
            .as_ref()
            .filter(|it| it.get_ref().0 < LEAST_MEMORY)
        {
            return Err(source.error(memory.span(), "a TA needs at least 64 KiB"));
        }
        if let Some(sessions) = self.sessions.as_ref().filter(|it| *it.get_ref() == 0) {
            return Err(source.error(sessions.span(), "a TA needs at least 1 session"));
        }
        Ok(self.clone())
    }

    /// The quota in a TEE that has this much memory for TAs.
    pub fn resolve(&self, heap_size: u64) -> Quota {
        Quota {
            memory: self
                .memory
                .as_ref()
                .map_or(heap_size / 4 * 3, |it| it.get_ref().0),
            sessions: self
                .sessions
                .as_ref()
                .map_or(DEFAULT_SESSIONS, |it| (*it.get_ref()).into()),
            storage: self.storage.map_or(DEFAULT_STORAGE, |Size(size)| size),
        }
    }
}

//! The FreeRTOS kernel's sources.

use std::path::PathBuf;

use anyhow::Result;

/// The crate that carries them, and its version.
pub const CRATE: (&str, &str) = ("freertos-next", "0.12.0");

/// The files that every port needs.
pub const CORE: [&str; 7] = [
    "tasks.c",
    "queue.c",
    "list.c",
    "timers.c",
    "event_groups.c",
    "stream_buffer.c",
    "portable/MemMang/heap_4.c",
];

/// The root of the kernel's tree.
pub fn directory() -> Result<PathBuf> {
    Ok(super::crate_source(CRATE.0, CRATE.1)?.join("FreeRTOS-Kernel"))
}

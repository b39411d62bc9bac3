//! A model of the BCM2835 DMA engine, and the guard on it, for tests and fuzz targets.
#![allow(
    missing_docs,
    reason = "only tests use it, and registers keep their manuals' names"
)]

mod model;
mod rig;

pub use model::*;
pub use rig::*;

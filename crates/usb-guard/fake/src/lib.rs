//! A model of the DWC2 USB controller, and the guard on it, for tests and fuzz targets.
#![allow(
    missing_docs,
    reason = "only tests use it, and registers keep their manuals' names"
)]

mod model;
mod rig;

pub use model::*;
pub use rig::*;

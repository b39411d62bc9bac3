//! The guard against a model of the engine.

mod drivers;
mod limits;
mod properties;
mod refusals;

use ravelin_dma_shadow::{Config, Refusal};
use ravelin_dma_shadow_fake::*;
use ravelin_hal::BusAddress;

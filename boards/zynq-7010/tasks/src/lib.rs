//! What the stock tasks share.

#![no_std]

pub mod qspi;
pub mod vault;

use ravelin_hal::Mmio;
use ravelin_tz_sdk::{Capability, Error};

/// Maps the first page of the device that board.toml gives the task under `name`, for as long as
/// the task runs.
pub fn map_device(name: &str) -> Result<Mmio, Error> {
    let start = Capability::look_up(name)?.map()?.cast::<u8>();
    // SAFETY: a capability with a name can be mapped only if it is a device, which the kernel maps
    // as device memory. Nobody can revoke such a capability, and no stock task unmaps one. A bus
    // master is non-secure, so it cannot reach a task's memory.
    Ok(unsafe { Mmio::new(start.expose_provenance() as u64) })
}

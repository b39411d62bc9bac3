//! The kernel, on the fake machine. That machine also checks each TA's mappings at every step.

mod cancellation;
mod devices;
mod files;
mod helpers;
mod import;
mod memory;
mod operations;
mod peers;
mod quotas;
mod released;
mod rpmb;
mod sessions;
mod sockets;
mod storage;
mod versions;

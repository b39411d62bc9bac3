//! The file system over a model of a disk, with the TA's cipher in the process.

mod anchors;
mod damage;
mod format;
mod full_disk;
mod leftovers;
mod operations;
mod power_cuts;
mod workload;

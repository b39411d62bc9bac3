//! The targets, by what they read.

mod bundle;
mod bus_masters;
mod capabilities;
mod card_guards;
mod distribution;
mod el2;
mod el2_exits;
mod encfs;
mod image;
mod kage;
mod kv;
mod microkernel;
mod slots;
mod storage;
mod ta_files;
mod ta_keys;
mod tee;
mod tpm;
mod trees;
mod utpm;
mod xen;

use std::ops::Range;

use crate::Target;

/// Every target.
pub fn targets() -> impl Iterator<Item = &'static Target> {
    [
        image::TARGETS,
        slots::TARGETS,
        trees::TARGETS,
        xen::TARGETS,
        distribution::TARGETS,
        ta_files::TARGETS,
        ta_keys::TARGETS,
        tee::TARGETS,
        bundle::TARGETS,
        storage::TARGETS,
        utpm::TARGETS,
        tpm::TARGETS,
        kv::TARGETS,
        encfs::TARGETS,
        bus_masters::TARGETS,
        card_guards::TARGETS,
        el2::TARGETS,
        el2_exits::TARGETS,
        capabilities::TARGETS,
        microkernel::TARGETS,
        kage::TARGETS,
    ]
    .into_iter()
    .flatten()
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

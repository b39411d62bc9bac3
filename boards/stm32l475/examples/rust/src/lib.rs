//! One task picks the releases that meet a requirement, and another hashes their names.
#![no_std]

extern crate alloc;

use alloc::format;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering};

use ravelin_kage::{FOREVER, Queue, exit, println, spawn, start};
use semver::{Version, VersionReq};
use sha2::{Digest, Sha256};

const RELEASES: u32 = 200;

static PICKED: AtomicU32 = AtomicU32::new(0);

fn pick(picked: Queue<Option<[u64; 3]>>) {
    let wanted = VersionReq::parse(">=1.2.3, <3.5").expect("the requirement is valid");
    let name = |n: u32| format!("{}.{}.{}+build.{n}", n * 7 % 5, n * 11 % 13, n % 17);
    let mut releases = Vec::with_capacity(RELEASES as usize);
    // `sort_unstable` would take 2 KiB of stack at each level of its recursion.
    for release in (0..RELEASES).filter_map(|n| Version::parse(&name(n)).ok()) {
        releases.insert(releases.partition_point(|other| *other < release), release);
    }
    for release in releases.iter().filter(|release| wanted.matches(release)) {
        PICKED.fetch_add(1, Ordering::Relaxed);
        assert!(picked.send(Some([release.major, release.minor, release.patch]), FOREVER));
    }
    assert!(picked.send(None, FOREVER));
}

fn hash(picked: Queue<Option<[u64; 3]>>) {
    let mut hasher = Sha256::new();
    while let Some(Some([major, minor, patch])) = picked.receive(FOREVER) {
        hasher.update(format!("{major}.{minor}.{patch}\n"));
    }
    let count = PICKED.load(Ordering::Relaxed);
    let share = 100.0 * f64::from(count) / f64::from(RELEASES);
    println!(
        "{count} releases ({share:.1}%), SHA-256 {:x}",
        hasher.finalize()
    );
    exit(0);
}

/// The program's entry point.
// SAFETY: nothing else in the image has this name.
#[unsafe(no_mangle)]
pub extern "C" fn main() -> i32 {
    let queue = Queue::new(4).expect("the heap has room");
    assert!(spawn(c"pick", 8 << 10, 1, move || pick(queue)));
    assert!(spawn(c"hash", 14 << 10, 2, move || hash(queue)));
    start()
}

//! The trusted OS's bundle, as `ravelin update` finds it in an image.

use ravelin_abi::trusted_os::{find_bundle, read_bundle, write_bundle};

use crate::Target;

pub const TARGETS: &[Target] = &[Target {
    name: "tee-bundle",
    asserts: "a bundle that is found ends its part, and its items are found again once written",
    run: bundle,
    seeds: || vec![include_bytes!("../../../../crates/abi/tests/fixtures/bundle-1.bin").to_vec()],
    quick_runs: 1000,
}];

fn bundle(part: &[u8]) -> bool {
    let Some(bundle) = find_bundle(part) else {
        return false;
    };
    assert!(part.ends_with(bundle));
    let mut again = part.to_vec();
    write_bundle(read_bundle(bundle), &mut again);
    assert!(read_bundle(find_bundle(&again).unwrap()).eq(read_bundle(bundle)));
    true
}

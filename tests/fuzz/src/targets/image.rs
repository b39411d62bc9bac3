//! Signed images, and the loader's plan for one.

use ed25519_dalek::{Signer, SigningKey};
use ravelin_abi::tree::Change;
use ravelin_loader::Plan;
use ravelin_loader_fake as samples;
use ravelin_signed_image::{Checker, Image, Kind, Policy, Unverified, digest, key_list};

use super::overlap;
use super::trees::guest_view;
use crate::Target;

pub const TARGETS: &[Target] = &[Target {
    name: "image",
    asserts: "a changed image is refused; signed again, its parts are whole and are placed apart",
    run,
    seeds,
    quick_runs: 120,
}];

const HEADER: usize = 64;
const ENTRY: usize = 192;
const LOADER_END: u64 = 4 * samples::MIB;

fn seeds() -> Vec<Vec<u8>> {
    let changes = [1, 2, 3, 4, 5].map(|kind| Change::new(kind, 0x3f00_2000, 0x1000, "pins"));
    vec![
        include_bytes!("../../../../crates/signed-image/tests/fixtures/format-1.img").to_vec(),
        samples::image(&changes, 124 * samples::MIB)
            .bytes()
            .to_vec(),
    ]
}

/// Puts the hashes and the signature right, from the documented layout.
fn sign_again(image: &mut [u8], key: &SigningKey) -> Option<()> {
    let end = HEADER + ENTRY * usize::from(*image.get(10)?);
    for entry in (HEADER..end).step_by(ENTRY) {
        let word = |at: usize| Some(u32::from_le_bytes(*image.get(at..)?.first_chunk()?) as usize);
        let hash = digest(image.get(word(entry + 8)?..)?.get(..word(entry + 12)?)?);
        image
            .get_mut(entry + 128..entry + ENTRY)?
            .copy_from_slice(&hash);
    }
    let seal = [
        &key.verifying_key().to_bytes()[..],
        &key.sign(image.get(..end)?).to_bytes(),
    ]
    .concat();
    image.get_mut(end..end + seal.len())?.copy_from_slice(&seal);
    Some(())
}

fn run(given: &[u8]) -> bool {
    let Ok(claims) = Unverified::parse(given) else {
        return false;
    };
    let (key, mut bytes) = (SigningKey::from_bytes(&[1; 32]), given.to_vec());
    let policy = Policy {
        board: claims.board(),
        keys: &[key.verifying_key().to_bytes()],
        lowest_version: 0,
    };
    sign_again(&mut bytes, &key);
    if let Ok(image) = Image::verify(given, &policy) {
        assert!(bytes.starts_with(image.bytes()), "a forgery passed");
    }
    let Ok(manifest) = Unverified::parse(&bytes).and_then(|head| head.verify(&policy)) else {
        return false;
    };

    let (whole, mut checker) = (Image::with_manifest(manifest, &bytes), Checker::new());
    let mut pieces = bytes[..bytes.len().min(manifest.image_size())].chunks(1 + bytes.len() % 700);
    let streamed = pieces.try_for_each(|piece| checker.update(&manifest, piece));
    assert_eq!(
        streamed.and(checker.finish(&manifest)).is_ok(),
        whole.is_ok()
    );
    let Ok(image) = whole else { return false };

    let mut end = manifest.head_size();
    for (part, stored) in image.parts() {
        assert!(bytes[end..part.offset()].iter().all(|&byte| byte == 0));
        assert!(digest(stored) == *part.digest() && part.memory_size() >= stored.len() as u64);
        end = part.range().end;
        _ = part.open(&mut stored.to_vec(), &[9; 32]);
        if part.kind() == Kind::KEY_LIST
            && let Ok(keys) = key_list(stored)
        {
            assert_eq!(keys.as_flattened(), stored);
        }
    }
    if let Ok(plan) = Plan::new(&image, samples::RAM, LOADER_END) {
        check_placement(&plan);
        guest_view(&samples::firmware_tree(), &plan);
        guest_view(&samples::atags(), &plan);
    }
    true
}

fn check_placement(plan: &Plan) {
    let span = |(address, bytes): (u64, &[u8])| address..address + bytes.len() as u64;
    let [hypervisor, configuration, initramfs, tees @ ..] = plan.copies.map(|copy| copy.map(span));
    let (tees, tree) = (
        tees.into_iter().flatten(),
        plan.tree_address..plan.tree_address + 2 * samples::MIB,
    );
    for private in tees.clone().chain(hypervisor.clone()).chain(configuration) {
        assert!(plan.reserved.start <= private.start && private.end <= plan.reserved.end);
    }
    let apart = [0..LOADER_END, plan.heap.clone(), tree.clone()].into_iter();
    let apart = Vec::from_iter(apart.chain(tees).chain(hypervisor).chain(initramfs));
    for (index, range) in apart.iter().enumerate() {
        assert!(range.end <= samples::RAM.end);
        assert!(
            !apart[..index].iter().any(|other| overlap(range, other)),
            "{apart:x?}"
        );
    }
    assert!(span(plan.kernel).end <= tree.start);
}

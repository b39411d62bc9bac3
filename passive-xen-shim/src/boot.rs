//! Verifying and placing the hypervisor, the TEEs, Linux and its device tree.

use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::DeviceTree;
use ravelin_abi::machine::Handover;
use ravelin_kdf::hash_sha512;
use ravelin_loader::nodes::{get, is_compatible};
use ravelin_loader::{Loaded, secret};
use ravelin_loader_runtime::{SETTINGS, log, place, scrub};
use ravelin_signed_image::{Builder, Image, Kind, Policy, Unverified};
use ravelin_xen_shim::{
    Chosen, Devices, Dom0, Error, Ranges, Settings, measure, prepare_tree, ram, reserved,
};

use crate::bytes;
use crate::tees::Tees;

const BLOCK: u64 = 2 << 20;

/// Checks that an image is signed by the shim's key, for this board.
pub fn verify(
    bytes: &'static [u8],
    board: &str,
    lowest_version: u64,
) -> Result<Image<'static>, ravelin_signed_image::Error> {
    let keys = &[SETTINGS.key];
    Image::verify(
        bytes,
        &Policy {
            board,
            keys,
            lowest_version,
        },
    )
}

/// Fills in `handover`, and returns the hypervisor's address.
#[inline(never)]
pub fn prepare(
    fdt: Fdt<'_>,
    own: &'static [u8],
    span: Range<u64>,
    in_use: [Range<u64>; 2],
    handover: &mut Handover,
) -> Result<u64, Error> {
    let refused = |error| format!("the shim's own image is refused: {error}");
    // Its signed manifest says which board this is. The TEEs' images must name the same one.
    let head = Unverified::parse(own).map_err(refused)?;
    let own = verify(own, head.board(), 0).map_err(refused)?;
    let (_, hypervisor) = own
        .find(Kind::HYPERVISOR)
        .ok_or("the shim's image has no hypervisor")?;
    let settings = (own.find(Kind::CONFIGURATION))
        .and_then(|(_, part)| Settings::parse(part))
        .ok_or("the shim's image has no settings for a shim: build it again")?;
    handover.machine.is_production = own.manifest().is_production().into();
    handover.image.version = own.manifest().version();
    handover.image.measurement = own.manifest().digest();

    let (tree, mut notes) = (DeviceTree::from_fdt(&fdt), Vec::new());
    let chosen = Chosen::read(&tree, &mut notes)?;
    let mut free = free_ram(fdt, &tree, &chosen, in_use)?;
    let is_emulated = is_compatible(&tree.root, "linux,dummy-virt");
    // SAFETY: all RAM is mapped, and what is free holds nothing that the boot loader passed.
    unsafe { scrub(Vec::from_iter(free.iter()).into_iter(), is_emulated) };
    let mut devices = Devices::survey(
        &tree,
        span.clone(),
        settings,
        &mut handover.machine,
        &mut notes,
    )?;
    let tees = Tees::verify(
        own.manifest(),
        &tree,
        &chosen,
        &mut devices,
        &mut handover.machine,
        &mut notes,
    )?;
    devices.record(&mut handover.machine)?;
    let mut unscrubbed = reserved(&tree);
    // The boot loader has written over whatever was there.
    (chosen.modules.iter()).for_each(|module| unscrubbed.remove(module.clone()));
    unscrubbed.record(&mut handover.machine.unscrubbed, "the reserved regions")?;
    notes.iter().for_each(|note| log(format_args!("{note}")));

    let (kernel, mut manifest) = (bytes(chosen.kernel.clone()), Vec::new());
    if tees.has_trusted_os() {
        let dom0 = Dom0 {
            kernel,
            initramfs: chosen.initramfs.clone().map_or(&[], bytes),
            command_line: &chosen.command_line,
        };
        manifest = unsigned_manifest(&measure(&head, tees.measurements(), dom0))
            .map_err(|error| format!("the boot cannot be measured: {error}"))?;
    }
    let kernel_address = kernel_address(kernel, &chosen.kernel, &mut free)?;
    let too_small = "there is too little free RAM for the hypervisor and the TEEs: give the domains less memory";
    let reserved = free.take(tees.size() + BLOCK).ok_or(too_small)?;
    let tree_address = free.take(BLOCK).ok_or(too_small)?.start;
    defmt::debug!(
        "TEEs and hypervisor at {=u64:#x}..{=u64:#x}, kernel at {=u64:#x}, tree at {=u64:#x}",
        reserved.start,
        reserved.end,
        kernel_address,
        tree_address
    );

    let property = |name| get(tree.find_node("/chosen")?, name);
    if let Some(secret) = secret::find(fdt).map_err(|error| format!("{error}"))? {
        handover.secret.copy_from_slice(secret);
        handover.image.device_id = secret::device_id(secret);
    }
    // Neither side can work out the other's seed from its own.
    let seed_for = |side: &[u8]| property("rng-seed").map(|seed| *hash_sha512(seed, side));
    handover.seed = seed_for(b"TEEs").unwrap_or([0; _]);
    let guest_seed: Option<[u8; 64]> = seed_for(b"Linux");

    let blob = prepare_tree(
        tree,
        &chosen,
        &devices,
        &reserved,
        guest_seed.as_ref().map(|seed| &seed[..]),
    );
    if blob.len() as u64 > BLOCK {
        return Err("the device tree is over 2 MiB".into());
    }
    let entry = reserved.end - BLOCK;
    // SAFETY: the three ranges were taken from `free`, so they are RAM that nothing else uses. The
    // tree fits in its block, and `reserved` has the TEEs' size and a block for the hypervisor.
    let tees = unsafe {
        place(tree_address, &blob);
        place(entry, hypervisor);
        tees.place(reserved.start)
    };
    let loaded = Loaded {
        ram: span,
        kernel,
        kernel_address,
        is_64_bit: true,
        boot_data: tree_address,
        tees: &tees,
        manifest: &manifest,
    };
    loaded.write_record::<Handover>(&mut handover.record);
    Ok(entry)
}

/// It names the shim's key as its signer, and has no signature.
fn unsigned_manifest(measured: &Builder) -> Result<Vec<u8>, ravelin_signed_image::Error> {
    let image = measured.build()?;
    Ok([Unverified::parse(&image)?.signed_bytes(), &SETTINGS.key].concat())
}

fn free_ram(
    fdt: Fdt<'_>,
    tree: &DeviceTree,
    chosen: &Chosen,
    in_use: [Range<u64>; 2],
) -> Result<Ranges, Error> {
    let mut free = Ranges::default();
    ram(fdt, |bank| free.add(bank));
    in_use.into_iter().for_each(|range| free.remove(range));
    for module in &chosen.modules {
        if !free.covers(module) {
            return Err(format!(
                "the module at {:#x} lies outside RAM, or over the shim or another module",
                module.start
            ));
        }
        free.remove(module.clone());
    }
    reserved(tree).iter().for_each(|range| free.remove(range));
    Ok(free)
}

/// Where the kernel can run: in place, if that is aligned and has room after it.
fn kernel_address(kernel: &[u8], module: &Range<u64>, free: &mut Ranges) -> Result<u64, Error> {
    let Some(header) = kernel
        .get(..64)
        .filter(|header| header[56..60] == *b"ARM\x64")
    else {
        return Err("dom0's kernel is not an arm64 Image: if it is compressed, unpack it".into());
    };
    let [offset, size] = [1, 2].map(|index| u64::from_le_bytes(header.as_chunks().0[index]));
    let (offset, size) = (
        offset % BLOCK,
        size.min(u32::MAX.into()).max(kernel.len() as u64),
    );
    let rest = module.end..module.start + size;
    if module.start % BLOCK == offset && (rest.is_empty() || free.covers(&rest)) {
        free.remove(rest);
        return Ok(module.start);
    }
    Ok(free
        .take(offset + size)
        .ok_or("there is too little free RAM for dom0's kernel")?
        .start
        + offset)
}

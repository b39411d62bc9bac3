//! Turning Xen's device tree into one for Linux on the bare board.

use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::model::DeviceTree;
use ravelin_abi::doorbell;
use ravelin_abi::machine::DOORBELL;
use ravelin_loader::nodes::{add_device, forget_removed_paths, get, reserve, set};

use crate::{Chosen, Devices, SECRET_PROPERTY};

/// Linux's tree. It is not told of the secret, and `seed` replaces the boot loader's entropy.
pub fn prepare_tree(
    mut tree: DeviceTree,
    chosen: &Chosen,
    devices: &Devices,
    reserved: &Range<u64>,
    seed: Option<&[u8]>,
) -> Vec<u8> {
    for (parent, name) in devices
        .removed
        .iter()
        .filter_map(|path| path.rsplit_once('/'))
    {
        tree.find_node_mut(if parent.is_empty() { "/" } else { parent })
            .and_then(|bus| bus.remove_child(name));
    }
    if let Some(node) = tree.find_node_mut("/chosen") {
        chosen
            .nodes
            .iter()
            .for_each(|name| drop(node.remove_child(name)));
        let gone = [
            "xen,xen-bootargs",
            "xen,dom0-bootargs",
            "linux,initrd-start",
            "linux,initrd-end",
            "rng-seed",
            SECRET_PROPERTY,
        ];
        gone.into_iter()
            .for_each(|name| drop(node.remove_property(name)));
        // Xen's console was the board's UART. With no other named, Linux takes that from the tree.
        let has_uart = get(node, "stdout-path").is_some();
        let words = chosen
            .command_line
            .split(' ')
            .filter_map(|word| match word {
                "console=hvc0" | "console=hvc" => (!has_uart).then_some("console=ttyAMA0"),
                "earlycon=xen" | "earlycon=xenboot" | "earlyprintk=xen" => Some("earlycon"),
                _ => Some(word),
            });
        set(node, "bootargs", Vec::from_iter(words).join(" "));
        if let Some(range) = &chosen.initramfs {
            set(node, "linux,initrd-start", range.start);
            set(node, "linux,initrd-end", range.end);
        }
        if let Some(seed) = seed {
            set(node, "rng-seed", seed);
        }
    }
    add_device(
        &mut tree.root,
        doorbell::COMPATIBLE,
        DOORBELL,
        doorbell::SIZE,
    );
    reserve(&mut tree.root, reserved);
    forget_removed_paths(&mut tree);
    tree.to_dtb()
}

//! Turning the firmware's device tree into the guest's.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property};
use ravelin_abi::tree::Change;
use ravelin_signed_image::Kind;

use crate::nodes::{
    Widths, add_device, forget_removed_paths, get, has_cells_for, is_compatible, is_enabled,
    reserve, set, translate,
};
use crate::{Error, Plan, secret};

pub fn ram(tree: Fdt<'_>) -> Option<Range<u64>> {
    let root = tree.root();
    let mut banks = root
        .children()
        .filter(|node| node.name_without_address() == "memory");
    banks.find_map(|node| {
        Widths::of(&root)
            .ranges(node.property("reg")?.value())
            .next()
    })
}

pub fn edit(tree: Fdt<'_>, plan: &Plan<'_>) -> Result<Vec<u8>, Error> {
    let mut tree = DeviceTree::from_fdt(&tree);
    let root = &mut tree.root;
    if !has_cells_for(root, plan.reserved.end) {
        return Err(Error::DamagedBootData);
    }
    change_devices(root, &Some, plan.changes);
    for change in plan.changes {
        match change.kind.get() {
            Change::ADD_DEVICE => {
                add_device(
                    root,
                    change.compatible.as_str(),
                    change.start.get(),
                    change.size.get(),
                );
            }
            Change::ADD_FIRMWARE => {
                let firmware = root.add_child_mut(DeviceTreeNode::new_unchecked("firmware"));
                let node = firmware.add_child_mut(DeviceTreeNode::new_unchecked("optee"));
                set(node, "compatible", change.compatible.as_str());
                set(node, "method", "hvc");
            }
            Change::REMOVE_RANGE | Change::REMOVE_COMPATIBLE | Change::RESERVE_PINS => {}
            _ => return Err(Error::Unusable(Kind::DEVICE_TREE_CHANGES)),
        }
    }
    if let Some(frame_buffer) = &plan.frame_buffer {
        frame_buffer.add_to(root);
    }
    reserve(root, &plan.reserved);
    choose(
        root.add_child_mut(DeviceTreeNode::new_unchecked("chosen")),
        plan,
    );
    forget_removed_paths(&mut tree);
    Ok(tree.to_dtb())
}

/// Applies the changes to everything under `bus`. `physical` translates its children's addresses.
fn change_devices(
    bus: &mut DeviceTreeNode,
    physical: &dyn Fn(u64) -> Option<u64>,
    changes: &[Change],
) {
    let widths = Widths::of(bus);
    let mut removed = Vec::new();
    for node in bus.children_mut() {
        // A disabled node stays, since others may name it as a clock that they can do without.
        let registers = get(node, "reg")
            .filter(|_| is_enabled(node))
            .and_then(|reg| widths.ranges(reg).next());
        let address = registers.and_then(|range| physical(range.start));
        for change in changes {
            let (start, size) = (change.start.get(), change.size.get());
            let matches = || is_compatible(node, change.compatible.as_str());
            let in_range = address.is_some_and(|address| address.wrapping_sub(start) < size);
            match change.kind.get() {
                Change::REMOVE_RANGE if in_range => removed.push(String::from(node.name())),
                Change::REMOVE_COMPATIBLE if matches() => removed.push(String::from(node.name())),
                Change::RESERVE_PINS if matches() => {
                    let earlier = get(node, "gpio-reserved-ranges").unwrap_or_default();
                    let ranges = [earlier, &(start << 32 | size).to_be_bytes()].concat();
                    set(node, "gpio-reserved-ranges", ranges);
                }
                _ => {}
            }
        }
        let (inner, ranges) = (Widths::of(node), get(node, "ranges").map(<[u8]>::to_vec));
        let translated = |address| physical(translate(ranges.as_ref()?, inner, widths, address)?);
        change_devices(node, &translated, changes);
    }
    for name in removed {
        bus.remove_child(&name);
    }
}

fn choose(chosen: &mut DeviceTreeNode, plan: &Plan<'_>) {
    let command_line = plan.command_line_with(get(chosen, "bootargs").unwrap_or_default());
    set(chosen, "bootargs", command_line);
    chosen.remove_property(secret::PROPERTY);
    chosen.remove_property(secret::ZEROS_PROPERTY);
    chosen.remove_property(secret::OTP_PROPERTY);
    // An initramfs that the firmware loaded is not signed, and may have been overwritten.
    let range = plan.initramfs.as_ref();
    for (name, address) in [
        ("linux,initrd-start", range.map(|range| range.start)),
        ("linux,initrd-end", range.map(|range| range.end)),
    ] {
        chosen.remove_property(name);
        if let Some(address) = address {
            set(chosen, name, address);
        }
    }
}

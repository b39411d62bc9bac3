//! Turning the firmware's device tree into the guest's.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property, ToPropertyValue};
use ravelin_abi::tree::Change;
use ravelin_signed_image::Kind;

use crate::{Error, Plan};

/// How many bytes a node's children use for an address, and for a size.
#[derive(Clone, Copy)]
struct Widths {
    address: usize,
    size: usize,
}

impl Widths {
    fn of(node: &impl Node) -> Self {
        let width = |name, default| {
            let cells = node
                .property(name)
                .map_or(default, |cells| number(cells.value()));
            4 * cells.min(4) as usize
        };
        Self {
            address: width("#address-cells", 2),
            size: width("#size-cells", 1),
        }
    }

    fn first_range(self, reg: &[u8]) -> Option<Range<u64>> {
        let start = number(reg.get(..self.address)?);
        Some(start..start.checked_add(number(reg.get(self.address..self.address + self.size)?))?)
    }

    /// A node called `name@start`, with this range as its `reg`.
    fn node(self, name: &str, start: u64, size: u64) -> DeviceTreeNode {
        let mut node = DeviceTreeNode::new_unchecked(format!("{name}@{start:x}"));
        let [start, size] = [start, size].map(|value| u128::from(value).to_be_bytes());
        set(
            &mut node,
            "reg",
            [&start[16 - self.address..], &size[16 - self.size..]].concat(),
        );
        node
    }
}

fn number(cells: &[u8]) -> u64 {
    cells
        .iter()
        .fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn get<'a>(node: &'a DeviceTreeNode, name: &str) -> Option<&'a [u8]> {
    <DeviceTreeNode as Node>::property(node, name)?
        .value_as()
        .ok()
}

fn set(node: &mut DeviceTreeNode, name: &str, value: impl ToPropertyValue) {
    node.add_property(DeviceTreeProperty::new_unchecked(name, value));
}

fn is_compatible(node: &DeviceTreeNode, name: &str) -> bool {
    let list = get(node, "compatible").unwrap_or_default();
    list.split(|&byte| byte == 0)
        .any(|entry| entry == name.as_bytes())
}

pub fn ram(tree: Fdt<'_>) -> Option<Range<u64>> {
    let root = tree.root();
    let mut banks = root
        .children()
        .filter(|node| node.name_without_address() == "memory");
    banks.find_map(|node| Widths::of(&root).first_range(node.property("reg")?.value()))
}

pub fn edit(tree: Fdt<'_>, plan: &Plan<'_>) -> Result<Vec<u8>, Error> {
    let mut tree = DeviceTree::from_fdt(&tree);
    let root = &mut tree.root;
    change_devices(root, &Some, plan.changes);
    for change in plan.changes {
        match change.kind.get() {
            Change::ADD_DEVICE => {
                let compatible = change.compatible.as_str();
                let name = compatible.replace(',', "-");
                let mut node = Widths::of(root).node(&name, change.start.get(), change.size.get());
                set(&mut node, "compatible", compatible);
                root.add_child(node);
            }
            Change::REMOVE_RANGE | Change::REMOVE_COMPATIBLE | Change::RESERVE_PINS => {}
            _ => return Err(Error::Unusable(Kind::DEVICE_TREE_CHANGES)),
        }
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
        let is_enabled = get(node, "status").is_none_or(|status| status.starts_with(b"ok"));
        let registers = get(node, "reg")
            .filter(|_| is_enabled)
            .and_then(|reg| widths.first_range(reg));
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

/// A child's address on its parent's bus, by a `ranges` property.
fn translate(ranges: &[u8], inner: Widths, outer: Widths, address: u64) -> Option<u64> {
    if ranges.is_empty() {
        return Some(address);
    }
    let mut entries = ranges.chunks_exact((inner.address + outer.address + inner.size).max(1));
    entries.find_map(|entry| {
        let (child, rest) = entry.split_at(inner.address);
        let (parent, size) = rest.split_at(outer.address);
        let offset = address
            .checked_sub(number(child))
            .filter(|&offset| offset < number(size))?;
        number(parent).checked_add(offset)
    })
}

fn reserve(root: &mut DeviceTreeNode, range: &Range<u64>) {
    let widths = Widths::of(root);
    let mut fresh = DeviceTreeNode::new_unchecked("reserved-memory");
    set(&mut fresh, "#address-cells", widths.address as u32 / 4);
    set(&mut fresh, "#size-cells", widths.size as u32 / 4);
    set(&mut fresh, "ranges", [0u8; 0]);
    let reserved = root.add_child_mut(fresh);
    let mut node = Widths::of(reserved).node("ravelin", range.start, range.end - range.start);
    set(&mut node, "no-map", [0u8; 0]);
    reserved.add_child(node);
}

fn choose(chosen: &mut DeviceTreeNode, plan: &Plan<'_>) {
    let command_line = plan.command_line_with(get(chosen, "bootargs").unwrap_or_default());
    set(chosen, "bootargs", command_line);
    // One that the firmware loaded is not signed, and may have been overwritten.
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

fn forget_removed_paths(tree: &mut DeviceTree) {
    for list in ["/aliases", "/__symbols__"] {
        let is_dangling = |property: &&DeviceTreeProperty| {
            let path = str::from_utf8(property.value())
                .unwrap_or_default()
                .trim_end_matches('\0');
            path.starts_with('/') && tree.find_node(path).is_none()
        };
        let properties = tree
            .find_node(list)
            .into_iter()
            .flat_map(|node| node.properties());
        let names: Vec<_> = properties
            .filter(is_dangling)
            .map(|it| String::from(it.name()))
            .collect();
        for name in names {
            tree.find_node_mut(list)
                .and_then(|node| node.remove_property(&name));
        }
    }
}

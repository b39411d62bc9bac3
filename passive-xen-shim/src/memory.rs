//! The parts of RAM's span that are not plain RAM: holes between banks, and reserved regions.

use core::ops::Range;

use dtoolkit::Node;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_loader::nodes::{Widths, get};

use crate::Ranges;

const PAGE: u64 = 4096;

/// Each range of `/reserved-memory`, with its node.
fn regions(tree: &DeviceTree) -> impl Iterator<Item = (&DeviceTreeNode, Range<u64>)> {
    let list = tree.find_node("/reserved-memory").into_iter();
    list.flat_map(|list| list.children().flat_map(move |node| reg(list, node)))
}

fn reg<'a>(
    parent: &DeviceTreeNode,
    node: &'a DeviceTreeNode,
) -> impl Iterator<Item = (&'a DeviceTreeNode, Range<u64>)> {
    let ranges = Widths::of(parent).ranges(get(node, "reg").unwrap_or_default());
    ranges.map(move |range| (node, range))
}

/// The whole pages of `span` that Linux has no use for as RAM. They may be secure, or hold another
/// processor's code, so the hypervisor must neither map them as RAM nor copy from them.
pub fn holes(tree: &DeviceTree, span: &Range<u64>) -> Ranges {
    let mut holes = Ranges::default();
    holes.add(span.clone());
    let banks = (tree.root.children()).filter(|node| node.name_without_address() == "memory");
    for (_, bank) in banks.flat_map(|node| reg(&tree.root, node)) {
        holes.remove(bank);
    }
    // A driver finds its region by one of these. A region that has neither is the firmware's.
    let has_driver = |node| get(node, "compatible").or(get(node, "phandle")).is_some();
    for (node, range) in regions(tree) {
        if has_driver(node) {
            holes.remove(range);
        } else if get(node, "no-map").is_some() {
            holes.add(range.start.clamp(span.start, span.end)..range.end.min(span.end));
        }
    }
    let mut pages = Ranges::default();
    for hole in holes.iter() {
        let start = hole.start.checked_next_multiple_of(PAGE);
        pages.add(start.unwrap_or(u64::MAX)..hole.end / PAGE * PAGE);
    }
    pages
}

/// All that the tree reserves. Its contents may be in use, so the shim does not scrub it.
pub fn reserved(tree: &DeviceTree) -> Ranges {
    let mut reserved = Ranges::default();
    for entry in &tree.memory_reservations {
        reserved.add(entry.address()..entry.address().saturating_add(entry.size()));
    }
    regions(tree).for_each(|(_, range)| reserved.add(range));
    reserved
}

//! A domain's partial device tree: the devices, bits and interrupts that its TEE has.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::Node;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_abi::machine::Grant;
use ravelin_abi::tee::payload::BASE;
use ravelin_loader::nodes::{Widths, get, number, text};
use ravelin_loader::parse_tree;

use crate::board::Device;
use crate::chosen::name_the_rest;
use crate::{Devices, Domain, Error};

const PAGE: u64 = 4096;
const FIRST_SHARED_INTERRUPT: u32 = 32;
const SHARED_INTERRUPTS: u32 = 988;
const EITHER_EDGE: u32 = 3;

/// Takes what `partial` lists from the guest, and adds it to `grants` for TEE number `tee`.
pub fn grant(
    (tree, devices): (&DeviceTree, &mut Devices),
    (domain, tee): (&Domain, u16),
    partial: &[u8],
    grants: &mut Vec<Grant>,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let fail = |problem: &str| format!("the devices of {}: {problem}", domain.name);
    let partial = DeviceTree::from_fdt(
        &parse_tree(partial)
            .map_err(|error| fail(&format!("their device tree is refused: {error}")))?,
    );
    let bus = partial
        .find_node("/passthrough")
        .ok_or_else(|| fail("there is no /passthrough"))?;
    for node in bus.children() {
        let is_known = |name: &str| {
            !name.starts_with("xen,")
                || ["xen,path", "xen,reg", "xen,force-assign-without-iommu"].contains(&name)
        };
        name_the_rest(
            node,
            &format!("{}'s {}", domain.name, node.name()),
            is_known,
            notes,
        );
        let path = text(node, "xen,path")
            .ok_or_else(|| fail(&format!("{} has no xen,path", node.name())))?;
        let device = devices
            .all
            .iter()
            .find(|device| device.path == path && device.path != devices.gic);
        let device = device.ok_or_else(|| fail(&format!("the board has no device at {path}")))?;
        if !device.is_harmless && !domain.allows_bus_master {
            let fix = "which would open every other TEE to it: set ravelin,allow-bus-master to accept that";
            return Err(fail(&format!("{path} may be a bus master, {fix}")));
        }
        let new = grants_for(tree, device, node, Widths::of(bus), tee)
            .map_err(|problem| fail(&format!("{path} {problem}")))?;
        for grant in new {
            let is_reached = |range| overlap(&pages(&grant), range);
            if grant.kind != Grant::INTERRUPT && devices.ungrantable.iter().any(is_reached) {
                return Err(fail(&format!(
                    "{path} has registers in RAM or in the GIC: leave them out of xen,reg"
                )));
            }
            if grants.iter().any(|other| clash(other, &grant)) {
                return Err(fail(&format!("{path} is given out twice")));
            }
            if grant.kind == Grant::DEVICE {
                devices.guests.remove(grant.host..grant.host + grant.size);
                devices.removed.push(path.into());
            }
            grants.push(grant);
        }
    }
    Ok(())
}

fn pages(grant: &Grant) -> Range<u64> {
    grant.host / PAGE * PAGE..(grant.host + grant.size).next_multiple_of(PAGE)
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn clash(one: &Grant, other: &Grant) -> bool {
    match (one.kind, other.kind) {
        (Grant::INTERRUPT, kind) | (kind, Grant::INTERRUPT) => {
            kind == Grant::INTERRUPT && one.value == other.value
        }
        (Grant::BITS, Grant::BITS) => {
            one.value & other.value != 0
                && overlap(
                    &(one.host..one.host + one.size),
                    &(other.host..other.host + other.size),
                )
        }
        _ => overlap(&pages(one), &pages(other)),
    }
}

fn cells(bytes: &[u8]) -> Vec<u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&cell| u32::from_be_bytes(cell))
        .collect()
}

fn grants_for(
    tree: &DeviceTree,
    device: &Device,
    node: &DeviceTreeNode,
    widths: Widths,
    tee: u16,
) -> Result<Vec<Grant>, &'static str> {
    let mut grants = Vec::new();
    let mut add = |kind, value, host, seen_at, size| {
        grants.push(Grant {
            kind,
            tee,
            value,
            host,
            seen_at,
            size,
        })
    };
    let bits = get(node, "ravelin,guarded-bits").map(cells);
    let reg = get(node, "xen,reg").ok_or("has no xen,reg")?;
    for entry in reg.chunks((2 * widths.address + widths.size).max(1)) {
        let range = widths
            .ranges(entry)
            .next()
            .ok_or("has a malformed xen,reg")?;
        let (seen_at, size) = (
            number(&entry[widths.address + widths.size..]),
            range.end - range.start,
        );
        let is_its_own = device
            .pages
            .iter()
            .any(|pages| pages.start <= range.start && range.end <= pages.end);
        if !is_its_own || !(range.start | seen_at).is_multiple_of(PAGE) {
            return Err("needs a xen,reg that starts on a page of its own registers");
        }
        if seen_at < BASE + (512 << 20) && BASE < seen_at.saturating_add(size)
            || seen_at.saturating_add(size) > 1 << 32
        {
            return Err("must appear to its TEE below 4 GiB, and outside 0xd0000000 to 0xf0000000");
        }
        let Some(bits) = &bits else {
            add(
                Grant::DEVICE,
                0,
                range.start,
                seen_at,
                size.next_multiple_of(PAGE),
            );
            continue;
        };
        for entry in bits.chunks(3) {
            let &[offset, length, mask] = entry else {
                return Err("needs an offset, a size and a mask for each of its guarded bits");
            };
            let (offset, length) = (u64::from(offset), u64::from(length));
            if offset + length > size
                || offset % PAGE + length > PAGE
                || !(offset | length).is_multiple_of(4)
            {
                return Err(
                    "can have guarded bits only in whole words, within one page of its registers",
                );
            }
            add(
                Grant::BITS,
                mask,
                range.start + offset,
                seen_at + offset,
                length,
            );
        }
    }
    // As under Xen, a whole device brings its interrupts, unless the node lists others or none.
    let its_own = tree
        .find_node(&device.path)
        .and_then(|host| get(host, "interrupts"))
        .filter(|_| bits.is_none());
    for interrupt in cells(get(node, "interrupts").or(its_own).unwrap_or_default()).chunks(3) {
        let &[0, number @ ..SHARED_INTERRUPTS, flags] = interrupt else {
            return Err("has an interrupt that is not a shared one of the GIC's");
        };
        let (number, is_edge) = (FIRST_SHARED_INTERRUPT + number, flags & EITHER_EDGE != 0);
        add(Grant::INTERRUPT, number, is_edge.into(), 0, 0);
    }
    Ok(grants)
}

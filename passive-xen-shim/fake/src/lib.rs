//! A small board's device tree, and the shim's settings for it.

use std::sync::LazyLock;

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_loader::nodes::{Widths, set};
use ravelin_xen_shim::{HarmlessDevice, Settings};

/// One cell for an address, and one for a size.
pub const NARROW: Widths = Widths {
    address: 4,
    size: 4,
};

/// Adds a node whose children have [`NARROW`] addresses.
pub fn child<'a>(parent: &'a mut DeviceTreeNode, name: &str) -> &'a mut DeviceTreeNode {
    let node = parent.add_child_mut(DeviceTreeNode::new_unchecked(name));
    set(node, "#address-cells", 1_u32);
    set(node, "#size-cells", 1_u32);
    node
}

/// Adds a device with one page of registers.
pub fn device<'a>(
    parent: &'a mut DeviceTreeNode,
    compatible: &str,
    at: u64,
) -> &'a mut DeviceTreeNode {
    let node = parent.add_child_mut(NARROW.node("node", at, 0x1000));
    set(node, "compatible", compatible);
    node
}

/// A GICv2 with its virtual interface, a clock and a bus master.
pub fn board() -> DeviceTree {
    let mut tree = DeviceTree::new();
    set(&mut tree.root, "#address-cells", 1_u32);
    set(&mut tree.root, "#size-cells", 1_u32);
    set(
        device(&mut tree.root, "arm,gic-400", 0x1000),
        "reg",
        [0x1000_u32, 0x1000, 0x2000, 0x2000, 0x4000, 0x2000],
    );
    set(
        device(&mut tree.root, "arm,pl031", 0x9000),
        "interrupts",
        [0_u32, 2, 4],
    );
    device(&mut tree.root, "vendor,usb", 0xa000);
    tree
}

/// Settings under which a UART and a clock are harmless, and so are two words of `vendor,control`.
pub fn settings(withholds_bus_masters: bool) -> Settings<'static> {
    static HARMLESS: LazyLock<[HarmlessDevice; 3]> = LazyLock::new(|| {
        [
            HarmlessDevice::new("arm,pl011"),
            HarmlessDevice::new("arm,pl031"),
            HarmlessDevice::if_writing_only("vendor,control", 0x630..0x638),
        ]
    });
    Settings {
        withholds_bus_masters,
        harmless: &*HARMLESS,
    }
}

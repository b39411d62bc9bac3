//! A small image, and what a firmware says of its board.

use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use ravelin_abi::tree::Change;
use ravelin_loader::{ARM_KERNEL, Plan};
use ravelin_signed_image::{Builder, Image, Kind, NewPart, Policy, SecretKey, sign};
use zerocopy::IntoBytes;

/// A mebibyte.
pub const MIB: u64 = 1 << 20;
/// The board's RAM.
pub const RAM: std::ops::Range<u64> = 0..256 * MIB;

/// A verified image with a hypervisor, a TEE, a 32-bit kernel and an initramfs.
pub fn image(changes: &[Change], initramfs_at: u64) -> Image<'static> {
    let part = |kind, name, at, size| {
        NewPart::new(kind, name, *b"code")
            .load_at(at)
            .memory_size(size)
    };
    let builder = Builder::new("board", 1)
        .part(part(Kind::HYPERVISOR, "", 128 * MIB, 2 * MIB))
        .part(part(Kind::TEE, "tee", 126 * MIB, 2 * MIB))
        .part(part(Kind::GUEST_KERNEL, ARM_KERNEL, 32 * MIB, 4))
        .part(part(Kind::INITRAMFS, "", initramfs_at, 4))
        .part(NewPart::new(
            Kind::COMMAND_LINE,
            "",
            "ours \"a b\" -- single",
        ))
        .part(NewPart::new(
            Kind::DEVICE_TREE_CHANGES,
            "",
            changes.as_bytes(),
        ));
    let (bytes, key) = (
        builder.build().unwrap().leak(),
        SecretKey::from_seed(&[1; 32]),
    );
    sign(bytes, &key).unwrap();
    Image::verify(
        bytes,
        &Policy {
            board: "board",
            keys: &[key.public()],
            lowest_version: 0,
        },
    )
    .unwrap()
}

/// Where that image goes.
pub fn plan(changes: &[Change]) -> Plan<'static> {
    Plan::new(&image(changes, 124 * MIB), RAM, 4 * MIB).unwrap()
}

/// A property of 32-bit numbers.
pub fn cells(values: &[u32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_be_bytes())
        .collect()
}

/// A node of a device tree.
pub fn node(
    name: &str,
    properties: &[(&str, &[u8])],
    children: Vec<DeviceTreeNode>,
) -> DeviceTreeNode {
    let mut node = DeviceTreeNode::new_unchecked(name);
    properties.iter().for_each(|(name, value)| {
        node.add_property(DeviceTreeProperty::new_unchecked(*name, *value))
    });
    children.into_iter().for_each(|child| node.add_child(child));
    node
}

/// A device tree with RAM, aliases, and a bus with a few devices.
pub fn firmware_tree() -> Vec<u8> {
    let one = &cells(&[1])[..];
    let leaf = |name, properties: &[(&str, &[u8])]| node(name, properties, vec![]);
    let devices = vec![
        leaf("uart@7e001000", &[("reg", &cells(&[0x7e00_1000, 0x100]))]),
        leaf("gpu@7e002000", &[("reg", &cells(&[0x7e00_2000, 0x100]))]),
        leaf(
            "dsi@7e002800",
            &[
                ("reg", &cells(&[0x7e00_2800, 0x100])),
                ("status", b"disabled\0"),
            ],
        ),
        leaf("display", &[("compatible", b"new,display\0old,display\0")]),
        leaf(
            "gpio",
            &[
                ("compatible", b"pins\0"),
                ("#pinctrl-single,gpio-range-cells", one),
            ],
        ),
    ];
    let ranges = cells(&[0x7e00_0000, 0x3f00_0000, 0x100_0000]);
    let mut tree = DeviceTree::new();
    tree.root = node(
        "",
        &[("#address-cells", one), ("#size-cells", one)],
        vec![
            leaf("memory@0", &[("reg", &cells(&[0, RAM.end as u32]))]),
            leaf(
                "chosen",
                &[("bootargs", b"theirs\0"), ("linux,initrd-start", one)],
            ),
            leaf(
                "aliases",
                &[
                    ("serial0", b"/soc/uart@7e001000\0"),
                    ("gpu", b"/soc/gpu@7e002000\0"),
                ],
            ),
            node(
                "soc",
                &[
                    ("#address-cells", one),
                    ("#size-cells", one),
                    ("ranges", &ranges),
                ],
                devices,
            ),
        ],
    );
    tree.to_dtb()
}

/// ATAGS that describe [`RAM`].
pub fn atags() -> Vec<u8> {
    let words = [2, 0x5441_0001, 4, 0x5441_0002, RAM.end as u32, 0, 0, 0];
    words.map(u32::to_le_bytes).concat()
}

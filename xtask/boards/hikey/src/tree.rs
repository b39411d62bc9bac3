//! Writing Xen's `/chosen` nodes, and the partial trees that pass devices through.

use std::ops::Range;

use anyhow::{Context, Result};
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_abi::machine::{Grant, Machine};
use ravelin_abi::tee::Header;
use ravelin_loader::nodes::{Widths, get, set};
use ravelin_tool_tee::tees::Tee;
use ravelin_xen_shim::{Devices, Domain, grant, ram};
use zerocopy::FromZeros;

use super::config::Config;

const WIDE: Widths = Widths {
    address: 8,
    size: 8,
};

/// A board's tree, and where its RAM starts.
pub fn read(bytes: &[u8]) -> Result<(DeviceTree, u64)> {
    let fdt = ravelin_loader::parse_tree(bytes).context("cannot use the device tree")?;
    let mut start = None;
    ram(fdt, |bank| {
        start = Some(bank.start.min(start.unwrap_or(u64::MAX)))
    });
    Ok((
        DeviceTree::from_fdt(&fdt),
        start.context("the device tree describes no RAM")?,
    ))
}

/// The node called `name`, with two cells for its children's addresses and sizes.
pub fn parent<'a>(above: &'a mut DeviceTreeNode, name: &str) -> &'a mut DeviceTreeNode {
    let node = above.add_child_mut(DeviceTreeNode::new_unchecked(name));
    set(node, "#address-cells", 2_u32);
    set(node, "#size-cells", 2_u32);
    node
}

/// Adds a boot module of a kind such as `kernel`.
pub fn module<'a>(
    parent: &'a mut DeviceTreeNode,
    kind: &str,
    at: &Range<u64>,
) -> &'a mut DeviceTreeNode {
    let mut node = WIDE.node("module", at.start, at.end - at.start);
    set(
        &mut node,
        "compatible",
        vec![format!("multiboot,{kind}").as_str(), "multiboot,module"],
    );
    parent.add_child_mut(node)
}

/// Makes each TEE's partial tree, and checks it as the shim will.
pub struct Passthrough<'a> {
    config: &'a Config,
    tree: DeviceTree,
    devices: Devices,
    grants: Vec<Grant>,
}

impl<'a> Passthrough<'a> {
    pub fn new(config: &'a Config, tree: &DeviceTree) -> Result<Self> {
        let (machine, notes) = (&mut Machine::new_zeroed(), &mut Vec::new());
        let devices = Devices::survey(tree, 0..0, config.shim_settings(), machine, notes)
            .map_err(anyhow::Error::msg)?;
        Ok(Self {
            config,
            tree: tree.clone(),
            devices,
            grants: Vec::new(),
        })
    }

    /// The partial tree for a TEE, if it has devices.
    pub fn of(&mut self, index: u16, tee: &Tee) -> Result<Option<Vec<u8>>> {
        let mut all = None;
        for (number, device) in self
            .config
            .devices
            .iter()
            .filter(|device| device.is_for(tee))
            .enumerate()
        {
            let (path, mut node) = (
                device.path.get_ref(),
                DeviceTreeNode::new_unchecked(format!("device{number}")),
            );
            set(&mut node, "xen,path", path.as_str());
            let cells = self
                .devices
                .pages(path)
                .iter()
                .flat_map(|it| [it.start, it.end - it.start, it.start]);
            set(
                &mut node,
                "xen,reg",
                Vec::from_iter(cells.flat_map(u64::to_be_bytes)),
            );
            if let Some(bits) = &device.bits {
                set(
                    &mut node,
                    "ravelin,guarded-bits",
                    Vec::from_iter(bits.iter().flat_map(|it| [it.offset, it.size, it.mask])),
                );
            }
            if let Some(is_wanted) = device.interrupts {
                let its_own = self
                    .tree
                    .find_node(path)
                    .and_then(|host| get(host, "interrupts"));
                set(
                    &mut node,
                    "interrupts",
                    its_own.filter(|_| is_wanted).unwrap_or_default(),
                );
            }
            let mut alone = DeviceTree::new();
            parent(&mut alone.root, "passthrough").add_child(node.clone());
            let domain = Domain::named(tee.header.name.as_str(), device.allow_bus_master);
            grant(
                (&self.tree, &mut self.devices),
                (&domain, index),
                &alone.to_dtb(),
                &mut self.grants,
                &mut Vec::new(),
            )
            .map_err(|error| {
                self.config
                    .source
                    .error(device.path.span(), error.replace("ravelin,", ""))
            })?;
            let is_its_interrupt = |it: &Grant| it.tee == index && it.kind == Grant::INTERRUPT;
            if tee.header.flags & Header::OPTEE != 0 && self.grants.iter().any(is_its_interrupt) {
                let problem =
                    "a TEE with OP-TEE's ABI can have no interrupt: set `interrupts = false`";
                return Err(self.config.source.error(device.path.span(), problem));
            }
            parent(
                &mut all.get_or_insert_with(DeviceTree::new).root,
                "passthrough",
            )
            .add_child(node);
        }
        Ok(all.map(|tree| tree.to_dtb()))
    }
}

//! Xen's part of `/chosen`: boot modules, command lines and domains.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{borrow::ToOwned, format};
use core::ops::Range;

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property};
use ravelin_loader::nodes::{Widths, get, is_compatible, number, text};

use crate::Error;

const CELLS: [&str; 5] = [
    "#address-cells",
    "#size-cells",
    "compatible",
    "phandle",
    "reg",
];

/// What the boot loader asked of Xen.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Chosen {
    /// Dom0's kernel.
    pub kernel: Range<u64>,
    /// Dom0's initramfs.
    pub initramfs: Option<Range<u64>>,
    /// Dom0's command line.
    pub command_line: String,
    /// The other domains.
    pub domains: Vec<Domain>,
    /// Every module's memory.
    pub modules: Vec<Range<u64>>,
    /// The names of the nodes that were for Xen.
    pub(crate) nodes: Vec<String>,
}

/// A domain, which becomes a TEE.
#[derive(Debug)]
#[non_exhaustive]
pub struct Domain {
    /// Its node's name.
    pub name: String,
    /// Its signed image.
    pub image: Range<u64>,
    /// The partial device tree that lists its devices.
    pub devices: Option<Range<u64>>,
    /// Its memory's size, if the node gives one.
    pub memory: Option<u64>,
    /// Whether it may have a device that can reach memory.
    pub allows_bus_master: bool,
}

impl Domain {
    /// A domain with no modules, for checking its devices before there is an image.
    pub fn named(name: &str, allows_bus_master: bool) -> Self {
        Self {
            name: name.into(),
            image: 0..0,
            devices: None,
            memory: None,
            allows_bus_master,
        }
    }
}

#[derive(Default)]
struct Modules {
    kernel: Option<(Range<u64>, Option<String>)>,
    initramfs: Option<Range<u64>>,
    tree: Option<Range<u64>>,
}

impl Chosen {
    /// Reads it. What Ravelin does not support goes in `notes`, by name.
    pub fn read(tree: &DeviceTree, notes: &mut Vec<String>) -> Result<Self, Error> {
        let no_kernel = "the device tree has no dom0: add a \"multiboot,kernel\" module to /chosen";
        let (node, mut chosen) = (tree.find_node("/chosen").ok_or(no_kernel)?, Self::default());
        let modules = chosen.read_modules(node, "/chosen", Widths::of(&tree.root), notes)?;
        let (kernel, its_own) = modules.kernel.ok_or(no_kernel)?;
        (chosen.kernel, chosen.initramfs) = (kernel, modules.initramfs);
        notes.extend(
            modules
                .tree
                .map(|_| "not supported: a device-tree module for dom0".into()),
        );

        // Plain `bootargs` is Xen's if dom0 has a line of its own, and otherwise dom0's.
        let line = |name| text(node, name).map(ToOwned::to_owned);
        let (dom0s, mut plain) = (line("xen,dom0-bootargs").or(its_own), line("bootargs"));
        let xens = line("xen,xen-bootargs").or_else(|| plain.take_if(|_| dom0s.is_some()));
        chosen.command_line = dom0s.or(plain).unwrap_or_default();
        for word in xens.iter().flat_map(|line| line.split_whitespace()) {
            if word != "console=dtuart" && !word.starts_with("dtuart=") {
                notes.push(format!("not supported: Xen's option {word}"));
            }
        }
        let is_known = |name: &str| !name.starts_with("xen,") || name.ends_with("-bootargs");
        name_the_rest(node, "/chosen", is_known, notes);

        for child in node.children() {
            if is_compatible(child, "xen,domain") {
                let domain = chosen.read_domain(child, Widths::of(&tree.root), notes)?;
                chosen.domains.push(domain);
            } else if !is_module(child) {
                if !text(child, "compatible").is_some_and(|name| name.starts_with("xen,")) {
                    continue;
                }
                notes.push(format!("not supported: /chosen/{}", child.name()));
            }
            chosen.nodes.push(child.name().into());
        }
        Ok(chosen)
    }

    fn read_domain(
        &mut self,
        node: &DeviceTreeNode,
        root: Widths,
        notes: &mut Vec<String>,
    ) -> Result<Domain, Error> {
        let path = format!("/chosen/{}", node.name());
        let modules = self.read_modules(node, &path, root, notes)?;
        let (image, command_line) = modules
            .kernel
            .ok_or_else(|| format!("{path} has no kernel module"))?;
        let unused = [
            modules.initramfs.map(|_| "a ramdisk"),
            command_line.map(|_| "bootargs"),
        ];
        notes.extend(
            unused
                .into_iter()
                .flatten()
                .map(|what| format!("not supported: {what} in {path}")),
        );
        // A TEE runs on whichever cores call it, so any `cpus` is met.
        name_the_rest(
            node,
            &path,
            |name| ["memory", "cpus", "ravelin,allow-bus-master"].contains(&name),
            notes,
        );
        let others = node.children().filter(|child| !is_module(child));
        notes.extend(others.map(|child| format!("not supported: {path}/{}", child.name())));
        Ok(Domain {
            name: node.name().into(),
            image,
            devices: modules.tree,
            memory: get(node, "memory").map(|kibibytes| number(kibibytes).saturating_mul(1024)),
            allows_bus_master: get(node, "ravelin,allow-bus-master").is_some(),
        })
    }

    fn read_modules(
        &mut self,
        parent: &DeviceTreeNode,
        path: &str,
        root: Widths,
        notes: &mut Vec<String>,
    ) -> Result<Modules, Error> {
        let widths = if get(parent, "#address-cells").is_some() {
            Widths::of(parent)
        } else {
            root
        };
        let mut modules = Modules::default();
        for node in parent.children().filter(|node| is_module(node)) {
            let path = format!("{path}/{}", node.name());
            let range = widths.ranges(get(node, "reg").unwrap_or_default()).next();
            let range = range.ok_or_else(|| format!("{path} has no usable `reg`"))?;
            self.modules.push(range.clone());
            name_the_rest(node, &path, |name| name == "bootargs", notes);
            let is = |names: &[&str]| names.iter().any(|name| is_compatible(node, name));
            let is_kernel = is(&["multiboot,kernel", "xen,linux-zimage"]);
            let is_initramfs = is(&["multiboot,ramdisk", "xen,linux-initrd"]);
            // Modules that do not say what they are come in that order.
            if is(&["multiboot,device-tree"]) {
                modules.tree = Some(range);
            } else if is(&["xen,xsm-policy"]) {
                notes.push(format!("not supported: the security policy {path}"));
            } else if is_kernel || !is_initramfs && modules.kernel.is_none() {
                modules.kernel = Some((range, text(node, "bootargs").map(Into::into)));
            } else if is_initramfs || modules.initramfs.is_none() {
                modules.initramfs = Some(range);
            } else {
                notes.push(format!("not supported: the extra module {path}"));
            }
        }
        Ok(modules)
    }
}

fn is_module(node: &DeviceTreeNode) -> bool {
    is_compatible(node, "multiboot,module") || is_compatible(node, "xen,multiboot-module")
}

pub(crate) fn name_the_rest(
    node: &DeviceTreeNode,
    path: &str,
    is_known: impl Fn(&str) -> bool,
    notes: &mut Vec<String>,
) {
    let unknown = node
        .properties()
        .filter(|it| !CELLS.contains(&it.name()) && !is_known(it.name()));
    notes.extend(unknown.map(|property| format!("not supported: {} in {path}", property.name())));
}

//! What the device tree says of the board itself: RAM, the console, the GIC and the devices.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt;
use core::ops::Range;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property};
use ravelin_abi::doorbell;
use ravelin_abi::machine::{DOORBELL, Machine};
use ravelin_loader::nodes::{
    Widths, get, has_cells_for, is_compatible, is_enabled, number, translate,
};

use crate::{BUS_MASTERS_KEY, Error, Ranges, Settings, memory};

const PAGE: u64 = 4096;
/// The hypervisor gives its guest this much address space.
const LIMIT: u64 = 1 << 32;
const GIC_V2: [&str; 3] = ["arm,gic-400", "arm,cortex-a15-gic", "arm,cortex-a7-gic"];
const MOST_CORES: u64 = 8;

/// Each bank of RAM. It allocates nothing.
pub fn ram(tree: Fdt<'_>, mut visit: impl FnMut(Range<u64>)) {
    let root = tree.root();
    for node in root
        .children()
        .filter(|node| node.name_without_address() == "memory")
    {
        if let Some(reg) = node.property("reg") {
            Widths::of(&root)
                .ranges(reg.value())
                .filter(|bank| !bank.is_empty())
                .for_each(&mut visit);
        }
    }
}

/// The PL011 that Xen would log to, if its bus keeps addresses as they are. It allocates nothing.
pub fn console(tree: Fdt<'_>) -> Option<u64> {
    let text = |path, name| {
        tree.find_node(path)?
            .property(name)?
            .value_as::<&str>()
            .ok()
    };
    let words = ["xen,xen-bootargs", "bootargs"]
        .into_iter()
        .filter_map(|name| text("/chosen", name));
    let named = words
        .flat_map(str::split_whitespace)
        .find_map(|word| word.strip_prefix("dtuart="));
    let name = named
        .or_else(|| text("/chosen", "stdout-path"))?
        .split(':')
        .next()?;
    let path = if name.starts_with('/') {
        name
    } else {
        text("/aliases", name)?
    };
    let (bus, node) = (path.rsplit_once('/')?.0, tree.find_node(path)?);
    let widths = Widths::of(&tree.find_node(if bus.is_empty() { "/" } else { bus })?);
    node.property("compatible")?
        .value()
        .split(|&byte| byte == 0)
        .find(|name| name == b"arm,pl011")?;
    Some(widths.ranges(node.property("reg")?.value()).next()?.start)
}

/// A node with registers.
pub struct Device {
    pub path: String,
    pub pages: Vec<Range<u64>>,
    pub registers: Vec<Range<u64>>,
    pub is_harmless: bool,
    pub is_enabled: bool,
}

/// The board's devices, and the registers that the guest is left with.
pub struct Devices {
    pub(crate) all: Vec<Device>,
    pub(crate) guests: Ranges,
    /// Those of them that it may only read.
    read_only: Ranges,
    holes: Ranges,
    /// The paths of the nodes that the guest loses.
    pub(crate) removed: Vec<String>,
    /// The GIC's path.
    pub(crate) gic: String,
    /// RAM and the GIC's pages, which no TEE may have, whichever node claims them.
    pub(crate) ungrantable: Vec<Range<u64>>,
}

impl Devices {
    /// Finds the GIC and the cores, and gives the guest everything that is not RAM, or only the
    /// devices that cannot reach memory. `ram` spans all the banks.
    pub fn survey(
        tree: &DeviceTree,
        ram: Range<u64>,
        settings: Settings<'_>,
        machine: &mut Machine,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if !has_cells_for(&tree.root, ram.end) {
            return Err(
                "the device tree cannot name all of its RAM: raise #address-cells and #size-cells"
                    .into(),
            );
        }
        let (mut all, withholds_bus_masters) = (Vec::new(), settings.withholds_bus_masters);
        collect(&tree.root, "", &Some, settings, &mut all);
        all.retain(|device| {
            !device.path.starts_with("/reserved-memory") && !device.path.starts_with("/memory")
        });
        let version = |device: &Device| match tree.find_node(&device.path)? {
            node if GIC_V2.iter().any(|name| is_compatible(node, name)) => Some(2),
            node => is_compatible(node, "arm,gic-v3").then_some(3),
        };
        let found = all
            .iter()
            .find_map(|it| Some((it, version(it)?, it.registers.first_chunk::<2>()?)));
        let (gic, version, [distributor, per_core]) =
            found.ok_or("the device tree has no GICv2 or GICv3")?;
        (machine.gic_version, machine.distributor, machine.per_core) =
            (version, distributor.start, per_core.start);
        let cpus = tree
            .find_node("/cpus")
            .into_iter()
            .flat_map(|cpus| cpus.children());
        let cores = cpus
            .filter(|node| node.name_without_address() == "cpu")
            .count() as u64;
        if cores > MOST_CORES {
            notes.push(format!(
                "only {MOST_CORES} of the {cores} cores can be started"
            ));
        }
        machine.cores = cores.min(MOST_CORES);
        machine.withholds_bus_masters = withholds_bus_masters.into();

        let node = |device: &Device| tree.find_node(&device.path);
        let regions = node(gic).and_then(|gic| get(gic, "#redistributor-regions"));
        let regions = regions.map_or(1, number) as usize;
        let (mut guests, mut read_only) = (Ranges::default(), Ranges::default());
        let mut removed = Vec::new();
        if !withholds_bus_masters {
            guests.add(0..LIMIT);
        } else if regions != 1 {
            return Err(cannot_isolate(format_args!(
                "the GIC's redistributors lie in {regions} regions, and only one can be guarded"
            )));
        }
        for device in all.iter().filter(|device| device.is_enabled) {
            if device.pages.iter().any(|pages| pages.end > LIMIT) {
                notes.push(format!(
                    "not supported: {}, whose registers lie above 4 GiB",
                    device.path
                ));
                removed.push(device.path.clone());
            } else if device.is_harmless || device.path == gic.path {
                device
                    .pages
                    .iter()
                    .for_each(|pages| guests.add(pages.clone()));
            } else if withholds_bus_masters {
                removed.push(device.path.clone());
            }
        }
        if withholds_bus_masters {
            let masters = || {
                all.iter()
                    .filter(|it| !it.is_harmless && it.path != gic.path)
            };
            let is_reached = |it: &&Device| it.pages.iter().any(|pages| guests.overlaps(pages));
            if let Some(master) = masters().find(is_reached) {
                return Err(cannot_isolate(format_args!(
                    "{} may be a bus master, and shares a page with a device that Linux keeps",
                    master.path
                )));
            }
            for kind in settings.harmless {
                let Some(writable) = kind.confined_to() else {
                    continue;
                };
                let is_of_kind = |it: &&Device| {
                    it.is_enabled && node(it).is_some_and(|it| is_compatible(it, kind.compatible()))
                };
                for pages in all.iter().filter(is_of_kind).flat_map(|it| &it.pages) {
                    let address = |offset| pages.start.saturating_add(offset).min(pages.end);
                    read_only.add(pages.clone());
                    read_only.remove(address(writable.start)..address(writable.end));
                }
            }
            let count = masters().filter(|it| it.is_enabled).count();
            if count != 0 {
                notes.push(format!(
                    "Linux loses {count} devices that may be bus masters; {BUS_MASTERS_KEY} gives them back"
                ));
            }
        }
        // With the GIC's virtual interface, the guest could raise interrupts in a TEE.
        let virtual_interface = gic.pages.iter().skip(regions.saturating_add(1)).cloned();
        let ungrantable = gic.pages.iter().cloned().chain([ram.clone()]).collect();
        let (holes, mut plain_ram) = (memory::holes(tree, &ram), Ranges::default());
        plain_ram.add(ram);
        holes.iter().for_each(|hole| plain_ram.remove(hole));
        (plain_ram.iter().chain(virtual_interface))
            .chain(core::iter::once(DOORBELL..DOORBELL + doorbell::SIZE))
            .for_each(|range| guests.remove(range));
        let gic = gic.path.clone();
        Ok(Self {
            all,
            guests,
            read_only,
            holes,
            removed,
            gic,
            ungrantable,
        })
    }

    /// The pages of the registers of the device at `path`, if there is one.
    pub fn pages(&self, path: &str) -> &[Range<u64>] {
        self.all
            .iter()
            .find(|device| device.path == path)
            .map_or(&[], |device| &device.pages)
    }

    /// Tells the hypervisor what the guest has, once TEEs have had their share.
    pub fn record(&self, machine: &mut Machine) -> Result<(), Error> {
        self.guests
            .record(&mut machine.devices, "the guest's devices")?;
        self.holes.record(&mut machine.holes, "the holes in RAM")?;
        self.read_only
            .record(&mut machine.read_only, "the read-only registers")
    }
}

fn cannot_isolate(reason: fmt::Arguments<'_>) -> Error {
    format!(
        "TEEs cannot be isolated from Linux's devices: {reason}. To accept that, set {BUS_MASTERS_KEY} in board.toml"
    )
}

fn collect(
    bus: &DeviceTreeNode,
    path: &str,
    physical: &dyn Fn(u64) -> Option<u64>,
    settings: Settings<'_>,
    all: &mut Vec<Device>,
) {
    let widths = Widths::of(bus);
    for node in bus.children().filter(|node| node.name() != "chosen") {
        let path = format!("{path}/{}", node.name());
        let mut registers = vec![];
        for range in widths.ranges(get(node, "reg").unwrap_or_default()) {
            let start = physical(range.start)
                .filter(|start| start.saturating_add(range.end - range.start) < u64::MAX - PAGE);
            registers.extend(start.map(|start| start..start + (range.end - range.start)));
        }
        if !registers.is_empty() {
            let pages = registers
                .iter()
                .map(|it| it.start / PAGE * PAGE..it.end.next_multiple_of(PAGE))
                .collect();
            let is_harmless = settings
                .harmless
                .iter()
                .any(|kind| is_compatible(node, kind.compatible()));
            all.push(Device {
                path: path.clone(),
                pages,
                registers,
                is_harmless,
                is_enabled: is_enabled(node),
            });
        }
        let translated = |address| {
            physical(translate(
                get(node, "ranges")?,
                Widths::of(node),
                widths,
                address,
            )?)
        };
        collect(node, &path, &translated, settings, all);
    }
}

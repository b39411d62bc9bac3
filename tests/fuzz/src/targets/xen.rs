//! The trees that the Xen shim reads: the board's, and a domain's list of devices.

use std::sync::LazyLock;

use dtoolkit::model::DeviceTree;
use ravelin_abi::machine::{Grant, Machine};
use ravelin_abi::tee::payload::BASE;
use ravelin_loader::nodes::{get, set};
use ravelin_loader::parse_tree;
use ravelin_xen_shim::{
    Chosen, Devices, Ranges, SECRET_PROPERTY, console, grant, prepare_tree, ram,
};
use ravelin_xen_shim_fake::{self as samples, child, device};
use zerocopy::FromZeros;

use super::overlap;
use super::trees::check_reserved;
use crate::Target;

pub const TARGETS: &[Target] = &[
    Target {
        name: "xen-board",
        asserts: "Linux's tree is whole, reserves our memory and lacks the secret; its devices are not RAM",
        run: |bytes| boot(bytes, &PASSTHROUGH, bytes.len() % 2 == 1),
        seeds: || vec![BOARD.clone(), [&BOARD[..], &[0]].concat()],
        quick_runs: 500,
    },
    Target {
        name: "xen-passthrough",
        asserts: "a TEE gets only its own devices' registers, outside its memory, and Linux loses them",
        run: |bytes| boot(&BOARD, bytes, true),
        seeds: || vec![PASSTHROUGH.clone()],
        quick_runs: 500,
    },
];

static BOARD: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut tree = samples::board();
    let root = &mut tree.root;
    set(
        child(root, "memory@40000000"),
        "reg",
        [0x4000_0000_u32, 0x4000_0000],
    );
    child(child(root, "cpus"), "cpu@0");
    set(child(root, "aliases"), "serial0", "/soc/node@b000");
    let bus = child(root, "soc");
    set(bus, "ranges", [0_u32, 0, 0x10_0000]);
    set(bus, "#address-cells", 1_u32);
    device(bus, "arm,pl011", 0xb000);
    let wide = child(root, "wide");
    set(wide, "#address-cells", 2_u32);
    set(wide, "#size-cells", 2_u32);
    set(wide, "ranges", [0_u8; 0]);
    set(child(wide, "high"), "reg", [1_u32, 0, 0, 0x1000]);
    let chosen = child(root, "chosen");
    set(chosen, "xen,xen-bootargs", "console=dtuart dtuart=serial0");
    set(chosen, SECRET_PROPERTY, [7_u8; 32]);
    set(
        device(chosen, "multiboot,module", 0x5000_0000),
        "bootargs",
        "console=hvc0",
    );
    device(chosen, "multiboot,module", 0x5800_0000);
    let domain = child(chosen, "domU1");
    set(domain, "compatible", "xen,domain");
    set(domain, "memory", [0_u32, 2048]);
    device(domain, "multiboot,module", 0x6000_0000);
    tree.to_dtb()
});

static PASSTHROUGH: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut tree = DeviceTree::new();
    let bus = child(&mut tree.root, "passthrough");
    for (name, path, at) in [
        ("clock", "/node@9000", 0x9000_u32),
        ("uart", "/soc/node@b000", 0xb000),
    ] {
        set(child(bus, name), "xen,path", path);
        set(child(bus, name), "xen,reg", [at, 0x1000, at]);
    }
    set(
        child(bus, "uart"),
        "ravelin,guarded-bits",
        [0_u32, 8, 0xf0, 4, 4, 0x0f],
    );
    tree.to_dtb()
});

/// The shim's steps, less those that touch memory.
fn boot(board: &[u8], partial: &[u8], withholds_bus_masters: bool) -> bool {
    let Ok(fdt) = parse_tree(board) else {
        return false;
    };
    console(fdt);
    let mut free = Ranges::default();
    ram(fdt, |bank| free.add(bank));
    let (Some(first), Some(last)) = (free.iter().next(), free.iter().last()) else {
        return false;
    };
    let (tree, span, notes) = (
        DeviceTree::from_fdt(&fdt),
        first.start..last.end,
        &mut Vec::new(),
    );
    let (mut machine, mut grants) = (Machine::new_zeroed(), Vec::new());
    let Ok(chosen) = Chosen::read(&tree, notes) else {
        return false;
    };
    let Ok(mut devices) = Devices::survey(
        &tree,
        span.clone(),
        samples::settings(withholds_bus_masters),
        &mut machine,
        notes,
    ) else {
        return false;
    };
    for (index, domain) in (0..).zip(&chosen.domains) {
        if grant(
            (&tree, &mut devices),
            (domain, index),
            partial,
            &mut grants,
            notes,
        )
        .is_err()
        {
            return false;
        }
    }
    chosen
        .modules
        .iter()
        .for_each(|module| free.remove(module.clone()));
    let (Ok(()), Some(reserved)) = (devices.record(&mut machine), free.take(4 << 20)) else {
        return false;
    };

    assert!(
        !chosen
            .modules
            .iter()
            .any(|module| overlap(module, &reserved))
    );
    let guest_devices = machine.devices.map(|[start, end]| start..end);
    assert!(!guest_devices.iter().any(|range| overlap(range, &span)));
    for given in grants.iter().filter(|given| given.kind != Grant::INTERRUPT) {
        let (host, seen) = (
            given.host..given.host + given.size,
            given.seen_at..given.seen_at + given.size,
        );
        assert!(!overlap(&host, &span), "a TEE is given RAM");
        assert!(
            !host.contains(&machine.distributor),
            "a TEE is given the GIC"
        );
        assert!(seen.end <= 1 << 32 && !overlap(&seen, &(BASE..BASE + (512 << 20))));
        assert!(
            given.kind != Grant::DEVICE || !guest_devices.iter().any(|range| overlap(range, &host))
        );
    }
    let guest_tree = check_reserved(
        &prepare_tree(tree, &chosen, &devices, &reserved, Some(b"seed")),
        &reserved,
    );
    assert!(get(guest_tree.find_node("/chosen").unwrap(), SECRET_PROPERTY).is_none());
    true
}

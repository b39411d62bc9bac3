//! Xen's boot protocol, from trees that its users write.

use dtoolkit::model::DeviceTree;
use ravelin_abi::machine::{Grant, Machine};
use ravelin_loader::nodes::set;
use ravelin_xen_shim::{Chosen, Devices, Domain, Settings, grant};
use ravelin_xen_shim_fake::{NARROW, board, child, device, settings};
use zerocopy::FromZeros;

const RAM: [u32; 2] = [0x4000_0000, 0x4000_0000];

fn survey_with(mut tree: DeviceTree, banks: &[u32], withholds: bool) -> Result<Devices, String> {
    set(child(&mut tree.root, "memory"), "reg", banks.to_vec());
    let (machine, notes) = (&mut Machine::new_zeroed(), &mut Vec::new());
    Devices::survey(
        &tree,
        0x4000_0000..0x8000_0000,
        settings(withholds),
        machine,
        notes,
    )
}

fn survey(withholds_bus_masters: bool) -> Devices {
    survey_with(board(), &RAM, withholds_bus_masters).unwrap()
}

fn recorded(devices: &Devices, table: fn(&Machine) -> &[[u64; 2]]) -> Vec<[u64; 2]> {
    let mut machine = Machine::new_zeroed();
    devices.record(&mut machine).unwrap();
    let used = table(&machine).iter().filter(|[start, end]| start < end);
    used.copied().collect()
}

fn guests(devices: &Devices) -> Vec<[u64; 2]> {
    recorded(devices, |machine| &machine.devices)
}

fn pass(devices: &mut Devices, grants: &mut Vec<Grant>, path: &str, at: u32) -> Result<(), String> {
    let mut partial = DeviceTree::new();
    let node = child(child(&mut partial.root, "passthrough"), "device");
    set(node, "xen,path", path);
    set(node, "xen,reg", [at, 0x1000, at]);
    grant(
        (&board(), devices),
        (&Domain::named("domU1", false), 0),
        &partial.to_dtb(),
        grants,
        &mut Vec::new(),
    )
}

#[test]
fn untyped_modules_and_plain_bootargs_follow_xens_rules_and_the_rest_is_named() {
    let (mut tree, mut notes) = (board(), Vec::new());
    let chosen = child(&mut tree.root, "chosen");
    set(chosen, "bootargs", "console=dtuart dom0_mem=1G");
    set(
        device(chosen, "multiboot,module", 0x5000_0000),
        "bootargs",
        "root=/dev/sda",
    );
    device(chosen, "multiboot,module", 0x5800_0000);
    let domain = child(chosen, "domU1");
    set(domain, "compatible", "xen,domain");
    set(domain, "memory", [0_u32, 2048]);
    set(domain, "vpl011", [0_u8; 0]);
    device(domain, "multiboot,module", 0x6000_0000);

    let chosen = Chosen::read(&tree, &mut notes).unwrap();
    assert_eq!(
        (chosen.kernel.start, chosen.initramfs.unwrap().start),
        (0x5000_0000, 0x5800_0000)
    );
    assert_eq!(chosen.command_line, "root=/dev/sda");
    assert_eq!(
        (chosen.domains[0].image.start, chosen.domains[0].memory),
        (0x6000_0000, Some(2 << 20))
    );
    assert_eq!(
        notes,
        [
            "not supported: Xen's option dom0_mem=1G",
            "not supported: vpl011 in /chosen/domU1"
        ]
    );
    assert!(
        Chosen::read(&board(), &mut notes)
            .unwrap_err()
            .contains("has no dom0")
    );
}

#[test]
fn linux_never_has_the_virtual_interface_and_has_bus_masters_only_if_allowed() {
    assert_eq!(
        guests(&survey(false))[..2],
        [[0, 0x4000], [0x6000, 0x4000_0000]]
    );
    assert_eq!(guests(&survey(true)), [[0x1000, 0x4000], [0x9000, 0xa000]]);
}

#[test]
fn a_board_that_cannot_be_isolated_is_refused_with_the_key_that_accepts_it() {
    let mut shared_page = board();
    set(
        device(&mut shared_page.root, "vendor,dma", 0x9800),
        "status",
        "disabled",
    );
    let mut two_regions = board();
    let gic = two_regions.find_node_mut("/node@1000").unwrap();
    set(gic, "compatible", "arm,gic-v3");
    set(gic, "#redistributor-regions", 2_u32);
    for (tree, reason) in [(shared_page, "/node@9800"), (two_regions, "2 regions")] {
        let error = survey_with(tree.clone(), &RAM, true).err().unwrap();
        assert!(error.contains(reason) && error.contains("withhold-bus-masters = false"));
        assert!(survey_with(tree, &RAM, false).is_ok());
    }
}

#[test]
fn linux_writes_only_the_registers_that_the_settings_call_harmless() {
    let mut tree = board();
    device(&mut tree.root, "vendor,control", 0xc000);
    let read_only = |withholds| {
        let devices = survey_with(tree.clone(), &RAM, withholds).unwrap();
        recorded(&devices, |machine| &machine.read_only)
    };
    assert_eq!(read_only(true), [[0xc000, 0xc630], [0xc638, 0xd000]]);
    assert!(read_only(false).is_empty());
}

#[test]
fn gaps_between_banks_and_the_firmwares_regions_are_not_ram_but_a_drivers_region_is() {
    let mut tree = board();
    let list = child(&mut tree.root, "reserved-memory");
    device(list, "ramoops", 0x5000_0000);
    for (at, name) in [(0x7000_0000, "no-map"), (0x7100_0000, "reusable")] {
        set(
            list.add_child_mut(NARROW.node("region", at, 0x1000)),
            name,
            [0_u8; 0],
        );
    }
    let banks = [0x4000_0000, 0x1000_0000, 0x6000_0000, 0x2000_0000];
    let holes = [[0x5000_1000, 0x6000_0000], [0x7000_0000, 0x7000_1000]];
    for withholds in [true, false] {
        let devices = survey_with(tree.clone(), &banks, withholds).unwrap();
        assert_eq!(recorded(&devices, |machine| &machine.holes), holes);
        // Like any address that is not RAM, they go with the bus masters.
        let is_passed = |hole| guests(&devices).contains(&hole);
        assert_eq!(holes.map(is_passed), [!withholds; 2]);
    }
    assert_eq!(ravelin_xen_shim::reserved(&tree).iter().len(), 3);
}

#[test]
fn a_device_goes_to_one_tee_with_its_interrupt_and_nothing_else_can_be_named() {
    let (devices, grants) = (&mut survey(true), &mut Vec::new());
    for (path, at, problem) in [
        ("/node@9000", 0x4000_0000, "its own registers"),
        ("/node@1000", 0x1000, "no device"),
        ("/node@a000", 0xa000, "allow-bus-master"),
    ] {
        assert!(
            pass(devices, grants, path, at)
                .unwrap_err()
                .contains(problem),
            "{path}"
        );
    }
    pass(devices, grants, "/node@9000", 0x9000).unwrap();
    let granted: Vec<_> = grants
        .iter()
        .map(|grant| (grant.kind, grant.host, grant.value))
        .collect();
    assert_eq!(
        granted,
        [(Grant::DEVICE, 0x9000, 0), (Grant::INTERRUPT, 0, 34)]
    );
    assert_eq!(guests(devices), [[0x1000, 0x4000]]);
    assert!(
        pass(devices, grants, "/node@9000", 0x9000)
            .unwrap_err()
            .contains("twice")
    );
}

#[test]
fn settings_are_read_as_written_and_no_other_part_passes_for_them() {
    for withholds in [false, true] {
        let part = settings(withholds).to_bytes();
        assert_eq!(Settings::parse(&part), Some(settings(withholds)));
        for other in [&part[1..], &part[..part.len() - 1], &[0; 64], &[]] {
            assert_eq!(Settings::parse(other), None);
        }
    }
}

#[test]
fn a_device_that_the_settings_do_not_name_is_a_bus_master() {
    let settings = Settings {
        harmless: &[],
        ..settings(true)
    };
    let (machine, notes) = (&mut Machine::new_zeroed(), &mut Vec::new());
    let devices = Devices::survey(&board(), 0..0, settings, machine, notes).unwrap();
    assert_eq!(guests(&devices), [[0x1000, 0x4000]]);
}

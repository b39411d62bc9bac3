//! The devices of the HiKey, and of QEMU's `virt`, that Linux keeps when bus masters are withheld.

use std::sync::LazyLock;

use ravelin_xen_shim::HarmlessDevice;

/// The devices that cannot reach memory by themselves.
pub static HARMLESS: LazyLock<Vec<HarmlessDevice>> = LazyLock::new(|| {
    let whole = [
        "arm,pl011",
        "arm,pl022",
        "arm,pl031",
        "arm,pl061",
        "arm,sp804",
        "arm,sp805",
        "cfi-flash",
        "hisilicon,hi6220-pmctrl",
        "hisilicon,hi6220-sysctrl",
        "hisilicon,hi655x-pmic",
        "hisilicon,tsensor",
        "pinconf-single",
        "pinctrl-single",
        "snps,designware-i2c",
    ];
    // Linux needs the always-on controller for its clocks. But that also starts a microcontroller at
    // any address in RAM, so Linux may write only the two words of clock gates.
    let always_on = HarmlessDevice::if_writing_only("hisilicon,hi6220-aoctrl", 0x630..0x638);
    Vec::from_iter(
        whole
            .map(HarmlessDevice::new)
            .into_iter()
            .chain([always_on]),
    )
});

#[cfg(test)]
mod tests {
    use ravelin_abi::machine::Machine;
    use ravelin_xen_shim::{Devices, Settings};
    use ravelin_xen_shim_fake::{board, device};
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn linux_writes_only_the_clock_gates_of_the_controller_that_starts_the_microcontroller() {
        let (mut tree, mut machine) = (board(), Machine::new_zeroed());
        device(&mut tree.root, "hisilicon,hi6220-aoctrl", 0xc000);
        let settings = Settings {
            withholds_bus_masters: true,
            harmless: &HARMLESS,
        };
        let devices = Devices::survey(&tree, 0..0, settings, &mut machine, &mut Vec::new());
        devices.unwrap().record(&mut machine).unwrap();
        assert_eq!(
            machine.read_only[..3],
            [[0xc000, 0xc630], [0xc638, 0xd000], [0, 0]]
        );
    }
}

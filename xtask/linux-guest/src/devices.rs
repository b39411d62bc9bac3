//! Which devices the flags of `run` give the guest.

use ravelin_tool_board::RunOptions;
use ravelin_tool_linux::Devices;

/// Those of `run`, and `more_disks` USB disks that the tool adds itself.
pub fn attached(run: &RunOptions, more_disks: usize) -> Devices {
    let given_to_qemu = |device: &str| {
        let arguments = run.emulator.qemu_arg.iter();
        arguments
            .filter(|argument| argument.to_string_lossy().split(',').next() == Some(device))
            .count()
    };
    let disks = run.usb.usb_disk.len() + given_to_qemu("usb-storage") + more_disks;
    let disks = ('a'..='z').take(disks).map(|it| format!("/dev/sd{it}"));
    let has_adapter = run.usb.has_network() || given_to_qemu("usb-net") > 0;
    let others = [
        (run.sd.is_some(), "/dev/mmcblk0"),
        (has_adapter, "/sys/class/net/usb0"),
        (given_to_qemu("usb-kbd") > 0, "/dev/input/event0"),
    ];
    let others = others.into_iter().filter(|(is_there, _)| *is_there);
    Devices {
        paths: disks.chain(others.map(|(_, path)| path.into())).collect(),
        uses_dhcp: run.usb.has_network(),
    }
}

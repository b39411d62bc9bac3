//! What Linux needs in order to boot on the Pi.

use ravelin_tool_linux_guest::Platform;

/// What a device tree for this board is compatible with.
pub const CHIP: &str = "brcm,bcm2837";
/// The mini UART, which is on the header's pins. The hypervisor logs on the PL011.
const COMMAND_LINE: &str = "console=ttyS1,115200 quiet usb_storage.delay_use=0";

/// Loaded at boot, in this order. Devices come first, to be probed while the rest load.
const MODULES: &[&str] = &[
    // Until its random numbers are seeded, Linux spends 9,000 more instructions on each system call.
    "bcm2835_rng",
    // It also reboots and powers off.
    "bcm2835_wdt",
    "bcm2835_dma",
    "bcm2835",
    "phy_generic",
    "dwc2",
    "sd_mod",
    "usb_storage",
    "cdc_ether",
    "smsc95xx",
    "usbhid",
    "hid_generic",
    "evdev",
    "crc32c_generic",
    "ext4",
    "nls_cp437",
    "nls_ascii",
    "vfat",
];

/// What a Debian device loads in order to reach its card. udev loads the rest from the root.
pub const CARD_MODULES: &[&str] = &[
    "bcm2835_rng",
    "arm_smc_wdt",
    "bcm2835_wdt",
    "bcm2835_dma",
    "bcm2835",
];

pub const PI: Platform = Platform {
    compatible: &[CHIP],
    largest_tree: ravelin_loader::MAX_BOOT_DATA,
    tree: ("broadcom", "bcm2837-rpi-3-b"),
    command_line: COMMAND_LINE,
    // The first watchdog to load becomes /dev/watchdog.
    arm64_modules: &["arm_smc_wdt"],
    modules: MODULES,
};

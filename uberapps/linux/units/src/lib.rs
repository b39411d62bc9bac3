//! The systemd units, udev rule and settings that a Linux distribution needs under Ravelin.
//!
//! They are a crate so that an installed tool has them for the Debian package that it builds.
#![no_std]

pub mod device;

/// Confirms an update once the system has started.
pub const CONFIRM_SERVICE: &str = include_str!("../systemd/ravelin-confirm.service");
/// Makes a writable copy of the boot partition.
pub const BOOT_COPY_SERVICE: &str = include_str!("../systemd/ravelin-boot-copy.service");
/// The unit that [`APT_CONF`] uses.
pub const APT_SERVICE: &str = include_str!("../systemd/ravelin-apt.service");
/// Creates the group `tee`.
pub const GROUP_SERVICE: &str = include_str!("../systemd/ravelin-group.service");
/// Runs the TPM's bridge.
pub const TPM_SERVICE: &str = include_str!("../systemd/ravelin-tpm.service");
/// A drop-in for `tee-supplicant.service`.
pub const SUPPLICANT_DROP_IN: &str = include_str!("../systemd/supplicant.conf");
/// A drop-in that keeps a unit from running.
pub const SKIP_DROP_IN: &str = include_str!("../systemd/skip.conf");
/// A drop-in that gives a unit the writable copy of the boot partition.
pub const REDIRECT_DROP_IN: &str = include_str!("../systemd/redirect.conf");
/// A drop-in that keeps Raspberry Pi OS's first-boot wizard off the keyboard.
pub const USERCONFIG_DROP_IN: &str = include_str!("../systemd/userconfig.conf");
/// Declares the group `tee`.
pub const SYSUSERS_CONF: &str = include_str!("../systemd/sysusers.conf");
/// Gives the TEE's device to that group.
pub const TEE_RULES: &str = include_str!("../udev/60-ravelin-tee.rules");
/// APT's hooks.
pub const APT_CONF: &str = include_str!("../etc/apt.conf");
/// The order in which a distribution loads its watchdog drivers.
pub const MODPROBE_CONF: &str = include_str!("../etc/modprobe.conf");

//! What a Debian device has besides, and the paths on which the tool and `ravelin` agree.

/// In the initramfs: the signed image's part that describes the root.
pub const ROOT_PART: &str = "/etc/ravelin/root";
/// The owner's public key for recovering the data partition, as 32 bytes.
pub const RECOVERY_KEY: &str = "/etc/ravelin/recovery-key";
/// The owner's command, which `ravelin-start.service` runs.
pub const START_COMMAND: &str = "/etc/ravelin/start-command";
/// What the data partition starts with. The device mounts that partition on /var.
pub const FACTORY: &str = "/usr/share/factory/var";
/// Directories that are writable too. Each is kept under /var by the same name.
pub const KEPT_IN_VAR: [&str; 3] = ["/home", "/root", "/srv"];
/// What root's shell runs from its home. Each boot makes them links to those in [`FACTORY`].
pub const SHELL_FILES: [&str; 3] = [".bash_profile", ".bashrc", ".bash_logout"];
/// It exists if the device had a network when it last took an update.
pub const ONLINE_MARK: &str = "/var/lib/ravelin-was-online";
/// It exists while the running image is not confirmed.
pub const TRIAL_MARK: &str = "/run/ravelin/trial";
/// It keeps the running image from being confirmed automatically.
pub const REJECTED_MARK: &str = "/run/ravelin/rejected";

/// The initramfs's script.
pub const MOUNT_ROOT: &str = include_str!("../device/mount-root.sh");
/// A drop-in that makes a getty a root shell.
pub const SHELL_DROP_IN: &str = include_str!("../device/shell.conf");
/// RAUC's system.conf, with `@COMPATIBLE@` to be filled in.
pub const RAUC_SYSTEM: &str = include_str!("../device/rauc.conf");
/// The hook by which a RAUC bundle installs its image.
pub const RAUC_HOOK: &str = include_str!("../device/rauc-hook.sh");

macro_rules! texts {
    ($($name:literal: $file:literal,)*) => {
        &[$(($name, include_str!(concat!("../device/", $file)))),*]
    };
}

/// Files, by their paths.
pub const FILES: &[(&str, &str)] = texts! {
    "/usr/lib/ravelin/health": "health.sh",
    "/usr/lib/modprobe.d/ravelin-device.conf": "modprobe.conf",
    "/usr/lib/udev/rules.d/10-ravelin-emulator.rules": "emulator.rules",
    "/etc/ssh/sshd_config.d/90-ravelin.conf": "sshd.conf",
    "/usr/lib/systemd/network/89-ravelin.network": "dhcp.network",
    "/usr/lib/systemd/resolved.conf.d/ravelin.conf": "resolved.conf",
};

/// Units and drop-ins, by their names.
pub const UNITS: &[(&str, &str)] = texts! {
    "ravelin-health.service": "ravelin-health.service",
    "ravelin-recovery.target": "ravelin-recovery.target",
    "ravelin-ssh-key.service": "ravelin-ssh-key.service",
    "ravelin-ssh-rescue.service": "ravelin-ssh-rescue.service",
    "ravelin-start.service": "ravelin-start.service",
    "ravelin-confirm.service.d/device.conf": "confirm.conf",
    "ssh.service.d/ravelin.conf": "ssh.conf",
    "systemd-networkd-wait-online.service.d/ravelin.conf": "wait-online.conf",
};

/// The units to enable, besides those that their packages do.
pub const ENABLED: [&str; 4] = [
    "ravelin-health.service",
    "ravelin-tpm.service",
    "systemd-networkd.service",
    "tee-supplicant.service",
];

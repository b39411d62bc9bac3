//! Turns an installed Debian into the device: Ravelin's files first, and then the owner's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use ravelin_tool_linux::StockKernel;
use ravelin_tool_tee::trusted_os;
use ravelin_units as units;
use ravelin_units::device::{self as ours, FACTORY};

use crate::accounts::{Accounts, SYSTEM_IDS};
use crate::device::Device;
use crate::tree::{Content, Tree};
use crate::{kernel, shared_keys, systemd};

/// What differs between two installations, or is of no use on a root that cannot change.
const LEFT_OUT: [&str; 20] = [
    "/dev/*",
    "/run/*",
    "/tmp/*",
    "/etc/*-",
    "/etc/.pwd.lock",
    "/etc/systemd/system/*.wants/dpkg-db-backup.timer",
    "/etc/systemd/system/*.wants/e2scrub*",
    "/etc/systemd/system/*.wants/sshd-keygen.service",
    "/usr/share/info",
    "/usr/share/lintian",
    "/usr/share/locale/*/LC_MESSAGES",
    "/usr/share/man",
    "/var/cache/debconf/*-old",
    "/var/cache/ldconfig",
    "/var/lib/dbus/machine-id",
    "/var/lib/dpkg/*-old",
    "/var/lib/systemd/random-seed",
    "/var/lib/ucf/*.[0-9]",
    "/var/log/*.log",
    "/var/log/wtmp.db",
];

pub fn configure(
    tree: &mut Tree,
    device: &Device,
    kernel: &StockKernel,
    client: &[u8],
) -> Result<()> {
    for pattern in LEFT_OUT {
        remove(tree, &Pattern::new(pattern)?);
    }
    // Each package's licence must go wherever it does.
    let is_document = |path: &Path| path.iter().count() == 6 && path.starts_with("/usr/share/doc");
    tree.remove(|path| is_document(path) && !path.ends_with("copyright"));
    kernel::add_modules(tree, kernel, &device.modules)?;
    for pattern in &device.remove {
        ensure!(
            remove(tree, pattern),
            "the root has no {pattern}: correct `remove` under [debian]"
        );
    }
    let replaced = Vec::from_iter(device.files.iter().map(|file| &*file.to));
    shared_keys::refuse(tree, &replaced)?;
    let mut accounts = Accounts::adopt(tree, &device.ids)?;
    accounts.add_group("tee", SYSTEM_IDS)?;
    add_ravelin(tree, device, client)?;
    add_users(tree, device, &mut accounts)?;
    add_files(tree, device, &mut accounts)?;
    accounts.save(tree)?;
    add_units(tree, device)?;
    set_state_aside(tree)
}

fn remove(tree: &mut Tree, pattern: &Pattern) -> bool {
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    tree.remove(|path| pattern.matches_path_with(path, options))
}

fn add_ravelin(tree: &mut Tree, device: &Device, client: &[u8]) -> Result<()> {
    tree.file("/usr/bin/ravelin", client)?;
    for (path, text) in ours::FILES {
        tree.file(path, *text)?;
    }
    tree.file(
        "/usr/lib/udev/rules.d/60-ravelin-tee.rules",
        units::TEE_RULES,
    )?;
    tree.file("/usr/lib/modprobe.d/ravelin.conf", units::MODPROBE_CONF)?;
    systemd::add(tree, "ravelin-confirm.service", units::CONFIRM_SERVICE)?;
    systemd::add(tree, "ravelin-tpm.service", units::TPM_SERVICE)?;
    systemd::add(
        tree,
        "tee-supplicant.service.d/ravelin.conf",
        units::SUPPLICANT_DROP_IN,
    )?;
    for (name, text) in ours::UNITS {
        systemd::add(tree, name, text)?;
    }
    let wants = "/usr/lib/systemd/system/multi-user.target.wants/ravelin-confirm.service";
    tree.link(wants, "../ravelin-confirm.service")?;
    for name in ours::ENABLED {
        systemd::enable(tree, name)?;
    }
    let openssl = tree.text(trusted_os::OPENSSL_CONFIG)?.into_bytes();
    for (path, contents) in trusted_os::pkcs11_files(openssl)? {
        tree.file(path, contents)?;
    }

    let name = device.hostname.as_deref().unwrap_or("ravelin");
    tree.file("/etc/hostname", format!("{name}\n"))?;
    let hosts = format!("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {name}\n");
    tree.file("/etc/hosts", hosts)?;
    tree.file("/etc/locale.conf", "LANG=C.UTF-8\n")?;
    // Each device mounts its own over this.
    tree.file("/etc/machine-id", "")?;
    tree.link(
        "/etc/resolv.conf",
        "../run/systemd/resolve/stub-resolv.conf",
    )?;
    tree.link("/etc/mtab", "../proc/self/mounts")?;
    // Whoever is root for a moment must not be able to leave a program that a later boot runs.
    systemd::mask(tree, "user@.service")?;
    tree.file("/root/.bash_profile", ". ~/.bashrc\n")?;
    tree.file("/root/.bash_logout", "")?;
    if device.shell {
        for name in ["getty@.service", "serial-getty@.service"] {
            systemd::add(tree, &format!("{name}.d/ravelin.conf"), ours::SHELL_DROP_IN)?;
        }
    } else {
        for name in ["getty@.service", "autovt@.service", "ctrl-alt-del.target"] {
            systemd::mask(tree, name)?;
        }
        let no_reboot = "[Manager]\nCtrlAltDelBurstAction=none\n";
        tree.file("/usr/lib/systemd/system.conf.d/ravelin.conf", no_reboot)?;
    }
    if let Some(key) = device.recovery_key {
        tree.file(ours::RECOVERY_KEY, key)?;
    }
    device.rauc.iter().try_for_each(|rauc| rauc.configure(tree))
}

fn add_users(tree: &mut Tree, device: &Device, accounts: &mut Accounts) -> Result<()> {
    for (name, user) in &device.users {
        accounts.add_user(name, tree)?;
        if !user.ssh_keys.is_empty() {
            accounts.allow_login(name);
            tree.file(format!("/etc/ssh/authorized_keys/{name}"), &*user.ssh_keys)?;
        }
    }
    for (name, user) in &device.users {
        (user.groups.iter()).try_for_each(|group| accounts.join(name, group))?;
    }
    Ok(())
}

fn add_files(tree: &mut Tree, device: &Device, accounts: &mut Accounts) -> Result<()> {
    for file in &device.files {
        let context = || {
            format!(
                "cannot copy {} to {}",
                file.from.display(),
                file.to.display()
            )
        };
        let added: Vec<PathBuf> = tree.copy(&file.from, &file.to).with_context(context)?;
        let owner = accounts.owner(file.owner.as_deref().unwrap_or("root"))?;
        for path in added {
            let node = tree.nodes.get_mut(&path).context("it was just added")?;
            (node.user, node.group) = owner;
            node.mode = match (file.mode, &node.content) {
                // Whoever may read a directory may also enter it.
                (Some(mode), Content::Directory) => mode | (mode & 0o444) >> 2,
                (mode, _) => mode.unwrap_or(node.mode),
            };
        }
    }
    Ok(())
}

fn add_units(tree: &mut Tree, device: &Device) -> Result<()> {
    for (name, text) in &device.units {
        tree.file(format!("{}/{name}", systemd::OWNERS_UNITS), &**text)?;
    }
    // A unit that only another one starts has no [Install] section.
    let installable = |(name, text): &(&String, &String)| {
        systemd::links_of(text).next().is_some() && !name.contains("@.")
    };
    let own = device
        .units
        .iter()
        .filter(installable)
        .map(|(name, _)| name);
    for name in own.chain(&device.enable) {
        systemd::enable(tree, name)?;
    }
    if let Some(command) = &device.start {
        tree.file(ours::START_COMMAND, &**command)?;
        systemd::enable(tree, "ravelin-start.service")?;
    }
    device
        .mask
        .iter()
        .try_for_each(|name| systemd::mask(tree, name))
}

/// Leaves the writable directories empty, as places to mount the data partition.
fn set_state_aside(tree: &mut Tree) -> Result<()> {
    // The list of packages belongs to the root, and so changes with it.
    tree.rename("/var/lib/dpkg", "/usr/share/dpkg/database")?;
    tree.link("/var/lib/dpkg", "/usr/share/dpkg/database")?;
    tree.directory("/var/lib/optee-client")?;
    tree.rename("/var", FACTORY)?;
    for directory in ours::KEPT_IN_VAR {
        tree.rename(directory, &format!("{FACTORY}{directory}"))?;
        tree.directory(directory)?;
    }
    tree.directory("/var").map(drop)
}

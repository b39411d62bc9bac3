//! What a distribution needs under Ravelin: the `ravelin` program, its systemd units, and the
//! group and udev rule for the TEE's device.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use ravelin_units as units;
pub use ravelin_units::MODPROBE_CONF;

const UNITS: &str = "/usr/lib/systemd/system";

/// Units that rewrite the partition table, or the boot files themselves.
const SKIPPED_UNITS: [&str; 2] = ["rpi-resizerootfs", "rpi-reconfigure-raspi-firmware"];
/// Units that take settings from the boot partition, and then delete or reset them there.
const REDIRECTED_UNITS: [&str; 4] = [
    "sshswitch",
    "userconfig",
    "raspberrypi-net-mods",
    "rpi-set-sysconf",
];

/// One thing that is installed.
pub(super) enum Entry {
    File { mode: u32, bytes: Vec<u8> },
    Link(String),
}

impl Entry {
    pub fn text(text: &str) -> Self {
        Self::File {
            mode: 0o644,
            bytes: text.into(),
        }
    }
}

/// Everything that is installed, by absolute path.
pub(super) fn entries(program: &[u8]) -> Vec<(String, Entry)> {
    let unit = |name: &str, text| (format!("{UNITS}/{name}"), Entry::text(text));
    let drop_in = |name, text| unit(&format!("{name}.service.d/ravelin.conf"), text);
    let program = Entry::File {
        mode: 0o755,
        bytes: program.into(),
    };
    let mut entries = vec![
        ("/usr/bin/ravelin".into(), program),
        unit("ravelin-confirm.service", units::CONFIRM_SERVICE),
        unit("ravelin-boot-copy.service", units::BOOT_COPY_SERVICE),
        unit("ravelin-apt.service", units::APT_SERVICE),
        // It is not enabled, since it could take /dev/tpm0 from a TPM that the board has.
        unit("ravelin-tpm.service", units::TPM_SERVICE),
        (
            format!("{UNITS}/multi-user.target.wants/ravelin-confirm.service"),
            Entry::Link("../ravelin-confirm.service".into()),
        ),
        unit("ravelin-group.service", units::GROUP_SERVICE),
        (
            format!("{UNITS}/sysinit.target.wants/ravelin-group.service"),
            Entry::Link("../ravelin-group.service".into()),
        ),
        unit(
            "userconfig.service.d/ravelin-keyboard.conf",
            units::USERCONFIG_DROP_IN,
        ),
        drop_in("tee-supplicant", units::SUPPLICANT_DROP_IN),
        (
            "/usr/lib/sysusers.d/ravelin.conf".into(),
            Entry::text(units::SYSUSERS_CONF),
        ),
        (
            "/usr/lib/udev/rules.d/60-ravelin-tee.rules".into(),
            Entry::text(units::TEE_RULES),
        ),
        (
            "/etc/apt/apt.conf.d/90ravelin".into(),
            Entry::text(units::APT_CONF),
        ),
        (
            "/usr/lib/modprobe.d/ravelin.conf".into(),
            Entry::text(MODPROBE_CONF),
        ),
        (
            "/etc/growroot-disabled".into(),
            Entry::text("The partition table is read-only under Ravelin.\n"),
        ),
    ];
    entries.extend(SKIPPED_UNITS.map(|name| drop_in(name, units::SKIP_DROP_IN)));
    entries.extend(REDIRECTED_UNITS.map(|name| drop_in(name, units::REDIRECT_DROP_IN)));
    entries
}

/// The package's file name, for Debian's `architecture`.
pub fn file_name(architecture: &str) -> String {
    format!("ravelin_{}_{architecture}.deb", env!("CARGO_PKG_VERSION"))
}

/// The Debian package, with `program` as `ravelin`. The same inputs give the same bytes.
pub fn debian(architecture: &str, program: &[u8]) -> Result<Vec<u8>> {
    let control = format!(
        "Package: ravelin\n\
         Version: {}\n\
         Architecture: {architecture}\n\
         Maintainer: The Ravelin project\n\
         Section: admin\n\
         Priority: optional\n\
         Suggests: tee-supplicant\n\
         Description: client for the Ravelin hypervisor\n \
         Shows the hypervisor's status, installs signed updates, and confirms an\n \
         update once the system has started.\n",
        env!("CARGO_PKG_VERSION")
    );
    let postinst = Entry::File {
        mode: 0o755,
        bytes: include_bytes!("postinst").into(),
    };
    let control = archive(&[
        ("/control".into(), Entry::text(&control)),
        ("/postinst".into(), postinst),
    ])?;
    assemble([
        ("control.tar.gz", control),
        ("data.tar.gz", archive(&entries(program))?),
    ])
}

/// A .deb of its control archive and its data archive, each with its name.
pub fn assemble([control, data]: [(&str, Vec<u8>); 2]) -> Result<Vec<u8>> {
    let members = [("debian-binary", b"2.0\n".to_vec()), control, data];
    let mut package = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        let (date, owner, mode, size) = (0, 0, 100644, bytes.len());
        writeln!(
            package,
            "{name:<16}{date:<12}{owner:<6}{owner:<6}{mode:<8}{size:<10}`"
        )?;
        package.extend(bytes);
        package.resize(package.len().next_multiple_of(2), b'\n');
    }
    Ok(package)
}

fn archive(entries: &[(String, Entry)]) -> Result<Vec<u8>> {
    let header = |kind, mode, size: usize| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        header
    };
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let directories: BTreeSet<_> = entries
        .iter()
        .flat_map(|(path, _)| Path::new(&path[1..]).ancestors().skip(1))
        .filter(|directory| !directory.as_os_str().is_empty())
        .collect();
    for directory in directories {
        let mut header = header(tar::EntryType::Directory, 0o755, 0);
        tar.append_data(&mut header, directory, std::io::empty())?;
    }
    for (path, entry) in entries {
        match entry {
            Entry::File { mode, bytes } => {
                let mut header = header(tar::EntryType::Regular, *mode, bytes.len());
                tar.append_data(&mut header, &path[1..], &bytes[..])?;
            }
            Entry::Link(target) => {
                let mut header = header(tar::EntryType::Symlink, 0o777, 0);
                tar.append_link(&mut header, &path[1..], target)?;
            }
        }
    }
    Ok(tar.into_inner()?.finish()?)
}

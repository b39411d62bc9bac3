//! A Debian device: from its description in board.toml to a root under dm-verity, and the kernel
//! and initramfs that boot it. Nothing here needs root on the host.

mod accounts;
mod device;
mod flags;
mod install;
mod kernel;
mod rauc;
mod shared_keys;
mod system;
mod systemd;
mod tree;
mod verity;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
pub use device::{Device, Table};
pub use flags::record_flags;
use install::Packages;
pub use rauc::BUNDLE_NAME;
use ravelin_signed_image::Root;
use ravelin_tool_host::{Size, files};
use ravelin_tool_linux::{Archive, StockKernel};
use ravelin_tool_signing::Signer;
use tree::Tree;

/// What every device has, besides Debian's essential packages.
const BASE: &str = "ca-certificates cryptsetup-bin dbus e2fsprogs fuse3 iproute2 kmod \
    libckteec0t64 libpam-systemd login mawk mount netbase openssh-server openssl pkcs11-provider \
    procps systemd systemd-resolved systemd-sysv systemd-timesyncd tee-supplicant tzdata udev";

/// These conflict with systemd's own, and take its place.
const TIME_DAEMONS: [&str; 4] = ["chrony", "ntpd-rs", "ntpsec", "openntpd"];

/// A device's operating system.
pub struct System {
    /// Its kernel.
    pub kernel: StockKernel,
    /// The initramfs that mounts the root.
    pub initramfs: Archive,
    /// The root file system, with its dm-verity tree.
    pub root: Vec<u8>,
    /// The part of the signed image that vouches for that.
    pub part: Root,
    /// A line `NAME=VERSION` for each package.
    versions: String,
}

impl Device {
    /// Builds the system for a board whose card needs these `drivers`. `client` gives the `ravelin`
    /// program. With `refresh`, the packages are the latest, and not those in the cache.
    pub fn build(
        &self,
        drivers: &[&str],
        client: impl FnOnce() -> Result<Vec<u8>>,
        refresh: bool,
        out: &Path,
    ) -> Result<System> {
        let name = self.kernel.as_deref().unwrap_or("debian-arm64");
        ensure!(
            !name.eq_ignore_ascii_case("debian-armhf"),
            "a Debian device needs the TEE's driver, which the 32-bit kernel lacks: choose debian-arm64 or debian-arm64-rt"
        );
        let packages = Packages::obtain(&self.package_names(), refresh)?;
        let kernel = match refresh {
            true => kernel::latest(name)?,
            false => StockKernel::named(name)?,
        };
        let installed = packages.install(BASE.split_whitespace())?;
        let (mut tree, client) = (Tree::read(&installed)?, client()?);
        system::configure(&mut tree, self, &kernel, &client)?;
        let (root, part) = verity::pack(tree, out)?;
        if self.recovery_key.is_none() {
            eprintln!(
                "note: with no `recovery-key` under [debian], a device's data is lost with its secret"
            );
        }
        Ok(System {
            initramfs: kernel::initramfs(&kernel, drivers, &part, &client)?,
            versions: packages.versions() + &kernel::versions(&kernel)?,
            kernel,
            root,
            part,
        })
    }

    fn package_names(&self) -> Vec<&str> {
        let mut names = BTreeSet::from_iter(BASE.split_whitespace());
        names.extend(self.pkcs11.then_some("opensc"));
        names.extend(self.rauc.iter().flat_map(|_| rauc::PACKAGES));
        for chosen in &self.packages {
            let name = chosen.split('=').next().unwrap_or(chosen);
            names.remove(name);
            if TIME_DAEMONS.contains(&name) {
                names.remove("systemd-timesyncd");
            }
        }
        names.extend(self.packages.iter().map(String::as_str));
        Vec::from_iter(names)
    }

    /// Fails at once if [`Self::write_bundle`] would lack its key.
    pub fn check_bundle(&self) -> Result<()> {
        self.rauc.iter().try_for_each(rauc::Rauc::check_signer)
    }

    /// Wraps the signed image in `out` as a RAUC bundle, if board.toml asks for one.
    pub fn write_bundle(&self, signer: &Signer, out: &Path) -> Result<()> {
        (self.rauc.iter()).try_for_each(|rauc| rauc.write_bundle(signer, out))
    }
}

impl System {
    /// Lists the packages' versions in `out`.
    pub fn write_versions(&self, out: &Path) -> Result<()> {
        let path = out.join("packages.txt");
        files::write(&path, &self.versions)?;
        eprintln!(
            "{}: the versions in a root of {}; --refresh takes Debian's latest",
            path.display(),
            Size((self.root.len() as u64).next_multiple_of(1 << 20))
        );
        Ok(())
    }
}

//! The files that a boot loader needs: the shim, its modules, and a device tree that lists them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_loader::nodes::set;
use ravelin_signed_image::{Kind, NewPart, Unverified, digest};
use ravelin_tool_board::BuildOptions;
use ravelin_tool_firmware::{Elf, Firmware};
use ravelin_tool_host::{files, table};
use ravelin_tool_linux::KernelFormat;
use ravelin_tool_linux_guest::Guest;
use ravelin_tool_signing::{Purpose, Signer, loader_file};
use ravelin_tool_tee::tees::Built;
use ravelin_tool_tee::{pcr_policy, trusted_os};
use ravelin_utpm::tpm2::POLICY_PROPERTY;
use ravelin_xen_shim::{Dom0, HEAP_SIZE, measure};

use super::config::Config;
use super::tree::{self, Passthrough, module, parent};
use super::{NAME, PACKAGE, SHIM, package_firmware};

const BLOCK: u64 = 2 << 20;
/// The first module's distance from the start of RAM. Boot loaders keep to what is below.
const MODULES_OFFSET: u64 = 256 << 20;
/// The shim's file.
pub const SHIM_FILE: &str = "shim.img";
/// The measurements of all the rest, for `attest` and for resealing.
const BOOT_FILE: &str = "boot.img";
/// The device tree's file.
pub const TREE_FILE: &str = "board.dtb";

/// The modules that have been written, and the tree that lists them.
pub struct Modules {
    /// Each file, and where it goes.
    pub files: Vec<(PathBuf, Range<u64>)>,
    pub tree: DeviceTree,
    out: PathBuf,
    next: u64,
}

pub fn hypervisor(out: &Path) -> Result<Elf> {
    let firmware = package_firmware(PACKAGE)
        .bin("hypervisor")
        .hypervisor_script(PACKAGE)?;
    // A call's path lies in the core, which is built for speed. These run at boot, or seldom.
    let for_size =
        |firmware: Firmware, package| firmware.profile(&format!("package.{package}.opt-level='s'"));
    [PACKAGE, "ravelin-gic-guard", "ravelin-tee-keys"]
        .into_iter()
        .fold(firmware, for_size)
        .position_independent()
        .build(out.join("hypervisor.elf"))
}

pub fn shim(out: &Path) -> Result<Elf> {
    package_firmware(SHIM)
        .bin("shim")
        .loader_script()?
        .build(out.join("shim.elf"))
}

/// Where the boot files go. The emulator's have a shell and trust a public test key, so they never
/// take the place of a device's.
pub fn boot_dir(options: &BuildOptions) -> Result<PathBuf> {
    let out = options.out_dir()?;
    Ok(match options.signing.purpose() {
        Purpose::Emulator => out.join("qemu-only"),
        _ => out,
    })
}

/// Builds and signs everything, for the board that `base` describes.
pub fn write(
    config: &Config,
    guest: &Guest,
    base: &[u8],
    options: &BuildOptions,
) -> Result<(Modules, Elf)> {
    let (signer, out) = (Signer::with_purpose(&options.signing)?, options.out_dir()?);
    let boot = boot_dir(options)?;
    let mut modules = Modules::for_dom0(guest, base, &boot)?;
    let mut passthrough = Passthrough::new(config, &modules.tree)?;
    let mut domains = Vec::new();
    for (index, tee) in (0..).zip(&config.tees) {
        let has_bus_master = config
            .devices
            .iter()
            .any(|device| device.is_for(tee) && device.allow_bus_master);
        domains.push((
            passthrough.of(index, tee)?,
            tee.build(&out)?,
            tee.header.memory_size,
            has_bus_master,
        ));
    }
    let os = trusted_os::for_guest(
        config.trusted_os.as_ref(),
        &guest.kernel,
        guest.uses_pkcs11,
        guest.is_emulated,
    )?;
    if let Some(os) = &os {
        let built = os.build(&guest.kernel, guest.initramfs.as_deref(), &signer, &out)?;
        domains.push((None, built, os.memory_size(), false));
        let firmware = modules
            .tree
            .root
            .add_child_mut(DeviceTreeNode::new_unchecked("firmware"));
        let node = firmware.add_child_mut(DeviceTreeNode::new_unchecked("optee"));
        set(node, "compatible", trusted_os::COMPATIBLE);
        set(node, "method", "hvc");
        if let Some(compatible) = os.firmware_tpm() {
            let node = firmware.add_child_mut(DeviceTreeNode::new_unchecked("tpm"));
            set(node, "compatible", compatible);
        }
    }
    let measure_tee = |tee: &Built| (tee.name.clone(), digest(&tee.part));
    let tees: Vec<_> = domains
        .iter()
        .map(|domain| measure_tee(&domain.1))
        .collect();
    for (devices, built, memory_size, has_bus_master) in domains {
        let (name, file) = (&built.name, format!("tee-{}.img", built.name));
        let builder = signer
            .builder(NAME)
            .part(NewPart::new(Kind::TEE, name, built.part));
        let image = modules.add(&file, &signer.write_as(&builder, &boot.join(&file))?, 0, 0)?;
        let devices = devices
            .map(|tree| modules.add(&format!("tee-{name}.dtb"), &tree, 0, 0))
            .transpose()?;
        let domain = parent(
            parent(&mut modules.tree.root, "chosen"),
            &format!("domain-{name}"),
        );
        set(domain, "compatible", "xen,domain");
        set(domain, "memory", memory_size >> 10);
        set(domain, "cpus", 1_u32);
        if has_bus_master {
            set(domain, "ravelin,allow-bus-master", [0_u8; 0]);
        }
        module(domain, "kernel", &image);
        devices.inspect(|at| _ = module(domain, "device-tree", at));
    }

    let (hypervisor, (_, shim)) = (hypervisor(&out)?, shim(&out)?.to_binary()?);
    let (_, code) = hypervisor.to_binary()?;
    let builder = signer
        .builder(NAME)
        .part(NewPart::new(Kind::HYPERVISOR, "", code.as_slice()))
        .part(NewPart::new(
            Kind::CONFIGURATION,
            "",
            config.shim_settings().to_bytes(),
        ));
    let own = signer.write(&builder, &boot)?;
    let dom0 = Dom0 {
        kernel: &guest.kernel.bytes,
        initramfs: guest.initramfs.as_deref().unwrap_or_default(),
        command_line: &guest.command_line,
    };
    let tees = tees.iter().map(|(name, digest)| (name.as_str(), *digest));
    let measured = measure(&Unverified::parse(&own)?, tees.collect(), dom0);
    signer.write_as(&measured, &boot.join(BOOT_FILE))?;
    let is_wanted = os.as_ref().is_some_and(|os| os.has_pcr_policy());
    let policy = pcr_policy::sign(is_wanted, &measured, &signer, &boot)?;
    if let Some((policy, node)) = policy.zip(modules.tree.find_node_mut("/firmware/optee")) {
        set(node, POLICY_PROPERTY, policy.json.into_bytes());
    }
    let file = loader_file(&shim, signer.public_key(), &own, HEAP_SIZE);
    files::write(boot.join(SHIM_FILE), file)?;
    files::write(boot.join(TREE_FILE), modules.tree.to_dtb())?;

    let rows = modules.files.iter().map(|(path, at)| {
        let name = path.file_name().unwrap_or_default().display().to_string();
        [
            name,
            format!("{:#010x}", at.start),
            (at.end - at.start).to_string(),
        ]
    });
    eprint!("{}", table::render(["Module", "Load at", "Bytes"], rows));
    if os.is_some_and(|os| os.has_app("utpm")) {
        pcr_policy::print_pcrs(&measured, &signer)?;
    }
    eprintln!(
        "{}: boot it with {TREE_FILE}; its hypervisor is {} bytes",
        boot.join(SHIM_FILE).display(),
        code.len()
    );
    eprintln!("{}", config.isolation());
    Ok((modules, hypervisor))
}

impl Modules {
    /// Writes Linux's modules, and lists them in the board's tree.
    pub fn for_dom0(guest: &Guest, base: &[u8], out: &Path) -> Result<Self> {
        let (tree, ram) = tree::read(base)?;
        let mut modules = Self {
            files: Vec::new(),
            tree,
            out: out.to_owned(),
            next: ram + MODULES_OFFSET,
        };
        let (offset, size) = match guest.kernel.format {
            KernelFormat::Arm64 {
                text_offset,
                image_size,
            } => (text_offset % BLOCK, image_size),
            KernelFormat::ZImage => (0, 0),
        };
        let kernel = modules.add("dom0-kernel", &guest.kernel.bytes, offset, size)?;
        let initramfs = guest
            .initramfs
            .as_ref()
            .map(|bytes| modules.add("dom0-initramfs", bytes, 0, 0))
            .transpose()?;
        let chosen = parent(&mut modules.tree.root, "chosen");
        set(
            module(chosen, "kernel", &kernel),
            "bootargs",
            guest.command_line.as_str(),
        );
        initramfs.inspect(|at| _ = module(chosen, "ramdisk", at));
        Ok(modules)
    }

    /// Writes a file, and finds it a place `offset` into a block, with room for `size` bytes.
    fn add(&mut self, name: &str, bytes: &[u8], offset: u64, size: u64) -> Result<Range<u64>> {
        let (path, start) = (self.out.join(name), self.next + offset);
        files::write(&path, bytes)?;
        let at = start..start + bytes.len() as u64;
        self.next = at.end.max(start + size).next_multiple_of(BLOCK);
        self.files.push((path, at.clone()));
        Ok(at)
    }
}

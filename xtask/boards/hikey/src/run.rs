//! Starts QEMU's `virt` as a HiKey: under the shim, under Xen, or natively.

use std::path::Path;

use anyhow::Result;
use ravelin_loader::nodes::set;
use ravelin_tool_board::device_secret::SecretTree;
use ravelin_tool_board::{BuildOptions, RunOptions};
use ravelin_tool_host::{files, process};
use ravelin_tool_linux_guest::{Guest, console};
use ravelin_tool_provision as provision;
use ravelin_tool_qemu::{FirmwareLog, Qemu, with_path};
use ravelin_tool_tee::trusted_os;

use super::config::Config;
use super::image::{self, Modules, SHIM_FILE};
use super::tree::parent;

const XEN: (&str, &str) = ("xen-hypervisor-4.20-arm64", "boot/xen-4.20-arm64");
const XEN_OPTIONS: &str = "dom0_mem=1024M bootscrub=off loglvl=warning";

pub fn boot(config: &Config, guest: &Guest, build: &BuildOptions, run: &RunOptions) -> Result<u8> {
    let (out, boot) = (build.out_dir()?, image::boot_dir(build)?);
    let machine = format!(
        "virt,virtualization=on,highmem=off,gic-version={}",
        config.gic
    );
    let hardware = [
        "-cpu",
        "cortex-a53",
        "-m",
        "2G",
        "-smp",
        &config.cores.to_string(),
    ]
    .map(str::to_owned);
    let mut qemu = Qemu::aarch64(&machine, 2, build.console_log()?)?.args(&hardware);
    let mut log = FirmwareLog::default();
    let base = match (&build.dtb, &guest.device_tree) {
        (Some(_), Some(own)) => own.clone(),
        _ => qemus_tree(&machine, &hardware, &out)?,
    };
    let (mut modules, kernel) = if run.native || run.xen {
        let modules = Modules::for_dom0(guest, &base, &boot)?;
        let kernel = if run.xen {
            provision::debian("arm64", &[XEN.0])?.file(XEN.1)?
        } else {
            modules.files[0].0.clone()
        };
        (modules, kernel)
    } else {
        let (modules, hypervisor) = image::write(config, guest, &base, build)?;
        log = FirmwareLog::new(&hypervisor)?
            .with_trusted_os(&out.join(trusted_os::ELF_FILE))?
            .with_loader(out.join("shim.elf"))?;
        (modules, boot.join(SHIM_FILE))
    };

    // What a boot loader would add.
    let chosen = parent(&mut modules.tree.root, "chosen");
    if run.native {
        qemu = qemu.option("-append", &guest.command_line);
        if let Some((initramfs, _)) = modules.files.split_off(1).first() {
            qemu = qemu.option("-initrd", initramfs);
        }
        modules.files.clear();
    } else if run.xen {
        set(chosen, "xen,xen-bootargs", XEN_OPTIONS);
        // Xen cannot give dom0 this controller's interrupt, and does not boot with it.
        ["gpio-keys", "pl061@9030000"]
            .into_iter()
            .for_each(|name| drop(modules.tree.root.remove_child(name)));
    }
    let (tree, tree_path) = (modules.tree.to_dtb(), boot.join("booted.dtb"));
    files::write(&tree_path, &tree)?;
    let with_secret = (!run.native && !run.xen).then(|| SecretTree::new(&tree, build, run));
    let with_secret = with_secret.transpose()?;
    for (path, at) in &modules.files {
        qemu = qemu.option(
            "-device",
            with_path(
                &format!("loader,force-raw=on,addr={:#x},file=", at.start),
                path,
            ),
        );
    }
    qemu = qemu.option("-kernel", kernel).option(
        "-dtb",
        with_secret.as_ref().map_or(tree_path, SecretTree::path),
    );
    console::boot(qemu, guest, log, build, run)
}

/// The machine's own tree, with fresh seeds.
fn qemus_tree(machine: &str, hardware: &[String], out: &Path) -> Result<Vec<u8>> {
    let path = out.join("virt.dtb");
    let mut qemu = provision::qemu("qemu-system-aarch64")?;
    qemu.arg("-machine")
        .arg(with_path(&format!("{machine},dumpdtb="), &path))
        .args(hardware);
    process::run(qemu.args([
        "-display",
        "none",
        "-nodefaults",
        "-serial",
        "null",
        "-serial",
        "null",
    ]))?;
    files::read(path)
}

//! The shim under a boot loader that supplies other TEEs and trees than `run` does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_abi::tee::Header;
use ravelin_loader::nodes::{Widths, set};
use ravelin_scenarios::{Case, Context, Output, Result, bail, ensure, keygen, probe_tees};
use ravelin_signed_image::{Builder, Kind, NewPart};
use ravelin_tool::files;
use ravelin_tool::qemu::{Event, Machine, Qemu};
use ravelin_tool::signing::{self, Key};
use zerocopy::{FromBytes, IntoBytes};

use super::{RUN_FILES, as_a_boot_loader, modules};
use crate::boot::boot_until;

const TEE: &str = "tee-probe0.img";
const RAM: u64 = 0x4000_0000;
/// Enough for the modules, and little to search.
const RAM_SIZE: u64 = 288 << 20;
/// The guest's last line.
const DONE: &str = "\ndone";

/// The files that a `run` of the guest `virt` left, to boot again with changes.
struct Files<'a> {
    case: &'a Case,
    written: Output,
    key: Key,
    tee: Vec<u8>,
    tree: DeviceTree,
}

impl<'a> Files<'a> {
    fn new(case: &'a Case, key: &Path, flags: &[&str]) -> Result<Self> {
        let changes = format!("{}qemu = {{ gic = 3, cores = 1 }}", probe_tees(1));
        let run = case.run_guest("virt", &changes)?.flag("--key", key);
        let (written, key) = (run.args(flags).succeed()?, Key::read(key)?);
        let key = key.emulator_key().context("no private key")?;
        let image = files::read(written.dir.join(RUN_FILES).join(TEE))?;
        let image = signing::verify(&image, &key.public())?;
        let tee = image.find(Kind::TEE).context("no TEE")?.1.to_vec();
        let tree = files::read(written.dir.join(RUN_FILES).join("board.dtb"))?;
        let tree = DeviceTree::from_fdt(&ravelin_loader::parse_tree(&tree).context("no tree")?);
        Ok(Self {
            case,
            written,
            key,
            tee,
            tree,
        })
    }

    /// Signs the TEE again, with this change to its header.
    fn sign_tee(&self, version: u64, is_production: bool, change: fn(&mut Header)) -> Result<()> {
        let mut part = self.tee.clone();
        let (mut header, _) = Header::read_from_prefix(&part).ok().context("no header")?;
        change(&mut header);
        part[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        let builder = Builder::new("hikey", version).production(is_production);
        let mut image = builder
            .part(NewPart::new(Kind::TEE, "probe0", part))
            .build()?;
        ravelin_signed_image::sign(&mut image, &self.key.secret().context("no private key")?)?;
        files::write(self.path(TEE), image)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.written.dir.join(RUN_FILES).join(name)
    }

    fn qemu(&self) -> Result<Qemu> {
        let tree = self.case.write("changed.dtb", self.tree.to_dtb())?;
        let files = modules(&self.written.stderr).map(|(name, at)| (self.path(name), at));
        let qemu = as_a_boot_loader(self.case, &self.path("shim.img"), &tree, files)?;
        let qemu = qemu.args(["-machine", "gic-version=3", "-m", &format!("{RAM_SIZE}B")]);
        Ok(qemu.timeout(Duration::from_secs(300)))
    }
}

pub fn production_shim_loads_no_older_or_debug_tee(case: &Case) -> Result<()> {
    let key = keygen(case, "owner.pem")?;
    let production = Files::new(case, &key, &["--image-version=2", "--production"])?;
    for (version, is_production, expected) in [
        (
            1,
            true,
            "domain-probe0 is refused: the image is version 1, older",
        ),
        (2, false, "the shim is a production build, and it is not"),
        (3, true, DONE),
    ] {
        production.sign_tee(version, is_production, |_| {})?;
        boot_until(production.qemu()?, expected)?;
    }
    let debug = Files::new(case, &key, &["--image-version=2"])?;
    debug.sign_tee(1, false, |_| {})?;
    boot_until(debug.qemu()?, DONE).map(drop)
}

pub fn fatal_error_wipes_the_secret(case: &Case) -> Result<()> {
    const SECRET: [u8; 32] = *b"the secret of one emulated board";
    let mut files = Files::new(case, &keygen(case, "owner.pem")?, &[])?;
    let chosen = files.tree.find_node_mut("/chosen").context("no /chosen")?;
    set(chosen, "ravelin,device-secret", SECRET);
    // Powering off wipes the secret too, so the control's guest must keep running.
    set(chosen, "xen,dom0-bootargs", "stay");
    let holds_secret = |machine: &mut Machine| -> Result<bool> {
        let ram = machine.monitor().read_memory(RAM, RAM_SIZE)?;
        Ok(SECRET
            .chunks(16)
            .any(|half| memchr::memmem::find(&ram, half).is_some()))
    };
    let expect_wiped = |qemu: Qemu, message: &str| {
        let mut machine = run_until(qemu, message)?;
        // The shim prints its message first, so it may not have finished.
        for _ in 0..10 {
            if !holds_secret(&mut machine)? {
                return Ok(());
            }
        }
        bail!("the secret is left after {message:?}")
    };

    // The control: a board that is not stopped by an error has it.
    let mut machine = run_until(files.qemu()?, DONE)?;
    ensure!(holds_secret(&mut machine)?, "the secret never reached RAM");
    drop(machine);

    // In the shim, before its MMU is on and after it has copied the tree.
    expect_wiped(files.qemu()?.args(["-m", "3G"]), "must describe RAM")?;
    files.sign_tee(1, false, |header| header.memory_size = 1 << 30)?;
    expect_wiped(files.qemu()?, "its memory must be")?;
    // In the hypervisor, before it has taken the secret from the shim's record and after.
    files.sign_tee(1, false, |header| header.threads = 0)?;
    expect_wiped(files.qemu()?, "TEE 0 is malformed")?;
    files.tee[Header::SIZE..].fill(0);
    files.sign_tee(1, false, |header| {
        header.flags = Header::OPTEE | Header::TRUSTZONE
    })?;
    expect_wiped(files.qemu()?, "did not boot")
}

/// Like [`boot_until`], but leaves the machine to be looked at.
fn run_until(qemu: Qemu, expected: &str) -> Result<Machine> {
    let (mut machine, mut ports) = (qemu.start()?, [String::new(), String::new()]);
    while !ports.iter().any(|text| text.contains(expected)) {
        let Event::Output { port, bytes } = machine.next_event()? else {
            bail!("expected {expected:?} in {ports:#?}");
        };
        ports[port] += &String::from_utf8_lossy(&bytes);
    }
    Ok(machine)
}

/// The control is the same guest under a tree that reserves nothing.
pub fn firmwares_memory_is_not_the_guests(case: &Case) -> Result<()> {
    const PLAIN: &str = "read 1 buffer 0 give 0 lend 0";
    let mut files = Files::new(case, &keygen(case, "owner.pem")?, &[])?;
    files
        .written
        .expect_values(&[("firmware's:", PLAIN), ("driver's:", PLAIN)])?;

    let list = files
        .tree
        .root
        .add_child_mut(DeviceTreeNode::new_unchecked("reserved-memory"));
    set(list, "#address-cells", 2_u32);
    set(list, "#size-cells", 2_u32);
    let widths = Widths::of(list);
    set(
        list.add_child_mut(widths.node("firmware", 0x4900_0000, 8192)),
        "no-map",
        [0_u8; 0],
    );
    set(
        list.add_child_mut(widths.node("log", 0x4a00_0000, 8192)),
        "compatible",
        "ramoops",
    );
    let console = boot_until(files.qemu()?, DONE)?;
    for expected in [
        "firmware's: read 0 buffer -4 give -5 lend -5",
        "driver's: read 1 buffer 0 give -5 lend 0",
    ] {
        ensure!(
            console.contains(expected),
            "expected {expected:?} in {console}"
        );
    }
    Ok(())
}

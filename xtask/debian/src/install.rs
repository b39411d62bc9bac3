//! Installs Debian's packages with their own scripts. Those need root and an Arm CPU, so they run
//! in an emulator that has no network, and can change nothing on the host.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ravelin_tool_host::{files, process};
use ravelin_tool_linux::{StockKernel, early_system};
use ravelin_tool_media::package;
use ravelin_tool_provision as provision;
use ravelin_tool_qemu::{Event, Qemu, with_path};

/// The date of every file, and of the clock during the installation: Debian 13's release.
pub const EPOCH: u64 = 1_754_697_600;
const SCRIPT: &str = include_str!("install.sh");
const SUCCESS: &str = "ravelin: the root is complete";
const ARCHIVE: &str = "root.tar";
/// The installation keeps the packages and the root in the emulator's RAM.
const LARGEST_PACKAGES: u64 = 3 << 30;
const BETWEEN_REPORTS: Duration = Duration::from_secs(10);

type Names<'a> = BTreeSet<&'a str>;

struct Package {
    file: PathBuf,
    version: String,
    is_essential: bool,
    needs: Vec<String>,
}

/// The packages of a system, by name.
pub struct Packages(BTreeMap<String, Package>);

impl Packages {
    /// Downloads `names` and all that they need.
    pub fn obtain(names: &[&str], refresh: bool) -> Result<Self> {
        const FIELDS: &str =
            "--showformat=${Package}\t${Version}\t${Essential}\t${Pre-Depends},${Depends}";
        let mut packages = BTreeMap::new();
        for file in files::walk(provision::system_packages("arm64", names, refresh)?)? {
            let fields = process::text(dpkg_deb()?.args(["--show", FIELDS]).arg(&file))?;
            let fields = <[&str; 4]>::try_from(Vec::from_iter(fields.split('\t'))).ok();
            let [name, version, essential, needs] = fields.context("dpkg-deb gave no fields")?;
            let needs = needs.split([',', '|']);
            let needs = needs.filter_map(|need| need.trim().split([' ', ':']).next());
            let package = Package {
                file,
                version: version.to_owned(),
                // base-files needs an awk, which is no package's name.
                is_essential: essential == "yes" || name == "mawk",
                needs: needs.map(str::to_owned).collect(),
            };
            packages.insert(name.to_owned(), package);
        }
        Ok(Self(packages))
    }

    /// A line `NAME=VERSION` for each.
    pub fn versions(&self) -> String {
        self.versions_of(&self.0.keys().map(String::as_str).collect())
    }

    fn versions_of(&self, names: &Names) -> String {
        let line = |&name: &&str| format!("{name}={}\n", self.0[name].version);
        names.iter().map(line).collect()
    }

    /// A tar archive of the installed system. What `base` needs is installed first and kept, so that
    /// a change to the other packages costs only their own time.
    pub fn install<'a>(&'a self, base: impl Iterator<Item = &'a str>) -> Result<PathBuf> {
        let base = self.with_needs(base.chain(self.essential()));
        let lower = self.install_layer(&base, None)?;
        let names = self.0.keys().map(String::as_str);
        let rest = Names::from_iter(names.filter(|name| !base.contains(name)));
        match rest.is_empty() {
            true => Ok(lower),
            false => self.install_layer(&rest, Some(&lower)),
        }
    }

    fn install_layer(&self, names: &Names, lower: Option<&Path>) -> Result<PathBuf> {
        let below = lower.and_then(|path| path.parent()?.file_name()?.to_str());
        let name = files::fingerprint([SCRIPT, below.unwrap_or(""), &self.versions_of(names)]);
        let subject = format!("{} of Debian's packages, installed", names.len());
        let directory = provision::cached(&format!("debian-root-{name}"), &subject, |directory| {
            let scratch = directory.join("scratch");
            files::create_dir(&scratch)?;
            let input = scratch.join("input.tar");
            let size = self.pack(names, lower, &input)?;
            ensure!(
                size <= LARGEST_PACKAGES,
                "the packages take over 3 GiB: list fewer"
            );
            let output = directory.join(ARCHIVE);
            run_installer(&input, size, &output, &scratch)?;
            trim(&output)?;
            Ok(fs::remove_dir_all(scratch)?)
        })?;
        Ok(directory.join(ARCHIVE))
    }

    fn essential(&self) -> impl Iterator<Item = &str> {
        let marked = self.0.iter().filter(|(_, package)| package.is_essential);
        marked.map(|(name, _)| name.as_str())
    }

    /// These packages, and all that they need.
    fn with_needs<'a>(&'a self, names: impl Iterator<Item = &'a str>) -> Names<'a> {
        let (mut pending, mut found) = (Vec::from_iter(names), Names::new());
        while let Some(name) = pending.pop() {
            if let Some(package) = self.0.get(name).filter(|_| found.insert(name)) {
                pending.extend(package.needs.iter().map(String::as_str));
            }
        }
        found
    }

    /// Archives the packages uncompressed, since the host unpacks them far faster. Returns the size.
    fn pack(&self, names: &Names, lower: Option<&Path>, path: &Path) -> Result<u64> {
        let mut archive = tar::Builder::new(File::create(path)?);
        if let Some(lower) = lower {
            archive.append_path_with_name(lower, ARCHIVE)?;
        }
        let essential = self.with_needs(self.essential());
        for name in names {
            let file = &self.0[*name].file;
            let member = |flag| process::output(dpkg_deb()?.arg(flag).arg(file));
            let deb = package::assemble([
                ("control.tar", member("--ctrl-tarfile")?),
                ("data.tar", member("--fsys-tarfile")?),
            ])?;
            let group = match essential.contains(name) {
                true => "essential",
                false => "other",
            };
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(deb.len() as u64);
            archive.append_data(&mut header, format!("{group}/{name}.deb"), &deb[..])?;
        }
        Ok(archive.into_inner()?.metadata()?.len())
    }
}

/// Cuts off the part of a disk that its archive does not use.
fn trim(path: &Path) -> Result<()> {
    /// Two blocks of zeros end an archive.
    const END: u64 = 2 * 512;
    let file = File::options().read(true).write(true).open(path)?;
    let mut archive = tar::Archive::new(&file);
    let last = archive
        .entries_with_seek()?
        .last()
        .context("it is empty")??;
    Ok(file.set_len((last.raw_file_position() + last.size()).next_multiple_of(512) + END)?)
}

fn dpkg_deb() -> Result<std::process::Command> {
    provision::system_program("dpkg-deb", &["dpkg"]).map(process::command)
}

fn run_installer(input: &Path, size: u64, output: &Path, scratch: &Path) -> Result<()> {
    let kernel = StockKernel::named("debian-arm64")?;
    let (script, initramfs) = (
        format!("export SOURCE_DATE_EPOCH={EPOCH}\n{SCRIPT}"),
        scratch.join("initramfs"),
    );
    let archive = early_system(&kernel, &["virtio_blk"], &["tar"], &script)?;
    files::write(&initramfs, archive.to_bytes())?;
    let room = (size + (1 << 30)).next_multiple_of(1 << 20);
    File::create(output)?.set_len(room)?;

    let mut qemu = Qemu::aarch64("virt", 1, scratch.join("console.log"))?
        .args(["-cpu", "cortex-a53", "-m"])
        .args([format!("{}M", (2 * size + (1 << 30)) >> 20)])
        .args(["-rtc", "base=2025-08-09T00:00:00,clock=vm"])
        .option("-kernel", kernel.image()?)
        .option("-initrd", initramfs)
        .option("-append", "console=ttyAMA0 quiet panic=-1 mitigations=off")
        .timeout(Duration::from_secs(4 * 3600));
    for disk in [input, output] {
        let drive = with_path("if=virtio,format=raw,cache=unsafe,file=", disk);
        qemu = qemu.option("-drive", drive);
    }
    let (mut machine, mut console) = (qemu.start()?, Vec::new());
    let (start, mut due) = (Instant::now(), Duration::ZERO);
    while let Event::Output { bytes, .. } = machine.next_event()? {
        console.extend(bytes);
        if start.elapsed() >= due {
            let text = String::from_utf8_lossy(&console);
            let line = text.rsplit('\n').nth(1).unwrap_or_default().trim();
            let seconds = start.elapsed().as_secs();
            process::status("Installing", format_args!("[{seconds} s] {line:.70}"));
            due = start.elapsed() + BETWEEN_REPORTS;
        }
    }
    let console = String::from_utf8_lossy(&console);
    let before_panic = console.split("Kernel panic").next().unwrap_or_default();
    ensure!(
        console.contains(SUCCESS),
        "a package did not install. Its scripts have no network, and run with no one to ask:\n{}",
        process::last_lines(before_panic, 30)
    );
    Ok(())
}

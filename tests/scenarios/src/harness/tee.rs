//! Clients and TAs for a TEE, Debian's OP-TEE to compare it with, and what `xtest` reports.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use ravelin_tool::build::LinuxArch;
use ravelin_tool::linux::{ExecDecoder, Initramfs, Kernel, StockKernel};
use ravelin_tool::provision::trusted_firmware::{KERNEL_ADDRESS, optee_flash};
use ravelin_tool::provision::{self, Gcc};
use ravelin_tool::qemu::{Event, Qemu, with_path};
use ravelin_tool::{files, process, trusted_os, workspace};

use crate::Case;

/// The package of the probe TA.
pub const PROBE_TA: &str = "ravelin-tee-probe";
/// Debian's package with `xtest` and its TAs.
pub const XTEST: &str = "optee-test-qemu";
/// Where [`Case::tee_files`] go in a guest.
pub const TEE_FILES: &str = "/usr";

impl Case {
    /// Builds and signs a TA with these flags, and returns its `.ta` file.
    pub fn ta(&self, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let tool = self.tool("ta").arg(source).args(flags);
        let out = tool.dir().to_owned();
        Ok(tool.flag("--out", out).succeed()?.stdout.trim().into())
    }

    /// A directory with the signed probe and example TAs, and with a program of tests/guests/tee linked to `libteec`.
    pub fn tee_files(&self, program: &str) -> Result<PathBuf> {
        let directory = self.path("usr");
        for package in [PROBE_TA, "ravelin-ta-example"] {
            let ta = self.ta(package, &[])?;
            let name = ta.file_name().unwrap_or_default();
            files::write(
                directory.join("lib/optee_armtz").join(name),
                files::read(&ta)?,
            )?;
        }
        files::create_dir(directory.join("bin"))?;
        let debian = provision::debian("arm64", &["optee-client-dev"])?;
        let mut gcc = Gcc::Arm64Linux.strict()?;
        gcc.args(["-O2", "-s", "-Wl,--allow-shlib-undefined", "-idirafter"])
            .arg(debian.file("/usr/include")?)
            .arg(workspace::root()?.join(format!("tests/guests/tee/{program}.c")))
            .arg(debian.file("/usr/lib/aarch64-linux-gnu/libteec.so")?);
        process::run(gcc.arg("-o").arg(directory.join("bin").join(program)))?;
        Ok(directory)
    }

    /// Signs the TAs of [`Self::tee_files`] again, with the test key that Debian's OP-TEE trusts.
    pub fn sign_tas_with_test_key(&self) -> Result<()> {
        let directory = self.path("usr/lib/optee_armtz");
        if directory.exists() {
            for file in files::walk(directory)? {
                let signed = self.ta(&file.to_string_lossy(), &["--test-key"])?;
                files::write(file, files::read(signed)?)?;
            }
        }
        Ok(())
    }

    /// Runs `script` under Debian's OP-TEE in TrustZone on QEMU's `virt`, and returns its stdout.
    /// The guest has `xtest`, and whatever [`Self::tee_files`] has made.
    pub fn run_on_optee(&self, script: &str, counts_instructions: bool) -> Result<String> {
        self.run_on_optee_with(script, counts_instructions, |_| Ok(()))
    }

    /// The same, with what `add` puts in the guest.
    pub fn run_on_optee_with(
        &self,
        script: &str,
        counts_instructions: bool,
        add: impl FnOnce(&mut Initramfs) -> Result<()>,
    ) -> Result<String> {
        const INITRAMFS_ADDRESS: u64 = KERNEL_ADDRESS + (128 << 20);
        let stock = StockKernel::default_for(LinuxArch::Arm64)?;
        let mut initramfs = Initramfs::new(LinuxArch::Arm64)?;
        initramfs.load_modules(&stock, trusted_os::modules(LinuxArch::Arm64))?;
        trusted_os::add_supplicant(&mut initramfs)?;
        // This guest has no `ravelin` to start it.
        initramfs
            .archive
            .file("/etc/ravelin/start/tee.sh", 0o644, "tee-supplicant -d\n")?;
        initramfs.add_package(XTEST)?;
        add(&mut initramfs)?;
        initramfs.run_command(script.as_ref())?;
        if self.path("usr").exists() {
            self.sign_tas_with_test_key()?;
            initramfs.archive.copy(&self.path("usr"), TEE_FILES)?;
        }
        let bytes = initramfs.archive.to_bytes();
        let kernel = self.write("optee/kernel", Kernel::read(&stock.image()?)?.bytes)?;
        let load = |address: u64, path| {
            with_path(
                &format!("loader,force-raw=on,addr={address:#x},file="),
                path,
            )
        };
        let initramfs = self.write("optee/initramfs", &bytes)?;
        let words = format!(
            "console=ttyAMA0 quiet nokaslr panic=-1 initrd={INITRAMFS_ADDRESS:#x},{}",
            bytes.len()
        );
        let qemu = Qemu::aarch64(
            "virt,secure=on,gic-version=3",
            2,
            self.path("optee/console.log"),
        )?
        .args([
            "-cpu",
            "cortex-a53",
            "-m",
            "1024",
            "-smp",
            "4",
            "-append",
            &words,
        ])
        .option("-bios", optee_flash()?)
        .option("-kernel", &kernel)
        .option("-device", load(KERNEL_ADDRESS, &kernel))
        .option("-device", load(INITRAMFS_ADDRESS, &initramfs))
        .timeout(Duration::from_secs(3600));
        let mut machine = if counts_instructions {
            qemu.icount()
        } else {
            qemu
        }
        .start()?;
        let (mut decoder, mut stdout) = (ExecDecoder::default(), Vec::new());
        loop {
            match machine.next_event()? {
                Event::Output { port: 0, bytes } => {
                    let output = decoder.feed(&bytes);
                    machine
                        .record(&[output.console, output.stderr, output.stdout.clone()].concat());
                    stdout.extend(output.stdout);
                    if output.status.is_some() {
                        return Ok(String::from_utf8_lossy(&stdout).into_owned());
                    }
                }
                Event::Output { .. } => {}
                Event::Stopped(_) => bail!(
                    "OP-TEE's guest stopped early: see {}",
                    self.path("optee").display()
                ),
            }
        }
    }
}

/// How a case of `xtest` went. `xtest` itself reports a skip as a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It ran in full.
    Passed,
    /// It skipped all or part of itself, and the rest passed.
    Skipped,
    /// It failed.
    Failed,
}

/// Each regression case in the output of `xtest`, by its name, such as `1004` or `4007_rsa`.
pub fn xtest_verdicts(output: &str) -> BTreeMap<String, Verdict> {
    let verdict = |text: &str| {
        let name = text.split_whitespace().next()?;
        let passed = text.split_once(&format!("\n  regression_{name} OK"));
        let verdict = match passed {
            None => Verdict::Failed,
            Some((log, _))
                if log
                    .lines()
                    .skip(1)
                    .any(|line| line.to_lowercase().contains("skip")) =>
            {
                Verdict::Skipped
            }
            Some(_) => Verdict::Passed,
        };
        Some((name.to_owned(), verdict))
    };
    output
        .split("\n* regression_")
        .skip(1)
        .filter_map(verdict)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_that_share_a_number_are_told_apart() {
        let output = "
* regression_1020 Lockdep
 - 1020 -   skip test, pseudo TA not found
  regression_1020 OK
* regression_4007_dh Generate DH key
  regression_4007_dh FAILED
* regression_4007_rsa Generate RSA key
  regression_4007_rsa OK";
        let expected = [
            ("1020", Verdict::Skipped),
            ("4007_dh", Verdict::Failed),
            ("4007_rsa", Verdict::Passed),
        ];
        let expected = expected.map(|(name, verdict)| (name.to_owned(), verdict));
        assert_eq!(xtest_verdicts(output), expected.into());
    }
}

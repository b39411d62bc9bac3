//! The flags of `run` that only concern QEMU, which every board takes.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use clap::Args;
use ravelin_tool_host::Size;

/// How to run the emulator.
#[derive(Args, Clone, Debug, Default)]
pub struct EmulatorOptions {
    /// Stop with status 124 after this long
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Wait for a debugger on this port of the loopback
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "1234")]
    pub gdb: Option<u16>,
    /// Make each instruction take one nanosecond of the guest's time
    #[arg(long)]
    pub icount: bool,
    /// Start again when the machine resets, instead of ending the run
    #[arg(long)]
    pub reboot: bool,
    /// Save physical memory when the run ends; may be repeated
    #[arg(long, value_name = "ADDRESS:LENGTH:FILE", value_parser = MemoryDump::parse)]
    pub dump: Vec<MemoryDump>,
    /// Offer QEMU's machine protocol on this Unix socket
    #[arg(long, value_name = "SOCKET")]
    pub qmp: Option<PathBuf>,
    /// Pass one argument to QEMU; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    pub qemu_arg: Vec<OsString>,
    /// Released by the machine once it has loaded the image.
    #[arg(skip)]
    pub output_lock: OutputLock,
}

/// Without this, of two runs started together one could boot the other's image.
#[derive(Clone, Debug, Default)]
pub struct OutputLock(Arc<Mutex<Option<File>>>);

impl OutputLock {
    /// Holds the locked `file` until the machine has loaded its image.
    pub fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(Some(file))))
    }

    pub(crate) fn release(&self) {
        if let Ok(mut file) = self.0.lock() {
            *file = None;
        }
    }
}

/// The value of `--dump`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryDump {
    /// The first physical address.
    pub address: u64,
    /// How many bytes.
    pub length: u64,
    /// Where to save them.
    pub file: PathBuf,
}

impl MemoryDump {
    fn parse(text: &str) -> Result<Self> {
        let [address, length, file] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
            bail!("write ADDRESS:LENGTH:FILE, as in 0x80000:4KiB:memory.bin");
        };
        let number = |text: &str| text.parse::<Size>().map_err(anyhow::Error::msg);
        let (Size(address), Size(length)) = (number(address)?, number(length)?);
        ensure!(length <= 4 << 30, "at most 4 GiB can be dumped");
        Ok(Self {
            address,
            length,
            file: file.into(),
        })
    }
}

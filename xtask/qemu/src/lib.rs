//! Runs QEMU. Its serial ports and its monitor are private sockets, and it never outlives us.
//!
//! [`Qemu::run_console`] does all that a board with one console needs. [`Qemu::start`] gives a
//! [`Machine`] for anything else.

mod child;
mod event;
mod firmware_log;
mod log;
mod machine;
mod monitor;
mod options;
mod poll;
mod ta_symbols;
mod terminal;
mod usb;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
pub use event::{Event, Stop};
pub use firmware_log::FirmwareLog;
pub use machine::Machine;
pub use monitor::Monitor;
pub use options::{EmulatorOptions, MemoryDump, OutputLock};
use ravelin_tool_provision as provision;
pub use ta_symbols::TaSymbols;
pub use usb::{PortForward, UsbOptions};

/// The exit status of a run that timed out, as with timeout(1).
pub const TIMED_OUT: u8 = 124;
/// The exit status of a run whose guest or firmware died.
pub const GUEST_DIED: u8 = 125;

/// A machine to be started.
#[must_use]
pub struct Qemu {
    command: Command,
    ports: usize,
    log: PathBuf,
    timeout: Option<Duration>,
    gdb_port: Option<u16>,
    dumps: Vec<MemoryDump>,
    reboots: bool,
    output_lock: OutputLock,
}

impl Qemu {
    /// A 64-bit `machine` with `ports` serial ports, whose console is kept in the file `log`.
    /// Port N is also the character device `portN`.
    pub fn aarch64(machine: &str, ports: usize, log: impl Into<PathBuf>) -> Result<Self> {
        Self::new("qemu-system-aarch64", machine, ports, log.into())
    }

    /// Like [`Self::aarch64`], for a 32-bit machine.
    pub fn arm(machine: &str, ports: usize, log: impl Into<PathBuf>) -> Result<Self> {
        Self::new("qemu-system-arm", machine, ports, log.into())
    }

    fn new(program: &str, machine: &str, ports: usize, log: PathBuf) -> Result<Self> {
        let mut command = provision::qemu(program)?;
        command.args([
            "-machine",
            machine,
            "-display",
            "none",
            "-nodefaults",
            "-no-user-config",
        ]);
        Ok(Self {
            command,
            ports,
            log,
            timeout: None,
            gdb_port: None,
            dumps: Vec::new(),
            reboots: false,
            output_lock: OutputLock::default(),
        })
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Adds an option and its value, such as `-kernel FILE`.
    pub fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.args([name.as_ref(), value.as_ref()])
    }

    /// Makes each instruction take one nanosecond of the guest's time, whatever the host does.
    pub fn icount(self) -> Self {
        self.option("-icount", "shift=0,sleep=off")
    }

    /// Bounds the run.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets a reset restart the machine. Otherwise it ends the run with [`Stop::Reset`].
    pub fn allow_reboot(mut self) -> Self {
        self.reboots = true;
        self
    }

    /// Applies the flags that `run` has for every board. Call it after setting a default timeout.
    pub fn run_options(mut self, options: &EmulatorOptions) -> Self {
        self.gdb_port = options.gdb;
        // Someone at a debugger is in no hurry.
        let default = self.timeout.filter(|_| options.gdb.is_none());
        self.timeout = options.timeout.map(Duration::from_secs).or(default);
        self.dumps.clone_from(&options.dump);
        self.output_lock = options.output_lock.clone();
        self.reboots |= options.reboot;
        if let Some(socket) = &options.qmp {
            self = self
                .option(
                    "-chardev",
                    with_path("socket,id=qmp,server=on,wait=off,path=", socket),
                )
                .option("-mon", "qmp,mode=control");
        }
        if options.icount {
            self = self.icount();
        }
        self.args(&options.qemu_arg)
    }

    /// Starts the machine. It is killed when the result is dropped or this thread ends.
    pub fn start(self) -> Result<Machine> {
        Machine::start(self)
    }

    /// Joins serial port `console` to stdin and stdout until the machine stops, and returns the
    /// exit status for `run`. Other ports go to stderr.
    pub fn run_console(self, console: usize) -> Result<u8> {
        let mut machine = self.start()?;
        machine.attach_stdin(console);
        loop {
            match machine.next_event()? {
                Event::Output { port, bytes } => {
                    machine.record(&bytes);
                    if port == console {
                        print_bytes(&bytes)?;
                    } else {
                        std::io::stderr().write_all(&bytes)?;
                    }
                }
                Event::Stopped(stop) => return machine.finish(stop),
            }
        }
    }
}

/// Writes a guest's output to stdout at once.
pub fn print_bytes(bytes: &[u8]) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// `options` followed by `path`, whose commas QEMU would otherwise take for more options.
pub fn with_path(options: &str, path: &Path) -> OsString {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    // An absolute path also keeps `name:rest` from being read as a protocol.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let pieces: Vec<_> = path
        .as_os_str()
        .as_bytes()
        .split(|&byte| byte == b',')
        .collect();
    OsString::from_vec([options.as_bytes(), &pieces.join(&b",,"[..])].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comma_in_a_path_cannot_start_another_option() {
        assert_eq!(
            with_path("file=", Path::new("/a,snapshot=on")),
            "file=/a,,snapshot=on"
        );
    }
}

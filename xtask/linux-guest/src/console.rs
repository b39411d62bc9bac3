//! Follows an EL2 board's two serial ports through a run, and decides how the run ends.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use ravelin_tool_board::{BuildOptions, RunOptions};
use ravelin_tool_host::process::status;
use ravelin_tool_linux::{ExecDecoder, SHELL_BANNER};
use ravelin_tool_qemu::{Event, FirmwareLog, Machine, Qemu, Stop, print_bytes};

use super::Guest;

/// How long `--exec` waits, unless `--timeout` says otherwise.
const EXEC_TIMEOUT: Duration = Duration::from_secs(300);

/// How often the tool speaks for a loader that does not.
const BETWEEN_REPORTS: Duration = Duration::from_secs(5);

const FIRMWARE_PORT: usize = 0;
const GUEST_PORT: usize = 1;

const FIRMWARE_PREFIX: &str = "ravelin: ";
const FATAL_PREFIX: &str = "ravelin: fatal: ";
/// The loader shows its own progress, or has read its image, or has given up.
const LOADER_SPEAKS: [&str; 3] = ["loader: reading slot", "loader: verified", FATAL_PREFIX];
const PANIC_START: &str = "Kernel panic - not syncing: ";
/// What Linux says last in a panic, if it will restart and if it will not.
const PANIC_ENDS: [&str; 2] = ["Rebooting in ", "---[ end Kernel panic"];
/// What Linux says last when it has no driver to cut the power.
const HALTED: [&str; 2] = ["reboot: System halted", "reboot: Power off not available"];

/// Starts the machine, follows it to its end, and returns the exit status.
pub fn boot(
    qemu: Qemu,
    guest: &Guest,
    log: FirmwareLog,
    build: &BuildOptions,
    run: &RunOptions,
) -> Result<u8> {
    let guest_console = GuestConsole {
        is_linux: guest.kernel.is_linux,
        has_shell: guest.has_stock_initramfs && !guest.is_closed,
        first_line: None,
    };
    Console::new(guest_console, log, build, run).follow(with_options(qemu, run).start()?)
}

/// Applies the flags of `run`, and the timeout that `--exec` implies.
pub fn with_options(mut qemu: Qemu, run: &RunOptions) -> Qemu {
    if run.exec.is_some() {
        qemu = qemu.timeout(EXEC_TIMEOUT);
    }
    qemu.usb_devices(&run.usb).run_options(&run.emulator)
}

/// What the console needs to know of the guest.
pub struct GuestConsole {
    /// Whether it is Linux, which never prints on the firmware's port.
    pub is_linux: bool,
    /// Whether it has the stock initramfs's shell.
    pub has_shell: bool,
    /// What to type at that shell as soon as it starts.
    pub first_line: Option<String>,
}

/// The state of one run.
pub struct Console {
    firmware_log: FirmwareLog,
    guest_lines: FirmwareLog,
    /// Present with `--exec`, where stdout is the command's alone.
    exec: Option<ExecDecoder>,
    command_status: Option<u8>,
    guest: GuestConsole,
    panic_ends_run: bool,
    fatal_error_ends_run: bool,
    /// The reason for a panic whose report is still being printed.
    panic: Option<String>,
    /// When a card's loader started, and how long after that to report next, while it is silent.
    silent_loader: Option<(Instant, Duration)>,
}

enum Ending {
    Stopped(Stop),
    Died(String),
}

impl Console {
    /// A console for a run that is about to start.
    pub fn new(
        guest: GuestConsole,
        firmware_log: FirmwareLog,
        build: &BuildOptions,
        run: &RunOptions,
    ) -> Self {
        let chose_panic = build
            .append
            .iter()
            .flat_map(|words| words.split(' '))
            .any(|word| word.starts_with("panic="));
        Self {
            firmware_log,
            guest_lines: FirmwareLog::default(),
            exec: run.exec.is_some().then(ExecDecoder::default),
            command_status: None,
            guest,
            // Otherwise the user wants to see what follows, such as the watchdog's reset.
            panic_ends_run: !run.emulator.reboot && !chose_panic,
            fatal_error_ends_run: !run.emulator.reboot,
            panic: None,
            silent_loader: None,
        }
    }

    /// Shows that the run is alive until the card's loader does. The first release's says nothing
    /// before it has read the whole image.
    pub fn report_silent_loader(&mut self) {
        self.silent_loader = Some((Instant::now(), BETWEEN_REPORTS));
    }

    /// Runs the machine to its end, and returns the exit status.
    pub fn follow(mut self, mut machine: Machine) -> Result<u8> {
        if !self.guest.has_shell && self.exec.is_none() {
            machine.attach_stdin(GUEST_PORT);
        }
        let ending = loop {
            let Some(event) = machine.poll_event()? else {
                self.on_silence();
                continue;
            };
            let ending = match event {
                Event::Output {
                    port: FIRMWARE_PORT,
                    bytes,
                } => {
                    let lines = self.firmware_log.feed(&bytes);
                    self.on_firmware_lines(&mut machine, lines)?
                }
                Event::Output { bytes, .. } => self.on_guest_output(&mut machine, &bytes)?,
                Event::Stopped(stop) => Some(Ending::Stopped(stop)),
            };
            if let Some(ending) = ending {
                let unended = self.firmware_log.flush().into_iter().collect();
                break self
                    .on_firmware_lines(&mut machine, unended)?
                    .unwrap_or(ending);
            }
        };
        match (ending, self.command_status) {
            (Ending::Died(reason), _) => machine.fail(reason),
            (Ending::Stopped(Stop::TimedOut), _) => machine.finish(Stop::TimedOut),
            (Ending::Stopped(_), Some(status)) => machine.finish(Stop::Quit).map(|_| status),
            (Ending::Stopped(stop), None) if self.exec.is_some() => {
                machine.fail(format_args!("{stop} before the command ended"))
            }
            (Ending::Stopped(stop), None) => machine.finish(stop),
        }
    }

    fn on_silence(&mut self) {
        if let Some((start, due)) = &mut self.silent_loader
            && start.elapsed() >= *due
        {
            let seconds = start.elapsed().as_secs();
            status(
                "Waiting",
                format_args!("for the card's loader to read its image [{seconds} s]"),
            );
            *due = start.elapsed() + BETWEEN_REPORTS;
        }
    }

    fn on_firmware_lines(
        &mut self,
        machine: &mut Machine,
        lines: Vec<String>,
    ) -> Result<Option<Ending>> {
        let mut ending = None;
        for line in lines {
            if LOADER_SPEAKS.iter().any(|text| line.contains(text)) {
                self.silent_loader = None;
            }
            let shown = format!("{line}\n");
            machine.record(shown.as_bytes());
            // A bare-metal guest may print on either port.
            if self.guest.is_linux || line.starts_with(FIRMWARE_PREFIX) {
                io::stderr().write_all(shown.as_bytes())?;
            } else {
                print_bytes(shown.as_bytes())?;
            }
            if let Some((_, reason)) = line.split_once(FATAL_PREFIX)
                && self.fatal_error_ends_run
            {
                ending.get_or_insert(Ending::Died(format!("the firmware stopped: {reason}")));
            }
        }
        Ok(ending)
    }

    fn on_guest_output(&mut self, machine: &mut Machine, bytes: &[u8]) -> Result<Option<Ending>> {
        self.silent_loader = None;
        let lines = if let Some(decoder) = &mut self.exec {
            let output = decoder.feed(bytes);
            for part in [&output.console, &output.stdout, &output.stderr] {
                machine.record(part);
            }
            print_bytes(&output.stdout)?;
            io::stderr().write_all(&output.stderr)?;
            self.command_status = output.status.or(self.command_status);
            self.guest_lines.feed(&output.console)
        } else {
            machine.record(bytes);
            print_bytes(bytes)?;
            self.guest_lines.feed(bytes)
        };
        for line in lines {
            if let Some(text) = self
                .guest
                .first_line
                .as_ref()
                .filter(|_| line == SHELL_BANNER)
            {
                machine.send(GUEST_PORT, text.as_bytes());
            }
            if line == SHELL_BANNER && self.guest.has_shell && self.exec.is_none() {
                // Not sooner: Linux drops what is typed before it opens the port.
                machine.attach_stdin(GUEST_PORT);
                machine.at_end_of_stdin(b"\nexit\n");
            }
            if let Some(ending) = self.ending_in(&line) {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    fn ending_in(&mut self, line: &str) -> Option<Ending> {
        // A kernel message may follow a prompt on its line, but always follows its own time stamp.
        let message = line.split_once("] ")?.1;
        if let Some(reason) = message.strip_prefix(PANIC_START) {
            self.panic = Some(reason.to_owned());
        }
        if self.panic_ends_run
            && PANIC_ENDS.iter().any(|text| message.starts_with(text))
            && let Some(reason) = &self.panic
        {
            return Some(Ending::Died(format!(
                "the guest's kernel panicked: {reason}"
            )));
        }
        let halted = HALTED.iter().any(|text| message.starts_with(text));
        halted.then_some(Ending::Stopped(Stop::Halted))
    }
}

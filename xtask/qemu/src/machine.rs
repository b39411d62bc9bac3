//! A running QEMU, seen as a stream of events.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ravelin_tool_host::files;
use ravelin_tool_host::process::status;

use super::child::{Process, add_socket};
use super::log::Log;
use super::poll::{poll, watch};
use super::terminal::RawTerminal;
use super::{Event, GUEST_DIED, Monitor, Qemu, Stop, TIMED_OUT};
use crate::options::MemoryDump;

/// How long a machine may be silent before QEMU's main loop is woken.
const WAKE_AFTER: Duration = Duration::from_secs(1);

struct Port {
    socket: UnixStream,
    unsent: Vec<u8>,
}

struct Keyboard {
    stdin: File,
    port: usize,
    terminal: Option<RawTerminal>,
    last_words: &'static [u8],
}

/// A running QEMU.
pub struct Machine {
    process: Process,
    monitor: Monitor,
    ports: Vec<Port>,
    keyboard: Option<Keyboard>,
    output: VecDeque<Event>,
    stop: Option<Stop>,
    log: Log,
    started: Instant,
    timeout: Option<Duration>,
    dumps: Vec<MemoryDump>,
}

impl Machine {
    pub(super) fn start(qemu: Qemu) -> Result<Self> {
        let Qemu {
            mut command,
            timeout,
            dumps,
            ..
        } = qemu;
        let log = Log::create(qemu.log)?;
        let monitor = add_socket(&mut command, "monitor")?;
        // Paused until we listen for its events, and again at the end while we read its memory.
        command.args([
            "-mon",
            "monitor,mode=control",
            "-S",
            "-action",
            "shutdown=pause",
        ]);
        if !qemu.reboots {
            command.args(["-action", "reboot=shutdown"]);
        }
        let mut ports = Vec::new();
        for index in 0..qemu.ports {
            let socket = add_socket(&mut command, &format!("port{index}"))?;
            socket.set_nonblocking(true)?;
            command.args(["-serial", &format!("chardev:port{index}")]);
            ports.push(Port {
                socket,
                unsent: Vec::new(),
            });
        }
        if let Some(port) = qemu.gdb_port {
            command.args(["-gdb", &format!("tcp:127.0.0.1:{port}")]);
        }
        let mut process = Process::spawn(command)?;
        let monitor = Monitor::new(monitor).map(|mut monitor| {
            match qemu.gdb_port {
                Some(port) => status(
                    "Waiting",
                    format_args!("for gdb: target remote 127.0.0.1:{port}"),
                ),
                // A short program can end QEMU before it answers. The event loop reports that.
                None => _ = monitor.execute("cont", serde_json::json!({})),
            }
            monitor
        });
        let Ok(monitor) = monitor else {
            bail!("QEMU did not start\n{}", process.messages())
        };
        qemu.output_lock.release();
        let (output, started) = (VecDeque::new(), Instant::now());
        Ok(Self {
            process,
            monitor,
            ports,
            keyboard: None,
            output,
            stop: None,
            log,
            started,
            timeout,
            dumps,
        })
    }

    /// QEMU's monitor.
    pub fn monitor(&mut self) -> &mut Monitor {
        &mut self.monitor
    }

    /// Adds to the console log.
    pub fn record(&mut self, bytes: &[u8]) {
        self.log.record(bytes);
    }

    /// Types into a serial port.
    pub fn send(&mut self, port: usize, bytes: &[u8]) {
        self.ports[port].unsent.extend_from_slice(bytes);
    }

    /// Passes stdin to a serial port from now on.
    pub fn attach_stdin(&mut self, port: usize) {
        self.keyboard = None;
        let Ok(stdin) = io::stdin().as_fd().try_clone_to_owned() else {
            return;
        };
        let terminal = RawTerminal::enter();
        if terminal.is_some() {
            status("Connected", "to the console; Ctrl-A, X quits");
        } else if io::IsTerminal::is_terminal(&stdin) {
            // Reading the terminal from the background would suspend us.
            return;
        }
        self.keyboard = Some(Keyboard {
            stdin: stdin.into(),
            port,
            terminal,
            last_words: b"",
        });
    }

    /// Types `bytes` once the attached stdin has ended.
    pub fn at_end_of_stdin(&mut self, bytes: &'static [u8]) {
        if let Some(keyboard) = &mut self.keyboard {
            keyboard.last_words = bytes;
        }
    }

    /// Waits for the next event.
    pub fn next_event(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.poll_event()? {
                return Ok(event);
            }
        }
    }

    /// Like [`Self::next_event`], but waits for about a second at most.
    pub fn poll_event(&mut self) -> Result<Option<Event>> {
        if self.output.is_empty() && self.stop.is_none() {
            self.wait()?;
        }
        Ok(self.output.pop_front().or(self.stop.map(Event::Stopped)))
    }

    /// Ends a run that stopped as it should, or timed out. Returns the exit status for `run`.
    pub fn finish(mut self, stop: Stop) -> Result<u8> {
        if stop == Stop::TimedOut {
            let seconds = self.timeout.unwrap_or_default().as_secs();
            self.fail(format_args!(
                "timed out after {seconds} s; --timeout allows more"
            ))?;
            return Ok(TIMED_OUT);
        }
        self.save_dumps()?;
        if matches!(stop, Stop::PowerOff | Stop::Reset | Stop::Halted) {
            status("Stopped", stop);
        }
        let Stop::Exited(code) = stop else {
            return Ok(0);
        };
        eprint!("{}", self.process.messages());
        Ok(code)
    }

    /// Ends a run that went wrong: shows `reason` and the end of the console. Returns the exit
    /// status for `run`.
    pub fn fail(mut self, reason: impl Display) -> Result<u8> {
        self.keyboard = None;
        eprintln!("\nerror: {reason}\n{}", self.log.describe_end());
        eprint!("{}", self.process.messages());
        self.save_dumps()?;
        Ok(GUEST_DIED)
    }

    fn save_dumps(&mut self) -> Result<()> {
        for dump in &self.dumps {
            let memory = self.monitor.read_memory(dump.address, dump.length);
            // Memory holds keys.
            files::write_owner_only(
                &dump.file,
                memory.context("cannot dump the machine's memory")?,
            )?;
        }
        Ok(())
    }

    /// Sleeps until there is something to do, and does it.
    fn wait(&mut self) -> Result<()> {
        let remaining = self
            .timeout
            .map(|timeout| timeout.saturating_sub(self.started.elapsed()));
        // Stdin waits while the guest is behind, so that a long pipe is not read into memory.
        let keyboard = self
            .keyboard
            .as_ref()
            .filter(|keys| self.ports[keys.port].unsent.len() < 4096);
        let mut watched = vec![
            watch(self.monitor.descriptor(), false),
            watch(
                keyboard.map_or(-1, |keyboard| keyboard.stdin.as_raw_fd()),
                false,
            ),
        ];
        watched.extend(
            self.ports
                .iter()
                .map(|port| watch(port.socket.as_raw_fd(), !port.unsent.is_empty())),
        );
        if self.monitor.shutdown.is_none() {
            let timeout = remaining.map_or(WAKE_AFTER, |time| time.min(WAKE_AFTER));
            poll(&mut watched, timeout)?;
            if watched.iter().all(|watch| watch.revents == 0) {
                self.monitor.wake_main_loop();
            }
        }
        if watched[0].revents != 0 && self.monitor.receive().is_err() {
            let exit = self.process.wait()?;
            let Some(code) = exit.code() else {
                bail!(
                    "QEMU died ({exit})\n{}{}",
                    self.process.messages(),
                    self.log.describe_end()
                );
            };
            self.stop = Some(Stop::Exited(u8::try_from(code)?));
        } else if let Some(reason) = &self.monitor.shutdown {
            self.stop = Some(if reason == "guest-reset" {
                Stop::Reset
            } else {
                Stop::PowerOff
            });
        } else if remaining == Some(Duration::ZERO) {
            self.stop = Some(Stop::TimedOut);
        } else if watched[1].revents != 0 {
            self.read_keyboard();
        }
        // After the monitor: whatever was written before a stop is in the sockets by now.
        for (index, port) in self.ports.iter_mut().enumerate() {
            if let Ok(count) = port.socket.write(&port.unsent) {
                port.unsent.drain(..count);
            }
            let mut bytes = Vec::new();
            // Ends with WouldBlock, having kept what there was.
            let _ = (&port.socket).take(1 << 20).read_to_end(&mut bytes);
            if !bytes.is_empty() {
                self.output.push_back(Event::Output { port: index, bytes });
            }
        }
        Ok(())
    }

    fn read_keyboard(&mut self) {
        let Some(keyboard) = &mut self.keyboard else {
            return;
        };
        let mut buffer = [0; 256];
        let Ok(count @ 1..) = keyboard.stdin.read(&mut buffer) else {
            self.ports[keyboard.port].unsent.extend(keyboard.last_words);
            self.keyboard = None;
            return;
        };
        let keys = match &mut keyboard.terminal {
            Some(terminal) => terminal.filter(&buffer[..count]),
            None => Some(buffer[..count].to_vec()),
        };
        match keys {
            Some(keys) => self.ports[keyboard.port].unsent.extend(keys),
            None => self.stop = Some(Stop::Quit),
        }
    }
}

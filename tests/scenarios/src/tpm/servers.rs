//! The two TPMs, each behind a pair of Unix sockets that speak `swtpm`'s protocol.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ravelin_scenarios::{Result, ensure};
use ravelin_tool::provision::HostPrograms;
use ravelin_tpm::{Hash, MAX_MESSAGE_SIZE, Tpm};
use ravelin_tpm_fake::Host;
use ravelin_tpm_fake::client::{Client, cc};

/// A process that ends when this is dropped.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdin(Stdio::null()).spawn()?))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn wait_until(subject: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !is_ready() {
        ensure!(start.elapsed().as_secs() < 60, "{subject} did not start");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Reads one command or response.
pub fn read_message(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut header = [0; 6];
    stream.read_exact(&mut header)?;
    let [_, _, size @ ..] = header;
    let mut message = header.to_vec();
    let size = u32::from_be_bytes(size) as usize;
    message.resize(size.clamp(header.len(), MAX_MESSAGE_SIZE), 0);
    stream.read_exact(&mut message[header.len()..])?;
    Ok(message)
}

/// Where the TPM that is started in `directory` takes commands.
pub fn socket(directory: &Path) -> PathBuf {
    directory.join("tpm")
}

fn control_socket(directory: &Path) -> PathBuf {
    directory.join("tpm.ctrl")
}

/// A new `swtpm`, already started, whose state is in `directory`.
pub fn swtpm(directory: &Path) -> Result<Daemon> {
    let unix = |path: PathBuf| format!("type=unixio,path={}", path.display());
    let mut command = HostPrograms::of(&["swtpm"])?.command("usr/bin/swtpm")?;
    command
        .args(["socket", "--tpm2", "--flags", "not-need-init,startup-clear"])
        .args(["--server", &unix(socket(directory))])
        .args(["--ctrl", &unix(control_socket(directory))])
        .args(["--tpmstate", &format!("dir={}", directory.display())])
        .args(["--log", &format!("file={}/swtpm.log", directory.display())]);
    let daemon = Daemon::start(&mut command)?;
    wait_until("swtpm", || UnixStream::connect(socket(directory)).is_ok())?;
    Ok(daemon)
}

/// A new TPM of ours, already started.
pub fn ours(banks: &'static [Hash]) -> Client<Tpm<Host>> {
    let mut client = Client::new(Tpm::new(Host::new(1, banks)).expect("a new TPM"));
    (client.call(cc::STARTUP, &[], &[], &[0, 0])).expect("a new TPM starts");
    client
}

/// Ours, served until this is dropped.
pub struct Simulator {
    is_ending: Arc<AtomicBool>,
    servers: Vec<(PathBuf, JoinHandle<()>)>,
}

impl Simulator {
    pub fn start(directory: &Path, banks: &'static [Hash]) -> Result<Self> {
        let mut simulator = Self {
            is_ending: Arc::default(),
            servers: Vec::new(),
        };
        let (mut tpm, start) = (ours(banks).tpm, Instant::now());
        simulator.serve(socket(directory), move |stream| {
            loop {
                let command = read_message(stream)?;
                tpm.platform().milliseconds = start.elapsed().as_millis() as u64;
                stream.write_all(&tpm.execute(&command))?;
            }
        })?;
        // Clients use it only to choose a locality. Any but 0 is refused.
        simulator.serve(control_socket(directory), |stream| {
            let mut request = [0; 5];
            stream.read_exact(&mut request)?;
            stream.write_all(&u32::from(request != [0, 0, 0, 5, 0]).to_be_bytes())
        })?;
        Ok(simulator)
    }

    fn serve(
        &mut self,
        path: PathBuf,
        mut answer: impl FnMut(&mut UnixStream) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (listener, is_ending) = (UnixListener::bind(&path)?, self.is_ending.clone());
        let server = thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for mut stream in streams.take_while(|_| !is_ending.load(Ordering::SeqCst)) {
                // A client ends a connection by closing it.
                _ = answer(&mut stream);
            }
        });
        self.servers.push((path, server));
        Ok(())
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.is_ending.store(true, Ordering::SeqCst);
        for (path, server) in self.servers.drain(..) {
            _ = UnixStream::connect(path);
            let has_ended_well = server.join().is_ok();
            assert!(has_ended_well || thread::panicking(), "the TPM panicked");
        }
    }
}

//! Takes Linux's `optee` driver and the supplicant off the TEE while it restarts. The driver has
//! memory and sessions registered there, which a restart forgets.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use super::processes;
use super::supplicant::Supplicant;
use crate::failure::{Code, Failure};
use crate::tpm;

const DRIVER: &str = "/sys/bus/platform/drivers/optee";
const DEVICE: &str = "firmware:optee";
const NODES: [&str; 2] = ["/dev/tee0", "/dev/teepriv0"];

/// Runs `restart` with the driver unbound, and then puts back the driver and the supplicant.
pub fn without_driver(restart: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    // The lock is the directory's, so that two restarts take turns.
    let Ok(driver) = File::open(DRIVER) else {
        return restart();
    };
    driver.lock().map_err(failure("lock"))?;
    if !Path::new(DRIVER).join(DEVICE).exists() {
        return restart();
    }
    let _pause = tpm::Pause::start();
    refuse_clients()?;
    tpm::shut_down();
    let running = processes::supplicant().map(Supplicant::of).transpose();
    let running = running.map_err(failure("find the supplicant of"))?;

    let signals = HeldSignals::new();
    let nodes = NODES.map(HiddenNode::new);
    // Unbinding would wait, unkillably, for a client that came since the first look.
    refuse_clients()?;
    let usual = Supplicant::usual();
    let supplicant = running.as_ref().unwrap_or(&usual);
    supplicant.stop()?;
    let restarted = without_tpm(|| unbound(DRIVER, DEVICE, restart));
    drop(nodes);
    drop(signals);
    let started = supplicant.start();
    // A system that had no supplicant may not have the program.
    restarted.and(if running.is_some() { started } else { Ok(()) })
}

fn refuse_clients() -> Result<(), Failure> {
    const MOST_NAMED: usize = 20;
    let clients = processes::clients();
    if clients.is_empty() {
        return Ok(());
    }
    let mut names: Vec<_> = clients
        .iter()
        .take(MOST_NAMED)
        .map(|it| it.to_string())
        .collect();
    if clients.len() > MOST_NAMED {
        names.push(format!("and {} more", clients.len() - MOST_NAMED));
    }
    let message = format!(
        "these processes have the TEE open: {}. End them first; `umount` ends an encfs server",
        names.join(", ")
    );
    Err(Failure::new(Code::Failed, message))
}

fn without_tpm(work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    match tpm::firmware_device() {
        Some(device) => unbound(tpm::FIRMWARE_DRIVER, &device, work),
        None => work(),
    }
}

fn unbound(
    driver: &str,
    device: &str,
    work: impl FnOnce() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let control =
        |action| fs::write(Path::new(driver).join(action), device).map_err(failure(action));
    control("unbind")?;
    let outcome = work();
    control("bind").and(outcome)
}

fn failure(action: &str) -> impl Fn(io::Error) -> Failure {
    move |error| {
        Failure::new(
            Code::Failed,
            format!("cannot {action} the optee driver: {error}"),
        )
    }
}

/// A device's node, renamed so that nothing opens it.
struct HiddenNode {
    usual: &'static Path,
    hidden: PathBuf,
}

impl HiddenNode {
    fn new(path: &'static str) -> Self {
        let usual = Path::new(path);
        let hidden = usual.with_extension("restarting");
        // A node that is missing keeps clients out already.
        let _ = fs::rename(usual, &hidden);
        Self { usual, hidden }
    }
}

impl Drop for HiddenNode {
    /// Binding makes a new node, which is given the old one's owner and mode.
    fn drop(&mut self) {
        let Ok(old) = self.hidden.metadata() else {
            return;
        };
        if self.usual.exists() {
            let _ = chown(self.usual, Some(old.uid()), Some(old.gid()));
            let _ = fs::set_permissions(self.usual, old.permissions());
            let _ = fs::remove_file(&self.hidden);
        } else {
            let _ = fs::rename(&self.hidden, self.usual);
        }
    }
}

/// Ignores the signals by which a terminal or `kill` would leave the driver unbound.
struct HeldSignals([(libc::c_int, libc::sighandler_t); 3]);

impl HeldSignals {
    fn new() -> Self {
        // SAFETY: `SIG_IGN` installs no handler, so no code of ours runs on the signal.
        let ignore = |signal| (signal, unsafe { libc::signal(signal, libc::SIG_IGN) });
        Self([libc::SIGINT, libc::SIGHUP, libc::SIGTERM].map(ignore))
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        for (signal, action) in self.0 {
            // SAFETY: the action is the one that `signal` gave for it.
            unsafe { libc::signal(signal, action) };
        }
    }
}

//! `ravelin tpm`: the bridge from Linux's TPM device to the TPM 2.0 in the TEE.

mod burst;
mod link;
mod pause;
mod policy;
mod proxy;
mod relay;

use std::ffi::OsStr;
use std::fs::{self, TryLockError};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::{process, ptr, thread};

use ravelin_utpm::boot;
use ravelin_utpm::tpm2::{SHUTDOWN, STARTUP, event_log};

use self::burst::Burst;
use self::link::Link;
pub use self::pause::Pause;
use self::pause::lock_file;
use self::proxy::Proxy;
use crate::failure::{Code, Failure};
use crate::utpm::pins::with_storage;
use crate::utpm::{self, Output};
use crate::wait::wait_until;
use crate::{daemon, files};

/// The kernel's driver of firmware TPMs, which keeps a session with the TEE open.
pub const FIRMWARE_DRIVER: &str = "/sys/bus/platform/drivers/ftpm-tee";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make /dev/tpm0 and /dev/tpmrm0, unless that is done, and serve them in the background
    Start,
    /// Print the event log in the TCG's format, for tpm2_eventlog
    Log {
        #[command(flatten)]
        output: Output,
    },
}

pub fn run(action: Action, json: bool) -> Result<(), Failure> {
    match action {
        Action::Start => start(),
        Action::Log { output } => log(output.file(), json),
    }
}

fn cannot(action: &str) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::new(Code::Failed, format!("cannot {action}: {error}"))
}

fn log(out: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    files::require_destination(out, json)?;
    let mut tpm = utpm::session::open()?;
    let log = tpm.log()?;
    if boot::replay(&log) != tpm.read()? {
        eprintln!("ravelin: warning: the log is full, and lacks the latest extensions");
    }
    files::write(out, &event_log(&log), json)
}

fn start() -> Result<(), Failure> {
    // The TPM has started itself, so this only shows whether it is in reach.
    Link::open()?.execute(&STARTUP)?;
    let mut pid_file = lock_file("tpm.pid").map_err(cannot("write in /run"))?;
    if let Err(TryLockError::WouldBlock) = pid_file.try_lock() {
        return Ok(());
    }
    if let Err(Failure { message, .. }) = policy::publish() {
        eprintln!("ravelin: warning: the image's PCR policy is not available: {message}");
    }
    let (parent, ending) = (daemon::fork()?, Ending::hold());
    // The kernel's own driver needs no bridge, but sends its shutdown when the supplicant is gone.
    if firmware_device().is_none() {
        start_bridge()?;
    }
    // The kernel would otherwise free memory by taking the TPM from all of its users.
    _ = fs::write("/proc/self/oom_score_adj", "-1000");
    (pid_file.set_len(0))
        .and_then(|()| writeln!(pid_file, "{}", process::id()))
        .map_err(cannot("write in /run"))?;
    parent.release()?;
    ending.wait();
    shut_down();
    Ok(())
}

/// Returns once the devices exist.
fn start_bridge() -> Result<(), Failure> {
    let proxy = Proxy::create()?;
    let device = PathBuf::from(format!("/dev/tpmrm{}", proxy.number));
    let bridge = thread::spawn(|| relay::run(proxy, Burst::default()));
    wait_until(|| device.exists() || bridge.is_finished());
    device.exists().then_some(()).ok_or_else(|| {
        let message = format!("Linux did not make {}; `dmesg` says why", device.display());
        Failure::new(Code::Failed, message)
    })
}

/// Records an orderly end, if it can. Without one, the next start suspects that a wrong password
/// went uncounted.
pub fn shut_down() {
    _ = with_storage(|| Link::open()?.execute(&SHUTDOWN).map(drop));
}

/// The device that [`FIRMWARE_DRIVER`] has taken, if there is one.
pub fn firmware_device() -> Option<String> {
    let mut entries = fs::read_dir(FIRMWARE_DRIVER).ok()?.flatten();
    let device = entries.find(|entry| entry.path().join("tpm").exists())?;
    device.file_name().into_string().ok()
}

/// The signals that end the bridge, held back from this thread and from those that it starts.
struct Ending(libc::sigset_t);

impl Ending {
    fn hold() -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` initialises the set, and the old mask may be null.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), ptr::null_mut());
            Self(set.assume_init())
        }
    }

    fn wait(&self) {
        // SAFETY: both are references to live values.
        unsafe { libc::sigwait(&self.0, &mut 0) };
    }
}
